package install

import (
	"context"
	"errors"
	"fmt"

	"terraform-provider-replication/internal/capture"
	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/load"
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
	case b.Content != t.Position.Content:
		causes = append(causes, "the target table was truncated or rewritten, or columns or types changed, since the last sync")
	case t.LastError != "":
		causes = append(causes, "the last sync failed: "+pg.Cause(t.LastError))
	}
	return causes, nil
}

func (e *Ends) targetDrift(ctx context.Context, b Bound) ([]string, error) {
	changes, err := schema.TargetChanges(ctx, e.Target, b.Source, b.Target, b.Spec.Target, b.Made())
	var causes []string
	for _, change := range changes {
		causes = append(causes, change.Cause)
	}
	switch {
	case ctx.Err() != nil || e.Target.IsClosed():
		return nil, err
	case err != nil:
		return []string{pg.Cause(err.Error())}, nil
	case len(causes) > 0:
		return causes, nil
	case b.Err != nil:
		return []string{pg.Cause(b.Err.Error())}, nil
	case b.Ready && (b.Mapping.CheckKey() != nil || b.Made() && load.NeedsKey(b.Mapping)):
		return []string{"the target table lacks its key"}, nil
	}
	return nil, nil
}
