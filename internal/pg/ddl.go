package pg

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/jackc/pgerrcode"
	"github.com/jackc/tern/v2/migrate"
)

const (
	// ShortLockTimeout is the longest that our DDL holds up a query. It is below the default
	// deadlock_timeout, so that in a deadlock we give way before the application is chosen.
	ShortLockTimeout = "250ms"
	// DDLPatience is how long our DDL keeps trying.
	DDLPatience = 2 * time.Minute
)

// Blocked reports whether err came from waiting for another session's lock.
func Blocked(err error) bool {
	code := Code(err)
	return code == pgerrcode.LockNotAvailable || code == pgerrcode.DeadlockDetected || errors.Is(err, errLockSetTimeout)
}

var errLockSetTimeout = errors.New("timed out taking locks")

// DDL runs fn in a transaction under a short lock_timeout, again and again until it gets its locks.
func (c *Conn) DDL(ctx context.Context, fn func() error) error {
	return c.DDLWithin(ctx, DDLPatience, fn)
}

// DDLWithin is DDL for a caller that others are waiting for.
func (c *Conn) DDLWithin(ctx context.Context, patience time.Duration, fn func() error) error {
	return c.Persist(ctx, patience, func() error {
		return c.Tx(ctx, func() error {
			if err := c.Run(ctx, "set local lock_timeout = "+Literal(ShortLockTimeout)); err != nil {
				return err
			}
			if err := fn(); err != nil {
				return err
			}
			return c.seclude(ctx)
		})
	})
}

// Persist calls attempt until it is not Blocked.
func (c *Conn) Persist(ctx context.Context, patience time.Duration, attempt func() error) error {
	pause := backoff.NewExponentialBackOff()
	pause.InitialInterval, pause.MaxInterval = 100*time.Millisecond, 3*time.Second
	_, err := backoff.Retry(ctx, func() (bool, error) {
		err := attempt()
		if err != nil && !Blocked(err) {
			err = backoff.Permanent(err)
		}
		return true, err
	}, backoff.WithBackOff(pause), backoff.WithMaxElapsedTime(patience))
	if Blocked(err) {
		return fmt.Errorf("another session on database %q held a lock for more than %s: %w. End its transaction (see pg_stat_activity), or try again later",
			c.Database, patience, err)
	}
	return err
}

// LockTable locks a relation, spelled as in a FROM clause, inside DDL.
//
// It first takes a lock that holds up no query and waits for it long enough to make autovacuum
// yield. The real lock is under statement_timeout, as lock_timeout starts anew for each partition.
func (c *Conn) LockTable(ctx context.Context, from, mode string) error {
	err := c.Run(ctx, fmt.Sprintf("set local lock_timeout = '3s'; lock table %[1]s in share update exclusive mode; "+
		"set local lock_timeout = %[3]s; set local statement_timeout = %[3]s; lock table %[1]s in %[2]s mode; set local statement_timeout = 0",
		from, mode, Literal(ShortLockTimeout)))
	if Code(err) == pgerrcode.QueryCanceled && ctx.Err() == nil {
		return errLockSetTimeout
	}
	return err
}

// Hurry has the server end the open transaction if we fall silent in it, since it holds up the application.
func (c *Conn) Hurry(ctx context.Context) error {
	return c.Run(ctx, "set local idle_in_transaction_session_timeout = '5s'")
}

// LockSource is LockTable for a table that the application writes.
func (c *Conn) LockSource(ctx context.Context, from, mode string) error {
	if err := c.Hurry(ctx); err != nil {
		return err
	}
	return c.LockTable(ctx, from, mode)
}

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

// Migrate brings one set of our objects up to date, inside DDL.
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
	if err := migrator.Migrate(ctx); err != nil {
		return err
	}
	// The migrator ends with RESET ALL.
	return c.Run(ctx, sessionSQL+"; set local lock_timeout = "+Literal(ShortLockTimeout))
}
