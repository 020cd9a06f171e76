package install

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"terraform-provider-replication/internal/capture"
	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/read"
	"terraform-provider-replication/internal/schema"
	"terraform-provider-replication/internal/spec"
)

// Define checks a table against both ends, then stores it and makes its target table, all or nothing.
// It keeps the table's lock for the caller, who goes on to Capture and to move the rows.
func (e *Ends) Define(ctx context.Context, t spec.Table, create bool) (capture.Subject, error) {
	var s capture.Subject
	if err := e.lockTable(ctx, t.Target); err != nil {
		return s, err
	}
	old, err := e.Catalog.Table(ctx, t.Target)
	switch {
	case err != nil:
		return s, err
	case old == nil:
		s.Table = catalog.Table{PolicyUID: e.Policy.UID}
	case old.PolicyUID != e.Policy.UID:
		return s, fmt.Errorf("%s on database %q is written by policy %q. Choose another target_table, or remove it from that policy first", t.Target, e.Target.Database, old.PolicyName)
	case create && old.Ready:
		return s, fmt.Errorf("%s on database %q is already replicated from %s. Choose another target_table, or import it with the id %q",
			t.Target, e.Target.Database, old.Spec.Source, spec.TableID{Policy: e.Policy.Spec.ID(), Target: t.Target})
	default:
		s.Table = *old
	}
	s.Spec = t
	if err := e.checkSource(ctx, &s, old); err != nil {
		return s, err
	}
	if !s.Ready {
		s.LastError, s.Background = "", false
		return s, e.defineTarget(ctx, &s)
	}
	if err := e.LockPolicy(ctx); err != nil {
		return s, err
	}
	if err := e.defineTarget(ctx, &s); err != nil {
		return s, err
	}
	return s, e.UnlockPolicy(ctx)
}

// checkSource completes the subject, and changes nothing.
func (e *Ends) checkSource(ctx context.Context, s *capture.Subject, old *catalog.Table) error {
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
	if s.Key, err = s.Source.Key(s.Spec.KeyColumns); err != nil {
		return err
	}
	if err := read.CheckSplit(s.Spec, s.Source); err != nil {
		return err
	}
	if s.Method, s.MethodReason, err = e.site().Choose(ctx, *s, old != nil && old.Ready && old.Spec.Method == spec.Auto); err != nil {
		return err
	}
	// A view can fail for reasons that its own privileges do not show.
	if err := e.Source.Run(ctx, "set transaction read only; select from "+s.Source.From()+" limit 0"); err != nil {
		return fmt.Errorf("it cannot be read on database %q: %w. Remove that cause there", e.Source.Database, err)
	}
	if old != nil && old.Ready && slices.Equal(old.Spec.KeyColumns, s.Spec.KeyColumns) {
		return nil
	}
	return e.checkKeyValues(ctx, s)
}

// checkTwoEnds refuses a table that would be copied onto itself, or onto a part of itself.
func (e *Ends) checkTwoEnds(ctx context.Context, source read.Server, s *capture.Subject) error {
	target, err := read.Describe(ctx, e.Target)
	if err != nil {
		return err
	}
	// A server restored from a backup has the same identity, and is another server.
	same := source.Identity == target.Identity && (source.Incarnation == target.Incarnation || source.Standby)
	if same && slices.ContainsFunc(s.Source.Parts, func(p schema.Part) bool { return p.Name == s.Spec.Target }) {
		return fmt.Errorf("it is the same table on databases %q and %q. Set target_table to another table, or correct a database's URL", e.Source.Database, e.Target.Database)
	}
	return nil
}

// checkKeyValues looks at the rows where no index vouches for key_columns.
func (e *Ends) checkKeyValues(ctx context.Context, s *capture.Subject) error {
	if len(s.Key) == 0 || s.Source.UniqueOn(s.Key) && s.Key.NotNull() {
		return nil
	}
	result := e.Source.Stream(ctx, fmt.Sprintf("select from %s group by %s having count(*) > 1 or num_nulls(%[2]s) > 0 order by %[2]s limit 1", s.Source.From(), s.Key.SQL()), nil).Read()
	switch {
	case result.Err != nil:
		return fmt.Errorf("the key %s cannot be used: %w. Set key_columns to columns that can be sorted", s.Key, result.Err)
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
	// No run may be reading what is about to go.
	if s.Ready {
		if err := e.LockPolicy(ctx); err != nil {
			return "", err
		}
		defer func() { err = errors.Join(err, e.UnlockPolicy(ctx)) }()
	}
	if err := site.Tidy(ctx, s.Table); err != nil {
		return "", err
	}
	return capture.CursorWarning(ctx, e.Source, s)
}
