//go:build unix

package main

import (
	"fmt"

	"terraform-provider-replication/internal/dev/rig"
	"terraform-provider-replication/internal/pgtest"
)

func (b *bench) catchUp() {
	// The triggers are in a database of their own, so that their queue is not in the WAL that the others decode.
	triggered, logged := b.source(), b.source()
	trigger, cdc, peer := b.replica(triggered, `method = "trigger"`), b.replica(logged, `method = "cdc"`), b.subscribe(logged, usual, true)
	trigger.Apply()
	cdc.Apply()
	b.load(peer)
	text := b.subscribe(logged, usual, false)
	b.load(text)
	bucardo, local := b.bucardo(), b.plainCopy(logged).target
	for round := range *rounds {
		for _, w := range []struct {
			name         string
			write        func(*pgtest.DB)
			trigger, cdc float64
		}{
			{"scattered", func(db *pgtest.DB) { oneRowUpdates(db, *rows/10, *rows) }, 2, 2},
			{"hot", func(db *pgtest.DB) { oneRowUpdates(db, *rows/10, *rows/300) }, 20, 5},
			{"bulk", func(db *pgtest.DB) { bulkUpdate(db, *rows/6, round) }, 2, 2},
		} {
			began := triggered.Text("select now()")
			w.write(triggered)
			byTrigger := b.sync(trigger, "`trigger` catch-up")
			b.faster("Catch-up, "+w.name+", `trigger` against the target's own update", 0, byTrigger, b.repeat(triggered, local, began))

			// It takes many times as long as the rest, so one round must do.
			if bucardo != nil && round == 0 {
				w.write(bucardo.source)
				b.faster("Catch-up, "+w.name+", `trigger` against Bucardo", 2, byTrigger, b.timed(bucardo.kick))
			}

			// The slots get past the WAL that is not theirs.
			for range 2 {
				b.sync(cdc, "")
				logged.Exec(fmt.Sprintf("select pg_replication_slot_advance(name, pg_current_wal_lsn()) from unnest('{%s,%s}'::name[]) name", peer.target.Name, text.target.Name))
			}
			w.write(logged)
			var byCDC, subscribed cost
			inTurn(round, func() { byCDC = b.sync(cdc, "`cdc` catch-up") }, func() { subscribed = b.drain(peer) })
			b.faster("Catch-up, "+w.name+", `trigger`", w.trigger, byTrigger, subscribed)
			b.faster("Catch-up, "+w.name+", `cdc`", w.cdc, byCDC, subscribed)
			b.faster("Catch-up, "+w.name+", `trigger` against a default subscription", w.trigger, byTrigger, b.drain(text))
		}
	}
	if bucardo != nil {
		bucardo.target.WantEqual(bucardo.source, "t")
		bucardo.stop()
		b.drop(bucardo.source, bucardo.target)
	}
	done := usual.mark(logged)
	b.runUntil(peer, done)
	b.runUntil(text, done)
	b.sync(cdc, "")
	trigger.target.WantEqual(triggered, "t")
	want := logged.Checksum("t")
	cdc.target.WantChecksum("t", want)
	b.unsubscribe(peer, want)
	b.unsubscribe(text, want)
	b.retire(trigger)
	b.retire(cdc)
	b.drop(triggered, logged, local)
}

// repeat times the floor of a catch-up: one statement on the target that updates the rows which the source has changed since a time.
func (b *bench) repeat(source, target *pgtest.DB, since string) cost {
	target.Exec("drop table if exists keys; create temp table keys as select unnest('" + source.Text("select array_agg(id order by id) from t where changed >= '"+since+"'") + "'::int8[])")
	return b.timed(func() { target.Exec(change + " where id = any(array(table keys))") })
}

// sync times the sync command, and records its memory if it has a name.
func (b *bench) sync(r replica, name string) cost {
	var result rig.Result
	took := b.timed(func() { result = r.Must(rig.Name, "sync", "bench") })
	if name != "" {
		b.memory(name, result)
	}
	return took
}
