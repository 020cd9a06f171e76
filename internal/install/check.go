package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"terraform-provider-replication/internal/capture"
	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/read"
	"terraform-provider-replication/internal/schema"
	"terraform-provider-replication/internal/scope"
	"terraform-provider-replication/internal/spec"
	"terraform-provider-replication/internal/write"
)

// check returns what a definition would be stored as, or why it is refused. It changes nothing.
func (e *Ends) check(ctx context.Context, t spec.Table, old *catalog.Table, intent Intent) (s capture.Subject, err error) {
	switch {
	case old == nil:
	case old.PolicyUID != e.Policy.UID && old.PolicyName != intent.From:
		return s, fmt.Errorf("%s on database %q is written by policy %q. Choose another target_table, or remove it from that policy first", t.Target, e.Target.Database, old.PolicyName)
	case intent.Schema != 0 && old.SchemaID != intent.Schema:
		return s, ErrOverridden
	case intent.Create && old.Ready && old.SchemaID == 0:
		return s, fmt.Errorf("%s on database %q is already replicated from %s. Choose another target_table, or import it with the id %q",
			t.Target, e.Target.Database, old.Spec.Source, spec.TableID{Policy: e.Policy.Spec.ID(), Target: t.Target})
	default:
		s.Table = *old
	}
	s.Spec, s.PolicyUID, s.SchemaID = t, e.Policy.UID, intent.Schema
	if err := t.CheckPolicy(e.Policy.Spec); err != nil {
		return s, err
	}
	if err := e.inherit(ctx, &s.Table); err != nil {
		return s, err
	}
	err = e.checkSource(ctx, &s, old, intent)
	return s, err
}

// inherit gives a definition the layout of its target table, and refuses a mode that would discard what that holds.
func (e *Ends) inherit(ctx context.Context, t *catalog.Table) error {
	targets, claims, err := e.inspectTargets(ctx, t.Spec.Target)
	if err != nil {
		return err
	}
	if claims[0] == nil {
		t.Layout.Log = false
		return nil
	}
	if t.Layout.Mode == "" {
		t.Layout = claims[0].Layout
	}
	if t.Layout.Mode == "" {
		return nil
	}
	refusal := t.Layout.Mode.CheckChange(t.Spec.Mode)
	if refusal == nil {
		return nil
	}
	// A first load that failed has left nothing to discard.
	if empty, err := targets[0].Empty(ctx, e.Target); err != nil || empty && targets[0].Kind != schema.Partitioned {
		t.Layout.Log = false
		return err
	}
	return fmt.Errorf("%w, or drop %s on database %q", refusal, targets[0].Name, e.Target.Database)
}

// checkSource completes the subject, and changes nothing.
func (e *Ends) checkSource(ctx context.Context, s *capture.Subject, old *catalog.Table, intent Intent) error {
	server, err := read.Describe(ctx, e.Source)
	if err != nil {
		return err
	}
	if err := e.CheckSource(server); err != nil {
		return err
	}
	if s.Source, err = schema.Require(ctx, e.Source, s.Spec.Source); err != nil {
		return err
	}
	if err := e.checkTwoEnds(ctx, server, s); err != nil {
		return err
	}
	if err := s.Source.CheckRead(); err != nil {
		return err
	}
	if e.graph, err = scope.Load(ctx, e.Source, e.Policy.Spec.Scoping); err != nil {
		return err
	}
	// To mask a new column is to have seen it.
	seen := slices.Clone(intent.Drift)
	for column := range s.Spec.Masks {
		seen = append(seen, pg.Printable(heldBack(column)))
	}
	shown := func(cause string) bool { return intent.Create || slices.Contains(seen, pg.Printable(cause)) }
	if s.Shape, err = e.shape(s.Table, capture.WithWatermark(s.Spec, s.Source), shown); err != nil {
		return err
	}
	if err := s.Shape.Vet(ctx, e.Source); err != nil {
		return err
	}
	s.Key, s.Layout = s.Shape.Key, s.Shape.Layout
	if err := e.checkWayBack(ctx, s); err != nil {
		return err
	}
	if err := read.CheckSplit(s.Shape.Spec, s.Source); err != nil {
		return err
	}
	if s.Method, s.MethodReason, err = e.site().Choose(ctx, *s, old != nil && old.Ready && old.Spec.Method == spec.Auto); err != nil {
		return err
	}
	return e.Source.ProbeTx(ctx, func() error {
		// A view, or SQL that reads other tables, can fail for reasons that the table's privileges do not show.
		if err := e.Source.Run(ctx, "select from "+s.Shape.Source.From()+" s limit 0"); err != nil {
			return fmt.Errorf("it cannot be read on database %q: %w. Remove that cause there", e.Source.Database, err)
		}
		if e.planning || old != nil && old.Ready && slices.Equal(old.Spec.KeyColumns, s.Spec.KeyColumns) {
			return nil
		}
		return e.checkKeyValues(ctx, s)
	})
}

// checkWayBack refuses a two-way table whose source could not take its edits.
func (e *Ends) checkWayBack(ctx context.Context, s *capture.Subject) error {
	if !s.Spec.TwoWay {
		return nil
	}
	if !s.Source.IsTable() || !s.Key.All(func(c schema.Column) bool { return !c.Generated }) {
		return errors.New("two_way needs a table, with a key that is not generated, to write edits to. Remove two_way")
	}
	if err := s.Source.CheckChange(); err != nil {
		return err
	}
	if refusal, err := e.Source.CheckOwnSchema(ctx); refusal != nil || err != nil {
		return cmp.Or(err, refusal)
	}
	if refusal, err := capture.RefusePublished(ctx, e.Source); refusal != nil || err != nil {
		return cmp.Or(err, refusal)
	}
	back, err := s.Shape.Back(s.Shape.Outline())
	if err != nil {
		return err
	}
	return write.CheckSequences(ctx, e.Source, back)
}

// checkTwoEnds refuses a table that would be copied onto itself, or onto a part of itself.
func (e *Ends) checkTwoEnds(ctx context.Context, source read.Server, s *capture.Subject) error {
	target, err := read.Describe(ctx, e.Target)
	if err != nil {
		return err
	}
	// A server restored from a backup has the same identity, and is another server.
	same := source.Identity == target.Identity && (source.Incarnation == target.Incarnation || source.Standby)
	if same && !e.bundles() && slices.ContainsFunc(s.Source.Parts, func(p schema.Part) bool { return p.Name == s.Spec.Target }) {
		return fmt.Errorf("it is the same table on databases %q and %q. Set target_table to another table, or correct a database's URL", e.Source.Database, e.Target.Database)
	}
	return nil
}

// checkKeyValues looks at the rows where no index vouches for key_columns.
func (e *Ends) checkKeyValues(ctx context.Context, s *capture.Subject) error {
	if len(s.Key) == 0 || s.Source.UniqueOn(s.Key) && s.Key.NotNull() {
		return nil
	}
	result := e.Source.Stream(ctx, fmt.Sprintf("select from %s s group by %s having count(*) > 1 or num_nulls(%[2]s) > 0 order by %[2]s limit 1", s.Shape.Source.From(), s.Key.SQL()), nil).Read()
	switch {
	case result.Err != nil:
		return fmt.Errorf("the key %s cannot be used: %w. Set key_columns to columns that can be sorted", s.Key, e.Source.Reading(result.Err))
	case len(result.Rows) > 0:
		return read.BadKey(s.Key)
	}
	return nil
}
