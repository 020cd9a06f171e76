package engine

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"terraform-provider-replication/internal/capture"
	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/compare"
	"terraform-provider-replication/internal/install"
	"terraform-provider-replication/internal/read"
	"terraform-provider-replication/internal/schema"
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
}

type item struct {
	install.Bound
	capture.Nomination
	written catalog.Counts
}

// tableError is a failure that the policy's other tables need not share.
type tableError struct {
	id  int64
	err error
}

func (e *tableError) Error() string { return e.err.Error() }
func (e *tableError) Unwrap() error { return e.err }

// begin takes the snapshot and binds the tables. history is all of the policy's tables.
func (e Engine) begin(ctx context.Context, ends *install.Ends, tables, history []catalog.Table, purpose capture.Purpose) (p *pass, err error) {
	p = &pass{Engine: e, Ends: ends}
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
	for _, b := range p.bound {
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
		p.items = append(p.items, item{Bound: b, Nomination: nominations[i]})
		if all || !nominations[i].Idle() {
			busy = append(busy, b.Source)
		}
	}
	err = p.tx.Pin(ctx, busy...)
	if pin, ok := errors.AsType[*read.PinError](err); ok {
		return &tableError{tables[slices.IndexFunc(tables, func(b install.Bound) bool { return b.Source == pin.Relation })].ID, err}
	}
	return err
}

func (p *pass) comparison(it *item) compare.Comparison {
	return compare.Comparison{Databases: p.Databases, Source: p.tx, Target: p.Target, Table: it.Spec, Mapping: it.Mapping, Progress: p.Progress}
}

// commit writes every item's rows and position in one target transaction. finish adds to it.
func (p *pass) commit(ctx context.Context, finish func() error) error {
	return p.Target.Tx(ctx, func() error {
		var advances []catalog.Advance
		for i := range p.items {
			it := &p.items[i]
			if err := p.apply(ctx, it); err != nil {
				return &tableError{it.ID, err}
			}
			if !p.quick || !it.Idle() || it.Next.Slot != 0 {
				advances = append(advances, catalog.Advance{TableID: it.ID, Position: it.Next, Counts: it.written})
			}
		}
		if err := p.Catalog.SavePositions(ctx, p.started, advances); err != nil {
			return err
		}
		return finish()
	})
}

func (p *pass) apply(ctx context.Context, it *item) error {
	if it.Idle() {
		return nil
	}
	started := time.Now()
	if it.Reason != "" {
		slog.InfoContext(ctx, "comparing with the source", "table", it.Spec.Target.String(), "because", it.Reason)
	}
	if err := it.Target.Quiet(ctx, p.Target); err != nil {
		return err
	}
	writer := write.NewMirror(p.Target, it.Mapping)
	if err := p.tx.Rows(ctx, it.Mapping, it.Selection, p.Progress, writer.Write); err != nil {
		return err
	}
	if it.Compare != capture.None {
		comparison := p.comparison(it)
		comparison.KeysOnly = it.Compare == capture.Keys
		if err := comparison.Nominate(ctx, writer.Write); err != nil {
			return err
		}
	}
	if err := writer.Finish(ctx); err != nil {
		return err
	}
	it.written = writer.Counts
	it.Took(time.Since(started))
	return p.recheck(ctx, it.Source)
}

// recheck follows the reading of a view, whose functions may read tables that Pin could not know of.
func (p *pass) recheck(ctx context.Context, source *schema.Relation) error {
	if source.Stored() {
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
