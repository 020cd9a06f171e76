package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/install"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/schema"
	"terraform-provider-replication/internal/twoway"
)

// errReturned has a run start again, in a snapshot that sees the edits which it has written to the source.
var errReturned = errors.New("edits went back to the source")

// returnEdits takes the target's edits to the source. If it is killed between its two commits, the
// next run finds the ends equal and agrees on that.
func (r *run) returnEdits(ctx context.Context, p *pass, going []install.Bound) error {
	tables := slices.DeleteFunc(slices.Clone(going), func(b install.Bound) bool { return !b.Spec.TwoWay || b.Mapping.Shadows })
	if len(tables) == 0 || r.allReturned {
		return nil
	}
	err := r.exchange(ctx, p, tables)
	if err != nil && !errors.Is(err, errReturned) {
		return &tableError{tables[0].ID, fmt.Errorf("returning its edits: %w", err)}
	}
	return err
}

func (r *run) exchange(ctx context.Context, p *pass, tables []install.Bound) error {
	mappings := make([]*schema.Mapping, len(tables))
	for i, b := range tables {
		mappings[i] = b.Mapping
	}
	var edits []twoway.Edits
	var more bool
	err := p.Target.SteadyTx(ctx, func() (err error) {
		edits, more, err = twoway.Collect(ctx, p.Target, mappings, 1, false)
		return err
	})
	if err != nil || !slices.ContainsFunc(edits, func(e twoway.Edits) bool { return e.Rows.Len() > 0 }) {
		return err
	}
	p.tx.Rollback(ctx)
	returns := make([]*twoway.Return, len(tables))
	for i, b := range tables {
		if returns[i], err = twoway.NewReturn(b.Table, b.Shape, b.Mapping.Returning()); err != nil {
			return err
		}
		if err := returns[i].Add(edits[i].Rows, 0); err != nil {
			return err
		}
	}
	outcome, err := take(ctx, p.Ends, p.Source, returns, func() error { return nil })
	if err != nil {
		return err
	}
	err = p.Target.Tx(ctx, func() error {
		for _, e := range edits {
			if err := twoway.Settle(ctx, p.Target, e, false); err != nil {
				return err
			}
		}
		return unsettle(ctx, p.Catalog, returns)
	})
	if err != nil {
		return err
	}
	r.returned.Add(outcome)
	r.allReturned = !more
	return errReturned
}

// The application may hold a row for long, and the policy's other tables wait meanwhile.
const takePatience = 20 * time.Second

// take writes edits to the source in one transaction, to which finish adds.
func take(ctx context.Context, ends *install.Ends, source *pg.Conn, returns []*twoway.Return, finish func() error) (outcome twoway.Outcome, err error) {
	if err := twoway.Install(ctx, source, ends.Policy.Spec.ReaderRoles, nil); err != nil {
		return outcome, err
	}
	err = source.DDLWithin(ctx, takePatience, func() error {
		if outcome, err = twoway.Take(ctx, source, ends.Policy.Spec.ID(), returns); err != nil {
			return err
		}
		return finish()
	})
	return outcome, err
}

// unsettle has the next run bring the source's version of each row whose edit did not stand as it was.
func unsettle(ctx context.Context, c catalog.Catalog, returns []*twoway.Return) error {
	for _, r := range returns {
		if r.Resend {
			if err := c.Unsettle(ctx, r.Table); err != nil {
				return err
			}
		}
	}
	return nil
}
