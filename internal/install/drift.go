package install

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"terraform-provider-replication/internal/capture"
	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/read"
	"terraform-provider-replication/internal/schema"
	"terraform-provider-replication/internal/spec"
)

// Reading is what a plan learns of a table or a schema.
type Reading struct {
	Tables []catalog.Table
	// Drift says what is wrong, and Scope how the policy's restrictions bear on the tables.
	Drift, Scope []string
	Memory       Memory
}

// ReadTable returns a stored table and what is wrong with it, or a *catalog.NotFoundError.
// It changes nothing and scans no table.
func ReadTable(ctx context.Context, dbs *pg.Databases, id spec.TableID, memory Memory) (r Reading, err error) {
	err = planning(ctx, dbs, id.Policy, func(e *Ends) error {
		table, err := e.Catalog.Table(ctx, e.Policy, id.Target)
		switch {
		case err != nil:
			return err
		case table == nil || table.PolicyUID != e.Policy.UID:
			return &catalog.NotFoundError{What: fmt.Sprintf("table %s of policy %q", id.Target, id.Policy.Name), Database: id.Policy.Database, Taken: table != nil}
		}
		r.Tables, r.Scope = []catalog.Table{*table}, table.Layout.Reach.Lines
		causes, bound, err := e.drift(ctx, *table)
		if err != nil {
			return err
		}
		if r.Drift = causes[0]; table.SchemaID != 0 {
			r.Drift = append(r.Drift, "a replication_schema stands for it, and apply will take it over")
		}
		r.Memory, err = remember(ctx, e.Target, memory, e.Policy, bound)
		return err
	})
	return r, err
}

// planning is With for work that only reads.
func planning(ctx context.Context, dbs *pg.Databases, id spec.PolicyID, fn func(*Ends) error) error {
	policy, err := Find(ctx, dbs, id)
	if err != nil {
		return err
	}
	return WithPair(ctx, dbs, policy, func(e *Ends) error {
		e.planning = true
		return fn(e)
	})
}

// drift returns the causes of each table. bound is nil if one cause stops them all.
func (e *Ends) drift(ctx context.Context, tables ...catalog.Table) (causes [][]string, bound []Bound, err error) {
	server, err := read.Describe(ctx, e.Source)
	if err != nil {
		return nil, nil, err
	}
	if wrong, ok := errors.AsType[*SourceError](e.CheckSource(server)); ok {
		return slices.Repeat([][]string{{"the source " + wrong.Cause}}, len(tables)), nil, nil
	}
	bound, err = e.Bind(ctx, tables...)
	if wrong, ok := errors.AsType[*ScopeError](err); ok && ctx.Err() == nil && !e.Source.IsClosed() {
		return slices.Repeat([][]string{{pg.Cause(wrong.Error())}}, len(tables)), nil, nil
	}
	if err != nil {
		return nil, nil, err
	}
	now, err := e.Catalog.Now(ctx)
	causes = make([][]string, len(tables))
	for i := 0; i < len(bound) && err == nil; i++ {
		causes[i], err = e.tableDrift(ctx, bound[i], now)
	}
	return causes, bound, err
}

func (e *Ends) tableDrift(ctx context.Context, b Bound, now time.Time) ([]string, error) {
	if b.Source == nil {
		return []string{"the source table is missing"}, nil
	}
	causes, err := e.targetDrift(ctx, b)
	if err != nil {
		return nil, err
	}
	if len(b.Key) > 0 {
		fault, err := capture.Fault(ctx, e.Source, e.Policy, b.Subject)
		if err != nil {
			return nil, err
		}
		if fault != "" {
			causes = append(causes, fault)
		}
	}
	switch {
	case b.Background && b.LastError != "":
		causes = append(causes, "the first load failed: "+pg.Cause(b.LastError))
	case b.Background:
	case !b.Ready:
		causes = append(causes, "the first load is unfinished")
	case len(causes) > 0 || b.Spec.Paused || e.Policy.Spec.Paused:
		// The rest takes a sync to mend, and apply runs none while paused.
	case b.Mapping != nil && b.Content != b.Position.Content:
		causes = append(causes, "the target table was truncated or rewritten, or columns or types changed, since the last sync")
	case b.LastError != "":
		causes = append(causes, "the last sync failed: "+pg.Cause(b.LastError))
	case e.Policy.Spec.Lags(*b.SyncedAt, now):
		causes = append(causes, "lag is past max_lag")
	}
	return causes, nil
}

// heldBack is the cause by which a plan shows a new column. An apply admits those that its plan showed.
func heldBack(column string) string {
	return "new column " + pg.Spell(column) + " is held back, and apply will replicate it unless it is masked or excluded"
}

func (e *Ends) targetDrift(ctx context.Context, b Bound) (causes []string, err error) {
	if b.Shape != nil {
		for _, column := range b.Shape.Held {
			causes = append(causes, heldBack(column))
		}
	}
	var more []string
	switch {
	case b.Stopped():
		for _, change := range b.Shape.Changes() {
			more = append(more, change+" on the source")
		}
	case b.Shape == nil || b.Key == nil && b.Err != nil && b.Target != nil && b.Claim != nil && !b.Moved:
		more = []string{pg.Cause(b.Err.Error())}
	default:
		more, err = e.shapeDrift(ctx, b)
	}
	if err != nil && ctx.Err() == nil && !e.Target.IsClosed() && !e.Source.IsClosed() {
		more, err = []string{pg.Cause(err.Error())}, nil
	}
	return append(causes, slices.Compact(more)...), err
}

func (e *Ends) shapeDrift(ctx context.Context, b Bound) ([]string, error) {
	// A shadow is made again by the run that finds it amiss.
	if e.bundles() {
		return nil, nil
	}
	changes, after, err := schema.TargetChanges(ctx, e.Target, b.Shape, b.Target, authority(b.Claim))
	switch {
	case err != nil:
		return nil, err
	case errors.Is(b.Err, errMoved) && (b.Target.Owned || len(changes) == 0):
		// The next run follows the change, unless that would lose data.
		_, err := schema.Map(b.Shape, after)
		return nil, err
	case len(changes) > 0:
	case b.Err != nil || !b.Ready:
		return nil, b.Err
	case b.Mapping.CheckKey() != nil || b.Made() && !b.Mapping.HasKey():
		return []string{"the target table lacks its key"}, nil
	default:
		changes, err = b.Mapping.IndexChanges(ctx, e.Source)
	}
	var causes []string
	for _, change := range changes {
		causes = append(causes, change.Cause)
	}
	return causes, err
}
