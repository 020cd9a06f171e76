package load

import (
	"context"
	"fmt"
	"strings"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/progress"
	"terraform-provider-replication/internal/read"
	"terraform-provider-replication/internal/schema"
)

// Copier takes chunks of a load and copies them, beside others in this process or another.
type Copier struct {
	Table   catalog.Table
	Mapping *schema.Mapping
	Stamp   schema.Stamp
	Task    progress.Task
	// Snapshot is the one in which the chunks are shared, or empty.
	Snapshot string
}

// Drain copies chunks until others have taken the rest. source is in the load's snapshot.
func (c Copier) Drain(ctx context.Context, source, target *pg.Conn) (err error) {
	for more := true; more && err == nil; {
		more, err = c.next(ctx, source, target, false)
	}
	return err
}

func (c Copier) next(ctx context.Context, source, target *pg.Conn, wait bool) (found bool, err error) {
	// A crash loses a chunk and its mark together, and the commit that ends the load flushes them all.
	err = target.TxWith(ctx, "set local synchronous_commit = off; set local lock_timeout = 0", func() error {
		chunk, err := catalog.Catalog{Conn: target}.TakeChunk(ctx, c.Table, c.Snapshot, wait)
		if found = chunk != nil; err != nil || !found {
			return err
		}
		return c.copy(ctx, source, target, *chunk)
	})
	return found, err
}

func (c Copier) copy(ctx context.Context, source, target *pg.Conn, chunk catalog.Chunk) error {
	m := c.Mapping
	if err := target.Run(ctx, "set local lock_timeout = '1min'"); err != nil {
		return err
	}
	if err := m.Target.Quiet(ctx, target); err != nil {
		return err
	}
	rows, err := c.pipe(ctx, source, target, m.Target.Name, chunk.Bounds)
	if err != nil {
		return err
	}
	return catalog.Catalog{Conn: target}.MarkChunk(ctx, c.Table, chunk.Number, rows)
}

func (c Copier) pipe(ctx context.Context, source, target *pg.Conn, into pg.Name, part catalog.Bounds) (int64, error) {
	m, format := c.Mapping, "text"
	if m.BinaryCopy() {
		format = "binary"
	}
	values := schema.Each(m.Fields, func(f schema.Field) string { return f.Widened("s." + f.SourceName()) })
	columns, marks := m.Stamped(c.Stamp, schema.OpLoad)
	return pg.Pipe(ctx,
		source, fmt.Sprintf("copy /* replication */ (select %s from %s s where %s) to stdout (format %s)", strings.Join(append(values, marks...), ", "), m.Source.From(), read.Within(part), format),
		target, fmt.Sprintf("copy /* replication */ %s (%s) from stdin (format %s)", into.SQL(), strings.Join(columns, ", "), format),
		c.Task.Add)
}
