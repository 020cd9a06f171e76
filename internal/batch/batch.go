// Package batch is where reading and writing meet: rows in transit, bounded in size.
// It imports schema and pg.
package batch

import (
	"context"

	"golang.org/x/sync/errgroup"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/schema"
)

// Small enough that the target starts soon and works from its CPU cache, large enough to hide round trips.
const (
	maxBytes = 2 << 20
	maxRows  = 8192
)

// Batch is nominated rows as the source's snapshot has them.
type Batch struct {
	// Rows has a value for each field of the mapping.
	Rows *pg.Arrays
	// Gone has the keys for which the source has no row.
	Gone *pg.Arrays
	// Surplus has the tableoid and ctid of target rows that the source lacks.
	Surplus *pg.Arrays
}

// Sink takes a batch, and is done with it when it returns.
type Sink func(context.Context, *Batch) error

// New returns an empty batch.
func New(m *schema.Mapping) *Batch {
	return &Batch{
		Rows:    pg.NewArrays(schema.Wires(m.Fields)...),
		Gone:    pg.NewArrays(schema.Wires(m.KeyFields())...),
		Surplus: pg.NewArrays(pg.OID, pg.TID),
	}
}

// Len counts the entries.
func (b *Batch) Len() int { return b.Rows.Len() + b.Gone.Len() + b.Surplus.Len() }

// Full reports whether it is time to write the batch.
func (b *Batch) Full() bool { return b.Len() >= maxRows || b.Rows.Bytes()+b.Gone.Bytes() >= maxBytes }

// Drain hands a batch that holds anything to sink, and empties it.
func (b *Batch) Drain(ctx context.Context, sink Sink) error {
	if b.Len() == 0 {
		return nil
	}
	err := sink(ctx, b)
	b.Rows.Reset()
	b.Gone.Reset()
	b.Surplus.Reset()
	return err
}

// Overlap lets produce fill one batch while sink writes the one before.
func Overlap(ctx context.Context, m *schema.Mapping, sink Sink, produce func(context.Context, Sink) error) error {
	group, ctx := errgroup.WithContext(ctx)
	filled, spare := make(chan *Batch), make(chan *Batch, 1)
	spare <- New(m)
	group.Go(func() error {
		defer close(filled)
		return produce(ctx, func(ctx context.Context, b *Batch) error {
			select {
			case next := <-spare:
				*next, *b = *b, *next
				filled <- next
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
	})
	group.Go(func() error {
		for b := range filled {
			if err := b.Drain(ctx, sink); err != nil {
				return err
			}
			spare <- b
		}
		return nil
	})
	return group.Wait()
}
