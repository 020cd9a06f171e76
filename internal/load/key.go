package load

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgerrcode"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/read"
	"terraform-provider-replication/internal/schema"
)

func primaryKey(target *schema.Relation) *schema.Index {
	if i := slices.IndexFunc(target.Indexes, func(i schema.Index) bool { return i.Primary }); i >= 0 {
		return &target.Indexes[i]
	}
	return nil
}

// NeedsKey reports whether a target table that we made has yet to get the mapping's key as its primary key.
func NeedsKey(m *schema.Mapping) bool {
	primary := primaryKey(m.Target)
	return len(m.Key) > 0 && (primary == nil || len(primary.Columns) != len(m.Key) ||
		slices.ContainsFunc(m.KeyFields(), func(f schema.Field) bool { return !slices.Contains(primary.Columns, f.Target.Number) }))
}

// BuildKey gives the target its primary key. Building it once is far cheaper than keeping it up during a load.
//
// Rows copied in several snapshots can hold a key twice. Such a row has changed since the load's position, so
// with mixed set every copy is deleted, for the catch-up to bring back.
func BuildKey(ctx context.Context, conn *pg.Conn, m *schema.Mapping, mixed bool) error {
	alter := "alter table " + m.Target.Name.SQL()
	if primary := primaryKey(m.Target); primary != nil {
		alter += " drop constraint " + pg.Ident(primary.Name) + ","
	}
	build := func(before string) error {
		return conn.DDL(ctx, func() error {
			if err := conn.LockTable(ctx, m.Target.From(), "access exclusive"); err != nil {
				return err
			}
			return conn.Run(ctx, fmt.Sprintf("set local maintenance_work_mem = '256MB'; %s; %s add primary key (%s)", before, alter, m.Key.SQL()))
		})
	}
	err := build("")
	if mixed && badKey(err) {
		err = build(fmt.Sprintf(`delete from %s where ctid = any (array(
			select ctid from (select ctid, num_nulls(%s) > 0 or count(*) over (partition by %[2]s) > 1 from %[1]s) r (ctid, bad) where bad))`,
			m.Target.From(), m.Key.SQL()))
	}
	if badKey(err) {
		return read.BadKey(m.Key)
	}
	if err != nil {
		return fmt.Errorf("building the key on database %q: %w", conn.Database, err)
	}
	return nil
}

func badKey(err error) bool {
	return pg.Code(err) == pgerrcode.UniqueViolation || pg.Code(err) == pgerrcode.NotNullViolation
}
