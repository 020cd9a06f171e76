package capture

import (
	"bytes"
	"encoding/binary"

	"terraform-provider-replication/internal/schema"
)

// message reads a message's fields. Past its end it gives zeros, and sets short.
type message struct {
	rest  []byte
	short bool
}

var zeros [4]byte

func (m *message) take(n int) []byte {
	if n < 0 || n > len(m.rest) {
		m.rest, m.short = nil, true
		return zeros[:]
	}
	field := m.rest[:n:n]
	m.rest = m.rest[n:]
	return field
}

func (m *message) byte() byte     { return m.take(1)[0] }
func (m *message) uint16() uint16 { return binary.BigEndian.Uint16(m.take(2)) }
func (m *message) uint32() uint32 { return binary.BigEndian.Uint32(m.take(4)) }

// commitEnd reads the place in the WAL just after a commit.
func (m *message) commitEnd() uint64 {
	m.take(9) // flags, start LSN
	return uint64(m.uint32())<<32 | uint64(m.uint32())
}

func (m *message) text() string {
	text := string(m.take(bytes.IndexByte(m.rest, 0)))
	m.byte()
	return text
}

func (m *message) beginXid() uint32 {
	m.take(16) // final LSN, time
	return m.uint32()
}

func (m *message) relation() (relation uint32, columns []schema.Column) {
	relation = m.uint32()
	m.text() // schema
	m.text() // table
	m.byte() // replica identity
	for n := m.uint16(); n > 0 && !m.short; n-- {
		m.byte() // flags
		columns = append(columns, schema.Column{Name: m.text(), TypeOID: m.uint32()})
		m.take(4) // modifier
	}
	return relation, columns
}

func (m *message) truncated() (relations []uint32) {
	n := m.uint32()
	for m.byte(); n > 0 && !m.short; n-- { // after the options
		relations = append(relations, m.uint32())
	}
	return relations
}

// tuple is a row's columns. A value is nil if it is NULL, or is large and was kept as it was.
type tuple struct {
	values [][]byte
	kept   []bool
}

// at is nil too for a column that the tuple lacks.
func (t *tuple) at(place int) []byte {
	if place < 0 || place >= len(t.values) {
		return nil
	}
	return t.values[place]
}

func (t *tuple) keeps(place int) bool { return place >= 0 && place < len(t.kept) && t.kept[place] }

func (m *message) tuple(t *tuple) {
	t.values, t.kept = t.values[:0], t.kept[:0]
	for n := m.uint16(); n > 0 && !m.short; n-- {
		var value []byte
		kind := m.byte()
		if kind == 'b' || kind == 't' {
			value = m.take(int(m.uint32()))
		}
		t.values, t.kept = append(t.values, value), append(t.kept, kind == 'u')
	}
}
