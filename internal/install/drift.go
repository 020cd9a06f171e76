package install

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"terraform-provider-replication/internal/capture"
	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/read"
	"terraform-provider-replication/internal/schema"
	"terraform-provider-replication/internal/spec"
)

// ReadTable returns a stored table and what is wrong with it, or a *catalog.NotFoundError.
// It changes nothing and scans no table.
func ReadTable(ctx context.Context, dbs *pg.Databases, id spec.TableID) (table *catalog.Table, drift []string, err error) {
	policy, err := Find(ctx, dbs, id.Policy)
	if err != nil {
		return nil, nil, err
	}
	err = With(ctx, dbs, policy, func(e *Ends) error {
		if table, err = e.Catalog.Table(ctx, id.Target); err != nil {
			return err
		}
		if table == nil || table.PolicyUID != policy.UID {
			return &catalog.NotFoundError{What: fmt.Sprintf("table %s of policy %q", id.Target, id.Policy.Name), Database: id.Policy.Database}
		}
		drift, err = e.drift(ctx, *table)
		return err
	})
	return table, drift, err
}

func (e *Ends) drift(ctx context.Context, t catalog.Table) ([]string, error) {
	server, err := read.Describe(ctx, e.Source)
	if err != nil {
		return nil, err
	}
	if wrong, ok := errors.AsType[*SourceError](e.CheckSource(server)); ok {
		return []string{"the source " + wrong.Cause}, nil
	}
	bound, err := e.Bind(ctx, t)
	if err != nil {
		return nil, err
	}
	b := bound[0]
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
	case t.Background && t.LastError != "":
		causes = append(causes, "the first load failed: "+pg.Cause(t.LastError))
	case t.Background:
	case !t.Ready:
		causes = append(causes, "the first load is unfinished")
	case len(causes) > 0 || t.Spec.Paused || e.Policy.Spec.Paused:
		// The rest takes a sync to mend, and apply runs none while paused.
	case !b.Moved && b.Content != t.Position.Content:
		causes = append(causes, "the target table was truncated or rewritten, or columns or types changed, since the last sync")
	case t.LastError != "":
		causes = append(causes, "the last sync failed: "+pg.Cause(t.LastError))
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
