package capture

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/schema"
	"terraform-provider-replication/internal/spec"
)

// indexWatermark builds the watermark's index without holding up writers, unless the column has one.
func indexWatermark(ctx context.Context, conn *pg.Conn, t spec.Table, name string) error {
	source, err := schema.Require(ctx, conn, t.Source)
	if err != nil {
		return err
	}
	column, err := source.Need("cursor", watermarkColumn(t))
	if err != nil || source.Leads(column) {
		return err
	}
	// An interrupted build leaves invalid indexes behind.
	if err := conn.DDL(ctx, func() error { return dropWatermarkIndexes(ctx, conn, name) }); err != nil {
		return err
	}
	index := func(part schema.Part) string { return fmt.Sprintf("replication_%s_%d", name, part.OID) }
	for _, leaf := range source.Leaves() {
		// It waits for older transactions, and holds up none.
		if err := conn.Run(ctx, "set lock_timeout = 0"); err != nil {
			return err
		}
		err := conn.Run(ctx, fmt.Sprintf("create index concurrently %s on %s (%s)", index(leaf), leaf.Name.SQL(), pg.Ident(column.Name)))
		if err := errors.Join(err, conn.Run(ctx, "set lock_timeout = '1min'")); err != nil {
			return err
		}
	}
	// A partitioned index cannot be built concurrently, but it adopts matching ones from its partitions.
	if source.Kind == schema.Partitioned {
		err := conn.DDL(ctx, func() error {
			if err := conn.LockSource(ctx, source.From(), "share"); err != nil {
				return err
			}
			return conn.Run(ctx, fmt.Sprintf("create index replication_%s_all on %s (%s)", name, source.Name.SQL(), pg.Ident(column.Name)))
		})
		if err != nil {
			return err
		}
	}
	// Without statistics the planner would not use it.
	return conn.Run(ctx, fmt.Sprintf("analyze %s (%s)", source.Name.SQL(), pg.Ident(column.Name)))
}

func dropWatermarkIndexes(ctx context.Context, conn *pg.Conn, name string) error {
	rows, _ := conn.Query(ctx, `select oid::regclass::text from pg_class
		where relkind in ('i', 'I') and not relispartition and starts_with(relname::text, $1)`, "replication_"+name+"_")
	indexes, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil || len(indexes) == 0 {
		return err
	}
	return conn.Run(ctx, "drop index "+strings.Join(indexes, ", "))
}
