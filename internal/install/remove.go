package install

import (
	"context"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/load"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/read"
	"terraform-provider-replication/internal/spec"
)

// DeleteTable removes what a table put on the source. The target table stays, with its rows and our claim.
func DeleteTable(ctx context.Context, dbs *pg.Databases, id spec.TableID) error {
	return withExisting(ctx, dbs, id.Policy, func(e *Ends) error { return e.remove(ctx, id.Target) })
}

func (e *Ends) remove(ctx context.Context, target pg.Name) error {
	if err := e.lockTable(ctx, target); err != nil {
		return err
	}
	t, err := e.Catalog.Table(ctx, target)
	if err != nil || t == nil || t.PolicyUID != e.Policy.UID {
		return err
	}
	// With a wrong URL there would seem to be nothing to remove, and the true source would keep it all.
	server, err := read.Describe(ctx, e.Source)
	if err != nil {
		return err
	}
	if server.Identity != e.Policy.SourceIdentity {
		return e.CheckSource(server)
	}
	if err := e.LockPolicy(ctx); err != nil {
		return err
	}
	// The definition goes last, so that a destroy that is cut short can be repeated.
	t.Ready, t.Background, t.LastError = false, false, "its destroy did not finish"
	if err := e.Catalog.SaveTable(ctx, t); err != nil {
		return err
	}
	if err := e.release(ctx, *t); err != nil {
		return err
	}
	if err := e.Target.Run(ctx, "drop table if exists "+load.Staging(*t).SQL()); err != nil {
		return err
	}
	if err := e.Catalog.RemoveTable(ctx, *t); err != nil {
		return err
	}
	return e.UnlockPolicy(ctx)
}

func (e *Ends) release(ctx context.Context, t catalog.Table) error {
	t.Method = ""
	return e.site().Tidy(ctx, t)
}

// Abandon takes a table whose first load failed off the source, where nothing would read what it
// records. The chunks that it copied stay, for the next attempt.
func (e *Ends) Abandon(ctx context.Context, t catalog.Table, cause error) error {
	if err := e.Target.Lock(ctx, catalog.TableLock(t.Spec.Target)); err != nil {
		return err
	}
	now, err := e.Catalog.Table(ctx, t.Spec.Target)
	if err != nil || now == nil || now.ID != t.ID || now.Ready {
		return err
	}
	if err := e.Catalog.SetErrors(ctx, map[int64]string{t.ID: cause.Error()}); err != nil {
		return err
	}
	return e.release(ctx, t)
}
