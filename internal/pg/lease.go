package pg

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
)

// ErrBusy says that TryLease found no free connection.
var ErrBusy = errors.New("no free connection")

const cleanupTimeout = 10 * time.Second

// Lease is the right to a set of connections, reserved together. One goroutine uses it.
type Lease struct {
	reserved []*database // one entry per permit
	held     []*pgxpool.Conn
	conns    []*Conn
}

// Lease reserves one connection per name, waiting until all are free. A name may repeat.
func (d *Databases) Lease(ctx context.Context, names ...string) (*Lease, error) {
	return d.lease(names, func(db *database, n int64) error { return db.permits.Acquire(ctx, n) })
}

// TryLease is Lease without the wait. A holder of a lease must use it to get another.
func (d *Databases) TryLease(names ...string) (*Lease, error) {
	return d.lease(names, func(db *database, n int64) error {
		if !db.permits.TryAcquire(n) {
			return ErrBusy
		}
		return nil
	})
}

func (d *Databases) lease(names []string, acquire func(*database, int64) error) (*Lease, error) {
	counts := map[string]int{}
	for _, name := range names {
		counts[name]++
	}
	lease := &Lease{}
	// One order for all callers rules out a deadlock.
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		db, err := d.database(name)
		if err == nil {
			err = acquire(db, int64(counts[name]))
		}
		if err != nil {
			lease.Release()
			return nil, err
		}
		lease.reserved = append(lease.reserved, slices.Repeat([]*database{db}, counts[name])...)
	}
	return lease, nil
}

// With runs fn on one connection to a database.
func (d *Databases) With(ctx context.Context, name string, fn func(*Conn) error) error {
	lease, err := d.Lease(ctx, name)
	if err != nil {
		return err
	}
	defer lease.Release()
	conn, err := lease.Connect(ctx, name)
	if err != nil {
		return err
	}
	return fn(conn)
}

// Connect opens one of the connections reserved under name.
func (l *Lease) Connect(ctx context.Context, name string) (*Conn, error) {
	var db *database
	free := 0
	for _, reserved := range l.reserved {
		if reserved.name == name {
			db = reserved
			free++
		}
	}
	for _, conn := range l.conns {
		if conn.Database == name {
			free--
		}
	}
	if free == 0 {
		panic("pg: connection to " + name + " was not reserved")
	}
	held, err := db.acquire(ctx)
	if err != nil {
		return nil, err
	}
	conn := &Conn{Conn: held.Conn(), Database: name}
	l.held, l.conns = append(l.held, held), append(l.conns, conn)
	return conn, nil
}

// Release rolls back what is open, drops advisory locks and returns the connections.
func (l *Lease) Release() {
	ctx, cancel := context.WithTimeout(context.Background(), cleanupTimeout)
	defer cancel()
	for i, conn := range l.conns {
		conn.Rollback(ctx)
		if conn.locked && conn.Run(ctx, "select pg_advisory_unlock_all()") != nil {
			_ = conn.Close(ctx) // ending the session drops its locks too
		}
		l.held[i].Release()
	}
	for _, db := range l.reserved {
		db.permits.Release(1)
	}
	*l = Lease{}
}
