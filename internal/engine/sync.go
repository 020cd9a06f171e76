package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"terraform-provider-replication/internal/capture"
	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/install"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/read"
)

// Request says what a run is to do. The zero value is an explicit sync of every table.
type Request struct {
	// Tables limits the run.
	Tables []pg.Name
	// Full compares content, whatever the methods say.
	Full bool
	// Scheduled lets cursors skip a recheck that is not due, and does not wait long for a locked table.
	Scheduled bool
}

// Report is the outcome of a run.
type Report struct {
	Policy  string        `json:"policy"`
	Seconds float64       `json:"seconds"`
	Tables  []TableReport `json:"tables"`
}

// TableReport is one table's part in a run.
type TableReport struct {
	Table string `json:"table"`
	// State is StateReady if the table was brought up to date.
	State State `json:"state"`
	catalog.Counts
	// Compared says why the table was compared, where its method would not normally do so.
	Compared string `json:"compared,omitempty"`
	Error    string `json:"error,omitempty"`
}

// Err joins the failures of the tables.
func (r Report) Err() error {
	var errs []error
	for _, t := range r.Tables {
		if t.State == StateFailed {
			errs = append(errs, fmt.Errorf("%s: %s", t.Table, t.Error))
		}
	}
	return errors.Join(errs...)
}

// Sync brings a policy's ready tables to one source snapshot. A table that fails is in the report,
// and the others go on. The error is for a run that could not be made at all.
func (e Engine) Sync(ctx context.Context, policy catalog.Policy, request Request) (Report, error) {
	started := time.Now()
	r := &run{Engine: e, Request: request, failed: map[int64]error{}}
	patience := read.Patience
	if request.Scheduled {
		patience = time.Second
	}
	for {
		// Each attempt starts afresh, since a failure may have cost a connection.
		err := read.Retry(ctx, patience, func() error {
			return install.With(ctx, e.Databases, policy, func(ends *install.Ends) error { return r.attempt(ctx, ends) })
		})
		if failure, ok := errors.AsType[*tableError](err); ok && ctx.Err() == nil {
			r.failed[failure.id] = failure.err
			continue
		}
		if err != nil && ctx.Err() == nil {
			e.recordFailure(ctx, policy, request, err)
		}
		return Report{Policy: policy.Spec.ID().String(), Seconds: time.Since(started).Seconds(), Tables: r.reports}, err
	}
}

type run struct {
	Engine
	Request
	// failed outlives an attempt.
	failed  map[int64]error
	reports []TableReport
}

func active(policy catalog.Policy, tables []catalog.Table) []catalog.Table {
	return slices.DeleteFunc(slices.Clone(tables), func(t catalog.Table) bool { return !t.Ready || t.Spec.Paused || policy.Spec.Paused })
}

func (r *run) attempt(ctx context.Context, ends *install.Ends) error {
	// The lock is on the connection that writes and comes before the snapshot, so positions only move forward.
	if err := ends.LockPolicy(ctx); err != nil {
		return err
	}
	all, err := ends.Catalog.Tables(ctx, ends.Policy)
	if err != nil {
		return err
	}
	asked, err := pick(all, r.Tables)
	if err != nil {
		return err
	}
	tables := active(ends.Policy, asked)
	if len(tables) == 0 {
		r.report(ends.Policy, asked, nil)
		return nil
	}
	purpose := capture.Explicit
	if r.Scheduled {
		purpose = capture.Scheduled
	}
	p, err := r.begin(ctx, ends, tables, all, purpose)
	if err != nil {
		return err
	}
	if err := p.nominate(ctx, r.leaveOutFailed(p.bound), r.Full); err != nil {
		return err
	}
	for i := range p.items {
		if r.Full {
			p.items[i].CompareContent("")
		}
	}
	if err := p.commit(ctx, func() error { return ends.Catalog.SetErrors(ctx, r.changedErrors(tables)) }); err != nil {
		return err
	}
	r.report(ends.Policy, asked, p.items)
	p.acknowledge(ctx, slices.DeleteFunc(active(ends.Policy, all), func(t catalog.Table) bool {
		return t.LastError != "" || slices.ContainsFunc(tables, func(ran catalog.Table) bool { return ran.ID == t.ID })
	}))
	return nil
}

// leaveOutFailed drops the tables that cannot run, and those tied to them by the target's foreign keys.
// Tables that failed last time go first, so that failing again wastes little work.
func (r *run) leaveOutFailed(bound []install.Bound) []install.Bound {
	var out []install.Bound
	rest := slices.DeleteFunc(slices.Clone(bound), func(b install.Bound) bool {
		if b.Err == nil {
			b.Err = b.Mapping.CheckKey()
		}
		if r.failed[b.ID] = cmp.Or(r.failed[b.ID], b.Err); r.failed[b.ID] != nil {
			out = append(out, b)
		}
		return r.failed[b.ID] != nil
	})
	for i := 0; i < len(out); i++ {
		failed := out[i]
		rest = slices.DeleteFunc(rest, func(b install.Bound) bool {
			tied := failed.Target != nil && (b.Target.References(failed.Target) || failed.Target.References(b.Target))
			if tied {
				r.failed[b.ID] = fmt.Errorf("it waits for %s, to which a foreign key ties it on the target. Mend that table", failed.Spec.Target)
				out = append(out, b)
			}
			return tied
		})
	}
	slices.SortStableFunc(rest, func(a, b install.Bound) int { return min(len(b.LastError), 1) - min(len(a.LastError), 1) })
	return rest
}

func (r *run) changedErrors(tables []catalog.Table) map[int64]string {
	causes := map[int64]string{}
	for _, t := range tables {
		if err := r.failed[t.ID]; err != nil {
			causes[t.ID] = err.Error()
		} else if t.LastError != "" {
			causes[t.ID] = ""
		}
	}
	return causes
}

func (r *run) report(policy catalog.Policy, tables []catalog.Table, done []item) {
	items := map[int64]item{}
	for _, it := range done {
		items[it.ID] = it
	}
	r.reports = make([]TableReport, len(tables))
	for i, t := range tables {
		if t.LastError = ""; r.failed[t.ID] != nil {
			t.LastError = r.failed[t.ID].Error()
		}
		r.reports[i] = TableReport{Table: t.Spec.Target.String(), State: stateOf(policy, t), Counts: items[t.ID].written, Compared: items[t.ID].Reason, Error: t.LastError}
	}
}

// recordFailure lets status show why a run could not be made, if the target can be reached.
func (e Engine) recordFailure(ctx context.Context, policy catalog.Policy, request Request, cause error) {
	_ = e.Databases.With(ctx, policy.Spec.Target, func(conn *pg.Conn) error {
		c := catalog.Catalog{Conn: conn}
		tables, err := c.Tables(ctx, policy)
		if err == nil {
			tables, err = pick(tables, request.Tables)
		}
		causes := map[int64]string{}
		for _, t := range active(policy, tables) {
			causes[t.ID] = cause.Error()
		}
		return errors.Join(err, c.SetErrors(ctx, causes))
	})
}
