package install

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"terraform-provider-replication/internal/capture"
	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/schema"
	"terraform-provider-replication/internal/scope"
	"terraform-provider-replication/internal/spec"
)

// Bound is a table's definition tied to what its two ends now are.
type Bound struct {
	capture.Subject
	// Target is nil if the table is absent, Claim if it is not ours.
	Target *schema.Relation
	Claim  *catalog.Claim
	// Mapping is set unless Err says why rows cannot be moved.
	Mapping *schema.Mapping
	Err     error
	// Moved says that the source's columns are not those that the target last took. Follow takes them.
	Moved   bool
	Watches []scope.Watch
}

// Bind inspects tables at both ends, in a few round trips however many there are.
func (e *Ends) Bind(ctx context.Context, tables ...catalog.Table) ([]Bound, error) {
	sourceNames, targetNames := make([]pg.Name, len(tables)), make([]pg.Name, len(tables))
	for i, t := range tables {
		sourceNames[i], targetNames[i] = t.Spec.Source, t.Spec.Target
	}
	var sources, targets []*schema.Relation
	var claims []*catalog.Claim
	var group errgroup.Group
	group.Go(func() (err error) {
		if e.graph, err = scope.Load(ctx, e.Source, e.Policy.Spec.Scoping); err != nil {
			return &ScopeError{err}
		}
		sources, err = e.inspect(ctx, e.Source, sourceNames...)
		return err
	})
	group.Go(func() (err error) {
		targets, claims, err = e.inspectTargets(ctx, targetNames...)
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	bound := make([]Bound, len(tables))
	for i, t := range tables {
		b := &bound[i]
		b.Table, b.Source, b.Target, b.Claim = t, sources[i], targets[i], claims[i]
		if b.Source == nil {
			b.Err = schema.Missing(ctx, e.Source, t.Spec.Source)
		} else if b.Err = e.bindSource(b); b.Err == nil {
			b.Err = e.bindTarget(b)
		}
	}
	return bound, nil
}

// ScopeError says that a policy's restrictions cannot be followed, which stops all of its tables.
type ScopeError struct{ Err error }

func (e *ScopeError) Error() string { return e.Err.Error() }
func (e *ScopeError) Unwrap() error { return e.Err }

// reads reports whether the role at an end is one that only plans.
func (e *Ends) reads(ctx context.Context, conn *pg.Conn) (bool, error) {
	if !e.planning {
		return false, nil
	}
	return conn.IsOneOf(ctx, e.Policy.Spec.ReaderRoles)
}

func (e *Ends) inspect(ctx context.Context, conn *pg.Conn, names ...pg.Name) ([]*schema.Relation, error) {
	reader, err := e.reads(ctx, conn)
	if err != nil {
		return nil, err
	}
	relations, err := schema.Inspect(ctx, conn, names...)
	for _, r := range relations {
		if reader {
			r.AssumePrivileges()
		}
	}
	return relations, err
}

func (e *Ends) inspectTargets(ctx context.Context, names ...pg.Name) ([]*schema.Relation, []*catalog.Claim, error) {
	names = slices.Clone(names)
	for i, name := range names {
		names[i] = e.physical(name)
	}
	targets, err := e.inspect(ctx, e.Target, names...)
	if err != nil || e.bare {
		return targets, make([]*catalog.Claim, len(names)), err
	}
	oids := make([]uint32, len(targets))
	for i, target := range targets {
		if target != nil {
			oids[i] = target.OID
		}
	}
	claims, err := e.Catalog.Claims(ctx, oids...)
	return targets, claims, err
}

func (e *Ends) bindSource(b *Bound) (err error) {
	if err := b.Source.CheckRead(); err != nil {
		return err
	}
	if b.Shape, err = e.shape(b.Table, b.Source, func(string) bool { return false }); err != nil {
		return err
	}
	b.Key, b.Moved, b.Watches = b.Shape.Key, !b.Shape.Layout.Equal(b.Layout), e.graph.Watches(b.Source, b.Shape.Key)
	return b.CheckKey()
}

// shape applies a definition to its source. shown says whether a plan has shown a cause of drift, which is what
// lets more reach the target than did before.
func (e *Ends) shape(t catalog.Table, source *schema.Relation, shown func(cause string) bool) (shape *schema.Shape, err error) {
	d := schema.Definition{Layout: t.Layout, Origin: fmt.Sprint(e.Policy.SourceIdentity, "/", e.Policy.Spec.SourceGeneration)}
	d.Admit = func(column string) bool { return len(t.Layout.Columns) == 0 || shown(heldBack(column)) }
	if d.Table, d.Scope, err = reach(e.graph, e.Policy.Spec, t.Spec, source); err != nil {
		return nil, err
	}
	if lost := d.Scope.Lost(t.Layout.Reach); lost != "" {
		if cause := "foreign key " + lost + " is gone, so apply will let more rows through"; !shown(cause) {
			return nil, errors.New(cause + ". Restore it, declare it in references, or apply a plan that shows this")
		}
	}
	return schema.NewShape(d, source)
}

// reach returns a table with its parameters replaced, and how the policy bears on it.
func reach(graph *scope.Graph, p spec.Policy, t spec.Table, source *schema.Relation) (spec.Table, schema.Scope, error) {
	t, used, err := p.Parameters.Apply(t)
	if err != nil {
		return t, schema.Scope{}, err
	}
	reached, err := graph.Of(source)
	for _, name := range used {
		reached.Lines = append(reached.Lines, "@"+name+" = "+pg.Literal(p.Parameters[name]))
	}
	return t, reached, err
}

var errMoved = errors.New("its columns have changed since the last sync. Sync it first")

func (e *Ends) bindTarget(b *Bound) error {
	database := e.Target.Database
	switch {
	case e.bundles():
		return b.bindShadow()
	case b.Target == nil:
		return fmt.Errorf("%s is missing from database %q. Run terraform apply to load it again", b.Spec.Target, database)
	case b.Claim == nil:
		return fmt.Errorf("%s on database %q was replaced by a table that is not ours. Empty or drop it, then run terraform apply", b.Spec.Target, database)
	case b.Moved:
		return errMoved
	}
	mapping, err := schema.Map(b.Shape, b.Target)
	if err == nil {
		err = b.Target.CheckWrite()
	}
	if err == nil {
		b.Mapping, b.Content = mapping, mapping.Signature()
	}
	return err
}

// Made reports whether we created the target table.
func (b *Bound) Made() bool { return b.Claim != nil && b.Claim.Made }

func authority(claim *catalog.Claim) schema.Authority {
	switch {
	case claim == nil:
		return schema.ForeignTable
	case claim.Made:
		return schema.MadeTable
	}
	return schema.AdoptedTable
}
