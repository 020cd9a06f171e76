package write

import (
	"context"
	"fmt"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/schema"
)

const seen = "pg_temp.replication_seen"

// BeginWhole says that every row of the source will follow, with no source to compare with. EndWhole must come before Finish.
func (w *Writer) BeginWhole(ctx context.Context) error {
	switch {
	case w.Fresh || !w.m.Removes():
		return nil
	case len(w.m.Key) == 0:
		return w.explain(w.conn.Run(ctx, "delete from "+w.m.Target.From()))
	}
	return w.explain(w.conn.Run(ctx, fmt.Sprintf(`create temp table %s (key text[] collate "C")`, seen)))
}

func (w *Writer) sifts() bool { return !w.Fresh && w.m.Removes() && len(w.m.Key) > 0 }

// Keep notes the keys that rows start with as ones that EndWhole must leave.
func (w *Writer) Keep(ctx context.Context, rows *pg.Arrays) error {
	if !w.sifts() {
		return nil
	}
	var ignored int64
	key := w.m.KeyFields()
	return w.explain(w.exec(ctx, &ignored, fmt.Sprintf("insert into %s select %s from %s", seen, schema.KeyText(key, schema.Field.Given), incoming(key)), rows.Columns(0, len(key))))
}

// EndWhole removes the current rows that were not kept.
func (w *Writer) EndWhole(ctx context.Context) error {
	if !w.sifts() {
		return nil
	}
	if err := w.conn.Run(ctx, "analyze "+seen); err != nil {
		return w.explain(err)
	}
	gone, err := w.Keys(ctx, fmt.Sprintf("not exists (select from %s s where s.key = %s)", seen, schema.KeyText(w.m.KeyFields(), schema.Field.Stored)))
	if err != nil {
		return err
	}
	if err := w.conn.Run(ctx, "drop table "+seen); err != nil {
		return w.explain(err)
	}
	return w.Remove(ctx, gone)
}
