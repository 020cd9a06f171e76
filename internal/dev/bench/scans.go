//go:build unix

package main

import (
	"fmt"

	"terraform-provider-replication/internal/dev/rig"
)

// scans times the work that reads a whole table, against our own first load of it.
func (b *bench) scans() {
	source := b.source()
	for round := range *rounds {
		r := b.replica(source, `method = "key_batch"`)
		load := b.timed(func() { r.Apply() })
		var result rig.Result
		b.faster("`verify` of equal tables, against our first load", 1, b.timed(func() { result = r.Must(rig.Name, "verify", "bench") }), load)
		b.memory("`verify`", result)

		source.Exec(fmt.Sprintf("%s where id %% 1000 = %d", change, round))
		b.faster("`key_batch`, 0.1% updated, against our first load", 10, b.sync(r, ""), load)
		source.Exec(fmt.Sprintf("%s where id %% 2000 = %d; delete from t where id %% 2000 = 500 + %[2]d", change, round))
		b.faster("`key_batch`, 0.1% updated or deleted, against our first load", 5, b.sync(r, "`key_batch`"), load)
		r.target.WantEqual(source, "t")
		b.retire(r)
	}
	b.drop(source)
}
