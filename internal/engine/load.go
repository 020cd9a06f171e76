package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"terraform-provider-replication/internal/capture"
	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/install"
	"terraform-provider-replication/internal/load"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/read"
	"terraform-provider-replication/internal/spec"
	"terraform-provider-replication/internal/twoway"
	"terraform-provider-replication/internal/write"
)

// Load makes a defined table ready. It holds the table's lock and never the policy's, so it delays no run.
//
// An empty target is copied in one snapshot, which becomes its position. One that has rows, from an earlier
// attempt or an earlier life, gets what chunks remain and then catches up through the same path as a run.
func (e Engine) Load(ctx context.Context, policy catalog.Policy, target pg.Name) error {
	if err := e.whileLoading(ctx, policy, target, e.copyTable); err != nil {
		return err
	}
	return e.whileLoading(ctx, policy, target, e.catchUp)
}

// LoadInBackground is Load for a worker: a failure is recorded, and tried again later.
func (e Engine) LoadInBackground(ctx context.Context, policy catalog.Policy, target pg.Name) error {
	failure := e.Load(ctx, policy, target)
	if failure == nil || ctx.Err() != nil {
		return failure
	}
	return errors.Join(failure, e.inCatalog(ctx, policy, func(c catalog.Catalog) error {
		t, err := c.Table(ctx, policy, target)
		if err != nil || t == nil || !t.Background {
			return err
		}
		return c.SetErrors(ctx, map[int64]string{t.ID: failure.Error()})
	}))
}

// HelpLoad copies chunks of a load that another worker leads, in that worker's snapshot.
// The leader copies whatever a helper leaves.
func (e Engine) HelpLoad(ctx context.Context, policy catalog.Policy, target pg.Name) error {
	return install.WithPair(ctx, e.Databases, policy, func(ends *install.Ends) error {
		t, err := ends.Catalog.Table(ctx, ends.Policy, target)
		if err != nil || t == nil {
			return err
		}
		snapshot, err := ends.Catalog.SharedSnapshot(ctx, *t)
		if err != nil || snapshot == "" {
			return err
		}
		if err := read.Join(ctx, ends.Source, snapshot); err != nil {
			return fmt.Errorf("the load's snapshot has ended: %w", err)
		}
		bound, err := ends.Bind(ctx, *t)
		if err != nil {
			return err
		}
		b := bound[0]
		if b.Err != nil || b.Position == nil || b.Content != b.Position.Content {
			return b.Err
		}
		if err := read.Hold(ctx, ends.Source, b.Mapping.Source); err != nil {
			return err
		}
		task := e.Progress(target.String()+" load, helping", 0)
		defer task.Done()
		return load.Copier{Table: *t, Mapping: b.Mapping, Stamp: b.Stamp(), Task: task, Snapshot: snapshot}.Drain(ctx, ends.Source, ends.Target)
	})
}

// whileLoading runs step in a pass over the table, unless it has become ready.
func (e Engine) whileLoading(ctx context.Context, policy catalog.Policy, target pg.Name, step func(context.Context, *pass) error) error {
	return read.Retry(ctx, read.Patience, func() error {
		return install.WithPair(ctx, e.Databases, policy, func(ends *install.Ends) error {
			if err := ends.Target.Lock(ctx, ends.Policy.TableLock(target)); err != nil {
				return err
			}
			t, err := ends.Catalog.Table(ctx, ends.Policy, target)
			if err != nil || t == nil || t.Ready || t.PolicyUID != policy.UID {
				return err
			}
			if err := ends.Catalog.Refresh(ctx, &ends.Policy); err != nil {
				return err
			}
			p, err := e.begin(ctx, ends, []catalog.Table{*t}, []catalog.Table{*t}, capture.Loading)
			if err != nil {
				return err
			}
			if err := p.bound[0].Err; err != nil {
				return err
			}
			return step(ctx, p)
		})
	})
}

func (e Engine) copyTable(ctx context.Context, p *pass) error {
	b := p.bound[0]
	if b.Mapping.Shadows {
		return e.firstBundle(ctx, p)
	}
	if b.Spec.Mode == spec.Snapshot {
		return e.firstSnapshot(ctx, p)
	}
	// This waits for the last commits of a killed attempt, which Empty must see.
	if _, err := p.Catalog.Chunks(ctx, b.Table); err != nil {
		return err
	}
	fresh, err := b.Target.Empty(ctx, p.Target)
	if err != nil {
		return err
	}
	resumable := b.Position != nil && b.Position.Content == b.Content
	l := p.load(b, b.Stamp())

	// With no position nothing is nominated, and the pass only says what the position would be.
	b.Position = nil
	if err := p.nominate(ctx, []install.Bound{b}, true); err != nil {
		return err
	}
	switch {
	case !fresh && resumable:
		return l.Resume(ctx)
	case !fresh:
		p.items[0].Next.Stamp = l.Stamp
		return p.commit(ctx, func() error { return p.Catalog.Distrust(ctx, b.Table) })
	}
	if err := twoway.Forget(ctx, p.Target, b.Target.OID); err != nil {
		return err
	}
	if l.Stamp, err = p.nextStamp(ctx, b.Table); err != nil {
		return err
	}
	p.items[0].Next.Stamp = l.Stamp
	if err := p.commit(ctx, func() error { return l.Plan(ctx) }); err != nil {
		return err
	}
	if err := l.Copy(ctx); err != nil {
		return err
	}
	if err := p.recheck(ctx, b.Mapping.Source); err != nil {
		return err
	}
	p.tx.Rollback(ctx)
	if err := e.buildKey(ctx, p, false); err != nil {
		return err
	}
	return e.finishLoad(ctx, p)
}

func (e Engine) firstSnapshot(ctx context.Context, p *pass) error {
	if err := p.nominate(ctx, p.bound, true); err != nil {
		return err
	}
	if err := e.buildKey(ctx, p, false); err != nil {
		return err
	}
	if err := p.stage(ctx, &p.items[0]); err != nil {
		return err
	}
	if err := p.commit(ctx, func() error { return nil }); err != nil {
		return err
	}
	p.tx.Rollback(ctx)
	return e.finishLoad(ctx, p)
}

// finishLoad follows the last of a load's rows.
func (e Engine) finishLoad(ctx context.Context, p *pass) error {
	b := p.bound[0]
	task := e.Progress(b.Spec.Target.String()+" indexes", 0)
	defer task.Done()
	if err := p.Index(ctx, b.Mapping); err != nil {
		return err
	}
	if err := write.AdvanceSequences(ctx, p.Target, b.Mapping); err != nil {
		return err
	}
	return p.Target.Tx(ctx, func() error {
		// What the site wrote during the load is no edit, and the next run puts it right.
		if began, err := twoway.Begin(ctx, p.Target, b.Mapping); err != nil {
			return err
		} else if began {
			if err := p.Catalog.Unsettle(ctx, b.Table); err != nil {
				return err
			}
		}
		return p.Catalog.MarkReady(ctx, b.Table)
	})
}

func (e Engine) buildKey(ctx context.Context, p *pass, mixed bool) error {
	b := p.bound[0]
	if !b.Made() || b.Mapping.HasKey() {
		return b.Mapping.CheckKey()
	}
	task := e.Progress(b.Spec.Target.String()+" key", 0)
	defer task.Done()
	return load.BuildKey(ctx, p.Target, b.Mapping, mixed)
}

func (e Engine) catchUp(ctx context.Context, p *pass) error {
	b := p.bound[0]
	chunks, err := p.Catalog.Chunks(ctx, b.Table)
	if err != nil {
		return err
	}
	if err := p.nominate(ctx, p.bound, true); err != nil {
		return err
	}
	if err := e.buildKey(ctx, p, len(chunks) > 0 || b.Spec.Mode == spec.Mirror); err != nil {
		return err
	}
	// Only a comparison fills in for chunks left out, or tells a key that was copied twice from one that repeats.
	if !b.Mapping.KeyProven() || !b.Mapping.Removes() || b.Layout.Shifts() || b.Spec.TwoWay || len(chunks) == 0 || slices.ContainsFunc(chunks, func(c catalog.Chunk) bool { return c.Rows == nil }) {
		p.items[0].CompareContent("the target already has rows")
	}
	// Rows that were never agreed would all pass for the site's own.
	err = p.Target.Tx(ctx, func() error {
		_, err := twoway.Begin(ctx, p.Target, b.Mapping)
		return err
	})
	if err != nil {
		return err
	}
	if err := p.commit(ctx, func() error { return nil }); err != nil {
		return err
	}
	p.acknowledge(ctx, nil)
	return e.finishLoad(ctx, p)
}
