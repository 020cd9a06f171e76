package engine

import (
	"context"
	"slices"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/install"
	"terraform-provider-replication/internal/load"
	"terraform-provider-replication/internal/spec"
	"terraform-provider-replication/internal/twoway"
	"terraform-provider-replication/internal/write"
)

func (p *pass) copyTable(ctx context.Context) error {
	b := p.bound[0]
	if b.Mapping.Shadows {
		return p.firstBundle(ctx)
	}
	if b.Spec.Mode == spec.Snapshot {
		return p.firstSnapshot(ctx)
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
	if err := p.buildKey(ctx, false); err != nil {
		return err
	}
	return p.finishLoad(ctx)
}

func (p *pass) firstSnapshot(ctx context.Context) error {
	if err := p.nominate(ctx, p.bound, true); err != nil {
		return err
	}
	if err := p.buildKey(ctx, false); err != nil {
		return err
	}
	if err := p.stage(ctx, &p.items[0]); err != nil {
		return err
	}
	if err := p.commit(ctx, func() error { return nil }); err != nil {
		return err
	}
	p.tx.Rollback(ctx)
	return p.finishLoad(ctx)
}

// finishLoad follows the last of a load's rows.
func (p *pass) finishLoad(ctx context.Context) error {
	b := p.bound[0]
	task := p.Progress(b.Spec.Target.String()+" indexes", 0)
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

func (p *pass) buildKey(ctx context.Context, mixed bool) error {
	b := p.bound[0]
	if !b.Made() || b.Mapping.HasKey() {
		return b.Mapping.CheckKey()
	}
	task := p.Progress(b.Spec.Target.String()+" key", 0)
	defer task.Done()
	return load.BuildKey(ctx, p.Target, b.Mapping, mixed)
}

func (p *pass) catchUp(ctx context.Context) error {
	b := p.bound[0]
	chunks, err := p.Catalog.Chunks(ctx, b.Table)
	if err != nil {
		return err
	}
	if err := p.nominate(ctx, p.bound, true); err != nil {
		return err
	}
	if err := p.buildKey(ctx, len(chunks) > 0 || b.Spec.Mode == spec.Mirror); err != nil {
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
	return p.finishLoad(ctx)
}
