package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/engine"
	"terraform-provider-replication/internal/pg"
)

// Once does what is due and returns. A continuous policy gets one run.
func (w *Worker) Once(ctx context.Context) error {
	for _, name := range w.only {
		if _, err := w.engine.Resolve(ctx, name); err != nil {
			return err
		}
	}
	policies, err := w.engine.Policies(ctx)
	errs := []error{err}
	slices.SortStableFunc(policies, func(a, b catalog.Policy) int { return int(b.Spec.Priority - a.Spec.Priority) })
	for _, policy := range policies {
		if w.wants(policy) {
			errs = append(errs, w.visit(ctx, policy))
		}
	}
	for _, policy := range policies {
		if id := policy.Spec.ID(); w.failures[id.String()] > 0 {
			errs = append(errs, fmt.Errorf("policy %s failed. The log above says why", id))
		}
	}
	return errors.Join(errs...)
}

func (w *Worker) visit(ctx context.Context, policy catalog.Policy) error {
	if err := w.reaches(policy); err != nil {
		return err
	}
	var due []catalog.Task
	err := w.engine.Databases.With(ctx, policy.Spec.Target, func(conn *pg.Conn) (err error) {
		c := catalog.Catalog{Conn: conn}
		due, err = c.Due(ctx)
		return errors.Join(err, c.Visit(ctx, policy))
	})
	for _, task := range due {
		switch {
		case task.PolicyUID != policy.UID || task.Work == catalog.Helping:
		case task.Work == catalog.Following:
			report, err := w.engine.Sync(ctx, policy, engine.Request{Cause: catalog.BySchedule})
			w.observer(policy)(catalog.BySchedule, report, err)
		default:
			w.perform(ctx, ctx, policy, task)
		}
	}
	return errors.Join(err, ctx.Err())
}
