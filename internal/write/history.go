package write

import (
	"fmt"

	"terraform-provider-replication/internal/schema"
)

// history closes a row's open version and opens the next at the same instant.
func (w *Writer) history() mode {
	tracked := w.changeable(func(f schema.Field) bool { return f.Tracked })
	untracked := w.changeable(func(f schema.Field) bool { return !f.Tracked })
	m := mode{retire: w.marking(schema.ValidTo), absent: w.lacks(w.current())}
	m.vacate = m.retire(incoming(w.m.Fields), w.current()+" and "+differ(tracked))
	m.changes = []string{
		fmt.Sprintf("with closed as (%s returning s.*) %s", m.vacate, w.insert(schema.OpUpdate, "closed s", "true")),
		w.update(untracked, w.current()+" and "+differ(untracked)),
	}
	return m
}
