//go:build unix

package main

import (
	"fmt"

	"terraform-provider-replication/internal/pgtest"
)

const createTable = `create table t (
	id bigint primary key, account integer not null, reference uuid not null, amount numeric(12, 2) not null, score float8,
	active boolean not null, label text not null, note text, changed timestamptz not null);`

const fillTable = `insert into t
	select g, g %% 100000, md5(g::text)::uuid, (g %% 1000000) / 100.0, sqrt(g), g %% 2 = 0, 'customer-' || g,
		case when g %% 10 > 0 then md5(g::text) || left(md5((-g)::text), g %% 32) end, timestamptz '2024-01-01' + g * interval '1 second'
	from generate_series(1, %d) g`

const change = "update t set amount = amount + 1, changed = now()"

// oneRowUpdates commits n updates, each of a random row among keys spread evenly over the table.
func oneRowUpdates(db *pgtest.DB, n, keys int) {
	db.Exec("set synchronous_commit = off")
	db.Exec(fmt.Sprintf(`do $$ declare k bigint; begin
		for i in 1..%d loop
			k := 1 + floor(random() * %d) * %d;
			%s where id = k;
			commit;
		end loop;
	end $$`, n, keys, *rows/keys, change))
	db.Exec("reset synchronous_commit")
}

// bulkUpdate changes the nth run of size rows in one statement.
func bulkUpdate(db *pgtest.DB, size, n int) {
	db.Exec(fmt.Sprintf("%s where id > %d and id <= %[2]d + %d", change, size*n%(*rows-size+1), size))
}
