package install

import (
	"context"
	"errors"
	"slices"
	"time"

	"terraform-provider-replication/internal/capture"
	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/spec"
	"terraform-provider-replication/internal/twoway"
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
