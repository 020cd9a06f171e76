package pg

import (
	"context"
	"fmt"
	"hash/fnv"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/jackc/pgx/v5"
)

// LockKey derives the number of an advisory lock from its name.
func LockKey(name string) int64 {
	h := fnv.New64a()
	h.Write([]byte("replication/" + name))
	return int64(h.Sum64())
}

// TryLock takes an advisory lock until Unlock or the end of the lease, if it is free.
func (c *Conn) TryLock(ctx context.Context, name string) (taken bool, err error) {
	c.locked = true
	err = c.QueryRow(ctx, "select pg_try_advisory_lock($1)", LockKey(name)).Scan(&taken)
	return taken, err
}

// Lock waits for TryLock. It polls because a blocked statement holds a snapshot, and the
// lock's holder may be in CREATE INDEX CONCURRENTLY, which waits for every snapshot.
func (c *Conn) Lock(ctx context.Context, name string) error {
	_, err := backoff.Retry(ctx, func() (bool, error) {
		taken, err := c.TryLock(ctx, name)
		if err != nil {
			return false, backoff.Permanent(err)
		}
		if !taken {
			return false, ErrBusy
		}
		return true, nil
	}, backoff.WithBackOff(backoff.NewConstantBackOff(50*time.Millisecond)), backoff.WithMaxElapsedTime(0))
	return err
}

// Queue is Lock for a lock that is taken often: waiters get it in turn.
func (c *Conn) Queue(ctx context.Context, name string) error {
	c.locked = true
	return c.Run(ctx, fmt.Sprintf("set local lock_timeout = 0; select pg_advisory_lock(%d)", LockKey(name)))
}

// Announce holds a lock that others may hold too, until Withdraw or the end of the session. It is a sign of life.
func (c *Conn) Announce(ctx context.Context, name string) error {
	c.locked = true
	_, err := c.Exec(ctx, "select pg_advisory_lock_shared($1)", LockKey(name))
	return err
}

// Withdraw undoes Announce.
func (c *Conn) Withdraw(ctx context.Context, name string) error {
	_, err := c.Exec(ctx, "select pg_advisory_unlock_shared($1)", LockKey(name))
	return err
}

// Held reports, for each name, whether any session holds its lock in this database.
func (c *Conn) Held(ctx context.Context, names ...string) ([]bool, error) {
	keys := make([]int64, len(names))
	for i, name := range names {
		keys[i] = LockKey(name)
	}
	rows, _ := c.Query(ctx, `select key in (
			select classid::int8 << 32 | objid::int8 from pg_locks
			where locktype = 'advisory' and objsubid = 1 and granted and database = (select oid from pg_database where datname = current_database()))
		from unnest($1::int8[]) with ordinality k (key, n) order by n`, keys)
	return pgx.CollectRows(rows, pgx.RowTo[bool])
}

// Unlock drops a lock that Lock, TryLock or Queue took.
func (c *Conn) Unlock(ctx context.Context, name string) error {
	_, err := c.Exec(ctx, "select pg_advisory_unlock($1)", LockKey(name))
	return err
}
