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
	"terraform-provider-replication/internal/write"
)

// defineTarget creates or checks the target table, claims it and stores the definition, in one transaction.
func (e *Ends) defineTarget(ctx context.Context, s *capture.Subject) error {
	var saved catalog.Table
	err := e.Target.DDL(ctx, func() error {
		saved = s.Table
		// Tables that are created side by side may need the same schema or type.
		if err := e.Target.LockOwnSchema(ctx); err != nil {
			return err
		}
		targets, claims, err := e.inspectTargets(ctx, s.Spec.Target)
		if err != nil {
			return err
		}
		target, claim := targets[0], claims[0]
		allowed := authority(claim)
		if claim == nil {
			claim, saved.Ready = &catalog.Claim{Made: target == nil}, false
			saved.Layout, _ = saved.Layout.Filled()
		}
		// An adoption that failed has left the rows someone else's.
		if allowed == schema.ForeignTable || saved.Layout.Adopting {
			if saved.Layout.Adopting, err = e.checkUnused(ctx, s.Spec, target); err != nil {
				return err
			}
		}
		if target, err = e.shapeTarget(ctx, s.Shape, target, allowed); err != nil {
			return err
		}
		if err := e.checkTarget(ctx, s.Shape, target, claim.Made); err != nil {
			return err
		}
		if s.Spec.Mode == spec.Append && !saved.Ready {
			if err := e.Catalog.RunsAfter(ctx, target); err != nil {
				return err
			}
		}
		// Positions mean nothing on another source.
		if s.Layout.Origin != s.Shape.Before().Origin {
			if err := e.Catalog.Distrust(ctx, saved); err != nil {
				return err
			}
		}
		claim.Relation = target.OID
		if err := e.Catalog.AddClaim(ctx, *claim); err != nil {
			return err
		}
		return e.Catalog.SaveTable(ctx, &saved)
	})
	if err == nil {
		s.Table = saved
	}
	return err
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

func (e *Ends) checkTarget(ctx context.Context, s *schema.Shape, target *schema.Relation, made bool) error {
	mapping, err := schema.Map(s, target)
	if err != nil {
		return err
	}
	if err := target.CheckWrite(); err != nil {
		return err
	}
	// A table that we made gets its key after the load.
	if err := mapping.CheckKey(); err != nil && !made {
		return err
	}
	if err := write.CheckSequences(ctx, e.Target, mapping); err != nil {
		return err
	}
	if err := write.CheckUpdateWhere(ctx, e.Target, mapping); err != nil {
		return err
	}
	return target.Quiet(ctx, e.Target)
}

// Index brings the target's further indexes into line. Its readers go on meanwhile, and its writers wait.
func (e *Ends) Index(ctx context.Context, m *schema.Mapping) error {
	changes, err := m.IndexChanges(ctx, e.Source)
	for i := range changes {
		if err == nil {
			err = e.Target.DDL(ctx, func() error {
				if err := e.Target.Run(ctx, "set local maintenance_work_mem = '256MB'"); err != nil {
					return err
				}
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
