package batch

import (
	"context"
	"encoding/binary"
	"slices"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/schema"
)

// Change is one change to a row, as the WAL has it.
type Change struct {
	Op  schema.Operation
	LSN uint64
	// Values has the text of each field of the mapping.
	Values [][]byte
	// Kept has '1' for each field whose large value did not change and so is not in the WAL, or is nil if there is none.
	// Such values are those of the last row with OldKey.
	Kept   []byte
	OldKey [][]byte
}

// ChangeSink takes a table's changes in the order of their commits. A change is valid during the call.
type ChangeSink func(context.Context, *Change) error

// Log is changes in transit, with the columns: fields, old key, operation, place, kept.
type Log struct {
	*pg.Arrays
	Wires []pg.Wire
	row   [][]byte
}

// NewLog returns an empty log.
func NewLog(m *schema.Mapping) *Log {
	wires := append(slices.Repeat([]pg.Wire{pg.Text}, len(m.Fields)+len(m.Key)), pg.Text, pg.Int8, pg.Text)
	return &Log{Arrays: pg.NewArrays(wires...), Wires: wires}
}

// Append adds a change.
func (l *Log) Append(c *Change) {
	l.row = append(append(l.row[:0], c.Values...), c.OldKey...)
	l.Add(append(l.row, []byte(c.Op), binary.BigEndian.AppendUint64(nil, c.LSN), c.Kept)...)
}

// Full reports whether it is time to write the log.
func (l *Log) Full() bool { return l.Len() >= maxRows || l.Bytes() >= maxBytes }
