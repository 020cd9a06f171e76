package install

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgerrcode"

	"terraform-provider-replication/internal/capture"
	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/schema"
	"terraform-provider-replication/internal/spec"
	"terraform-provider-replication/internal/twoway"
	"terraform-provider-replication/internal/write"
)

// defineTarget creates or checks the target table, claims it and stores the definition, in one transaction.
func (e *Ends) defineTarget(ctx context.Context, s *capture.Subject) error {
	var saved catalog.Table
	// Tables that are created side by side may need the same schema or type.
	err := e.Target.OwnDDL(ctx, func() error {
		saved = s.Table
		if err := e.prepareTarget(ctx, s.Shape, &saved); err != nil {
			return err
		}
		// Positions mean nothing on another source.
		if s.Layout.Origin != s.Shape.Before().Origin {
			if err := e.Catalog.Distrust(ctx, saved); err != nil {
				return err
			}
		}
		return e.Catalog.SaveTable(ctx, e.Policy, &saved)
	})
	if err == nil {
		s.Table = saved
	}
	return err
}

func (e *Ends) prepareTarget(ctx context.Context, s *schema.Shape, t *catalog.Table) error {
	targets, claims, err := e.inspectTargets(ctx, t.Spec.Target)
	if err != nil {
		return err
	}
	if e.bundles() {
		_, err := e.shapeShadow(ctx, s, targets[0])
		return err
	}
	if err := e.checkNotImported(ctx, t.Spec.Target); err != nil {
		return err
	}
	t.Ready = t.Ready && claims[0] != nil
	m, err := e.claim(ctx, s, targets[0], claims[0], &t.Layout)
	switch {
	case err != nil:
		return err
	case t.Ready:
		began, err := twoway.Begin(ctx, e.Target, m)
		if err != nil || !began {
			return err
		}
		return e.Catalog.Unsettle(ctx, *t)
	case t.Spec.Mode == spec.Append:
		return e.Catalog.RunsAfter(ctx, m.Target)
	}
	return nil
}

// claim creates, alters or checks a target table, and marks it as ours. It notes in layout what remains to be done to its rows.
func (e *Ends) claim(ctx context.Context, s *schema.Shape, target *schema.Relation, claim *catalog.Claim, layout *schema.Layout) (m *schema.Mapping, err error) {
	allowed := authority(claim)
	if claim == nil {
		claim = &catalog.Claim{Made: target == nil}
		*layout, _ = layout.Filled()
	}
	// An adoption that failed has left the rows someone else's.
	if allowed == schema.ForeignTable || layout.Adopting {
		if layout.Adopting, err = e.checkUnused(ctx, s.Spec, target); err != nil {
			return nil, err
		}
	}
	if target, err = e.reshape(ctx, s, target, allowed); err != nil {
		return nil, err
	}
	if m, err = e.checkTarget(ctx, s, target, claim.Made); err != nil {
		return nil, err
	}
	claim.Relation = target.OID
	return m, e.Catalog.AddClaim(ctx, *claim)
}

// reshape is shapeTarget for a table that must then be able to take the rows.
func (e *Ends) reshape(ctx context.Context, s *schema.Shape, target *schema.Relation, allowed schema.Authority) (after *schema.Relation, err error) {
	err = twoway.Rebase(ctx, e.Target, target, func() (*schema.Mapping, error) {
		if after, err = e.shapeTarget(ctx, s, target, allowed); err != nil {
			return nil, err
		}
		return schema.Map(s, after)
	})
	return after, err
}

// checkUnused refuses a table that holds rows which we did not write, unless existing_rows says what to do with them.
func (e *Ends) checkUnused(ctx context.Context, t spec.Table, target *schema.Relation) (reconcile bool, err error) {
	if target == nil || !target.IsTable() {
		return false, nil
	}
	if err := target.CheckWrite(); err != nil {
		return false, err
	}
	empty, err := target.Empty(ctx, e.Target)
	if err == nil && !empty && t.ExistingRows == spec.Refuse {
		err = fmt.Errorf("%s on database %q already has rows, and we did not write them. Empty or drop it, choose another target_table, or set existing_rows", target.Name, target.Database)
	}
	return !empty && t.ExistingRows == spec.Reconcile, err
}

func (e *Ends) shapeTarget(ctx context.Context, s *schema.Shape, target *schema.Relation, allowed schema.Authority) (*schema.Relation, error) {
	changes, _, err := schema.TargetChanges(ctx, e.Target, s, target, allowed)
	if err != nil || len(changes) == 0 {
		return target, err
	}
	if target != nil && target.Owned && slices.ContainsFunc(changes, func(c schema.Change) bool { return c.Alters }) {
		if err := e.Target.LockTable(ctx, target.From(), "access exclusive"); err != nil {
			return nil, err
		}
	}
	if target != nil {
		if err := target.Quiet(ctx, e.Target); err != nil {
			return nil, err
		}
	}
	if err := e.change(ctx, changes); err != nil {
		return nil, err
	}
	return schema.InspectOne(ctx, e.Target, s.Spec.Target)
}

func (e *Ends) change(ctx context.Context, changes []schema.Change) error {
	for _, change := range changes {
		err := e.Target.Run(ctx, change.SQL)
		if pg.Code(err) == pgerrcode.InsufficientPrivilege {
			return e.denied(change)
		}
		if err != nil {
			return fmt.Errorf("%s, and mending that on database %q failed: %w. Remove that cause there", change.Cause, e.Target.Database, err)
		}
	}
	return nil
}

func (e *Ends) denied(change schema.Change) error {
	return fmt.Errorf("%s, and role %s may not mend that on database %q. Run there: %s", change.Cause, e.Target.Role(), e.Target.Database, change.Remedy(e.Target))
}

func (e *Ends) checkTarget(ctx context.Context, s *schema.Shape, target *schema.Relation, made bool) (*schema.Mapping, error) {
	mapping, err := schema.Map(s, target)
	if err != nil {
		return nil, err
	}
	if err := target.CheckWrite(); err != nil {
		return nil, err
	}
	// A table that we made gets its key after the load.
	if err := mapping.CheckKey(); err != nil && !made {
		return nil, err
	}
	if err := write.CheckSequences(ctx, e.Target, mapping); err != nil {
		return nil, err
	}
	if err := write.CheckUpdateWhere(ctx, e.Target, mapping); err != nil {
		return nil, err
	}
	return mapping, target.Quiet(ctx, e.Target)
}

// Index brings the target's further indexes into line. Its readers go on meanwhile, and its writers wait.
func (e *Ends) Index(ctx context.Context, m *schema.Mapping) error {
	changes, err := m.IndexChanges(ctx, e.Source)
	for i := range changes {
		if err == nil {
			err = e.Target.DDL(ctx, func() error {
				if m.Target.Owned {
					if err := e.Target.LockTable(ctx, m.Target.From(), "share"); err != nil {
						return err
					}
				}
				return e.change(ctx, changes[i:i+1])
			})
		}
	}
	return err
}
