package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"terraform-provider-replication/internal/batch"
	"terraform-provider-replication/internal/bundle"
	"terraform-provider-replication/internal/capture"
	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/install"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/read"
	"terraform-provider-replication/internal/spec"
	"terraform-provider-replication/internal/write"
)

// outbox is the bundle of one transaction, which is started when there is something to put in it.
type outbox struct {
	directory string
	stream    catalog.Stream
	header    bundle.Header
	file      *bundle.Writer
	// overtaken says that the directory has later bundles than the catalog knows of.
	overtaken bool
}

// openOutbox follows the stream's lock.
func openOutbox(ctx context.Context, c catalog.Catalog, directory string, header bundle.Header) (*outbox, error) {
	stream, err := c.Stream(ctx, header.Stream, header.Name)
	if err != nil {
		return nil, err
	}
	highest, err := bundle.Resume(directory, header, stream.Sent)
	header.Sequence, header.Previous, header.Acknowledged = max(highest, stream.Sent.Sequence)+1, stream.Sent.Hash, stream.Received.Sequence
	if !header.At.After(stream.Sent.At) {
		header.At = stream.Sent.At.Add(time.Microsecond)
	}
	return &outbox{directory: directory, stream: stream, header: header, overtaken: highest > stream.Sent.Sequence}, err
}

func (o *outbox) start() (err error) {
	if o.file == nil {
		o.file, err = bundle.Create(o.directory, o.header)
	}
	return err
}

func (o *outbox) table(t bundle.Table) error {
	if err := o.start(); err != nil {
		return err
	}
	return o.file.Table(t)
}

// around runs a transaction that fills the outbox and ends with seal, and publishes the bundle if that commits.
func (o *outbox) around(transaction func() error) (path string, err error) {
	if err = transaction(); err != nil || o.file == nil {
		o.file.Discard()
		return "", err
	}
	return o.file.Publish()
}

func (o *outbox) seal(ctx context.Context, c catalog.Catalog) (err error) {
	if o.header.Baseline {
		err = o.start()
	}
	if err != nil || o.file == nil {
		return err
	}
	if o.stream.Sent, err = o.file.Close(); err != nil {
		return err
	}
	return c.SaveStream(ctx, o.stream)
}

// transaction runs fn in the one transaction that writes the pass's rows, with its bundle if the policy has those.
func (p *pass) transaction(ctx context.Context, fn func() error) (err error) {
	if p.Policy.Spec.Directory == "" {
		if slices.ContainsFunc(p.bound, func(b install.Bound) bool { return b.Spec.TwoWay }) {
			return p.Target.SteadyTx(ctx, fn)
		}
		return p.Target.Tx(ctx, fn)
	}
	if p.outbox, err = openOutbox(ctx, p.Catalog, p.Policy.Spec.Directory, bundle.Header{Stream: p.Policy.UID, Name: p.Policy.Spec.Name, At: p.started.UTC(), Baseline: p.baseline}); err != nil {
		return err
	}
	if p.outbox.overtaken && !p.baseline {
		return fmt.Errorf("%s has later bundles than the catalog knows of, as after a restore of the source. Run bundle export %s --full", p.Policy.Spec.Directory, p.Policy.Spec.Name)
	}
	p.bundle, err = p.outbox.around(func() error {
		return p.Target.Tx(ctx, func() error {
			if err := fn(); err != nil {
				return err
			}
			return p.outbox.seal(ctx, p.Catalog)
		})
	})
	return err
}

func describe(it *item, whole bool) bundle.Table {
	t := bundle.Table{Name: it.Spec.Target, Outline: it.Shape.Outline(), Mode: it.Spec.Mode, Writing: it.Shape.WritingOnTarget(), Whole: whole}
	for _, f := range it.Mapping.KeyFields() {
		t.TextKeys = append(t.TextKeys, f.Wire == pg.Text)
	}
	return t
}

// export is write for a table whose rows go into a bundle.
func (p *pass) export(ctx context.Context, it *item) error {
	redefined := it.Position == nil || it.Position.Content != it.Content
	if redefined {
		empty, err := it.Target.Empty(ctx, p.Target)
		if err != nil {
			return err
		}
		// With nothing known of the site, one read fills both the shadow and the bundle.
		if it.writer.Fresh = empty; empty {
			it.Selection, it.Compare, it.movers = read.Selection{Where: "true"}, capture.None, nil
		}
	}
	// Rows without a key cannot be named, and a snapshot is all of them.
	whole := p.baseline || it.Position == nil || it.Spec.Mode == spec.Snapshot || len(it.Key) == 0
	started := it.writer.Fresh || redefined && !whole
	if started {
		if err := p.outbox.table(describe(it, it.writer.Fresh)); err != nil {
			return err
		}
	}
	if it.writer.Fresh || !whole {
		it.writer.Emit = func(_ context.Context, b *batch.Batch) error {
			if !started {
				if err := p.outbox.table(describe(it, false)); err != nil {
					return err
				}
				started = true
			}
			return errors.Join(p.outbox.file.Rows(bundle.KindGone, b.Gone), p.outbox.file.Rows(bundle.KindRows, b.Rows))
		}
	}
	if err := p.write(ctx, it); err != nil || it.writer.Emit != nil || !redefined && !p.baseline && it.Spec.Mode != spec.Snapshot && it.written.Total() == 0 {
		return err
	}
	return p.exportWhole(ctx, it)
}

func (p *pass) exportWhole(ctx context.Context, it *item) error {
	if err := p.outbox.table(describe(it, true)); err != nil {
		return err
	}
	m := it.Mapping
	err := p.tx.Rows(ctx, m, read.Selection{Where: "true"}, p.Progress, func(_ context.Context, b *batch.Batch) error {
		return p.outbox.file.Rows(bundle.KindRows, b.Rows.Columns(len(m.Stored()), len(m.Fields)))
	})
	if err != nil || m.Scope.Lingers == "" {
		return err
	}
	departed, err := it.writer.Keys(ctx, write.Departed(m))
	if err != nil {
		return err
	}
	return p.outbox.file.Rows(bundle.KindKept, departed)
}

// firstBundle is the load of a table whose rows go into bundles. It takes its turn in the policy's chain.
func (p *pass) firstBundle(ctx context.Context) error {
	b := p.bound[0]
	b.Position = nil
	if err := p.LockPolicy(ctx); err != nil {
		return err
	}
	if err := p.nominate(ctx, []install.Bound{b}, true); err != nil {
		return err
	}
	p.items[0].CompareContent("")
	return p.commit(ctx, func() error { return p.Catalog.MarkReady(ctx, b.Table) })
}

// checkBaseline refuses one that would lack a table.
func (r *run) checkBaseline(all []catalog.Table, going []install.Bound) error {
	for _, t := range all {
		if t.Ready && !slices.ContainsFunc(going, func(b install.Bound) bool { return b.ID == t.ID }) {
			return fmt.Errorf("%s: a baseline must have every table, and this one cannot run: %w", t.Spec.Target, cmp.Or(r.failed[t.ID], errors.New("it is paused. Set paused = false")))
		}
	}
	return nil
}
