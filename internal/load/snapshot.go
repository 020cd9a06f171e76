package load

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/read"
	"terraform-provider-replication/internal/schema"
)

// Staging is where a table's next snapshot is built, out of its readers' sight.
func Staging(target pg.Name) pg.Name {
	return pg.Name{Schema: pg.OwnSchema, Table: "snapshot_" + schema.Sign(target.SQL())}
}

// Stage makes an empty staging table, in place of what a killed run left.
func (l Load) Stage(ctx context.Context) error {
	parent := l.Mapping.Target.Name
	// The check saves Attach a scan.
	return l.Target.Run(ctx, fmt.Sprintf(`drop table if exists %s;
		create table %[1]s (like %s including defaults including constraints including generated including storage, check (%s = %s))`,
		Staging(parent).SQL(), parent.SQL(), schema.SnapshotTS, l.Stamp.Time()))
}

// Snapshot copies every row into the staging table.
func (l Load) Snapshot(ctx context.Context) (rows int64, err error) {
	m, staging := l.Mapping, Staging(l.Mapping.Target.Name)
	parts, err := l.Source.Split(ctx, m.Spec, m.Source, chunkBytes)
	if err != nil {
		return 0, err
	}
	if err := l.Stage(ctx); err != nil {
		return 0, err
	}
	copier := Copier{Mapping: m, Stamp: l.Stamp, Task: l.Progress(m.Target.Name.String()+" snapshot", m.Source.Rows())}
	defer copier.Task.Done()
	var copied atomic.Int64
	fan := read.Fan{Databases: l.Databases, Tx: l.Source, Relation: m.Source, Target: l.Target, Readers: read.Parallelism(m.Spec)}
	err = fan.Run(ctx, len(parts), func(ctx context.Context, source, target *pg.Conn, part int) error {
		return target.Tx(ctx, func() error {
			rows, err := copier.pipe(ctx, source, target, staging, parts[part])
			copied.Add(rows)
			return err
		})
	})
	return copied.Load(), err
}

// Attach makes the staged snapshot a partition, in the target's open transaction. It holds up no reader.
func (l Load) Attach(ctx context.Context) error {
	parent := l.Mapping.Target.Name
	suffix := strings.Replace(l.Stamp.At.UTC().Format("_20060102_150405.000000"), ".", "_", 1)
	// Tables whose long names differ only at the end may take a snapshot in the same run.
	if pg.Suffixed(parent.Table, suffix) != parent.Table+suffix {
		suffix = fmt.Sprint("_", l.Mapping.Target.OID, suffix)
	}
	staging := Staging(parent)
	moved, partition := pg.Name{Schema: staging.Schema, Table: pg.Suffixed(parent.Table, suffix)}, pg.Name{Schema: parent.Schema, Table: pg.Suffixed(parent.Table, suffix)}
	return l.Target.Run(ctx, fmt.Sprintf(`alter table %s rename to %s; alter table %s set schema %s;
		alter table %s attach partition %s for values in (%s)`,
		staging.SQL(), pg.Ident(moved.Table), moved.SQL(), pg.Ident(parent.Schema), parent.SQL(), partition.SQL(), l.Stamp.Time()))
}
