//go:build unix

package main

import (
	"terraform-provider-replication/internal/pgtest"
)

const auditTrigger = `create table audit (id bigserial primary key, at timestamptz default now(), operation text, old jsonb, new jsonb);
	create function audit() returns trigger language plpgsql as $$ begin
		insert into audit (operation, old, new) values (tg_op, to_jsonb(old), to_jsonb(new));
		return null;
	end $$;
	create trigger audit after insert or update or delete on t for each row execute function audit()`

// writers times the application's statements with no trigger, with ours and with a JSON audit trigger.
func (b *bench) writers() {
	bare, captured, audited := b.source(), b.source(), b.source()
	r := b.replica(captured, `method = "trigger"`)
	r.Apply()
	audited.Exec(auditTrigger)
	race := func(round int, write func(*pgtest.DB)) (none, ours, audit float64) {
		on := func(db *pgtest.DB, seconds *float64) func() {
			return func() {
				db.Exec("select count(*) from t") // into the cache
				*seconds = b.timed(func() { write(db) }).Seconds()
			}
		}
		inTurn(round, on(bare, &none), on(captured, &ours), on(audited, &audit))
		return none, ours, audit
	}
	// These are short, and so noisier than the rest.
	for round := range 2 * *rounds {
		none, ours, _ := race(round, func(db *pgtest.DB) { bulkUpdate(db, *rows/15, round) })
		b.record("Writer's time, bulk update, against no trigger", "x", goal{atMost: 1.25}, ours/none)
		_, ours, audit := race(round, func(db *pgtest.DB) { oneRowUpdates(db, *rows/60, *rows/300) })
		b.record("Writer's time, one-row transactions, against a JSON audit trigger", "x", goal{atMost: 1}, ours/audit)
	}
	b.sync(r, "")
	r.target.WantEqual(captured, "t")
	b.retire(r)
	b.drop(bare, captured, audited)
}
