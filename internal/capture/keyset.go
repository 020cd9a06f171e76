package capture

import (
	"encoding/binary"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/read"
	"terraform-provider-replication/internal/schema"
)

const (
	// Past this much memory for one run's keys, a table is scanned instead.
	keyBudget = 80 << 20
	// What a map spends on an entry besides its bytes.
	keyOverhead = 48
)

// keySet gathers the distinct keys of one table, in the source's binary form.
type keySet struct {
	key schema.Key
	// seen is the table's position: the target has what it sees.
	seen pg.Snapshot
	// keys holds each key's values, each after its length. rows has them in order of arrival, which is often the index's.
	keys map[string]struct{}
	rows *pg.Arrays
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
	k.rows.Add(values...)
	size := 2*len(k.packed) + keyOverhead
	k.bytes += size
	if *k.budget -= size; *k.budget < 0 {
		k.giveUp("more keys changed than a run holds in memory")
	}
}

func (k *keySet) giveUp(reason string) {
	*k.budget += k.bytes
	k.keys, k.rows, k.bytes, k.vague = nil, nil, 0, reason
}

func (k *keySet) selection() read.Selection {
	if len(k.keys) == 0 {
		return read.Selection{}
	}
	return read.Selection{Keys: pg.Unnest(keyWires(k.key)), Params: k.rows.Params()}
}

func keyWires(key schema.Key) []pg.Wire {
	wires := make([]pg.Wire, len(key))
	for i, column := range key {
		wires[i] = pg.Wire{OID: column.OID, SQL: column.Bare}
	}
	return wires
}
