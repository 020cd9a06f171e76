package write

import (
	"context"
	"fmt"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/schema"
)

func stranger(m *schema.Mapping, value func(schema.Field) string) string {
	return fmt.Sprintf("(select stranger from replication.departed d where d.relation = %d::regclass and d.key = %s)", m.Target.OID, schema.KeyText(m.KeyFields(), value))
}

// Departed is a condition that target row t has left the scope and has had its final state.
func Departed(m *schema.Mapping) string { return stranger(m, schema.Field.Stored) + " is false" }

// MarkStrangers spells a statement for the keys that a site has added, as a query gives their text.
// Otherwise a site could name any row of the source and be sent its final state.
func MarkStrangers(m *schema.Mapping, keys string) string {
	return fmt.Sprintf(`insert into replication.departed select %d::regclass, key, true from (%s) k (key) where %t
		on conflict (relation, key) do update set stranger = true`, m.Target.OID, keys, m.Scope.Lingers != "")
}

// SplitDeparted divides keys into those that are yet to get their final state, those that have it and those that get none.
func (w *Writer) SplitDeparted(ctx context.Context, keys *pg.Arrays) (leaving, left, strangers *pg.Arrays, err error) {
	key := w.m.KeyFields()
	leaving, left, strangers = pg.NewArrays(schema.Wires(key)...), pg.NewArrays(schema.Wires(key)...), pg.NewArrays(schema.Wires(key)...)
	wire := schema.Each(key, func(f schema.Field) string { return f.Given() + "::" + f.Wire.SQL })
	err = w.conn.Each(ctx, fmt.Sprintf("select %s, %s from %s", stranger(w.m, schema.Field.Given), list(wire), incoming(key)), keys.Params(), func(row [][]byte) error {
		switch {
		case row[0] == nil:
			leaving.Add(row[1:]...)
		case row[0][0] == 1:
			strangers.Add(row[1:]...)
		default:
			left.Add(row[1:]...)
		}
		return nil
	})
	return leaving, left, strangers, w.explain(err)
}

// Depart marks the keys that rows start with.
func (w *Writer) Depart(ctx context.Context, rows *pg.Arrays) error {
	return w.mark(ctx, "insert into replication.departed select %d::regclass, %s from %s on conflict do nothing", rows)
}

// Return unmarks the keys that rows start with: they belong again, or are gone.
func (w *Writer) Return(ctx context.Context, rows *pg.Arrays) error {
	return w.mark(ctx, "delete from replication.departed where relation = %d::regclass and key in (select %s from %s)", rows)
}

// ReturnOthers unmarks every key but these.
func (w *Writer) ReturnOthers(ctx context.Context, keys *pg.Arrays) error {
	if keys.Len() == 0 {
		return w.explain(w.conn.Run(ctx, fmt.Sprintf("delete from replication.departed where relation = %d::regclass", w.m.Target.OID)))
	}
	return w.mark(ctx, "delete from replication.departed where relation = %[1]d::regclass and key in (select key from replication.departed where relation = %[1]d::regclass except select %[2]s from %[3]s)", keys)
}

func (w *Writer) mark(ctx context.Context, format string, rows *pg.Arrays) error {
	var marked int64
	return w.explain(w.exec(ctx, &marked, fmt.Sprintf(format, w.m.Target.OID, schema.KeyText(w.m.KeyFields(), schema.Field.Given), incoming(w.m.KeyFields())), rows.Columns(0, len(w.m.Key))))
}

// Evict removes the departed rows t that fail a condition, and reports whether there were any.
func (w *Writer) Evict(ctx context.Context, condition string) (bool, error) {
	keys, err := w.Keys(ctx, Departed(w.m)+" and not "+condition)
	if err != nil || keys.Len() == 0 {
		return false, err
	}
	if err := w.Return(ctx, keys); err != nil {
		return false, err
	}
	deleted := w.Deleted
	err = w.Remove(ctx, keys)
	return w.Deleted > deleted, err
}

// Keys returns those of the current rows t that meet a condition.
func (w *Writer) Keys(ctx context.Context, condition string) (*pg.Arrays, error) {
	query := fmt.Sprintf("select %s from %s where %s", list(schema.Each(w.m.KeyFields(), schema.Field.Held)), w.m.CurrentRows(w.Stamp), condition)
	keys, err := w.collect(ctx, query, nil, schema.Wires(w.m.KeyFields())...)
	return keys, w.explain(err)
}
