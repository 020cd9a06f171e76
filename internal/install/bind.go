package install

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"terraform-provider-replication/internal/capture"
	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/schema"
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
	Moved bool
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
		sources, err = schema.Inspect(ctx, e.Source, sourceNames...)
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
			b.Err = b.bindTarget(e.Target.Database)
		}
	}
	return bound, nil
}

func (e *Ends) inspectTargets(ctx context.Context, names ...pg.Name) ([]*schema.Relation, []*catalog.Claim, error) {
	targets, err := schema.Inspect(ctx, e.Target, names...)
	if err != nil {
		return nil, nil, err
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
	if b.Shape, err = schema.NewShape(e.definition(b.Table, func(string) bool { return false }), b.Source); err != nil {
		return err
	}
	b.Key, b.Moved = b.Shape.Key, !b.Shape.Layout.Equal(b.Layout)
	return b.CheckKey()
}

func (e *Ends) definition(t catalog.Table, admit func(column string) bool) schema.Definition {
	return schema.Definition{Table: t.Spec, Layout: t.Layout, Origin: fmt.Sprint(e.Policy.SourceIdentity, "/", e.Policy.Spec.SourceGeneration), Admit: admit}
}

var errMoved = errors.New("its columns have changed since the last sync. Sync it first")

func (b *Bound) bindTarget(database string) error {
	switch {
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
