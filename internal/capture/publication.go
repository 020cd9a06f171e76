package capture

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/schema"
)

const publishOptions = "(publish = 'insert, update, delete, truncate', publish_via_partition_root = false)"

//go:embed publication.sql
var publicationSQL string

// published is how a policy's publication holds one table.
type published struct {
	// Sound says that the publication exists with our options.
	Sound, Listed, Filtered bool
	Version                 string
	Identities              []identity
}

// identity is what the WAL says about a deleted or updated row of one table.
type identity struct {
	Table                        string
	Partitioned, Full, Generated bool
	Columns                      []string
}

func inspectPublication(ctx context.Context, conn *pg.Conn, name string, subjects ...Subject) ([]published, error) {
	relations := make([]uint32, len(subjects))
	for i, s := range subjects {
		relations[i] = s.Source.OID
	}
	rows, _ := conn.Query(ctx, publicationSQL, name, relations)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[published])
}

// refuse returns why publishing the table would fail the application's writes or hide keys, or nil.
func (p published) refuse(s Subject) error {
	for _, id := range p.Identities {
		covers := s.Key.All(func(c schema.Column) bool { return slices.Contains(id.Columns, c.Name) })
		switch {
		case id.Partitioned && !covers:
			return fmt.Errorf("a new partition of %s would have no replica identity, and its updates would fail. Give it a primary key on %s that is not deferrable", id.Table, s.Key)
		case !id.Partitioned && id.Full && id.Generated:
			return fmt.Errorf("%s has REPLICA IDENTITY FULL and a generated column, which fails updates on PostgreSQL 18 once it is published. Run there: ALTER TABLE %[1]s REPLICA IDENTITY DEFAULT", id.Table)
		case !id.Full && !covers:
			return fmt.Errorf("the replica identity of %s does not cover the key %s. Make that a primary key that is not deferrable, or run there: ALTER TABLE %[1]s REPLICA IDENTITY FULL", id.Table, s.Key)
		}
	}
	for _, leaf := range s.Source.Leaves() {
		if leaf.Unlogged {
			return fmt.Errorf("%s is unlogged, so its changes are not in the WAL. Run there: ALTER TABLE %[1]s SET LOGGED", leaf.Name)
		}
	}
	for _, c := range s.Key {
		if c.Generated || c.Element != 0 || c.Send == "-" {
			return fmt.Errorf("key column %s is generated, an array or without a binary form. Set key_columns to other columns", pg.Spell(c.Name))
		}
	}
	for _, p := range s.Layout.Columns {
		if c := s.Source.Column(p.Name); s.Spec.Logs() && p.Target != "" && c != nil && c.Generated {
			return fmt.Errorf("column %s is generated, so the WAL lacks its values for a change log. Add it to exclude_columns", pg.Spell(c.Name))
		}
	}
	return nil
}

func (p published) fault(s Subject) string {
	switch {
	case p.refuse(s) != nil:
		return "the table's replica identity or key no longer suits the WAL"
	case !p.Sound:
		return "the publication is missing or altered"
	case !p.Listed || p.Filtered:
		return "the table is missing from the publication, or filtered in it"
	}
	return ""
}

func refuseCDC(ctx context.Context, conn *pg.Conn, policy catalog.Policy, s Subject) (refusal, err error) {
	var level, keep, database string
	var standby, replicates, creates, room bool
	err = conn.QueryRow(ctx, `select current_setting('wal_level'), current_setting('max_slot_wal_keep_size'), current_database(), pg_is_in_recovery(),
			-- Managed services grant the right through a role.
			(select rolreplication or rolsuper from pg_roles where rolname = current_user) or coalesce(pg_has_role(to_regrole('rds_replication'), 'usage'), false),
			has_database_privilege(current_database(), 'create'),
			(select count(*) < current_setting('max_replication_slots')::int from pg_replication_slots where slot_name <> $1)`,
		slotName(policy)).Scan(&level, &keep, &database, &standby, &replicates, &creates, &room)
	switch {
	case err != nil:
		return nil, err
	case standby:
		return fmt.Errorf("database %q is a standby. Connect to the primary server", conn.Database), nil
	case level != "logical":
		return fmt.Errorf("it needs wal_level = logical on database %q (it is %q). Set it and restart", conn.Database, level), nil
	case keep == "-1":
		return fmt.Errorf("max_slot_wal_keep_size is unlimited on database %q, so an unread slot could fill its disk. "+
			"Run there: ALTER SYSTEM SET max_slot_wal_keep_size = '10GB', then SELECT pg_reload_conf()", conn.Database), nil
	case !room:
		return fmt.Errorf("database %q has no free slot. Raise max_replication_slots and restart, or drop a slot that is not needed", conn.Database), nil
	case !replicates:
		return fmt.Errorf("role %s may not use slots on database %q. Run there: ALTER ROLE %[1]s REPLICATION", conn.Role(), conn.Database), nil
	case !creates:
		return fmt.Errorf("role %s may not create a publication on database %q. Run there: GRANT CREATE ON DATABASE %s TO %[1]s", conn.Role(), conn.Database, pg.Spell(database)), nil
	}
	if refusal := needOwnedTable(s.Source); refusal != nil {
		return refusal, nil
	}
	found, err := inspectPublication(ctx, conn, "", s)
	if err != nil {
		return nil, err
	}
	return found[0].refuse(s), nil
}

func cdcFault(ctx context.Context, conn *pg.Conn, policy catalog.Policy, s Subject) (string, error) {
	found, err := inspectPublication(ctx, conn, slotName(policy), s)
	if err != nil {
		return "", err
	}
	slot, err := inspectSlot(ctx, conn, slotName(policy))
	return cmp.Or(found[0].fault(s), slot.fault()), err
}

func (site Site) installCDC(ctx context.Context, s Subject) error {
	conn, name := site.Conn, slotName(site.Policy)
	if err := conn.Lock(ctx, name); err != nil {
		return err
	}
	found, err := inspectPublication(ctx, conn, name, s)
	if err != nil {
		return err
	}
	state := found[0]
	if !state.Sound {
		if err := ensurePublication(ctx, conn, name); err != nil {
			return err
		}
	}
	if err := ensureSlot(ctx, conn, name); err != nil {
		return err
	}
	if !state.Listed || state.Filtered {
		err := conn.DDL(ctx, func() error {
			if state.Listed {
				if err := unpublish(ctx, conn, name, s.Source.Name.SQL()); err != nil {
					return err
				}
			}
			// ADD TABLE does not wait for writers, and what they wrote before it would never be sent.
			if err := conn.LockSource(ctx, s.Source.From(), "share"); err != nil {
				return err
			}
			return conn.Run(ctx, fmt.Sprintf("alter publication %s add table only %s", name, s.Source.Name.SQL()))
		})
		if err != nil {
			return err
		}
	}
	return conn.Unlock(ctx, name)
}

func publicationExists(ctx context.Context, conn *pg.Conn, name string) (exists bool, err error) {
	err = conn.QueryRow(ctx, "select exists (select from pg_publication where pubname = $1) and not pg_is_in_recovery()", name).Scan(&exists)
	return exists, err
}

func ensurePublication(ctx context.Context, conn *pg.Conn, name string) error {
	// The decoder reads the catalogs as they were, so the old slot would go on finding no publication, or the wrong one.
	if err := dropSlot(ctx, conn, name); err != nil {
		return err
	}
	exists, err := publicationExists(ctx, conn, name)
	if err != nil {
		return err
	}
	if exists {
		return conn.Run(ctx, fmt.Sprintf("alter publication %s set %s", name, publishOptions))
	}
	return conn.Run(ctx, fmt.Sprintf("create publication %s with %s", name, publishOptions))
}

func unpublish(ctx context.Context, conn *pg.Conn, name, table string) error {
	return conn.Run(ctx, fmt.Sprintf("alter publication %s drop table only %s", name, table))
}

// tidyCDC unpublishes the tables that the policy no longer needs and, with the last, drops the slot.
func (site Site) tidyCDC(ctx context.Context) error {
	conn, name := site.Conn, slotName(site.Policy)
	var used bool
	err := conn.QueryRow(ctx, `select exists (select from pg_publication where pubname = $1)
		or exists (select from pg_replication_slots where slot_name = $1)`, name).Scan(&used)
	if err != nil || !used {
		return err
	}
	if err := conn.Lock(ctx, name); err != nil {
		return err
	}
	needed, err := site.Published(ctx)
	if err != nil {
		return err
	}
	exists, err := publicationExists(ctx, conn, name)
	switch {
	case err != nil:
	case len(needed) == 0:
		if err = dropSlot(ctx, conn, name); err == nil && exists {
			err = conn.Run(ctx, "drop publication "+name)
		}
	case exists:
		err = conn.DDL(ctx, func() error { return unpublishOthers(ctx, conn, name, needed) })
	}
	if err != nil {
		return err
	}
	return conn.Unlock(ctx, name)
}

func unpublishOthers(ctx context.Context, conn *pg.Conn, name string, needed []pg.Name) error {
	rows, _ := conn.Query(ctx, `select n.nspname, c.relname from pg_publication p join pg_publication_rel r on r.prpubid = p.oid
		join pg_class c on c.oid = r.prrelid join pg_namespace n on n.oid = c.relnamespace where p.pubname = $1`, name)
	listed, err := pgx.CollectRows(rows, pgx.RowToStructByPos[pg.Name])
	for _, table := range listed {
		if err == nil && !slices.Contains(needed, table) {
			err = unpublish(ctx, conn, name, table.SQL())
		}
	}
	return err
}

// Protect unpublishes a table whose replica identity is gone, since the server fails its updates until then.
func (s *Session) Protect(ctx context.Context, sources []*schema.Relation) error {
	if !s.slot.Exists || s.purpose > Explicit {
		return nil
	}
	var subjects []Subject
	for _, source := range sources {
		if source != nil {
			subjects = append(subjects, Subject{Source: source})
		}
	}
	name := slotName(s.policy)
	found, err := inspectPublication(ctx, s.conn, name, subjects...)
	for i, state := range found {
		harmful := slices.ContainsFunc(state.Identities, func(id identity) bool {
			return !id.Partitioned && (id.Full && id.Generated || !id.Full && len(id.Columns) == 0)
		})
		if err != nil || !state.Listed || !harmful {
			continue
		}
		var side *pg.Conn
		if side, err = s.side(ctx); err == nil {
			err = side.DDL(ctx, func() error { return unpublish(ctx, side, name, subjects[i].Source.Name.SQL()) })
		}
	}
	return err
}
