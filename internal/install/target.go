package install

import (
	"context"
	"fmt"

	"github.com/jackc/pgerrcode"

	"terraform-provider-replication/internal/capture"
	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/schema"
)

// defineTarget creates or checks the target table, claims it and stores the definition, in one transaction.
func (e *Ends) defineTarget(ctx context.Context, s *capture.Subject) error {
	source := capture.WithWatermark(s.Spec, s.Source)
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
		if claim == nil {
			claim, saved.Ready = &catalog.Claim{Made: target == nil}, false
			if err := e.checkUnused(ctx, target); err != nil {
				return err
			}
		}
		if target, err = e.shapeTarget(ctx, source, target, s.Spec.Target, claim.Made); err != nil {
			return err
		}
		if err := e.checkTarget(ctx, source, target, s.Key, claim.Made); err != nil {
			return err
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

// checkUnused refuses a table that holds rows which we did not write.
func (e *Ends) checkUnused(ctx context.Context, target *schema.Relation) error {
	if target == nil || !target.IsTable() {
		return nil
	}
	if err := target.CheckWrite(); err != nil {
		return err
	}
	empty, err := target.Empty(ctx, e.Target)
	if err == nil && !empty {
		return fmt.Errorf("%s on database %q already has rows, and we did not write them. Empty or drop it, or choose another target_table", target.Name, target.Database)
	}
	return err
}

func (e *Ends) shapeTarget(ctx context.Context, source, target *schema.Relation, name pg.Name, made bool) (*schema.Relation, error) {
	changes, err := schema.TargetChanges(ctx, e.Target, source, target, name, made)
	if err != nil || len(changes) == 0 {
		return target, err
	}
	for _, change := range changes {
		err := e.Target.Run(ctx, change.SQL)
		if pg.Code(err) == pgerrcode.InsufficientPrivilege {
			return nil, fmt.Errorf("%s, and role %s may not mend that on database %q: %w. Run there: %s", change.Cause, e.Target.Role(), e.Target.Database, err, change.Remedy(e.Target))
		}
		if err != nil {
			return nil, fmt.Errorf("%s, and mending that on database %q failed: %w. Remove that cause there", change.Cause, e.Target.Database, err)
		}
	}
	return schema.InspectOne(ctx, e.Target, name)
}

func (e *Ends) checkTarget(ctx context.Context, source, target *schema.Relation, key schema.Key, made bool) error {
	mapping, err := schema.Map(source, target, key)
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
	return target.Quiet(ctx, e.Target)
}
