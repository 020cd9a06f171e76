package write

import (
	"context"
	"fmt"

	"terraform-provider-replication/internal/batch"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/schema"
)

// spareEdits returns the batch without the rows that the target has edited and the source has yet to judge,
// and records the rest as agreed. The transaction must be a steady one.
func (w *Writer) spareEdits(ctx context.Context, b *batch.Batch) (*batch.Batch, error) {
	rows, err := w.unedited(ctx, b.Rows)
	if err != nil {
		return nil, err
	}
	gone, err := w.unedited(ctx, b.Gone)
	if err != nil {
		return nil, err
	}
	var ignored int64
	relation, key := w.m.Target.OID, schema.KeyText(w.m.KeyFields(), schema.Field.Given)
	err = w.exec(ctx, &ignored, fmt.Sprintf("delete from replication.agreed where relation = %d::regclass and key in (select %s from %s)", relation, key, incoming(w.m.KeyFields())), gone)
	if err != nil {
		return nil, err
	}
	hash := schema.RowHash(w.m.Fields, func(f schema.Field) string { return f.Given() + "::" + f.OwnWire().SQL })
	err = w.exec(ctx, &ignored, fmt.Sprintf(`insert into replication.agreed as a (relation, key, hash) select %d::regclass, %s, %s from %s
		on conflict (relation, key) do update set hash = excluded.hash, stale = false where a.stale or a.hash <> excluded.hash`, relation, key, hash, incoming(w.m.Fields)), rows)
	return &batch.Batch{Rows: rows, Gone: gone, Surplus: b.Surplus}, err
}

// unedited also marks what it leaves out, in case the edit is undone before it is sent.
func (w *Writer) unedited(ctx context.Context, rows *pg.Arrays) (*pg.Arrays, error) {
	key := w.m.KeyFields()
	spared, err := w.numbers(ctx, fmt.Sprintf(`with spared as (
			select s.%s n, k.key, a.unacknowledged <> '{}' sent from %s, lateral (select %s) k (key)
			left join lateral (select * from replication.agreed where relation = %d::regclass and key = k.key offset 0) a on true
			where a.unacknowledged <> '{}' or coalesce(a.hash, 0) <> coalesce((select %s from %s t where %s), 0)),
		marked as (
			insert into replication.agreed (relation, key, hash, stale) select distinct %[4]d::regclass, key, 0, true from spared where sent is not true
			on conflict (relation, key) do update set stale = true)
		select n from spared`, Number, Numbered(key), schema.KeyText(key, schema.Field.Given), w.m.Target.OID, StoredHash(w.m), w.m.Target.From(), w.sameKey(w.m.Target.Identical)),
		rows.Columns(0, len(key)))
	if err != nil || len(spared) == 0 {
		return rows, err
	}
	return rows.Only(func(n int) bool { return !spared[n] }), nil
}

// StoredHash spells the hash of target row t.
func StoredHash(m *schema.Mapping) string {
	return schema.RowHash(m.Fields, func(f schema.Field) string { return f.Stored() + "::" + f.OwnWire().SQL })
}
