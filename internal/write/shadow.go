package write

import (
	"context"
	"fmt"

	"terraform-provider-replication/internal/batch"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/schema"
)

// shadow keeps the key and hash of each row, and emits only what those show to be news to the site.
func (w *Writer) shadow(ctx context.Context, b *batch.Batch) (err error) {
	table, key, stored := w.m.Target.From(), w.m.KeyFields(), w.m.Stored()
	out := &batch.Batch{Gone: batch.New(w.m).Gone, Surplus: pg.NewArrays()}
	if err := w.exec(ctx, &w.Deleted, fmt.Sprintf("delete from %s t using (%s) s where t.ctid = s.c1", table, pg.Unnest([]pg.Wire{pg.OID, pg.TID})), b.Surplus); err != nil {
		return err
	}
	if len(key) > 0 {
		gone := fmt.Sprintf("delete from %s t using %s where %s returning %s", table, incoming(key), w.current(), list(schema.Each(key, schema.Field.Held)))
		if out.Gone, err = w.collect(ctx, gone, b.Gone, schema.Wires(key)...); err != nil {
			return err
		}
		w.Deleted += int64(out.Gone.Len())
	}
	hashes, news := b.Rows.Columns(0, len(stored)), map[int]bool{}
	if !w.Fresh && len(key) > 0 {
		update := fmt.Sprintf("update %s t set %s = s.%[2]s from %s where %s and t.%[2]s <> s.%[2]s returning s.%[5]s", table, schema.ShadowHash, Numbered(stored), w.current(), Number)
		if news, err = w.numbers(ctx, update, hashes); err != nil {
			return err
		}
		w.Updated += int64(len(news))
	}
	insert := fmt.Sprintf("insert into %s select %s from", w.m.Target.Name.SQL(), list(schema.Each(stored, schema.Field.Given)))
	if out.Rows = b.Rows.Columns(len(stored), len(w.m.Fields)); w.Fresh {
		err = w.exec(ctx, &w.Inserted, insert+" "+incoming(stored), hashes)
	} else if len(news) < hashes.Len() {
		var added map[int]bool
		added, err = w.numbers(ctx, fmt.Sprintf("with s as (select * from %s where %s), added as (%s s) select %s from s", Numbered(stored), w.lacks(w.current()), insert, Number), hashes)
		w.Inserted += int64(len(added))
		out.Rows = out.Rows.Only(func(n int) bool { return news[n] || added[n] })
	}
	if err != nil || w.Emit == nil || out.Len() == 0 {
		return err
	}
	return w.Emit(ctx, out)
}
