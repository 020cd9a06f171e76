package engine

import (
	"context"
	"log/slog"

	"terraform-provider-replication/internal/batch"
	"terraform-provider-replication/internal/capture"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/read"
)

// Past this many bytes of keys that fail a filter, comparing all keys is the cheaper way to learn which the target has.
const maxOutside = 8 << 20

// write takes one table along the one path, in the target's open transaction.
func (p *pass) write(ctx context.Context, it *item) error {
	if it.Reason != "" {
		slog.InfoContext(ctx, "comparing with the source", "table", it.Spec.Target.String(), "because", it.Reason)
	}
	if err := it.writer.Flush(ctx); err != nil {
		return err
	}
	if it.Gap {
		if err := it.writer.Gap(ctx); err != nil {
			return err
		}
	}
	outside, depth, err := p.writeNominated(ctx, it)
	if err != nil {
		return err
	}
	// Keys alone show only what has gone.
	noticesGone := it.Mapping.Removes() || it.Shape.Scope.Lingers != ""
	switch {
	case depth == capture.Content || depth == capture.Keys && noticesGone:
		err = p.writeDifference(ctx, it, depth)
	case outside.Len() > 0 && noticesGone:
		if outside, err = p.comparison(it).Held(ctx, outside); err == nil {
			err = p.leave(ctx, it, outside)
		}
	}
	if err != nil {
		return err
	}
	err = it.writer.Finish(ctx)
	it.written, it.Next.Stamp = it.writer.Counts, it.writer.Stamp
	return err
}

// writeNominated holds back the keys that fail a filter. They may never have been on the target,
// and so must not go there even as deletes.
func (p *pass) writeNominated(ctx context.Context, it *item) (outside *pg.Arrays, depth capture.Depth, err error) {
	outside, depth = batch.New(it.Mapping).Gone, it.Compare
	for _, selection := range append([]read.Selection{it.Selection}, it.movers...) {
		err := p.tx.Rows(ctx, it.Mapping, selection, p.Progress, func(ctx context.Context, b *batch.Batch) error {
			if it.Shape.Filter != "" {
				if outside.Take(b.Gone); outside.Bytes() > maxOutside {
					outside.Reset()
					depth = max(depth, capture.Keys)
				}
			}
			if it.Shape.Scope.Lingers != "" {
				if err := it.writer.Return(ctx, b.Rows); err != nil {
					return err
				}
			}
			return it.writer.Write(ctx, b)
		})
		if err != nil {
			return nil, depth, err
		}
	}
	return outside, depth, nil
}

func (p *pass) writeDifference(ctx context.Context, it *item, depth capture.Depth) error {
	comparison, surplus := p.comparison(it), batch.New(it.Mapping).Gone
	comparison.KeysOnly, comparison.ByKey = depth == capture.Keys, it.Shape.Scope.Lingers != "" || len(it.Key) > 0 && (it.Spec.TwoWay || it.Mapping.Shadows)
	err := comparison.Nominate(ctx, func(ctx context.Context, b *batch.Batch) error {
		surplus.Take(b.Gone)
		return it.writer.Write(ctx, b)
	})
	if err != nil || !comparison.ByKey && depth != capture.Content {
		return err
	}
	// Every departed row is surplus, so any other mark is out of date.
	marked := surplus
	if it.Shape.Scope.Lingers == "" {
		marked = pg.NewArrays()
	}
	if err := it.writer.ReturnOthers(ctx, marked); err != nil {
		return err
	}
	return p.leave(ctx, it, surplus)
}
