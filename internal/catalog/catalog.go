// Package catalog owns the control schema on a policy's target: definitions, positions and load marks.
// It imports schema, spec and pg.
package catalog

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"strings"

	"terraform-provider-replication/internal/pg"
)

const versionTable = "catalog_version"

//go:embed migrations/*.sql
var embedded embed.FS

var migrations, _ = fs.Sub(embedded, "migrations")

// Catalog reads and writes the control schema through one connection, in whatever transaction it has open.
type Catalog struct{ Conn *pg.Conn }

// NotFoundError says that a policy or table is not in the catalog.
type NotFoundError struct {
	What, Database string
	// Taken says that another policy has the table.
	Taken bool
}

func (e *NotFoundError) Error() string {
	return fmt.Sprintf("%s is not on database %q. Run terraform apply to create it, or check the name and the database's URL", e.What, e.Database)
}

// tables lists what the control schema is made of.
var tables = []string{"policies", "schemas", "tables", "positions", "chunks", "claims", "members", "departed", "agreed", "streams", "imported", "runs", "requests", versionTable}

// Install creates or upgrades the control schema. One that lacks a table is made anew.
func (c Catalog) Install(ctx context.Context) error {
	if _, current, err := c.Conn.Version(ctx, versionTable, migrations); err != nil {
		return err
	} else if whole, err := c.whole(ctx); err != nil || whole && current {
		return err
	}
	return c.Conn.OwnDDL(ctx, func() error {
		exists, err := c.Exists(ctx)
		if err == nil && !exists {
			err = c.Conn.Run(ctx, "drop table if exists "+qualified(tables)+" cascade; drop function if exists replication.request_sync")
		}
		if err != nil {
			return err
		}
		return c.Conn.Migrate(ctx, versionTable, migrations)
	})
}

// Uninstall drops a control schema that holds nothing, with the worker's job tables. It is for one on a source.
func (c Catalog) Uninstall(ctx context.Context) error {
	return c.Conn.OwnDDL(ctx, func() error {
		err := c.Conn.Run(ctx, `do $$ declare job regclass; begin
			lock table replication.policies;
			if not exists (table replication.policies) and not exists (table replication.claims) and not exists (table replication.streams) then
				drop table `+qualified(tables)+`;
				drop function replication.request_sync;
				for job in select oid from pg_class where relnamespace = 'replication'::regnamespace and relkind = 'r' and relname like 'river\_%' loop
					execute format('drop table %s cascade', job);
				end loop;
				drop type if exists replication.river_job_state cascade;
			end if;
		end $$`)
		if err != nil {
			return err
		}
		return c.Conn.DropOwnSchema(ctx)
	})
}

func qualified(names []string) string { return "replication." + strings.Join(names, ", replication.") }

func (c Catalog) whole(ctx context.Context) (whole bool, err error) {
	err = c.Conn.QueryRow(ctx, "select count(*) = cardinality($1::name[]) from pg_class where relnamespace = to_regnamespace('replication') and relname = any($1)", tables).Scan(&whole)
	return whole, err
}

// Exists reports whether the database has a control schema that can be used or upgraded.
func (c Catalog) Exists(ctx context.Context) (bool, error) {
	version, current, err := c.Conn.Version(ctx, versionTable, migrations)
	if err != nil || !current {
		return version > 0, err
	}
	return c.whole(ctx)
}

// Share lets the roles that any policy names read what a plan needs, and stops the former ones.
func (c Catalog) Share(ctx context.Context, former []string) error {
	var roles []string
	err := c.Conn.QueryRow(ctx, "select array(select distinct jsonb_array_elements_text(definition -> 'reader_roles') from replication.policies)").Scan(&roles)
	if err != nil || len(roles)+len(former) == 0 {
		return err
	}
	return c.Conn.OwnDDL(ctx, func() error {
		return c.Conn.Share(ctx, []string{"select on " + qualified([]string{"policies", "schemas", "tables", "positions", "claims", "runs", versionTable})}, roles, former)
	})
}
