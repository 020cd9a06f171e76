package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/pg"
)

const (
	// One connection holds this worker's locks, and River listens on one and queries on another.
	reserved = 3
	// A statement on the first of those takes no lock, so one that lasts has lost its server.
	controlPatience = 15 * time.Second
)

// site is a worker's connection to one catalog. When that is lost, so are its tasks.
type site struct {
	*Worker
	river *river.Client[pgx.Tx]
	slots map[catalog.Work]int
	// draining ends at the first signal.
	draining context.Context
	// freed tells the dispatcher that a task has ended.
	freed chan struct{}

	// control guards the connection and what follows it.
	control sync.Mutex
	conn    *pg.Conn
	// policies has those that this worker has announced, by UID.
	policies map[string]catalog.Policy
	skipped  map[string]bool
	owned    map[catalog.Task]context.CancelFunc
}

// serve returns at once if the database has no policy for this worker, and otherwise when it is lost or ctx ends.
func (w *Worker) serve(ctx context.Context, database string) error {
	var policies []catalog.Policy
	err := w.engine.Databases.With(ctx, database, func(conn *pg.Conn) (err error) {
		policies, err = catalog.Catalog{Conn: conn}.Policies(ctx)
		return err
	})
	if err != nil || !slices.ContainsFunc(policies, w.wants) {
		return err
	}
	pool, size, err := w.engine.Databases.Pool(database)
	if err != nil {
		return err
	}
	if size < 2*reserved {
		return fmt.Errorf("pool_max_conns is %d, and a worker keeps %d connections for itself. Raise it to at least %d", size, reserved, 2*reserved)
	}
	lease, err := w.engine.Databases.Lease(ctx, slices.Repeat([]string{database}, reserved)...)
	if err != nil {
		return err
	}
	defer lease.Release()
	// Loads and their helpers each get a third of the rest, so that they never hold up runs.
	third := (size - reserved) / 3
	s := &site{
		Worker: w, draining: ctx, freed: make(chan struct{}, 1),
		slots:    map[catalog.Work]int{catalog.Loading: third, catalog.Helping: third, catalog.Running: size - reserved - 2*third, catalog.Following: river.QueueNumWorkersMax},
		policies: map[string]catalog.Policy{}, skipped: map[string]bool{}, owned: map[catalog.Task]context.CancelFunc{},
	}
	if s.conn, err = lease.Connect(ctx, database); err != nil {
		return err
	}
	if err := s.startRiver(ctx, pool); err != nil {
		return fmt.Errorf("starting the job queue: %w", err)
	}
	err = s.dispatchUntilLost(ctx)
	if ctx.Err() != nil {
		return s.river.Stop(context.WithoutCancel(ctx))
	}
	return errors.Join(err, s.river.StopAndCancel(context.WithoutCancel(ctx)))
}

// withControl runs fn alone on the connection that holds this worker's locks.
func (s *site) withControl(fn func(context.Context) error) error {
	s.control.Lock()
	defer s.control.Unlock()
	// Cancelling a statement would close the connection, so a signal must not reach it.
	ctx, cancel := context.WithTimeout(context.Background(), controlPatience)
	defer cancel()
	return fn(ctx)
}

// announce follows the catalog's policies, and shows that this worker serves them.
func (s *site) announce(ctx context.Context) error {
	policies, err := catalog.Catalog{Conn: s.conn}.Policies(ctx)
	if err != nil {
		return err
	}
	gone := s.policies
	s.policies = map[string]catalog.Policy{}
	for _, p := range policies {
		if !s.wants(p) {
			continue
		}
		if err := s.reaches(p); err != nil {
			if !s.skipped[p.UID] {
				slog.WarnContext(ctx, "leaving a policy to other workers", "because", err)
			}
			s.skipped[p.UID] = true
			continue
		}
		if _, known := gone[p.UID]; !known {
			slog.InfoContext(ctx, "serving", "policy", p.Spec.ID().String(), "schedule", p.Spec.Schedule)
			err = errors.Join(err, s.conn.Announce(ctx, p.WorkerLock()))
		}
		s.policies[p.UID] = p
		delete(gone, p.UID)
	}
	for _, p := range gone {
		err = errors.Join(err, s.conn.Withdraw(ctx, p.WorkerLock()))
	}
	return err
}

// own does a task unless another worker has it.
func (s *site) own(ctx context.Context, task catalog.Task) error {
	recalled, recall := context.WithCancel(ctx)
	defer recall()
	defer context.AfterFunc(s.draining, recall)()
	var policy catalog.Policy
	var taken bool
	err := s.withControl(func(ctx context.Context) (err error) {
		if _, known := s.policies[task.PolicyUID]; !known {
			err = s.announce(ctx)
		}
		policy = s.policies[task.PolicyUID]
		// A session can take its own lock again.
		if _, mine := s.owned[task]; err != nil || mine || policy.UID == "" {
			return err
		}
		if taken, err = s.conn.TryLock(ctx, lockName(task)); taken {
			s.owned[task] = recall
		}
		return err
	})
	if !taken {
		return err
	}
	if !s.perform(ctx, recalled, policy, task) {
		sleep(recalled, time.Second)
	}
	defer s.wake()
	return s.withControl(func(ctx context.Context) error {
		delete(s.owned, task)
		return s.conn.Unlock(ctx, lockName(task))
	})
}

func (s *site) wake() {
	select {
	case s.freed <- struct{}{}:
	default:
	}
}
