package load

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgerrcode"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/read"
	"terraform-provider-replication/internal/schema"
	"terraform-provider-replication/internal/spec"
)

const keyIndexPrefix = "replication_key_"

// BuildKey gives a target that we made the unique index that its mode needs, in place of any earlier one.
// Building it once is far cheaper than keeping it up during a load.
//
// Rows copied in several snapshots can hold a key twice. Such a row has changed since the load's position, so
// with mixed set every copy is deleted, for the catch-up to bring back.
func BuildKey(ctx context.Context, conn *pg.Conn, m *schema.Mapping, mixed bool) error {
	build := func(before string) error {
		return conn.DDL(ctx, func() error {
			if err := conn.LockTable(ctx, m.Target.From(), "access exclusive"); err != nil {
				return err
			}
			return conn.Run(ctx, fmt.Sprintf("%s; %s", before, KeySQL(m)))
		})
	}
	err := build("")
	if mixed && badKey(err) {
		err = build(fmt.Sprintf(`delete from %s where ctid = any (array(
			select ctid from (select ctid, num_nulls(%s) > 0 or count(*) over (partition by %[2]s) > 1 from %[1]s) r (ctid, bad) where bad))`,
			m.Target.From(), m.Identity().SQL()))
	}
	switch {
	case badKey(err) && m.Spec.Mode != spec.Mirror:
		return fmt.Errorf("%w. If that is so only of rows that the target has kept, choose another target_table", read.BadKey(m.Key))
	case badKey(err):
		return read.BadKey(m.Key)
	case err != nil:
		return fmt.Errorf("building the key on database %q: %w", conn.Database, err)
	}
	return nil
}

// KeySQL is the statements of BuildKey, for a transaction that has the table's lock.
func KeySQL(m *schema.Mapping) string {
	var statements []string
	alter := "alter table " + m.Target.Name.SQL()
	for _, index := range m.Target.Indexes {
		if index.Primary {
			statements = append(statements, alter+" drop constraint "+pg.Ident(index.Name))
		} else if strings.HasPrefix(index.Name, keyIndexPrefix) {
			statements = append(statements, "drop index "+pg.Name{Schema: m.Target.Name.Schema, Table: index.Name}.SQL())
		}
	}
	if m.Layout.Log {
		statements = append(statements, m.TargetKey().Join(";", func(_ int, c schema.Column) string { return alter + " alter " + pg.Ident(c.Name) + " drop not null" }))
	}
	key := fmt.Sprintf("%s add primary key (%s)", alter, m.Identity().SQL())
	if !m.KeyIsPrimary() {
		key = fmt.Sprintf("create unique index %s%d on %s (%s)", keyIndexPrefix, m.Target.OID, m.Target.Name.SQL(), m.Identity().SQL())
	}
	if m.Spec.Mode == spec.History {
		key += " where " + schema.ValidTo + " is null"
	}
	return strings.Join(append(statements, key), "; ")
}

func badKey(err error) bool {
	return pg.Code(err) == pgerrcode.UniqueViolation || pg.Code(err) == pgerrcode.NotNullViolation
}
