package read

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/schema"
)

// Fan reads the parts of one relation on several connections that share a snapshot.
type Fan struct {
	Databases *pg.Databases
	Tx        *Tx
	Relation  *schema.Relation
	// Target, if set, is the caller's connection to write to. Each helper gets its own to the same database.
	Target *pg.Conn
	// Readers includes the caller.
	Readers int
}

// Work handles one part. target is nil unless the fan has one.
type Work func(ctx context.Context, source, target *pg.Conn, part int) error

// Run calls work once for each part. The caller's connections always work; helpers join as the cap allows.
func (f Fan) Run(ctx context.Context, parts int, work Work) error {
	var taken atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	drain := func(source, target *pg.Conn) error {
		for part := taken.Add(1); part <= int64(parts); part = taken.Add(1) {
			if err := work(ctx, source, target, int(part-1)); err != nil {
				return err
			}
		}
		return nil
	}
	recruiting, stop := context.WithCancel(ctx)
	defer stop()
	if helpers := min(f.Readers, parts) - 1; helpers > 0 {
		snapshot, err := f.Tx.Export(ctx)
		if err != nil {
			return err
		}
		for range helpers {
			group.Go(func() error { return f.help(ctx, recruiting, snapshot, drain) })
		}
	}
	group.Go(func() error {
		defer stop()
		return drain(f.Tx.Conn, f.Target)
	})
	return group.Wait()
}

// help gives up quietly if it cannot start, since the caller can do all the work alone. A server may be
// out of connections, and a helper's lock queues behind any DDL that is waiting for the caller.
func (f Fan) help(ctx, recruiting context.Context, snapshot string, drain func(source, target *pg.Conn) error) error {
	names := []string{f.Tx.Database}
	if f.Target != nil {
		names = append(names, f.Target.Database)
	}
	lease := f.await(recruiting, names)
	if lease == nil {
		return nil
	}
	defer lease.Release()
	source, target, ok := f.join(ctx, lease, snapshot)
	if !ok {
		return nil
	}
	return drain(source, target)
}

func (f Fan) await(ctx context.Context, names []string) *pg.Lease {
	for {
		if lease, err := f.Databases.TryLease(names...); !errors.Is(err, pg.ErrBusy) {
			return lease
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(200 * time.Millisecond):
		}
	}
}

func (f Fan) join(ctx context.Context, lease *pg.Lease, snapshot string) (source, target *pg.Conn, ok bool) {
	source, err := lease.Connect(ctx, f.Tx.Database)
	if err == nil && f.Target != nil {
		target, err = lease.Connect(ctx, f.Target.Database)
	}
	if err == nil {
		err = Join(ctx, source, snapshot)
	}
	if err == nil {
		err = Hold(ctx, source, f.Relation)
	}
	return source, target, err == nil
}
