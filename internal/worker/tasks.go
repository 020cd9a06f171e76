package worker

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/engine"
)

// A continuous policy's runs are logged together.
const continuousLogPace = time.Minute

// lockName names the lock whose holder owns a task.
func lockName(t catalog.Task) string {
	return fmt.Sprint("task/", t.PolicyUID, "/", t.Work, "/", t.Table.SQL(), "/", t.Seat)
}

// perform does a task. When recalled ends, a run finishes and a load stops, since it can be resumed.
// It reports whether the task may be taken up again at once.
func (w *Worker) perform(ctx, recalled context.Context, policy catalog.Policy, task catalog.Task) bool {
	table := slog.String("table", task.Table.String())
	switch task.Work {
	case catalog.Running:
		err := w.engine.Attend(ctx, policy, w.observer(policy))
		if err != nil && ctx.Err() == nil {
			w.fail(policy, "cannot use the catalog", slog.String("error", err.Error()))
		}
		return err == nil
	case catalog.Following:
		slog.InfoContext(ctx, "following", "policy", policy.Spec.ID().String())
		w.engine.Follow(ctx, policy, recalled.Done(), w.observer(policy))
	case catalog.Loading:
		slog.InfoContext(ctx, "loading", "policy", policy.Spec.ID().String(), table)
		err := w.engine.LoadInBackground(recalled, policy, task.Table)
		if err == nil {
			slog.InfoContext(ctx, "loaded", "policy", policy.Spec.ID().String(), table)
		} else if recalled.Err() == nil {
			w.fail(policy, "load failed", table, slog.String("error", err.Error()))
		}
	case catalog.Helping:
		if err := w.engine.HelpLoad(recalled, policy, task.Table); err != nil && recalled.Err() == nil {
			slog.InfoContext(ctx, "left the load to its leader", "policy", policy.Spec.ID().String(), table, "because", err)
		}
		return false
	}
	return true
}

func (w *Worker) observer(policy catalog.Policy) engine.Observer {
	var written catalog.Counts
	var loggedAt time.Time
	return func(cause catalog.Cause, report engine.Report, err error) {
		if err == nil {
			err = report.Err()
		}
		if err != nil {
			w.fail(policy, "run failed", slog.String("cause", string(cause)), slog.String("error", err.Error()))
		}
		written.Add(report.Written())
		if written.Total() > 0 && (cause != catalog.ByContinuous || time.Since(loggedAt) >= continuousLogPace) {
			slog.Info("synced", "policy", report.Policy, "cause", cause, "inserted", written.Inserted, "updated", written.Updated, "deleted", written.Deleted)
			written, loggedAt = catalog.Counts{}, time.Now()
		}
	}
}
