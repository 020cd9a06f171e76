package capture

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/pg"
)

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
