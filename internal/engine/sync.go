package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"terraform-provider-replication/internal/capture"
	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/install"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/read"
	"terraform-provider-replication/internal/spec"
	"terraform-provider-replication/internal/twoway"
)

// Request says what a run is to do. The zero value is an explicit sync of every table.
type Request struct {
	// Tables limits the run.
	Tables []pg.Name
	// Full compares content, whatever the methods say.
	Full bool
	// Keys and Where limit the run to some rows of its one table, which are read again whether or not they changed.
	Keys, Where []string
	// Cause is catalog.ByHand if it is empty.
	Cause catalog.Cause

	// Baseline has a policy that writes bundles write one with every row.
	Baseline bool

	// repair mends the latest snapshot, and takes no new one.
	repair bool
}

// scheduled runs let cursors skip a recheck that is not due, leave failed tables to rest, and do not wait long for a lock.
func (r Request) scheduled() bool {
	return r.Cause == catalog.BySchedule || r.Cause == catalog.ByRetry || r.Cause == catalog.ByContinuous
}

// Sync brings a policy's ready tables to one source snapshot. A table that fails is in the report,
// and the others go on. The error is for a run that could not be made at all.
func (e Engine) Sync(ctx context.Context, policy catalog.Policy, request Request) (Report, error) {
	if err := request.Validate(); err != nil {
		return Report{}, err
	}
	request.Cause = cmp.Or(request.Cause, catalog.ByHand)
	if request.partial() {
		return e.syncRows(ctx, policy, request)
	}
	return (&run{Engine: e, Request: request}).do(ctx, policy)
}

func (r *run) do(ctx context.Context, policy catalog.Policy) (Report, error) {
	started := time.Now()
	r.failed = map[int64]error{}
	patience := read.Patience
	if r.scheduled() {
		patience = time.Second
	}
	for {
		// Each attempt starts afresh, since a failure may have cost a connection.
		err := read.Retry(ctx, patience, func() error {
			return install.With(ctx, r.Databases, policy, func(ends *install.Ends) error { return r.attempt(ctx, ends) })
		})
		if errors.Is(err, errReturned) {
			continue
		}
		if failure, ok := errors.AsType[*tableError](err); ok && ctx.Err() == nil {
			r.failed[failure.id] = failure.err
			continue
		}
		if err != nil && ctx.Err() == nil {
			r.recordFailure(ctx, policy, started, err)
		}
		report := Report{Policy: policy.Spec.ID().String(), Seconds: time.Since(started).Seconds(), Tables: r.reports, Outcome: r.returned}
		if r.last != nil {
			report.Bundle = r.last.bundle
		}
		return report, err
	}
}

type run struct {
	Engine
	Request
	// failed outlives an attempt.
	failed  map[int64]error
	reports []TableReport
	// resting holds the tables whose failure is an earlier run's.
	resting map[int64]bool
	// last is the pass that committed, if any did.
	last *pass
	// returned counts the target's edits, and allReturned says that none is left from before the run.
	returned    twoway.Outcome
	allReturned bool

	quick  bool
	stream *capture.Stream
}

func active(policy catalog.Policy, tables []catalog.Table) []catalog.Table {
	return slices.DeleteFunc(slices.Clone(tables), func(t catalog.Table) bool { return !t.Ready || t.Spec.Paused || policy.Spec.Paused })
}

// lockAndPick starts a run. The lock is on the connection that writes and comes before the snapshot, so positions only move forward.
func lockAndPick(ctx context.Context, ends *install.Ends, names []pg.Name) (all, asked []catalog.Table, err error) {
	if err := ends.LockPolicy(ctx); err != nil {
		return nil, nil, err
	}
	if all, err = ends.Catalog.Tables(ctx, ends.Policy); err == nil {
		asked, err = pick(all, names)
	}
	return all, asked, err
}

func (r *run) attempt(ctx context.Context, ends *install.Ends) error {
	all, asked, err := lockAndPick(ctx, ends, r.Tables)
	if err != nil {
		return err
	}
	tables := active(ends.Policy, asked)
	if r.rest(tables); len(tables) == len(r.resting) && !r.Baseline {
		r.report(ends.Policy, asked, nil)
		return nil
	}
	purpose := capture.Explicit
	if r.scheduled() {
		purpose = capture.Scheduled
	}
	p, err := r.begin(ctx, ends, tables, all, purpose)
	if err != nil {
		return err
	}
	p.quick, p.session.Stream = r.quick, r.stream
	// An apply takes a snapshot only where the last one no longer fits the definition, or is too old.
	going := slices.DeleteFunc(r.leaveOutFailed(p.bound), func(b install.Bound) bool {
		return b.Spec.Mode == spec.Snapshot && r.Cause == catalog.ByApply && b.Content == b.Position.Content && b.LastError == "" &&
			!ends.Policy.Spec.Lags(*b.SyncedAt, p.started)
	})
	if p.baseline = r.Baseline; r.Baseline {
		if err := r.checkBaseline(all, going); err != nil {
			return err
		}
	}
	if err := r.returnEdits(ctx, p, going); err != nil {
		return err
	}
	if err := p.nominate(ctx, going, r.Full || r.Baseline); err != nil {
		return err
	}
	for i := range p.items {
		if it := &p.items[i]; it.Spec.Mode == spec.Snapshot && !r.repair && !it.Mapping.Shadows {
			if err := p.stage(ctx, it); err != nil {
				return err
			}
		} else if r.Full {
			it.CompareContent("")
		} else if r.Baseline && it.Idle() {
			it.Selection.Where = "false" // it has work, though no row has changed
		}
	}
	err = p.commit(ctx, func() error {
		r.report(ends.Policy, asked, p.items)
		return r.record(ctx, p, tables)
	})
	if err != nil {
		return err
	}
	r.last = p
	p.acknowledge(ctx, slices.DeleteFunc(slices.Clone(all), func(t catalog.Table) bool {
		return !r.waits(ends.Policy, t) || slices.ContainsFunc(p.items, func(it item) bool { return it.ID == t.ID })
	}))
	p.expire(ctx)
	return nil
}
