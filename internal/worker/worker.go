// Package worker is the service: it finds due work in the catalogs and has River hand it out.
// It imports engine and the packages below it.
//
// Correctness never rests on it. Due times and chunk marks are in the catalog, runs take their own locks,
// and a task belongs to a worker only while that worker's connection holds its lock.
package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/engine"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/spec"
)

const reconnectPace = 2 * time.Second

// Worker serves the policies of every defined database.
type Worker struct {
	engine engine.Engine
	// only has names and ids. Empty means all.
	only []string

	mu sync.Mutex
	// troubles says, by database, why its catalog is not being served.
	troubles map[string]error
	// failures counts failed runs and loads, by policy.
	failures map[string]int64
}

// New returns a worker for the policies with the given names or ids, or for all.
func New(e engine.Engine, only []string) (*Worker, error) {
	if err := e.Databases.Check(spec.DefaultSource, spec.DefaultTarget); err != nil {
		return nil, err
	}
	w := &Worker{engine: e, troubles: map[string]error{}, failures: map[string]int64{}}
	for _, name := range e.Databases.Names() {
		w.troubles[name] = errors.New("starting")
	}
	for _, text := range only {
		name, err := spec.ParsePolicyName(text)
		if strings.Contains(text, "/") {
			var id spec.PolicyID
			id, err = spec.ParsePolicyID(text)
			name = id.String()
		}
		if err != nil {
			return nil, err
		}
		w.only = append(w.only, name)
	}
	slices.Sort(w.only)
	return w, nil
}

func (w *Worker) wants(p catalog.Policy) bool {
	return len(w.only) == 0 || slices.Contains(w.only, p.Spec.Name) || slices.Contains(w.only, p.Spec.ID().String())
}

func (w *Worker) reaches(p catalog.Policy) error {
	if slices.Contains(w.engine.Databases.Names(), p.Spec.Source) {
		return nil
	}
	return fmt.Errorf("policy %s reads database %q, which is not defined. Set %s", p.Spec.ID(), p.Spec.Source, pg.EnvVar(p.Spec.Source))
}

// Run serves until ctx ends, then lets the runs that are under way finish. It outlasts any failure of a database.
func (w *Worker) Run(ctx context.Context) {
	slog.InfoContext(ctx, "started", "databases", w.engine.Databases.Names())
	context.AfterFunc(ctx, func() { slog.Info("finishing the runs under way; a second signal stops at once") })
	var group sync.WaitGroup
	for _, name := range w.engine.Databases.Names() {
		group.Go(func() {
			for ctx.Err() == nil {
				if err := w.serve(ctx, name); ctx.Err() == nil {
					w.note(name, err)
				}
				sleep(ctx, reconnectPace)
			}
		})
	}
	group.Wait()
	slog.Info("stopped")
}

// note logs a database's trouble when it begins, changes or ends.
func (w *Worker) note(database string, trouble error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	old := w.troubles[database]
	w.troubles[database] = trouble
	switch {
	case trouble != nil && (old == nil || old.Error() != trouble.Error()):
		slog.Error("database unavailable; trying again", "database", database, "error", trouble)
	case trouble == nil && old != nil:
		slog.Info("connected", "database", database)
	}
}

func (w *Worker) fail(policy catalog.Policy, message string, details ...slog.Attr) {
	id := policy.Spec.ID().String()
	slog.LogAttrs(context.Background(), slog.LevelError, message, append([]slog.Attr{slog.String("policy", id)}, details...)...)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.failures[id]++
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
