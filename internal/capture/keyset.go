package capture

import (
	"encoding/binary"
	"maps"
	"slices"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/read"
	"terraform-provider-replication/internal/schema"
)

const (
	// Past this much memory for one run's keys, a table is scanned instead.
	keyBudget = 64 << 20
	// What a map spends on an entry besides its bytes.
	keyOverhead = 48
)

// keySet gathers the distinct keys of one table, in the source's binary form.
type keySet struct {
	key schema.Key
	// seen is the table's position: the target has what it sees.
	seen pg.Snapshot
	// keys holds each key's values, each after its length.
	keys map[string]struct{}
	// vague says why the set was given up.
	vague string

	bytes  int
	budget *int
	packed []byte
}

func (k *keySet) add(values [][]byte) {
	k.packed = k.packed[:0]
	for _, value := range values {
		k.packed = append(binary.BigEndian.AppendUint32(k.packed, uint32(len(value))), value...)
	}
	if _, ok := k.keys[string(k.packed)]; ok {
		return
	}
	k.keys[string(k.packed)] = struct{}{}
	k.bytes += len(k.packed) + keyOverhead
	if *k.budget -= len(k.packed) + keyOverhead; *k.budget < 0 {
		k.giveUp("more keys changed than a run holds in memory")
	}
}

func (k *keySet) giveUp(reason string) {
	*k.budget += k.bytes
	k.keys, k.bytes, k.vague = nil, 0, reason
}

func (k *keySet) selection() read.Selection {
	if len(k.keys) == 0 {
		return read.Selection{}
	}
	wires := make([]pg.Wire, len(k.key))
	for i, column := range k.key {
		wires[i] = pg.Wire{OID: column.OID, SQL: column.Bare}
	}
	arrays, values := pg.NewArrays(wires...), make([][]byte, len(k.key))
	// The server sorts them again, and quickly if they are in order already.
	for _, packed := range slices.Sorted(maps.Keys(k.keys)) {
		rest := []byte(packed)
		for i := range values {
			length := binary.BigEndian.Uint32(rest)
			values[i], rest = rest[4:4+length], rest[4+length:]
		}
		arrays.Add(values...)
	}
	return read.Selection{Keys: pg.Unnest(wires), Params: arrays.Params()}
}
