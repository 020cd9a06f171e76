//go:build unix

package main

import (
	"fmt"

	"terraform-provider-replication/internal/dev/rig"
	"terraform-provider-replication/internal/pgtest"
)

// modes times each mode on one backlog, against mirror with the same method.
func (b *bench) modes() {
	source := b.source()
	type contender struct {
		replica
		method, mode, current string
		took                  cost
	}
	const latest = "(select distinct on (id) %s from t order by id, %s desc) r"
	const columns = "id, account, reference, amount, score, active, label, note, changed"
	plain := "(select " + columns + " from t%s) r"
	contenders := []*contender{
		{method: "trigger", mode: "mirror", current: "t"},
		{method: "trigger", mode: "upsert", current: "t"},
		{method: "trigger", mode: "insert_only"},
		{method: "trigger", mode: "soft_delete", current: fmt.Sprintf(plain, "")},
		{method: "trigger", mode: "append", current: fmt.Sprintf(latest, columns, "_run_id")},
		{method: "trigger", mode: "history", current: fmt.Sprintf(plain, " where _valid_to is null")},
		{method: "cdc", mode: "mirror", current: "t"},
		{method: "cdc", mode: "append", current: fmt.Sprintf(latest, columns, "_lsn")},
	}
	for _, c := range contenders {
		c.replica = b.replica(source, fmt.Sprintf("method = %q\nmode = %q", c.method, c.mode))
		c.Apply()
	}
	for round := range *rounds {
		for _, c := range contenders {
			b.sync(c.replica, "")
		}
		oneRowUpdates(source, *rows/10, *rows)
		var turns []func()
		for _, c := range contenders {
			turns = append(turns, func() {
				c.target.Exec("select count(*) from t") // into the cache
				c.took = b.sync(c.replica, "")
			})
		}
		inTurn(round, turns...)
		var mirror cost
		for _, c := range contenders {
			if c.mode == "mirror" {
				mirror = c.took
				continue
			}
			b.slower(fmt.Sprintf("Time of `%s` with `%s`, against `mirror`", c.mode, c.method), 1.5, c.took, mirror)
		}
	}
	want := source.Checksum("t")
	for _, c := range contenders {
		if c.current != "" {
			c.target.WantChecksum(c.current, want)
		}
		b.retire(c.replica)
	}
	b.snapshots(source)
	b.drop(source)
	b.pileUp()
}

func (b *bench) snapshots(source *pgtest.DB) {
	for range *rounds {
		mirror, snapshot := b.replica(source, ""), b.replica(source, `mode = "snapshot"`)
		snapshot.Apply()
		b.slower("Time of a `snapshot`, against `mirror`'s first load", 1.5, b.sync(snapshot, "`snapshot`"), b.timed(func() { mirror.Apply() }))
		b.retire(mirror)
		b.retire(snapshot)
	}
}

// pileUp gives one of two history tables twenty closed versions of each row.
func (b *bench) pileUp() {
	source, size := b.Source.Database(b), *rows/20
	source.Exec(createTable + fmt.Sprintf(fillTable, size))
	fresh, old := b.replica(source, `mode = "history"`), b.replica(source, `mode = "history"`)
	fresh.Apply()
	old.Apply()
	for range 20 {
		source.Exec(change)
		old.Must(rig.Name, "sync", "bench")
	}
	b.sync(fresh, "")
	for round := range *rounds {
		source.Exec(change)
		var few, many cost
		inTurn(round, func() { few = b.sync(fresh, "") }, func() { many = b.sync(old, "") })
		b.slower("Time of `history` with 20 more closed versions of each row", 1.25, many, few)
	}
	b.retire(fresh)
	b.retire(old)
	b.drop(source)
}
