package install

import (
	"cmp"
	"context"
	"fmt"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/load"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/spec"
	"terraform-provider-replication/internal/twoway"
)

// removeAll removes the tables that a schema stands for or, given none, all.
func (e *Ends) removeAll(ctx context.Context, of *catalog.Schema) error {
	tables, err := e.Catalog.Tables(ctx, e.Policy)
	for _, t := range tables {
		if err == nil && (of == nil || t.SchemaID == of.ID) {
			if err = e.Remove(ctx, t.Spec.Target, false, of); err != nil {
				err = fmt.Errorf("%s: %w", t.Spec.Source, err)
			}
		}
	}
	return err
}

// Remove removes one table. Given a schema, it leaves a table for which that no longer stands.
func (e *Ends) Remove(ctx context.Context, target pg.Name, dropTarget bool, of *catalog.Schema) (err error) {
	if err := e.lockTable(ctx, target); err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, e.Target.Unlock(ctx, e.Policy.TableLock(target))) }()
	t, err := e.Catalog.Table(ctx, e.Policy, target)
	if err != nil || t == nil || t.PolicyUID != e.Policy.UID || of != nil && t.SchemaID != of.ID {
		return err
	}
	if err := e.LockPolicy(ctx); err != nil {
		return err
	}
	// The definition goes last, so that a destroy that is cut short can be repeated.
	t.Ready, t.Background, t.LastError = false, false, "its destroy did not finish"
	if err := e.Catalog.SaveTable(ctx, e.Policy, t); err != nil {
		return err
	}
	if e.Source != nil {
		if err := e.release(ctx, *t); err != nil {
			return err
		}
	}
	err = e.Target.DDL(ctx, func() error {
		if err := e.dropTables(ctx, *t, dropTarget); err != nil {
			return err
		}
		return e.Catalog.RemoveTable(ctx, *t)
	})
	if err != nil {
		return err
	}
	return e.UnlockPolicy(ctx)
}

func (e *Ends) dropTables(ctx context.Context, t catalog.Table, dropTarget bool) error {
	if err := e.Target.Run(ctx, "drop table if exists "+load.Staging(e.physical(t.Spec.Target)).SQL()); err != nil || !dropTarget && !e.bundles() {
		return err
	}
	// A table that has taken our one's place is someone else's.
	_, claims, err := e.inspectTargets(ctx, t.Spec.Target)
	if err != nil || claims[0] == nil {
		return err
	}
	if err := e.Target.Run(ctx, "drop table "+e.physical(t.Spec.Target).SQL()); err != nil {
		return fmt.Errorf("dropping it on database %q: %w. Remove that cause there, or apply drop_target_on_destroy = false", e.Target.Database, err)
	}
	return e.Catalog.SweepClaims(ctx)
}

// Leave takes a table that has moved to another policy off this one's source.
func Leave(ctx context.Context, dbs *pg.Databases, id spec.TableID) error {
	return removing(ctx, dbs, id.Policy, Removal{}, func(e *Ends) error {
		if e.Source == nil {
			return nil
		}
		return e.release(ctx, catalog.Table{PolicyUID: e.Policy.UID, Spec: spec.Table{Target: id.Target}})
	})
}

func (e *Ends) release(ctx context.Context, t catalog.Table) error {
	if err := twoway.Remove(ctx, e.Source, t); err != nil {
		return err
	}
	t.Method = ""
	return e.site().Tidy(ctx, t)
}

// Abandon takes a table whose first load failed off the source, where nothing would read what it
// records. The chunks that it copied stay, for the next attempt.
func (e *Ends) Abandon(ctx context.Context, t catalog.Table, cause error) error {
	if err := e.Target.Lock(ctx, e.Policy.TableLock(t.Spec.Target)); err != nil {
		return err
	}
	now, err := e.Catalog.Table(ctx, e.Policy, t.Spec.Target)
	if err != nil || now == nil || now.ID != t.ID || now.Ready {
		return err
	}
	if err := e.Catalog.SetErrors(ctx, map[int64]string{t.ID: cause.Error()}); err != nil {
		return err
	}
	return e.release(ctx, t)
}
