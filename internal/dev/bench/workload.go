//go:build unix

package main

import (
	"fmt"
	"time"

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

// shape is a table t that has a column account.
type shape struct {
	name, create string
	// fill takes the number of rows, which is the usual one over share. row is a condition for row number k.
	fill  string
	share int
	row   string
	// change is an update without its condition. attributes are ours for the table.
	change, attributes string
	// delay is that of the link to the source. siblings counts further tables t0, t1 and so on.
	delay    time.Duration
	siblings int
}

var usual = shape{create: createTable, fill: fillTable, share: 1, row: "id = k", change: change}

func (s shape) rows() int { return max(*rows/s.share, 10) }

func (s shape) tables() []string {
	tables := []string{"t"}
	for i := range s.siblings {
		tables = append(tables, fmt.Sprint("t", i))
	}
	return tables
}

// mark commits a last change, and returns a query for whether a target has it.
func (s shape) mark(source *pgtest.DB) string {
	first := " (select 1::int8 as k) k where " + s.row
	return "select account = " + source.Text("update t set account = account + 1 from"+first+" returning account") + " from t," + first
}

func oneRowUpdates(db *pgtest.DB, n, keys int) { usual.oneRowUpdates(db, n, keys) }

// oneRowUpdates commits n updates, each of a random row among keys spread evenly over the table.
func (s shape) oneRowUpdates(db *pgtest.DB, n, keys int) {
	db.Exec("set synchronous_commit = off")
	db.Exec(fmt.Sprintf(`do $$ declare k bigint; begin
		for i in 1..%d loop
			k := 1 + floor(random() * %d) * %d;
			%s where %s;
			commit;
		end loop;
	end $$`, n, keys, s.rows()/keys, s.change, s.row))
	db.Exec("reset synchronous_commit")
}

// bulkUpdate changes the nth run of size rows in one statement.
func bulkUpdate(db *pgtest.DB, size, n int) {
	db.Exec(fmt.Sprintf("%s where id > %d and id <= %[2]d + %d", change, size*n%(*rows-size+1), size))
}
