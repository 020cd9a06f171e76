package engine

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"terraform-provider-replication/internal/capture"
	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/install"
	"terraform-provider-replication/internal/load"
	"terraform-provider-replication/internal/read"
	"terraform-provider-replication/internal/schema"
	"terraform-provider-replication/internal/scope"
	"terraform-provider-replication/internal/write"
)

// pass is some tables in one source snapshot. Runs, loads and verify are each made of one.
type pass struct {
	Engine
	*install.Ends
	session *capture.Session
	tx      *read.Tx
	// started is the target's time just before the snapshot.
	started time.Time
	// bound has every table, and items those that can go ahead.
	bound []install.Bound
	items []item
	// quick leaves the positions of idle tables, and the source, to a later pass.
	quick bool
	// run is the id of the run, if a table's rows have needed one.
	run int64
	// members holds what watches have read, by query, and recorded the sets that positions are yet to name, by digest.
	members  map[string]scope.Members
	recorded map[string][]byte

	// baseline has a policy that writes bundles put every row in this one. bundle is its path, once there is one.
	baseline bool
	outbox   *outbox
	bundle   string
}

type item struct {
	install.Bound
	capture.Nomination
	written catalog.Counts
	writer  *write.Writer
	// staged is a snapshot that waits for the commit.
	staged *load.Load
	// movers nominates rows that nobody wrote, and that have entered or left the scope.
	movers []read.Selection
}

// Idle reports whether there is nothing to write.
func (it *item) Idle() bool { return it.Nomination.Idle() && len(it.movers) == 0 && it.staged == nil }

// tableError is a failure that the policy's other tables need not share.
type tableError struct {
	id  int64
	err error
}

func (e *tableError) Error() string { return e.err.Error() }
func (e *tableError) Unwrap() error { return e.err }

// begin takes the snapshot and binds the tables. history is all of the policy's tables.
func (e Engine) begin(ctx context.Context, ends *install.Ends, tables, history []catalog.Table, purpose capture.Purpose) (p *pass, err error) {
	p = &pass{Engine: e, Ends: ends, members: map[string]scope.Members{}, recorded: map[string][]byte{}}
	if p.started, err = ends.Catalog.Now(ctx); err != nil {
		return nil, err
	}
	if p.session, err = capture.Open(ctx, ends.Lease, ends.Source, ends.Policy, tables, purpose); err != nil {
		return nil, err
	}
	if p.tx, err = read.Begin(ctx, ends.Source); err != nil {
		return nil, err
	}
	if err := ends.CheckSource(p.tx.Server); err != nil {
		return nil, err
	}
	if err := ends.CheckHistory(p.tx.Server, history); err != nil {
		if _, rewound := errors.AsType[*install.SourceError](err); rewound && purpose != capture.Looking {
			err = errors.Join(err, ends.Catalog.Halt(ctx, ends.Policy, install.Rewound))
		}
		return nil, err
	}
	if p.bound, err = ends.Bind(ctx, tables...); err != nil {
		return nil, err
	}
	var sources []*schema.Relation
	for i, b := range p.bound {
		if purpose != capture.Looking {
			ends.Follow(ctx, &p.bound[i], false)
		}
		sources = append(sources, b.Source)
	}
	return p, p.session.Protect(ctx, sources)
}

// nominate decides the work of the tables, and pins those that have any or, with all set, every one.
func (p *pass) nominate(ctx context.Context, tables []install.Bound, all bool) error {
	subjects := make([]capture.Subject, len(tables))
	for i, b := range tables {
		subjects[i] = b.Subject
	}
	nominations, err := p.session.Nominate(ctx, p.tx, subjects)
	if err != nil {
		return err
	}
	var busy []*schema.Relation
	for i, b := range tables {
		if err := nominations[i].Failure; err != nil {
			return &tableError{b.ID, err}
		}
		it := item{Bound: b, Nomination: nominations[i]}
		it.widen()
		if p.items = append(p.items, it); all || !it.Idle() || len(b.Watches) > 0 {
			busy = append(busy, b.Mapping.Source)
		}
	}
	err = p.tx.Pin(ctx, busy...)
	if pin, ok := errors.AsType[*read.PinError](err); ok {
		return &tableError{tables[slices.IndexFunc(tables, func(b install.Bound) bool { return b.Mapping.Source == pin.Relation })].ID, err}
	}
	for i := 0; i < len(p.items) && err == nil; i++ {
		if err = p.track(ctx, &p.items[i]); err != nil {
			err = &tableError{p.items[i].ID, err}
		}
	}
	return err
}

// widen adds the work that no method can see: rows that nobody wrote, and whose place or values are now others.
func (it *item) widen() {
	it.Next.Stamp = it.Stamp()
	_, unfilled := it.Layout.Filled()
	switch {
	case it.Position == nil || it.Compare == capture.Content:
	// Where a row stays after leaving the filter, its key does not show that it changed before it came back.
	case unfilled || it.Position.Unsettled || it.Layout.MasksShift || it.Layout.FilterShifts && !it.Mapping.Removes():
		it.CompareContent("")
	case it.Layout.FilterShifts:
		it.CompareKeys()
	}
	it.Recorded = it.Recorded && !it.Layout.Shifts()
}

// recheck follows the reading of a view, or of a definition's SQL, whose functions may read tables that Pin could not know of.
func (p *pass) recheck(ctx context.Context, source *schema.Relation) error {
	if source.Stored() && !source.RunsUserSQL() {
		return nil
	}
	return p.tx.CheckFresh(ctx, source)
}

func (p *pass) outcome() ([]capture.Subject, []capture.Nomination) {
	subjects, done := make([]capture.Subject, len(p.items)), make([]capture.Nomination, len(p.items))
	for i, it := range p.items {
		subjects[i], done[i] = it.Subject, it.Nomination
	}
	return subjects, done
}

// acknowledge follows a commit. A failure loses nothing: the next run does it again.
func (p *pass) acknowledge(ctx context.Context, waiting []catalog.Table) {
	p.tx.Rollback(ctx)
	subjects, done := p.outcome()
	if p.session.Stream.Forget(p.session.Reached(done, waiting)); p.quick {
		return
	}
	if err := p.session.Acknowledge(ctx, subjects, done, waiting); err != nil {
		slog.WarnContext(ctx, "the rows are written, but the source still holds their changes", "policy", p.Policy.Spec.ID().String(), "error", err)
	}
}
