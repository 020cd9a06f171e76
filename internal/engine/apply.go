package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"terraform-provider-replication/internal/capture"
	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/install"
	"terraform-provider-replication/internal/load"
	"terraform-provider-replication/internal/spec"
)

// After Ctrl-C someone is waiting, and what a failed clean-up leaves is capped.
const abandonPatience = 20 * time.Second

// Applied is the outcome of ApplyTable.
type Applied struct {
	Method spec.Method
	// Warning is advice for the user, or empty.
	Warning string
}

// ApplyTable creates or updates a table and brings its rows up to date. Whatever stops it, calling it again resumes.
func (e Engine) ApplyTable(ctx context.Context, id spec.PolicyID, t spec.Table, create bool) (Applied, error) {
	applied, err := e.applyTable(ctx, id, t, create)
	if err != nil && ctx.Err() != nil {
		err = errors.New("it was interrupted. Apply again to resume where it stopped")
	}
	if err != nil {
		return applied, fmt.Errorf("%s: %w", t.Source, err)
	}
	return applied, nil
}

func (e Engine) applyTable(ctx context.Context, id spec.PolicyID, t spec.Table, create bool) (applied Applied, err error) {
	policy, err := install.Find(ctx, e.Databases, id)
	if err != nil {
		return applied, err
	}
	var defined capture.Subject
	err = install.With(ctx, e.Databases, policy, func(ends *install.Ends) error {
		subject, err := ends.Define(ctx, t, create)
		if err != nil {
			return err
		}
		defined, applied.Method = subject, subject.Method
		switch applied.Warning, err = ends.Capture(ctx, subject); {
		case err == nil && subject.Ready:
			err = e.rekey(ctx, ends, subject.Table)
		case err == nil && t.InitialSync == spec.Background:
			_, err = ends.Catalog.SetBackground(ctx, policy, t.Target, true)
		}
		return err
	})
	switch {
	case defined.ID == 0:
		return applied, err
	case !defined.Ready:
		if err == nil && t.InitialSync != spec.Background {
			err = e.Load(ctx, policy, t.Target)
		}
		if err != nil {
			err = errors.Join(err, e.abandon(ctx, policy, defined.Table, err))
		}
		return applied, err
	case err != nil || t.Paused:
		return applied, err
	}
	// The whole policy runs, to keep its tables at one snapshot. Each answers only for itself.
	report, err := e.Sync(ctx, policy, Request{Cause: catalog.ByApply})
	for _, table := range report.Tables {
		if table.Table == t.Target.String() && table.State == StateFailed {
			err = errors.New(table.Error)
		}
	}
	return applied, err
}

// rekey gives a ready table that we made its key, if the key has changed or was dropped.
func (e Engine) rekey(ctx context.Context, ends *install.Ends, t catalog.Table) error {
	bound, err := ends.Bind(ctx, t)
	if err != nil {
		return err
	}
	if b := bound[0]; b.Err != nil || !b.Made() || !load.NeedsKey(b.Mapping) {
		return b.Err
	}
	if err := ends.LockPolicy(ctx); err != nil {
		return err
	}
	if err := ends.Catalog.Distrust(ctx, t); err != nil {
		return err
	}
	return load.BuildKey(ctx, ends.Target, bound[0].Mapping, true)
}

func (e Engine) abandon(ctx context.Context, policy catalog.Policy, t catalog.Table, cause error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abandonPatience)
	defer cancel()
	return install.With(ctx, e.Databases, policy, func(ends *install.Ends) error { return ends.Abandon(ctx, t, cause) })
}
