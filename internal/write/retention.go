package write

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/schema"
	"terraform-provider-replication/internal/spec"
)

// A reader of old snapshots may hold them for long, and the next run tries again.
const expiryPatience = time.Second

// Expire removes the closed versions and the snapshots that are past the table's retention. The latest snapshot stays.
func Expire(ctx context.Context, conn *pg.Conn, m *schema.Mapping, now time.Time) error {
	if m.Spec.Retention == 0 {
		return nil
	}
	limit := now.Add(-m.Spec.Retention)
	if m.Spec.Mode == spec.History {
		return conn.Tx(ctx, func() error {
			if err := m.Target.Quiet(ctx, conn); err != nil {
				return err
			}
			return conn.Run(ctx, fmt.Sprintf("delete /* replication */ from %s where %s < %s", m.Target.From(), schema.ValidTo, schema.Stamp{At: limit}.Time()))
		})
	}
	rows, _ := conn.Query(ctx, `select name from (
			select c.oid::regclass::text, taken, max(taken) over () from pg_inherits i join pg_class c on c.oid = i.inhrelid,
				lateral (select substring(pg_get_expr(c.relpartbound, c.oid) from '^FOR VALUES IN \(''([^'']+)''\)$')::timestamptz) b (taken)
			where i.inhparent = $1) p (name, taken, latest)
		where taken < $2 and taken < latest`, m.Target.OID, limit)
	old, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil || len(old) == 0 {
		return err
	}
	return conn.DDLWithin(ctx, expiryPatience, func() error { return conn.Run(ctx, "drop table "+list(old)) })
}
