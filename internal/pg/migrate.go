package pg

import (
	"context"
	"fmt"
	"io/fs"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/tern/v2/migrate"
)

// Version reads how many migrations versionTable records, 0 if it is absent.
// It refuses objects that are newer than the migrations this binary has.
func (c *Conn) Version(ctx context.Context, versionTable string, migrations fs.FS) (version int, current bool, err error) {
	files, err := migrate.FindMigrations(migrations)
	if err != nil {
		return 0, false, err
	}
	var exists bool
	err = c.QueryRow(ctx, `select exists (select from pg_class
		where relnamespace = to_regnamespace('replication') and relname = $1)`, versionTable).Scan(&exists)
	if err == nil && exists {
		err = c.QueryRow(ctx, "select version from replication."+versionTable).Scan(&version)
	}
	if Code(err) == pgerrcode.InsufficientPrivilege {
		err = fmt.Errorf(`schema replication on database %q belongs to another role: %w. Connect as its owner, grant that role to %s, or for a plan name it in reader_roles`, c.Database, err, c.Role())
	}
	if version > len(files) {
		err = fmt.Errorf("schema replication on database %q was written by a newer release (format %d, and this one knows %d). Upgrade the provider", c.Database, version, len(files))
	}
	return version, version == len(files), err
}

// Migrate brings one set of our objects up to date, inside OwnDDL.
func (c *Conn) Migrate(ctx context.Context, versionTable string, migrations fs.FS) error {
	if _, current, err := c.Version(ctx, versionTable, migrations); err != nil || current {
		return err
	}
	if err := c.CreateOwnSchema(ctx); err != nil {
		return err
	}
	c.locked = true // the migrator cannot drop its lock once the transaction has failed
	migrator, err := migrate.NewMigratorEx(ctx, c.Conn, "replication."+versionTable, &migrate.MigratorOptions{DisableTx: true})
	if err != nil {
		return err
	}
	if err := migrator.LoadMigrations(migrations); err != nil {
		return err
	}
	// Inside our transaction the migrator would send the statements one at a time.
	for _, m := range migrator.Migrations {
		m.UpSQL = "do " + Literal("begin execute "+Literal(m.UpSQL)+"; end")
	}
	if err := migrator.Migrate(ctx); err != nil {
		return err
	}
	// The migrator ends with RESET ALL.
	return c.Run(ctx, sessionSQL+"; "+ShortLocks)
}
