package compare

import (
	"context"

	"terraform-provider-replication/internal/batch"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/read"
	"terraform-provider-replication/internal/schema"
)

// Nominate hands sink the source's rows that the target lacks or has differently, and the target's surplus rows.
func (c Comparison) Nominate(ctx context.Context, sink batch.Sink) error {
	b := batch.New(c.Mapping)
	fields := schema.Each(c.Mapping.Fields, schema.Field.Read)
	// A place, unlike a key, tells apart equal rows and cannot hit a row that this run has since written.
	names, surplus := []string{"t.tableoid", "t.ctid"}, func() *pg.Arrays { return b.Surplus }
	if c.ByKey {
		names, surplus = schema.Each(c.Mapping.KeyFields(), schema.Field.Held), func() *pg.Arrays { return b.Gone }
	}
	err := c.walk(ctx, fields, names, read.NewKeyCheck(c.Mapping), func(d difference) error {
		if d.source != nil {
			b.Rows.Add(d.source...)
		} else {
			surplus().Add(d.target...)
		}
		if b.Full() {
			return b.Drain(ctx, sink)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return b.Drain(ctx, sink)
}
