package engine

import (
	"context"
	"log/slog"
	"time"

	"terraform-provider-replication/internal/batch"
	"terraform-provider-replication/internal/capture"
	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/compare"
	"terraform-provider-replication/internal/install"
	"terraform-provider-replication/internal/load"
	"terraform-provider-replication/internal/schema"
	"terraform-provider-replication/internal/spec"
	"terraform-provider-replication/internal/write"
)

func (p *pass) comparison(it *item) compare.Comparison {
	return compare.Comparison{Databases: p.Databases, Source: p.tx, Target: p.Target, Mapping: it.Mapping, Stamp: it.Next.Stamp, Progress: p.Progress}
}

func (p *pass) load(b install.Bound, stamp schema.Stamp) load.Load {
	return load.Load{Databases: p.Databases, Source: p.tx, Target: p.Target, Table: b.Table, Mapping: b.Mapping, Stamp: stamp, Progress: p.Progress, Helped: p.Helped}
}

// nextStamp is what this pass puts in the columns that the table's mode adds.
func (p *pass) nextStamp(ctx context.Context, t catalog.Table) (stamp schema.Stamp, err error) {
	switch stamp = t.Stamp(); t.Spec.Mode {
	case spec.SoftDelete, spec.History, spec.Snapshot:
		// Versions must stay in order even if the clock is set back.
		if stamp.At = stamp.At.Add(time.Microsecond); p.started.After(stamp.At) {
			stamp.At = p.started
		}
	case spec.Append:
		if p.run == 0 {
			p.run, err = p.Catalog.NextRun(ctx)
		}
		if stamp.Run = p.run; stamp.LSN == 0 {
			stamp.LSN = p.tx.WAL
		}
	}
	return stamp, err
}

// stage copies a new snapshot, on several connections and so ahead of the transaction that makes it visible.
func (p *pass) stage(ctx context.Context, it *item) (err error) {
	if it.Next.Stamp, err = p.nextStamp(ctx, it.Table); err != nil {
		return err
	}
	it.staged = new(p.load(it.Bound, it.Next.Stamp))
	if it.written.Inserted, err = it.staged.Snapshot(ctx); err != nil {
		return &tableError{it.ID, err}
	}
	return nil
}

// commit writes every item's rows and position in one target transaction. finish adds to it.
func (p *pass) commit(ctx context.Context, finish func() error) error {
	return p.transaction(ctx, func() error {
		if err := p.each(func(it *item) error { return p.open(ctx, it) }); err != nil {
			return err
		}
		if err := p.writeLogs(ctx); err != nil {
			return err
		}
		if err := p.each(func(it *item) error { return p.apply(ctx, it) }); err != nil {
			return err
		}
		if err := p.evictOrphans(ctx); err != nil {
			return err
		}
		var advances []catalog.Advance
		for _, it := range p.items {
			if !p.quick || it.writer != nil || it.Next.Slot != 0 {
				advances = append(advances, catalog.Advance{TableID: it.ID, Position: it.Next, Counts: it.written})
			}
		}
		if err := p.Catalog.SavePositions(ctx, p.started, advances); err != nil {
			return err
		}
		if err := p.Catalog.SaveMembers(ctx, p.Policy, p.recorded); err != nil {
			return err
		}
		return finish()
	})
}

// each calls fn for the items that have work.
func (p *pass) each(fn func(*item) error) error {
	for i := range p.items {
		if it := &p.items[i]; !it.Idle() {
			if err := fn(it); err != nil {
				return &tableError{it.ID, err}
			}
		}
	}
	return nil
}

func (p *pass) open(ctx context.Context, it *item) (err error) {
	// A snapshot that is mended keeps its time, and a site stamps its own rows.
	if it.Spec.Mode != spec.Snapshot && !it.Mapping.Shadows {
		if it.Next.Stamp, err = p.nextStamp(ctx, it.Table); err != nil {
			return err
		}
	}
	it.writer = write.New(p.Target, it.Mapping, it.Next.Stamp)
	return it.Target.Quiet(ctx, p.Target)
}

func (p *pass) writeLogs(ctx context.Context) error {
	var readers []capture.LogReader
	for _, it := range p.items {
		if it.Logged {
			readers = append(readers, capture.LogReader{Subject: it.Subject, Fields: it.Mapping.Fields, Sink: func(ctx context.Context, c *batch.Change) error {
				if err := it.writer.Change(ctx, c); err != nil {
					return &tableError{it.ID, err}
				}
				return nil
			}})
		}
	}
	return p.session.ReadLogs(ctx, readers)
}

func (p *pass) apply(ctx context.Context, it *item) (err error) {
	started := time.Now()
	switch {
	case it.staged != nil:
		err = it.staged.Attach(ctx)
	case it.Mapping.Shadows:
		err = p.export(ctx, it)
	default:
		err = p.write(ctx, it)
	}
	if err != nil {
		return err
	}
	it.Took(time.Since(started))
	if layout, changed := it.Layout.Filled(); changed && (it.Compare == capture.Content || it.staged != nil || it.writer.Fresh) {
		if err := p.Catalog.SaveLayout(ctx, it.Table, layout); err != nil {
			return err
		}
	}
	return p.recheck(ctx, it.Mapping.Source)
}

// expire follows a commit. A failure loses nothing: the next run does it again.
func (p *pass) expire(ctx context.Context) {
	for _, b := range p.bound {
		if b.Err != nil || p.quick {
			continue
		}
		if err := write.Expire(ctx, p.Target, b.Mapping, p.started); err != nil {
			slog.WarnContext(ctx, "rows past their retention are still there", "table", b.Spec.Target.String(), "error", err)
		}
	}
}
