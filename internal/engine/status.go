package engine

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"terraform-provider-replication/internal/capture"
	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/spec"
	"terraform-provider-replication/internal/twoway"
)

// State is where a table stands.
type State string

// The states.
const (
	StateLoading State = "loading"
	StateReady   State = "ready"
	StatePaused  State = "paused"
	StateFailed  State = "failed"
)

// States lists the states.
var States = []State{StateLoading, StateReady, StatePaused, StateFailed}

func stateOf(policy catalog.Policy, t catalog.Table) State {
	switch {
	case t.Ready && (t.Spec.Paused || policy.Spec.Paused):
		return StatePaused
	case t.LastError != "":
		return StateFailed
	case !t.Ready:
		return StateLoading
	}
	return StateReady
}

// Status is where a policy stands. A pointer is nil where there is no figure.
type Status struct {
	Policy string `json:"policy"`
	// Healthy says that no table is loading, has failed or is past max_lag.
	Healthy bool `json:"healthy"`
	// LagSeconds and LastSyncAt are those of the table that is furthest behind.
	LagSeconds *float64   `json:"lag_seconds"`
	LastSyncAt *time.Time `json:"last_sync_at"`
	// MaxLagSeconds is the policy's limit.
	MaxLagSeconds *float64               `json:"max_lag_seconds"`
	Schedule      spec.Schedule          `json:"schedule"`
	NextSyncAt    *time.Time             `json:"next_sync_at"`
	WorkerAlive   bool                   `json:"worker_alive"`
	RetainedWAL   *int64                 `json:"retained_wal_bytes"`
	Tables        map[string]TableStatus `json:"tables"`
}

// TableStatus is where a table stands.
type TableStatus struct {
	State        State       `json:"state"`
	Method       spec.Method `json:"method"`
	MethodReason string      `json:"method_reason"`
	// LagSeconds is the age of the newest source snapshot that the target has been brought to.
	LagSeconds     *float64   `json:"lag_seconds"`
	LastSyncAt     *time.Time `json:"last_sync_at"`
	PendingChanges *int64     `json:"pending_changes"`
	RowsLoaded     int64      `json:"rows_loaded"`
	catalog.Counts
	LastError string `json:"last_error"`
	// Conflicts counts its rows in the conflict table. It is nil unless the table is two-way.
	Conflicts *int64 `json:"conflicts"`
	// Scope says how the policy's restrictions reach it.
	Scope []string `json:"scope"`
}

// Status reads a policy's catalog, and the backlog on its source if that can be reached. It changes nothing.
func (e Engine) Status(ctx context.Context, policy catalog.Policy) (Status, error) {
	var tables []catalog.Table
	var now time.Time
	var alive bool
	err := e.inCatalog(ctx, policy, func(c catalog.Catalog) (err error) {
		if alive, _, err = c.Workers(ctx, policy); err != nil {
			return err
		}
		if tables, err = c.Tables(ctx, policy); err != nil {
			return err
		}
		now, err = c.Now(ctx)
		return err
	})
	if err != nil {
		return Status{}, err
	}
	status := Status{Policy: policy.Spec.ID().String(), Healthy: policy.Halted == "", Schedule: policy.Spec.Schedule, WorkerAlive: alive, Tables: map[string]TableStatus{}}
	if policy.NextSyncAt != nil && !policy.Spec.Paused {
		status.NextSyncAt = new(policy.NextSyncAt.UTC())
	}
	if policy.Spec.MaxLag != 0 {
		status.MaxLagSeconds = new(policy.Spec.MaxLag.Seconds())
	}
	pending := make([]*int64, len(tables))
	var conflicts []int64
	twoWay := slices.ContainsFunc(tables, func(t catalog.Table) bool { return t.Spec.TwoWay })
	if twoWay || slices.ContainsFunc(tables, func(t catalog.Table) bool { return t.Method == spec.Trigger || t.Method == spec.CDC }) {
		err := e.Databases.With(ctx, policy.Spec.Source, func(conn *pg.Conn) error {
			counted, err := capture.Pending(ctx, conn, tables)
			copy(pending, counted)
			if err == nil {
				status.RetainedWAL, err = capture.RetainedWAL(ctx, conn, policy)
			}
			if err == nil && twoWay {
				conflicts, err = twoway.Count(ctx, conn, tables)
			}
			return err
		})
		if err != nil {
			slog.WarnContext(ctx, "the backlog is unknown", "policy", status.Policy, "error", err)
		}
	}
	for i, t := range tables {
		table := TableStatus{
			State: stateOf(policy, t), Method: t.Method, MethodReason: t.MethodReason,
			PendingChanges: pending[i], RowsLoaded: t.Loaded, Counts: t.Counts, LastError: t.LastError, Scope: append([]string{}, t.Layout.Reach.Lines...),
		}
		if t.Spec.TwoWay && conflicts != nil {
			table.Conflicts = &conflicts[i]
		}
		if t.Ready {
			table.LastSyncAt, table.LagSeconds = new(t.SyncedAt.UTC()), new(now.Sub(*t.SyncedAt).Round(time.Millisecond).Seconds())
			if status.LagSeconds == nil || *table.LagSeconds > *status.LagSeconds {
				status.LastSyncAt, status.LagSeconds = table.LastSyncAt, table.LagSeconds
			}
		}
		status.Healthy = status.Healthy && (table.State == StateReady && !policy.Spec.Lags(*t.SyncedAt, now) || table.State == StatePaused)
		status.Tables[t.Spec.Target.String()] = table
	}
	return status, nil
}

// Unattended reports whether a policy has work that only a worker would do, and no worker.
func (e Engine) Unattended(ctx context.Context, policy catalog.Policy) (unattended bool, err error) {
	err = e.inCatalog(ctx, policy, func(c catalog.Catalog) error {
		alive, visited, err := c.Workers(ctx, policy)
		if unattended = !alive && !visited; err != nil || !unattended || policy.Spec.Schedule != spec.Manual && !policy.Spec.Paused {
			return err
		}
		tables, err := c.Tables(ctx, policy)
		unattended = slices.ContainsFunc(tables, func(t catalog.Table) bool { return t.Background })
		return err
	})
	return unattended, err
}
