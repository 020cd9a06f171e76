package install

import (
	"context"
	"errors"
	"fmt"

	"terraform-provider-replication/internal/capture"
	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/read"
	"terraform-provider-replication/internal/spec"
)

// CreatePolicy stores a new policy. It puts nothing on the source.
func CreatePolicy(ctx context.Context, dbs *pg.Databases, p spec.Policy) error {
	return With(ctx, dbs, catalog.Policy{Spec: p}, func(e *Ends) error {
		server, err := read.Describe(ctx, e.Source)
		if err != nil {
			return err
		}
		if err := e.Catalog.Install(ctx); err != nil {
			return err
		}
		now, err := e.Catalog.Now(ctx)
		if err != nil {
			return err
		}
		err = e.Catalog.AddPolicy(ctx, catalog.Policy{Spec: p, SourceIdentity: server.Identity, NextSyncAt: p.NextSync(now, now)})
		if errors.Is(err, catalog.ErrExists) {
			return fmt.Errorf("policy %s already exists. Choose another name, or import it with the id %q", p.Name, p.ID())
		}
		return err
	})
}

// UpdatePolicy changes a stored policy. It moves no rows.
func UpdatePolicy(ctx context.Context, dbs *pg.Databases, p spec.Policy) error {
	policy, err := Find(ctx, dbs, p.ID())
	if err != nil {
		return err
	}
	policy.Spec.Source = p.Source
	return With(ctx, dbs, policy, func(e *Ends) error {
		if err := e.LockPolicy(ctx); err != nil {
			return err
		}
		server, err := read.Describe(ctx, e.Source)
		if err != nil {
			return err
		}
		tables, err := e.Catalog.Tables(ctx, e.Policy)
		if err != nil {
			return err
		}
		for _, t := range tables {
			if err := t.Spec.CheckSchedule(p.Schedule); err != nil {
				return fmt.Errorf("%s: %w", t.Spec.Source, err)
			}
		}
		if old := e.Policy.Spec; p.Schedule != old.Schedule || p.TimeZone != old.TimeZone {
			now, err := e.Catalog.Now(ctx)
			if err != nil {
				return err
			}
			e.Policy.NextSyncAt = p.NextSync(now, now)
		}
		accept := p.SourceGeneration > e.Policy.Spec.SourceGeneration
		if e.Policy.Spec = p; accept {
			e.Policy.SourceIdentity, e.Policy.Halted = server.Identity, ""
		}
		// A stopped policy may still be paused or resized; its source is left alone.
		if e.CheckSource(server) == nil {
			if err := capture.SetBacklog(ctx, e.Source, e.Policy.UID, p.MaxBacklog); err != nil {
				return err
			}
		}
		return e.Target.Tx(ctx, func() error {
			if err := e.Catalog.SavePolicy(ctx, e.Policy); err != nil || !accept {
				return err
			}
			return e.Catalog.Distrust(ctx, tables...)
		})
	})
}

// DeletePolicy removes a policy, with any table of it that a failed create left behind.
func DeletePolicy(ctx context.Context, dbs *pg.Databases, id spec.PolicyID) error {
	return withExisting(ctx, dbs, id, func(e *Ends) error {
		tables, err := e.Catalog.Tables(ctx, e.Policy)
		if err != nil {
			return err
		}
		for _, t := range tables {
			if err := e.remove(ctx, t.Spec.Target); err != nil {
				return fmt.Errorf("%s: %w", t.Spec.Source, err)
			}
		}
		return e.Catalog.RemovePolicy(ctx, e.Policy)
	})
}

// withExisting is With for a removal, to which a missing policy is no error.
func withExisting(ctx context.Context, dbs *pg.Databases, id spec.PolicyID, fn func(*Ends) error) error {
	policy, err := Find(ctx, dbs, id)
	if _, gone := errors.AsType[*catalog.NotFoundError](err); gone {
		return nil
	}
	if err != nil {
		return err
	}
	return With(ctx, dbs, policy, fn)
}
