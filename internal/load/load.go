// Package load owns first loads: chunks copied straight into the target, then its key.
// It imports read and the packages below it.
package load

import (
	"context"
	"slices"

	"github.com/jackc/pgerrcode"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/progress"
	"terraform-provider-replication/internal/read"
	"terraform-provider-replication/internal/schema"
)

// chunkBytes is the most work that an interruption wastes on each connection.
const chunkBytes = 64 << 20

// Load copies one pinned source relation into its target.
type Load struct {
	Databases *pg.Databases
	Source    *read.Tx
	Target    *pg.Conn
	Table     catalog.Table
	Mapping   *schema.Mapping
	Stamp     schema.Stamp
	Progress  progress.Reporter
	// Helped shares the chunks with other workers.
	Helped bool
}

// Plan divides the source into chunks and stores them, in the target's open transaction.
func (l Load) Plan(ctx context.Context) error {
	parts, err := l.Source.Split(ctx, l.Mapping.Spec, l.Mapping.Source, chunkBytes)
	if err != nil {
		return err
	}
	return catalog.Catalog{Conn: l.Target}.PlanChunks(ctx, l.Table, parts)
}

// Copy copies the stored chunks that are not done, each with its mark in one transaction.
func (l Load) Copy(ctx context.Context) error {
	c := catalog.Catalog{Conn: l.Target}
	all, err := c.Chunks(ctx, l.Table)
	if err != nil || len(all) == 0 {
		return err
	}
	left := len(slices.DeleteFunc(slices.Clone(all), func(c catalog.Chunk) bool { return c.Rows != nil }))
	copier := Copier{Table: l.Table, Mapping: l.Mapping, Stamp: l.Stamp, Task: l.Progress(l.Table.Spec.Target.String()+" load", l.Mapping.Source.Rows()*int64(left)/int64(len(all)))}
	defer copier.Task.Done()
	fan := read.Fan{Databases: l.Databases, Tx: l.Source, Relation: l.Mapping.Source, Target: l.Target, Readers: read.Parallelism(l.Table.Spec)}
	if l.Helped && left > 1 {
		// The other readers are jobs, which any worker may take.
		fan.Readers = 1
		if copier.Snapshot, err = l.Source.Export(ctx); err != nil {
			return err
		}
		if err := c.ShareChunks(ctx, l.Table, copier.Snapshot); err != nil {
			return err
		}
	}
	err = fan.Run(ctx, left, func(ctx context.Context, source, target *pg.Conn, _ int) error {
		_, err := copier.next(ctx, source, target, false)
		return err
	})
	for more := copier.Snapshot != ""; more && err == nil; {
		more, err = copier.next(ctx, l.Source.Conn, l.Target, true)
	}
	return err
}

// Resume is Copy in a later snapshot. A row that has moved since may be on the target already, and
// a target with a key then rejects its chunk. The chunks that remain are left to a comparison.
func (l Load) Resume(ctx context.Context) error {
	if err := l.Copy(ctx); pg.Code(err) != pgerrcode.UniqueViolation && pg.Code(err) != pgerrcode.ExclusionViolation {
		return err
	}
	return nil
}
