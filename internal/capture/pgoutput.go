package capture

import (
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

	tuple tuple
	key   [][]byte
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
	set := &keySet{key: s.Key, seen: s.Position.Snapshot, keys: map[string]struct{}{}, rows: pg.NewArrays(keyWires(s.Key)...), budget: &d.budget}
	for _, leaf := range s.Source.LeafOIDs() {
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
		d.xid = d.snapshot.Widen(m.beginXid())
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
	case 'T':
		for _, relation := range m.truncated() {
			for _, w := range d.watchers[relation] {
				if d.snapshot.Sees(d.xid) && !w.set.seen.Sees(d.xid) {
					w.set.giveUp("it was truncated")
				}
			}
		}
	}
	if m.short {
		return errMalformed
	}
	return nil
}

func (d *decoder) relation(m *message) {
	relation, columns := m.relation()
	for _, w := range d.watchers[relation] {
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
		m.tuple(&d.tuple)
		for _, w := range watchers {
			if w.set.vague == "" && !w.set.seen.Sees(d.xid) && !m.short {
				d.takeKey(w)
			}
		}
	}
}

func (d *decoder) takeKey(w *watcher) {
	d.key = d.key[:0]
	for _, place := range w.places {
		if value := d.tuple.at(place); value != nil {
			d.key = append(d.key, value)
		}
	}
	if len(d.key) == len(w.set.key) {
		w.set.add(d.key)
	} else {
		w.set.giveUp("a change in the WAL lacks its key")
	}
}
