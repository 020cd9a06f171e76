package install

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"terraform-provider-replication/internal/bundle"
	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/schema"
	"terraform-provider-replication/internal/twoway"
)

// Site is a database that takes its tables from a stream of bundles.
type Site struct {
	ends   *Ends
	stream catalog.Stream
	// tables has those of every stream.
	tables []catalog.Imported
}

// Received is a site's table as a bundle describes it.
type Received struct {
	catalog.Imported
	Mapping *schema.Mapping
	// Made says that we created it.
	Made bool
}

// OpenSite reads what a database has imported. The caller holds the stream's lock.
func OpenSite(ctx context.Context, conn *pg.Conn, stream catalog.Stream) (*Site, error) {
	s := &Site{ends: &Ends{Target: conn, Catalog: catalog.Catalog{Conn: conn}}, stream: stream}
	var err error
	s.tables, err = s.ends.Catalog.Imported(ctx)
	return s, err
}

func (e *Ends) checkNotImported(ctx context.Context, name pg.Name) error {
	tables, err := e.Catalog.Imported(ctx)
	if i := slices.IndexFunc(tables, func(t catalog.Imported) bool { return t.Name == name }); i >= 0 {
		return fmt.Errorf("%s on database %q is written by the bundles of policy %q. Choose another target_table or, if those have ended, "+
			"run there: DELETE FROM replication.streams WHERE id = '%s'", name, e.Target.Database, tables[i].StreamName, tables[i].StreamID)
	}
	return err
}

// CheckOwner refuses a table that a policy or, unless replace is set, another stream writes.
func (s *Site) CheckOwner(ctx context.Context, name pg.Name, replace bool) error {
	database := s.ends.Target.Database
	if t := s.find(name); t.StreamID != s.stream.ID && t.StreamID != "" && !replace {
		return fmt.Errorf("it is another site's: %s on database %q comes from policy %q (stream %s), and this is of policy %q (stream %s). "+
			"Check the file and --database. If the policy was made anew, import its first bundle with --new-stream", name, database, t.StreamName, t.StreamID, s.stream.Name, s.stream.ID)
	}
	t, err := s.ends.Catalog.Table(ctx, catalog.Policy{}, name)
	if err == nil && t != nil {
		return fmt.Errorf("%s on database %q is written by policy %q. Import into another database, or destroy that table first", name, database, t.PolicyName)
	}
	return err
}

func (s *Site) find(name pg.Name) catalog.Imported {
	if i := slices.IndexFunc(s.tables, func(t catalog.Imported) bool { return t.Name == name }); i >= 0 {
		return s.tables[i]
	}
	return catalog.Imported{Name: name}
}

// shape applies a description to what the site last took.
func (s *Site) shape(ctx context.Context, t bundle.Table) (shape *schema.Shape, target *schema.Relation, claim *catalog.Claim, err error) {
	old := s.find(t.Name)
	definition := catalog.Table{Spec: t.Spec(), Layout: old.Layout}
	if err := s.ends.inherit(ctx, &definition); err != nil {
		return nil, nil, nil, err
	}
	for _, p := range definition.Layout.Columns {
		if slices.Contains(t.Outline.Hidden, p.Number) && !slices.ContainsFunc(t.Outline.Columns, func(c schema.OutlineColumn) bool { return c.Name == p.Name }) {
			definition.Spec.ExcludeColumns = append(definition.Spec.ExcludeColumns, p.Name)
		}
	}
	d := schema.Definition{Table: definition.Spec, Layout: definition.Layout, Origin: t.Outline.Origin, Admit: func(string) bool { return true }}
	if shape, err = schema.NewShape(d, t.Outline.Source(t.Name)); err != nil {
		return nil, nil, nil, err
	}
	var before bundle.Table
	_ = json.Unmarshal(old.Definition, &before) // a new table has none
	for _, c := range t.Outline.Columns {
		if slices.ContainsFunc(before.Outline.Columns, func(was schema.OutlineColumn) bool { return was.Number == c.Number && was.Mask != c.Mask }) {
			shape.Refill(c.Name)
		}
	}
	targets, claims, err := s.ends.inspectTargets(ctx, t.Name)
	if err != nil {
		return nil, nil, nil, err
	}
	if claims[0] == nil && !t.Whole {
		return nil, nil, nil, fmt.Errorf("it is missing from database %q, and the bundle has only its changes. Export a baseline with --full", s.ends.Target.Database)
	}
	return shape, targets[0], claims[0], nil
}

// AddLabels gives the site's enums their new labels. A transaction cannot use a label that it adds, so this one comes first.
func (s *Site) AddLabels(ctx context.Context, t bundle.Table) error {
	if len(t.Outline.Types) == 0 {
		return nil
	}
	shape, target, claim, err := s.shape(ctx, t)
	if err != nil {
		return err
	}
	changes, _, err := schema.TargetChanges(ctx, s.ends.Target, shape, target, authority(claim))
	if err != nil {
		return err
	}
	return s.ends.change(ctx, slices.DeleteFunc(changes, func(c schema.Change) bool { return !c.Label }))
}

// Receive makes a table fit its description, in the open transaction.
func (s *Site) Receive(ctx context.Context, t bundle.Table) (r Received, err error) {
	shape, target, claim, err := s.shape(ctx, t)
	if err != nil {
		return r, err
	}
	r = Received{Imported: s.find(t.Name), Made: target == nil || claim != nil && claim.Made}
	r.StreamID, r.Layout = s.stream.ID, shape.Layout
	if r.Definition, err = json.Marshal(t); err != nil {
		return r, err
	}
	if claim == nil || !shape.Layout.Equal(shape.Before()) || shape.Layout.Mode != shape.Before().Mode {
		if r.Mapping, err = s.ends.claim(ctx, shape, target, claim, &r.Layout); err != nil {
			return r, err
		}
	} else if r.Mapping, err = s.ends.checkTarget(ctx, shape, target, r.Made); err != nil {
		return r, err
	}
	shape.Layout.Adopting = r.Layout.Adopting
	r.Layout, _ = r.Layout.Filled()
	_, err = twoway.Begin(ctx, s.ends.Target, r.Mapping)
	return r, err
}

// TwoWay binds the stream's tables whose edits go back.
func (s *Site) TwoWay(ctx context.Context) (tables []bundle.Table, mappings []*schema.Mapping, err error) {
	for _, imported := range s.tables {
		var t bundle.Table
		if err := json.Unmarshal(imported.Definition, &t); err != nil {
			return nil, nil, err
		}
		if imported.StreamID != s.stream.ID || !t.Writing.TwoWay {
			continue
		}
		// A table that is gone has no edits, and a baseline will bring it back.
		t.Whole = true
		shape, target, claim, err := s.shape(ctx, t)
		var m *schema.Mapping
		if err == nil && claim != nil {
			m, err = schema.Map(shape, target)
		}
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", t.Name, err)
		}
		if t.Whole = false; m != nil {
			tables, mappings = append(tables, t), append(mappings, m)
		}
	}
	return tables, mappings, nil
}
