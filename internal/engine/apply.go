package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"terraform-provider-replication/internal/capture"
	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/install"
	"terraform-provider-replication/internal/load"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/spec"
)

// After Ctrl-C someone is waiting, and what a failed clean-up leaves is capped.
const abandonPatience = 20 * time.Second

// Applied is the outcome of ApplyTable.
type Applied struct {
	Method spec.Method
	Scope  []string
	// Warning is advice for the user, or empty.
	Warning string
}

// ApplyTable creates or updates a table and brings its rows up to date. Whatever stops it, calling it again resumes.
func (e Engine) ApplyTable(ctx context.Context, id spec.PolicyID, t spec.Table, intent install.Intent) (Applied, error) {
	applied, err := e.applyTable(ctx, id, t, intent)
	if err != nil && ctx.Err() != nil {
		err = errors.New("it was interrupted. Apply again to resume where it stopped")
	}
	if err != nil {
		return applied, fmt.Errorf("%s: %w", t.Source, err)
	}
	return applied, nil
}

func (e Engine) applyTable(ctx context.Context, id spec.PolicyID, t spec.Table, intent install.Intent) (applied Applied, err error) {
	policy, err := install.Find(ctx, e.Databases, id)
	if err != nil {
		return applied, err
	}
	var defined capture.Subject
	var current bool
	err = install.With(ctx, e.Databases, policy, func(ends *install.Ends) error {
		subject, err := ends.Define(ctx, t, intent)
		if err != nil {
			return err
		}
		defined, applied.Method, applied.Scope = subject, subject.Method, subject.Layout.Reach.Lines
		switch applied.Warning, err = ends.Capture(ctx, subject); {
		case err == nil && subject.Ready:
			current, err = rekey(ctx, ends, t.Target, intent.Began)
		case err == nil && t.InitialSync == spec.Background:
			_, err = ends.Catalog.SetBackground(ctx, policy, t.Target, true)
		}
		return err
	})
	if err == nil && intent.From != "" {
		err = install.Leave(ctx, e.Databases, spec.TableID{Policy: spec.PolicyID{Database: id.Database, Name: intent.From}, Target: t.Target})
	}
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
	var report Report
	if !current {
		report, err = e.Sync(ctx, policy, Request{Cause: catalog.ByApply})
	}
	for _, table := range report.Tables {
		if table.Table == t.Target.String() && table.State == StateFailed {
			err = errors.New(table.Error)
		}
	}
	if err != nil {
		return applied, err
	}
	// Only now are the rows fit for a unique index.
	return applied, install.With(ctx, e.Databases, policy, func(ends *install.Ends) error { return e.index(ctx, ends, t.Target) })
}

// locked binds a ready table under the policy's lock.
func locked(ctx context.Context, ends *install.Ends, target pg.Name) (b install.Bound, err error) {
	if err := ends.LockPolicy(ctx); err != nil {
		return b, err
	}
	t, err := ends.Catalog.Table(ctx, ends.Policy, target)
	if err != nil || t == nil {
		return b, cmp.Or(err, errors.New("it was destroyed meanwhile. Apply again"))
	}
	bound, err := ends.Bind(ctx, *t)
	if err != nil {
		return b, err
	}
	ends.Follow(ctx, &bound[0], true)
	return bound[0], bound[0].Err
}

func (e Engine) index(ctx context.Context, ends *install.Ends, target pg.Name) error {
	b, err := locked(ctx, ends, target)
	if err != nil {
		return err
	}
	task := e.Progress(target.String()+" indexes", 0)
	defer task.Done()
	return ends.Index(ctx, b.Mapping)
}

// rekey gives a ready table that we made its key, if the key or mode has changed or the key was dropped.
// Otherwise it reports whether the table, as now defined, has been synced in full since the apply began.
func rekey(ctx context.Context, ends *install.Ends, target pg.Name, began time.Time) (current bool, err error) {
	b, err := locked(ctx, ends, target)
	if err != nil {
		return false, err
	}
	if !b.Made() || b.Mapping.HasKey() {
		elapsed := time.Since(began)
		now, err := ends.Catalog.Now(ctx)
		_, unfilled := b.Layout.Filled()
		rechecked := b.Position.Cursor == nil || b.Position.Cursor.RecheckedAt.Equal(b.Position.Server.At)
		return !began.IsZero() && now.Sub(*b.SyncedAt) < elapsed && b.Content == b.Position.Content && b.LastError == "" && rechecked && !unfilled, err
	}
	if err := ends.Catalog.Distrust(ctx, b.Table); err != nil {
		return false, err
	}
	// Only a mirror has no row that the source could not give again.
	return false, load.BuildKey(ctx, ends.Target, b.Mapping, b.Spec.Mode == spec.Mirror)
}

func (e Engine) abandon(ctx context.Context, policy catalog.Policy, t catalog.Table, cause error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abandonPatience)
	defer cancel()
	return install.With(ctx, e.Databases, policy, func(ends *install.Ends) error { return ends.Abandon(ctx, t, cause) })
}
