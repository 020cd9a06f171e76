// Package load owns first loads: chunks copied straight into the target, then its key.
// It imports read and the packages below it.
package load

import (
	"context"
	"fmt"
	"slices"
	"strings"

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
	Progress  progress.Reporter
}

// Plan divides the source into chunks and stores them, in the target's open transaction.
func (l Load) Plan(ctx context.Context) error {
	parts, err := l.Source.Split(ctx, l.Table.Spec, l.Mapping.Source, chunkBytes)
	if err != nil {
		return err
	}
	return catalog.Catalog{Conn: l.Target}.PlanChunks(ctx, l.Table, parts)
}

// Copy copies the stored chunks that are not done, each with its mark in one transaction.
func (l Load) Copy(ctx context.Context) error {
	all, err := catalog.Catalog{Conn: l.Target}.Chunks(ctx, l.Table)
	if err != nil || len(all) == 0 {
		return err
	}
	chunks := slices.DeleteFunc(slices.Clone(all), func(c catalog.Chunk) bool { return c.Rows != nil })
	task := l.Progress(l.Table.Spec.Target.String()+" load", l.Mapping.Source.Rows()*int64(len(chunks))/int64(len(all)))
	defer task.Done()
	fan := read.Fan{Databases: l.Databases, Tx: l.Source, Relation: l.Mapping.Source, Target: l.Target, Readers: read.Parallelism(l.Table.Spec)}
	return fan.Run(ctx, len(chunks), func(ctx context.Context, source, target *pg.Conn, i int) error {
		return target.Tx(ctx, func() error { return l.copyChunk(ctx, source, target, chunks[i], task) })
	})
}

// Resume is Copy in a later snapshot. A row that has moved since may be on the target already, and
// a target with a key then rejects its chunk. The chunks that remain are left to a comparison.
func (l Load) Resume(ctx context.Context) error {
	if err := l.Copy(ctx); pg.Code(err) != pgerrcode.UniqueViolation && pg.Code(err) != pgerrcode.ExclusionViolation {
		return err
	}
	return nil
}

func (l Load) copyChunk(ctx context.Context, source, target *pg.Conn, chunk catalog.Chunk, task progress.Task) error {
	m := l.Mapping
	// A crash loses a chunk and its mark together, and the commit that ends the load flushes them all.
	if err := target.Run(ctx, "set local synchronous_commit = off"); err != nil {
		return err
	}
	if err := m.Target.Quiet(ctx, target); err != nil {
		return err
	}
	format := "text"
	if m.BinaryCopy() {
		format = "binary"
	}
	values := schema.Each(m.Fields, func(f schema.Field) string { return f.Widened("s." + f.SourceName()) })
	rows, err := pg.Pipe(ctx,
		source, fmt.Sprintf("copy /* replication */ (select %s from %s s where %s) to stdout (format %s)", strings.Join(values, ", "), m.Source.From(), read.Within(chunk.Bounds), format),
		target, fmt.Sprintf("copy /* replication */ %s (%s) from stdin (format %s)", m.Target.Name.SQL(), strings.Join(schema.Each(m.Fields, schema.Field.TargetName), ", "), format),
		task.Add)
	if err != nil {
		return err
	}
	return catalog.Catalog{Conn: target}.MarkChunk(ctx, l.Table, chunk.Number, rows)
}
