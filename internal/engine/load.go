package engine

import (
	"context"
	"errors"
	"fmt"

	"terraform-provider-replication/internal/capture"
	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/install"
	"terraform-provider-replication/internal/load"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/read"
)

// Load makes a defined table ready. It holds the table's lock and never the policy's, so it delays no run.
//
// An empty target is copied in one snapshot, which becomes its position. One that has rows, from an earlier
// attempt or an earlier life, gets what chunks remain and then catches up through the same path as a run.
func (e Engine) Load(ctx context.Context, policy catalog.Policy, target pg.Name) error {
	if err := e.whileLoading(ctx, policy, target, (*pass).copyTable); err != nil {
		return err
	}
	return e.whileLoading(ctx, policy, target, (*pass).catchUp)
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
func (e Engine) whileLoading(ctx context.Context, policy catalog.Policy, target pg.Name, step func(*pass, context.Context) error) error {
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
			return step(p, ctx)
		})
	})
}
