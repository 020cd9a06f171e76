// Package install creates, changes and removes what a definition needs at both ends, and finds drift.
// It imports capture, load and the packages below them. It moves no rows.
package install

import (
	"context"
	"fmt"
	"time"

	"terraform-provider-replication/internal/capture"
	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/read"
	"terraform-provider-replication/internal/scope"
	"terraform-provider-replication/internal/spec"
)

// Ends is a policy with a connection to each of its databases.
type Ends struct {
	Policy         catalog.Policy
	Source, Target *pg.Conn
	Catalog        catalog.Catalog
	// Lease has a second connection to the source in reserve, except in a load.
	Lease *pg.Lease

	// graph is the one that Bind last read.
	graph *scope.Graph
	// planning says that a role in reader_roles may be at either end, and bare that the target has no catalog yet.
	planning, bare bool
}

// Find reads a policy from its catalog.
func Find(ctx context.Context, dbs *pg.Databases, id spec.PolicyID) (policy catalog.Policy, err error) {
	err = dbs.With(ctx, id.Database, func(conn *pg.Conn) error {
		policy, err = catalog.Catalog{Conn: conn}.Policy(ctx, id.Name)
		return err
	})
	return policy, err
}

// With runs fn with connections to both of a policy's databases.
func With(ctx context.Context, dbs *pg.Databases, policy catalog.Policy, fn func(*Ends) error) error {
	return with(ctx, dbs, policy, fn, policy.Spec.Source, policy.Spec.Source, policy.Spec.Target)
}

// WithPair is With for a load, which lasts long and never needs the reserve.
func WithPair(ctx context.Context, dbs *pg.Databases, policy catalog.Policy, fn func(*Ends) error) error {
	return with(ctx, dbs, policy, fn, policy.Spec.Source, policy.Spec.Target)
}

func with(ctx context.Context, dbs *pg.Databases, policy catalog.Policy, fn func(*Ends) error, reserve ...string) error {
	lease, err := dbs.Lease(ctx, reserve...)
	if err != nil {
		return err
	}
	defer lease.Release()
	e := &Ends{Policy: policy, Lease: lease}
	if e.Target, err = lease.Connect(ctx, policy.Spec.Target); err != nil {
		return err
	}
	if e.Source, err = lease.Connect(ctx, policy.Spec.Source); err != nil {
		return err
	}
	e.Catalog = catalog.Catalog{Conn: e.Target}
	return fn(e)
}

// LockPolicy waits until no run of the policy is under way, keeps others from starting, and reads the policy afresh.
func (e *Ends) LockPolicy(ctx context.Context) error {
	if err := e.Target.Queue(ctx, e.Policy.Lock()); err != nil {
		return err
	}
	return e.Catalog.Refresh(ctx, &e.Policy)
}

// UnlockPolicy lets runs start again.
func (e *Ends) UnlockPolicy(ctx context.Context) error { return e.Target.Unlock(ctx, e.Policy.Lock()) }

// lockTable takes a table's lock. A worker that is loading the table is told to let go.
func (e *Ends) lockTable(ctx context.Context, target pg.Name) error {
	recalled, err := e.Catalog.SetBackground(ctx, e.Policy, target, false)
	if err != nil {
		return err
	}
	if err := e.Target.Lock(ctx, e.Policy.TableLock(target)); err != nil || !recalled {
		return err
	}
	// It goes on with the load if the caller fails, or changes nothing.
	_, err = e.Catalog.SetBackground(ctx, e.Policy, target, true)
	return err
}

func (e *Ends) site() capture.Site {
	return capture.Site{Conn: e.Source, Policy: e.Policy, Published: func(ctx context.Context) ([]pg.Name, error) {
		tables, err := e.Catalog.Tables(ctx, e.Policy)
		var names []pg.Name
		for _, t := range tables {
			// A load that failed has given up its capture.
			if t.Method == spec.CDC && (t.Ready || t.Background || t.LastError == "") {
				names = append(names, t.Spec.Source)
			}
		}
		return names, err
	}}
}

// SourceError says that a policy's source is not the one that the target was copied from.
type SourceError struct {
	Policy catalog.Policy
	Cause  string
}

func (e *SourceError) Error() string {
	return fmt.Sprintf("database %q %s, so policy %s is stopped and its target is untouched. "+
		"Correct the URL or, to make the target equal to this source, raise source_generation to %d",
		e.Policy.Spec.Source, e.Cause, e.Policy.Spec.ID(), e.Policy.Spec.SourceGeneration+1)
}

// CheckSource fails if server is not the policy's source, or if that source was found rewound.
func (e *Ends) CheckSource(server read.Server) error {
	switch {
	case server.Identity != e.Policy.SourceIdentity:
		return &SourceError{e.Policy, "is not the database that the policy was created on"}
	case e.Policy.Halted != "":
		return &SourceError{e.Policy, e.Policy.Halted}
	}
	return nil
}

// A promoted standby may lack its primary's last moments. One that lacks more is taken for a restore.
const failoverLoss = time.Minute

// CheckHistory fails if the source has gone back behind what the tables were copied from.
func (e *Ends) CheckHistory(server read.Server, tables []catalog.Table) error {
	var last catalog.Server
	for _, t := range tables {
		if t.Position != nil && t.Position.Server.At.After(last.At) {
			last = t.Position.Server
		}
	}
	// New writes soon carry a restored server past the old place, but not the place where its recovery ended.
	promoted := server.Timeline != last.Timeline && server.ReplayedTo != 0
	switch {
	case server.WAL >= last.WAL && (!promoted || server.ReplayedTo >= last.WAL):
		return nil
	case server.Standby:
		return fmt.Errorf("database %q is a standby that is behind the last sync. Try again when it has caught up", e.Source.Database)
	case promoted && server.ReplayedAt.After(last.At.Add(-failoverLoss)):
		return nil
	}
	return &SourceError{e.Policy, Rewound}
}

// Rewound is the cause of a SourceError that must be remembered, since new writes hide its traces.
const Rewound = "was restored to a time before the last sync"
