package capture

import (
	"encoding/binary"
	"errors"
	"slices"
	"testing"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/schema"
)

// Messages about table 7, (note text, id int4), whose key is id.
var (
	relationMessage = []byte("R\x00\x00\x00\x07s\x00t\x00d\x00\x02" + "\x00note\x00\x00\x00\x00\x19\xff\xff\xff\xff" + "\x01id\x00\x00\x00\x00\x17\xff\xff\xff\xff")
	keyChange       = []byte("U\x00\x00\x00\x07" + "K\x00\x02nb\x00\x00\x00\x04\x00\x00\x00\x01" + "N\x00\x02ub\x00\x00\x00\x04\x00\x00\x00\x02")
)

func begin(xid uint32) []byte {
	return binary.BigEndian.AppendUint32(append([]byte("B"), make([]byte, 16)...), xid)
}

// watching has a position that sees transactions below 10, and a snapshot that sees those below 20.
func watching() (*decoder, *keySet) {
	d := newDecoder(pg.Snapshot{Xmin: 20, Xmax: 20})
	return d, d.watch(Subject{
		Table:  catalog.Table{Position: &catalog.Position{Snapshot: pg.Snapshot{Xmin: 10, Xmax: 10}}},
		Source: &schema.Relation{Parts: []schema.Part{{OID: 7}}},
		Key:    schema.Key{{Name: "id", TypeOID: 23}},
	})
}

func TestOnlyKeysBetweenThePositionAndTheSnapshotAreTaken(t *testing.T) {
	for xid, want := range map[uint32]int{9: 0, 10: 2, 19: 2, 20: 0} {
		d, set := watching()
		if err := errors.Join(d.message(begin(xid)), d.message(relationMessage), d.message(keyChange)); err != nil || len(set.keys) != want {
			t.Errorf("transaction %d gave %d keys, %v; want %d", xid, len(set.keys), err, want)
		}
	}
}

func FuzzDecoder(f *testing.F) {
	for cut := range relationMessage {
		f.Add(relationMessage[:cut], keyChange)
		f.Add(relationMessage, keyChange[:min(cut, len(keyChange))])
	}
	f.Fuzz(func(t *testing.T, relation, change []byte) {
		d, set := watching()
		for _, message := range [][]byte{begin(15), relation, change} {
			if err := d.message(slices.Clip(message)); err != nil && !errors.Is(err, errMalformed) {
				t.Fatal(err)
			}
		}
		for key := range set.keys {
			if int(binary.BigEndian.Uint32([]byte(key))) != len(key)-4 {
				t.Fatalf("key %q is not one whole value", key)
			}
		}
	})
}
