package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"terraform-provider-replication/internal/capture"
	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/install"
	"terraform-provider-replication/internal/read"
	"terraform-provider-replication/internal/spec"
)

func (r Request) partial() bool { return len(r.Keys)+len(r.Where) > 0 }

// Validate checks what can be checked without a database.
func (r Request) Validate() error {
	switch {
	case !r.partial():
		return nil
	case len(r.Tables) != 1:
		return errors.New("a key or condition is about one table. Name exactly one")
	case r.Full:
		return errors.New("a full sync compares every row. Leave out the key and condition, or do not ask for it")
	case slices.ContainsFunc(r.Where, func(where string) bool { return strings.TrimSpace(where) == "" }):
		return errors.New("the condition is empty. Write one in SQL, or leave it out")
	}
	return nil
}

// syncRows writes some rows of a table as the source now has them. The position stays, so the next
// run nominates every change since it as usual, and finds these rows equal.
func (e Engine) syncRows(ctx context.Context, policy catalog.Policy, request Request) (Report, error) {
	started := time.Now()
	report := Report{Policy: policy.Spec.ID().String()}
	err := read.Retry(ctx, read.Patience, func() error {
		report.Tables = nil
		return install.With(ctx, e.Databases, policy, func(ends *install.Ends) error {
			all, asked, err := lockAndPick(ctx, ends, request.Tables)
			if err != nil {
				return err
			}
			if len(asked) > 1 {
				return fmt.Errorf("%s is the source of several tables. Name one by its target", request.Tables[0])
			}
			t := asked[0]
			t.LastError = ""
			table := TableReport{Table: t.Spec.Target.String(), State: stateOf(ends.Policy, t)}
			if table.State == StateReady {
				if table.Counts, err = e.writeRows(ctx, ends, t, all, request); err != nil {
					return fmt.Errorf("%s: %w", table.Table, err)
				}
			}
			report.Tables = append(report.Tables, table)
			return nil
		})
	})
	report.Seconds = time.Since(started).Seconds()
	return report, err
}

func (e Engine) writeRows(ctx context.Context, ends *install.Ends, t catalog.Table, all []catalog.Table, request Request) (written catalog.Counts, err error) {
	p, err := e.begin(ctx, ends, []catalog.Table{t}, all, capture.Loading)
	if err != nil {
		return written, err
	}
	b := p.bound[0]
	if b.Err != nil {
		return written, b.Err
	}
	if b.Spec.Mode == spec.Snapshot || b.Spec.Logs() {
		return written, &read.RequestError{Err: errors.New("a snapshot or change log cannot take some rows out of turn. Sync the whole table")}
	}
	if err := p.tx.Pin(ctx, b.Mapping.Source); err != nil {
		return written, err
	}
	it := &item{Bound: b}
	if b.Mapping.Shadows && b.Content != b.Position.Content {
		return written, errors.New("its definition has changed since the last bundle. Sync the whole table")
	}
	it.Next.Stamp = t.Stamp()
	err = p.transaction(ctx, func() error {
		if err := p.open(ctx, it); err != nil {
			return err
		}
		if it.Selection, err = read.Requested(ctx, p.tx, p.Target, b.Mapping, request.Keys, request.Where); err != nil {
			return err
		}
		if err := p.apply(ctx, it); err != nil {
			return err
		}
		if err := p.Catalog.AddCounts(ctx, t, it.written, it.Next.Stamp); err != nil {
			return err
		}
		return p.Catalog.AddRun(ctx, p.Policy, catalog.Run{ID: p.run, Cause: request.Cause, StartedAt: p.started, Counts: it.written})
	})
	return it.written, err
}
