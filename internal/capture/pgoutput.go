package capture

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/schema"
)

var errMalformed = errors.New("the slot sent a malformed pgoutput message")

// decoder takes keys out of pgoutput messages, protocol 1 in binary. It is ours because pglogrepl
// allocates for every column, where we need one or two, and panics on short input.
type decoder struct {
	snapshot pg.Snapshot
	// watchers is by the OID of a table or partition.
	watchers map[uint32][]*watcher
	budget   int

	xid uint64
	// A commit can be in the WAL and not yet visible, while it waits for a synchronous standby.
	// The slot must keep the first such commit, and so all after it.
	lastVisible uint64
	held        bool

	columns, key [][]byte
}

// watcher finds a table's key among the columns of one of its partitions.
type watcher struct {
	set *keySet
	// places is nil while the columns do not hold the key.
	places []int
}

func newDecoder(snapshot pg.Snapshot) *decoder {
	return &decoder{snapshot: snapshot, watchers: map[uint32][]*watcher{}, budget: keyBudget}
}

func (d *decoder) watch(s Subject) *keySet {
	set := &keySet{key: s.Key, seen: s.Position.Snapshot, keys: map[string]struct{}{}, budget: &d.budget}
	for _, leaf := range leaves(s) {
		d.watchers[leaf] = append(d.watchers[leaf], &watcher{set: set})
	}
	return set
}

func (d *decoder) reached(end uint64) uint64 {
	if d.held {
		return d.lastVisible
	}
	return end
}

func (d *decoder) message(data []byte) error {
	m := &message{rest: data}
	switch kind := m.byte(); kind {
	case 'B':
		m.take(16) // final LSN, time
		d.xid = d.snapshot.Widen(m.uint32())
		d.held = d.held || !d.snapshot.Sees(d.xid)
	case 'C':
		if end := m.commitEnd(); !d.held {
			d.lastVisible = end
		}
	case 'R':
		d.relation(m)
	case 'I', 'U', 'D':
		// What the snapshot cannot see stays in the slot for the next run.
		if d.snapshot.Sees(d.xid) {
			d.change(m)
		}
	}
	if m.short {
		return errMalformed
	}
	return nil
}

func (d *decoder) relation(m *message) {
	watchers := d.watchers[m.uint32()]
	m.text() // schema
	m.text() // table
	m.byte() // replica identity
	var columns []schema.Column
	for n := m.uint16(); n > 0 && !m.short; n-- {
		m.byte() // flags
		columns = append(columns, schema.Column{Name: m.text(), TypeOID: m.uint32()})
		m.take(4) // modifier
	}
	for _, w := range watchers {
		w.places = nil
		for _, key := range w.set.key {
			w.places = append(w.places, slices.IndexFunc(columns, func(c schema.Column) bool { return c.Name == key.Name && c.TypeOID == key.TypeOID }))
		}
		if slices.Contains(w.places, -1) {
			w.places = nil
		}
	}
}

// change takes the key of each tuple: an update that changes the key has the old one too.
func (d *decoder) change(m *message) {
	watchers := d.watchers[m.uint32()]
	for len(m.rest) > 0 && len(watchers) > 0 {
		m.byte() // N for the new tuple, K or O for the old
		d.tuple(m)
		for _, w := range watchers {
			if w.set.vague == "" && !w.set.seen.Sees(d.xid) && !m.short {
				d.takeKey(w)
			}
		}
	}
}

// tuple leaves nil in columns for what is NULL, or is a large value that did not change.
func (d *decoder) tuple(m *message) {
	d.columns = d.columns[:0]
	for n := m.uint16(); n > 0 && !m.short; n-- {
		var value []byte
		switch m.byte() {
		case 'b':
			value = m.take(int(m.uint32()))
		case 't':
			m.take(int(m.uint32()))
		}
		d.columns = append(d.columns, value)
	}
}

func (d *decoder) takeKey(w *watcher) {
	d.key = d.key[:0]
	for _, place := range w.places {
		if place < len(d.columns) && d.columns[place] != nil {
			d.key = append(d.key, d.columns[place])
		}
	}
	if len(d.key) == len(w.set.key) {
		w.set.add(d.key)
	} else {
		w.set.giveUp("a change in the WAL lacks its key")
	}
}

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
