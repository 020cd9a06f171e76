// Package catalog owns the control schema on a policy's target: definitions, positions and load marks.
// It imports schema, spec and pg.
package catalog

import (
	"context"
	"embed"
	"fmt"
	"io/fs"

	"terraform-provider-replication/internal/pg"
)

const versionTable = "catalog_version"

//go:embed migrations/*.sql
var embedded embed.FS

var migrations, _ = fs.Sub(embedded, "migrations")

// Catalog reads and writes the control schema through one connection, in whatever transaction it has open.
type Catalog struct{ Conn *pg.Conn }

// NotFoundError says that a policy or table is not in the catalog.
type NotFoundError struct{ What, Database string }

func (e *NotFoundError) Error() string {
	return fmt.Sprintf("%s is not on database %q. Run terraform apply to create it, or check the name and the database's URL", e.What, e.Database)
}

// Install creates or upgrades the control schema.
func (c Catalog) Install(ctx context.Context) error {
	if _, current, err := c.Conn.Version(ctx, versionTable, migrations); err != nil || current {
		return err
	}
	return c.Conn.DDL(ctx, func() error {
		if err := c.Conn.LockOwnSchema(ctx); err != nil {
			return err
		}
		return c.Conn.Migrate(ctx, versionTable, migrations)
	})
}

// Exists reports whether the database has a control schema.
func (c Catalog) Exists(ctx context.Context) (bool, error) {
	version, _, err := c.Conn.Version(ctx, versionTable, migrations)
	return version > 0, err
}
