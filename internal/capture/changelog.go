package capture

import (
	"bytes"
	"context"
	"slices"

	"terraform-provider-replication/internal/batch"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/schema"
)

// log has a change log take what the WAL holds even if more must then be found by comparing.
func (n *Nomination) log(r record) {
	n.Logged, n.Gap = r.logged && r.lost == "", r.lost != ""
	if n.Compare != None {
		n.CompareContent(n.Reason)
	}
}

// LogReader is a table whose nomination is Logged, and where its changes go.
type LogReader struct {
	Subject
	Fields []schema.Field
	Sink   batch.ChangeSink
}

// ReadLogs hands over each change that the snapshot sees and a table's position does not, in one pass over the slot.
// Values are text, which survives a change of their column's type.
func (s *Session) ReadLogs(ctx context.Context, readers []LogReader) error {
	if len(readers) == 0 {
		return nil
	}
	d := logDecoder{snapshot: s.snapshot, tables: map[uint32][]*logTable{}}
	for _, reader := range readers {
		for _, leaf := range reader.Source.LeafOIDs() {
			d.tables[leaf] = append(d.tables[leaf], &logTable{LogReader: reader})
		}
	}
	return s.peek(ctx, "data, lsn", false, func(values [][]byte) error { return d.message(ctx, values[0], uint64(pg.Int64(values[1]))) })
}

type logDecoder struct {
	snapshot pg.Snapshot
	// tables is by the OID of a table or partition.
	tables        map[uint32][]*logTable
	xid           uint64
	before, after tuple
}

type logTable struct {
	LogReader
	// places has the column of each field in the WAL, or -1 if it was added later.
	places []int
	change batch.Change
}

func (d *logDecoder) message(ctx context.Context, data []byte, lsn uint64) error {
	m := &message{rest: data}
	var relations []uint32
	kind := m.byte()
	switch kind {
	case 'B':
		d.xid = d.snapshot.Widen(m.beginXid())
	case 'R':
		relation, columns := m.relation()
		for _, t := range d.tables[relation] {
			t.locate(columns)
		}
	case 'T':
		relations = m.truncated()
	case 'I', 'U', 'D':
		relations = []uint32{m.uint32()}
		d.before.values, d.after.values = d.before.values[:0], d.after.values[:0]
		for len(m.rest) > 0 {
			if m.byte() == 'N' {
				m.tuple(&d.after)
			} else {
				m.tuple(&d.before)
			}
		}
	}
	if m.short {
		return errMalformed
	}
	for _, relation := range relations {
		for _, t := range d.tables[relation] {
			if d.snapshot.Sees(d.xid) && !t.Position.Snapshot.Sees(d.xid) {
				if err := t.take(ctx, kind, lsn, &d.before, &d.after); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (t *logTable) locate(columns []schema.Column) {
	t.places = t.places[:0]
	for _, f := range t.Fields {
		place := slices.IndexFunc(columns, func(c schema.Column) bool { return c.Name == f.Placed.Name })
		if place < 0 {
			place = slices.IndexFunc(columns, func(c schema.Column) bool { return c.Name == f.Placed.Former })
		}
		t.places = append(t.places, place)
	}
}

// take logs an update that changes the key as a delete and an insert, so that each key's last row tells its state.
func (t *logTable) take(ctx context.Context, kind byte, lsn uint64, before, after *tuple) error {
	c, keys := &t.change, len(t.Key)
	send := func(op schema.Operation) error {
		c.Op, c.LSN = op, lsn
		return t.Sink(ctx, c)
	}
	if kind == 'T' {
		// Which rows one partition held is left to the comparison that follows.
		if c.Kept = nil; t.Source.Kind == schema.Partitioned {
			return nil
		}
		return send(schema.OpTruncate)
	}
	if len(t.places) == 0 {
		return errMalformed
	}
	c.OldKey, c.Kept = c.OldKey[:0], nil
	moved := kind == 'D'
	for _, place := range t.places[:keys] {
		old, now := before.at(place), after.at(place)
		if moved = moved || old != nil && now != nil && !bytes.Equal(old, now); old == nil {
			old = now
		}
		c.OldKey = append(c.OldKey, old)
	}
	if moved {
		c.Values = append(append(c.Values[:0], c.OldKey...), make([][]byte, len(t.Fields)-keys)...)
		if err := send(schema.OpDelete); err != nil || kind == 'D' {
			return err
		}
	}
	t.fill(before, after)
	if moved || kind == 'I' {
		return send(schema.OpInsert)
	}
	return send(schema.OpUpdate)
}

func (t *logTable) fill(before, after *tuple) {
	c := &t.change
	c.Values = c.Values[:0]
	for i, place := range t.places {
		value := after.at(place)
		if after.keeps(place) {
			if value = before.at(place); value == nil {
				if c.Kept == nil {
					c.Kept = bytes.Repeat([]byte{'0'}, len(t.places))
				}
				c.Kept[i] = '1'
			}
		}
		c.Values = append(c.Values, value)
	}
}
