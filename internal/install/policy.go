package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"terraform-provider-replication/internal/bundle"
	"terraform-provider-replication/internal/capture"
	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/read"
	"terraform-provider-replication/internal/scope"
	"terraform-provider-replication/internal/spec"
	"terraform-provider-replication/internal/twoway"
)

// CreatePolicy stores a new policy, or one that the catalog has lost and memory knows. It puts nothing on the source.
func CreatePolicy(ctx context.Context, dbs *pg.Databases, p spec.Policy, memory Memory) error {
	return With(ctx, dbs, catalog.Policy{Spec: p}, func(e *Ends) error {
		if err := e.checkPolicy(ctx); err != nil {
			return err
		}
		source, err := read.Describe(ctx, e.Source)
		if err != nil {
			return err
		}
		target, err := read.Describe(ctx, e.Target)
		if err != nil {
			return err
		}
		policy := catalog.Policy{UID: catalog.NewUID(target.Identity), Spec: p, SourceIdentity: source.Identity, NextSyncAt: p.NextSync(target.At, target.At)}
		if memory.Target == target.Identity {
			if policy.UID = memory.UID; p.SourceGeneration <= memory.Generation {
				policy.SourceIdentity, policy.Halted = memory.SourceIdentity, memory.Halted
			}
		}
		if err := e.Catalog.Install(ctx); err != nil {
			return err
		}
		if err = e.Catalog.AddPolicy(ctx, policy); errors.Is(err, catalog.ErrExists) {
			return policyExists(p)
		}
		if err != nil {
			return err
		}
		return e.Catalog.Share(ctx, nil)
	})
}

func policyExists(p spec.Policy) error {
	return fmt.Errorf("policy %s already exists. Choose another name, or import it with the id %q", p.Name, p.ID())
}

// checkPolicy changes nothing.
func (e *Ends) checkPolicy(ctx context.Context) error {
	p := e.Policy.Spec
	roles, err := e.Target.Roles(ctx, p.ReaderRoles)
	if err != nil {
		return err
	}
	for _, role := range p.ReaderRoles {
		if !slices.Contains(roles, role) && pg.Ident(role) != e.Target.Role() {
			return fmt.Errorf("reader_roles names %s, which is not a role on database %q. Create it, or write its name with the case that it has", pg.Ident(role), p.Target)
		}
	}
	if p.Directory != "" {
		if refusal, err := capture.RefusePublished(ctx, e.Source); refusal != nil || err != nil {
			return cmp.Or(err, refusal)
		}
		if !e.planning {
			if err := bundle.Prepare(p.Directory); err != nil {
				return err
			}
		}
	}
	graph, err := scope.Load(ctx, e.Source, p.Scoping)
	if err != nil {
		return err
	}
	if reader, err := e.reads(ctx, e.Source); err != nil || reader {
		return err
	}
	return graph.Vet(ctx, e.Source)
}

// UpdatePolicy changes a stored policy. It moves no rows.
func UpdatePolicy(ctx context.Context, dbs *pg.Databases, p spec.Policy, memory Memory) error {
	policy, err := Find(ctx, dbs, p.ID())
	if _, gone := errors.AsType[*catalog.NotFoundError](err); gone {
		return CreatePolicy(ctx, dbs, p, memory)
	}
	if err != nil {
		return err
	}
	// One needs force_destroy when the source is out of reach.
	if old := policy.Spec; OnlyForceDiffers(old, p) {
		policy.Spec = p
		return dbs.With(ctx, p.Target, func(conn *pg.Conn) error { return catalog.Catalog{Conn: conn}.SaveDefinition(ctx, policy) })
	}
	policy.Spec.Source = p.Source
	return With(ctx, dbs, policy, func(e *Ends) error { return e.update(ctx, p) })
}

// OnlyForceDiffers reports whether an edit is of force_destroy and nothing else.
func OnlyForceDiffers(old, p spec.Policy) bool {
	old.ForceDestroy = !old.ForceDestroy
	return reflect.DeepEqual(old, p)
}

func (e *Ends) update(ctx context.Context, p spec.Policy) error {
	tables, err := e.Catalog.Tables(ctx, e.Policy)
	if err != nil {
		return err
	}
	rescoped := !reflect.DeepEqual(e.Policy.Spec.Scoping, p.Scoping)
	for _, t := range tables {
		if err := t.Spec.CheckPolicy(p); err != nil {
			return fmt.Errorf("%s: %w", t.Spec.Source, err)
		}
		// A load that is under way would go on with the old scope.
		if rescoped && !t.Ready {
			if err := e.lockTable(ctx, t.Spec.Target); err != nil {
				return err
			}
		}
	}
	if err := e.LockPolicy(ctx); err != nil {
		return err
	}
	server, err := read.Describe(ctx, e.Source)
	if err != nil {
		return err
	}
	old := e.Policy.Spec
	if p.Schedule != old.Schedule || p.TimeZone != old.TimeZone {
		now, err := e.Catalog.Now(ctx)
		if err != nil {
			return err
		}
		e.Policy.NextSyncAt = p.NextSync(now, now)
	}
	accept := p.SourceGeneration > old.SourceGeneration
	if e.Policy.Spec = p; accept {
		e.Policy.SourceIdentity, e.Policy.Halted = server.Identity, ""
	}
	if rescoped || old.Directory != p.Directory || !slices.Equal(old.ReaderRoles, p.ReaderRoles) {
		if err := e.checkPolicy(ctx); err != nil {
			return err
		}
	}
	// A stopped policy may still be paused or resized; its source is left alone.
	if e.CheckSource(server) == nil {
		if err := capture.Configure(ctx, e.Source, e.Policy, old.ReaderRoles); err != nil {
			return err
		}
		if slices.ContainsFunc(tables, func(t catalog.Table) bool { return t.Spec.TwoWay }) {
			if err := twoway.Install(ctx, e.Source, p.ReaderRoles, old.ReaderRoles); err != nil {
				return err
			}
		}
	}
	err = e.Target.Tx(ctx, func() error {
		if err := e.Catalog.SavePolicy(ctx, e.Policy); err != nil || !accept {
			return err
		}
		return e.Catalog.Distrust(ctx, tables...)
	})
	if err != nil {
		return err
	}
	return e.Catalog.Share(ctx, old.ReaderRoles)
}
