package engine

import (
	"context"
	"errors"
	"strings"
	"time"

	"terraform-provider-replication/internal/catalog"
)

// record stores a run's failures and its entry in the history, in the transaction that writes its rows.
func (r *run) record(ctx context.Context, p *pass, tables []catalog.Table) error {
	causes := map[int64]string{}
	var failures []string
	for _, t := range tables {
		switch err := r.failed[t.ID]; {
		case r.resting[t.ID]:
		case err != nil:
			causes[t.ID], failures = err.Error(), append(failures, t.Spec.Target.String()+": "+err.Error())
		case t.LastError != "":
			causes[t.ID] = ""
		}
	}
	entry := catalog.Run{ID: p.run, Cause: r.Cause, StartedAt: p.started, Counts: Report{Tables: r.reports}.Written(), Error: strings.Join(failures, "; ")}
	if err := p.Catalog.SetErrors(ctx, causes); err != nil || r.Cause == catalog.ByContinuous && entry.Total() == 0 && entry.Error == "" {
		return err
	}
	return p.Catalog.AddRun(ctx, p.Policy, entry)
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
func (r *run) recordFailure(ctx context.Context, policy catalog.Policy, started time.Time, cause error) {
	_ = r.inCatalog(ctx, policy, func(c catalog.Catalog) error {
		tables, err := c.Tables(ctx, policy)
		if err == nil {
			tables, err = pick(tables, r.Tables)
		}
		tables = active(policy, tables)
		// A source that cannot be reached fails a run before it can see that it should rest.
		if r.rest(tables); err != nil || len(tables) == len(r.resting) {
			return err
		}
		causes := map[int64]string{}
		for _, t := range tables {
			causes[t.ID] = cause.Error()
		}
		return errors.Join(c.SetErrors(ctx, causes), addFailedRun(ctx, c, policy, r.Cause, started, cause))
	})
}

func addFailedRun(ctx context.Context, c catalog.Catalog, policy catalog.Policy, cause catalog.Cause, started time.Time, failure error) error {
	now, err := c.Now(ctx)
	if err != nil {
		return err
	}
	return c.AddRun(ctx, policy, catalog.Run{Cause: cause, StartedAt: now.Add(-time.Since(started)), Error: failure.Error()})
}

// Runs reads a policy's latest runs, newest first.
func (e Engine) Runs(ctx context.Context, policy catalog.Policy, limit int64) (runs []catalog.Run, err error) {
	err = e.inCatalog(ctx, policy, func(c catalog.Catalog) error {
		runs, err = c.Runs(ctx, policy, limit)
		return err
	})
	return runs, err
}
