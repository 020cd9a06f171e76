package pg

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgerrcode"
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

// ShortLocks sets ShortLockTimeout until the transaction ends.
const ShortLocks = "set local lock_timeout = '" + ShortLockTimeout + "'"

// DDL runs fn in a transaction under a short lock_timeout, again and again until it gets its locks.
func (c *Conn) DDL(ctx context.Context, fn func() error) error {
	return c.DDLWithin(ctx, DDLPatience, fn)
}

// DDLWithin is DDL for a caller that others are waiting for.
func (c *Conn) DDLWithin(ctx context.Context, patience time.Duration, fn func() error) error {
	return c.Persist(ctx, patience, func() error { return c.TxWith(ctx, ShortLocks, fn) })
}

// Persist calls attempt until it is not Blocked.
func (c *Conn) Persist(ctx context.Context, patience time.Duration, attempt func() error) error {
	err := Retry(ctx, 100*time.Millisecond, patience, Blocked, attempt)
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
	return c.lockTable(ctx, ShortLocks, from, mode)
}

// LockSource is LockTable for a table that the application writes.
func (c *Conn) LockSource(ctx context.Context, from, mode string) error {
	return c.lockTable(ctx, ShortLocks+"; "+Hurry, from, mode)
}

// Hurry has the server end the open transaction if we fall silent in it, since it holds up the application.
const Hurry = "set local idle_in_transaction_session_timeout = '5s'"

func (c *Conn) lockTable(ctx context.Context, settings, from, mode string) error {
	err := c.Run(ctx, fmt.Sprintf("set local lock_timeout = '3s'; lock table %[1]s in share update exclusive mode; "+
		"%[3]s; set local statement_timeout = '%[4]s'; lock table %[1]s in %[2]s mode; set local statement_timeout = 0",
		from, mode, settings, ShortLockTimeout))
	if Code(err) == pgerrcode.QueryCanceled && ctx.Err() == nil {
		return errLockSetTimeout
	}
	return err
}
