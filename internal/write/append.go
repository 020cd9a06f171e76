package write

import (
	"fmt"

	"terraform-provider-replication/internal/schema"
)

// appending adds each row that differs from the latest of its key.
func (w *Writer) appending() mode {
	live := "true"
	if w.m.Layout.Log {
		live = "t." + schema.Op + " in " + schema.LiveOps
	}
	latest := w.latest(w.sameKey(w.m.Target.Equal))
	fields := w.changeable(func(schema.Field) bool { return true })
	return mode{
		retire: func(from, where string) string {
			return w.logRemoval(schema.OpDelete, w.stampFor(schema.OpDelete), ", "+from, where)
		},
		changes: []string{w.insert(schema.OpUpdate, incoming(w.m.Fields)+", lateral "+latest, live+" and "+differ(fields))},
		absent:  fmt.Sprintf("not exists (select from %s where %s)", latest, live),
	}
}

// latest spells the last row t that meets where, which picks one key. It costs the same however many that key has.
func (w *Writer) latest(where string) string {
	order := w.m.Order().Join(", ", func(_ int, c schema.Column) string { return "t." + c.Name + " desc" })
	return fmt.Sprintf("(select * from %s t where %s order by %s limit 1) t", w.m.Target.From(), where, order)
}
