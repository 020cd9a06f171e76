package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"terraform-provider-replication/internal/capture"
	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/read"
	"terraform-provider-replication/internal/schema"
	"terraform-provider-replication/internal/scope"
	"terraform-provider-replication/internal/spec"
	"terraform-provider-replication/internal/twoway"
	"terraform-provider-replication/internal/write"
)

// Intent is what Terraform knew when it planned an apply.
type Intent struct {
	Create bool
	// Drift is the causes that the plan showed.
	Drift []string
	// Schema is the ID of the schema that stands for the table, or 0.
	Schema int64
	// From is the policy that it moves from, on the same target, or empty.
	From   string
	Memory Memory
	// Began is when the apply did, or zero. A table that has been synced since needs no further run.
	Began time.Time
}

// ErrOverridden says that a schema's table has a resource of its own.
var ErrOverridden = errors.New("it has a replication_table of its own")

// Define checks a table against both ends, then stores it and makes its target table, all or nothing.
// It keeps the table's lock for the caller, who goes on to Capture and to move the rows.
func (e *Ends) Define(ctx context.Context, t spec.Table, intent Intent) (s capture.Subject, err error) {
	if err := e.lockTable(ctx, t.Target); err != nil {
		return s, err
	}
	old, err := e.Catalog.Table(ctx, e.Policy, t.Target)
	// A run may be following the source's columns.
	if err == nil && old != nil && old.Ready {
		if err = e.lockBoth(ctx, old.PolicyUID); err == nil {
			old, err = e.Catalog.Table(ctx, e.Policy, t.Target)
		}
	}
	if err == nil {
		err = e.reclaim(ctx, t.Target, intent.Memory)
	}
	if err == nil {
		s, err = e.check(ctx, t, old, intent)
	}
	if err != nil {
		return capture.Subject{}, err
	}
	if !s.Ready {
		s.LastError, s.Background = "", false
	}
	if err := e.defineTarget(ctx, &s); err != nil {
		return capture.Subject{}, err
	}
	if old == nil || !old.Ready {
		return s, nil
	}
	if old.PolicyUID != e.Policy.UID {
		if err := e.Target.Unlock(ctx, catalog.Policy{UID: old.PolicyUID}.Lock()); err != nil {
			return s, err
		}
	}
	return s, e.UnlockPolicy(ctx)
}

// lockBoth is LockPolicy for a table that may be another policy's. One order rules out a deadlock with a move the other way.
func (e *Ends) lockBoth(ctx context.Context, other string) error {
	for _, uid := range slices.Compact(slices.Sorted(slices.Values([]string{other, e.Policy.UID}))) {
		if err := e.Target.Queue(ctx, catalog.Policy{UID: uid}.Lock()); err != nil {
			return err
		}
	}
	return e.Catalog.Refresh(ctx, &e.Policy)
}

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
	return e.Source.Tx(ctx, func() error {
		// A view, or SQL that reads other tables, can fail for reasons that the table's privileges do not show.
		err := errors.Join(e.Source.Run(ctx, "set transaction read only"), e.Source.ForUserSQL(ctx))
		if err == nil {
			err = e.Source.Run(ctx, "select from "+s.Shape.Source.From()+" s limit 0")
		}
		if err != nil {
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

// Capture makes the source have what the table's method needs, and nothing that an earlier one needed.
// It returns advice for the user, if there is any.
func (e *Ends) Capture(ctx context.Context, s capture.Subject) (warning string, err error) {
	site := e.site()
	if err := site.Install(ctx, s); err != nil {
		return "", err
	}
	if s.Spec.TwoWay {
		err = twoway.Install(ctx, e.Source, e.Policy.Spec.ReaderRoles, nil)
	} else {
		err = twoway.Remove(ctx, e.Source, s.Table)
	}
	if err != nil {
		return "", err
	}
	// No run may be reading what is about to go.
	// Nor may one that does not know of a new change log go on to advance the slot.
	if s.Ready || s.Spec.Logs() {
		if err := e.LockPolicy(ctx); err != nil {
			return "", err
		}
		defer func() { err = errors.Join(err, e.UnlockPolicy(ctx)) }()
	}
	if err := site.Tidy(ctx, s.Table); err != nil {
		return "", err
	}
	switch {
	case s.Spec.Mode == spec.Snapshot || s.Method == spec.FullTable:
	case s.Layout.MasksShift:
		return "a mask is not an immutable function of its row, so every run compares all content. Use || in place of concat() or format(), and leave out the clock and other tables", nil
	case s.Layout.FilterShifts:
		return "where is not an immutable function of its row, so every run compares the keys at both ends", nil
	}
	return capture.CursorWarning(ctx, e.Source, s)
}
