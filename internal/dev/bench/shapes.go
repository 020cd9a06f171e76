//go:build unix

package main

import (
	"fmt"
	"strings"
	"time"

	"terraform-provider-replication/internal/pgtest"
)

func numbered(n int, format string) string {
	var all strings.Builder
	for i := range n {
		fmt.Fprintf(&all, format, i)
	}
	return all.String()
}

func (s shape) with(name string, share int, edit func(*shape)) shape {
	s.name, s.share = name, share
	edit(&s)
	return s
}

func keyed(name string, share int, columns, values, row string) shape {
	return shape{name: name, share: share, row: row, change: "update t set account = account + 1",
		create: "create table t (account int, " + columns + ");", fill: "insert into t select 0, " + values + " from generate_series(1::int8, %d) k"}
}

var shapes = []shape{
	keyed("narrow rows", 1, "id int8 primary key", "k", "id = k"),
	keyed("200 columns", 15, "id int8 primary key"+numbered(99, ", n%[1]d int, s%[1]d text"), "k"+numbered(99, ", k + %[1]d, 'v' || k + %[1]d"), "id = k"),
	keyed("100 kB values", 1000, "id int8 primary key, body text", "k, (select string_agg(md5((k * 3200 + g)::text), '') from generate_series(1, 3200) g)", "id = k"),
	keyed("random uuid keys", 3, "id uuid primary key, note text", "md5(k::text)::uuid, repeat(md5(k::text), 3)", "id = md5(k::text)::uuid"),
	keyed("composite text keys", 3, "region text, code text, note text, primary key (region, code)", "'region-' || mod(k, 50), md5(k::text), repeat(md5(k::text), 3)",
		"region = 'region-' || mod(k, 50) and code = md5(k::text)"),
	usual.with("100 partitions", 3, func(s *shape) {
		s.create = strings.TrimSuffix(createTable, ";") + " partition by hash (id);" + numbered(100, "create table p%[1]d partition of t for values with (modulus 100, remainder %[1]d);")
	}),
	usual.with("five secondary indexes", 3, func(s *shape) {
		s.attributes = "copy_indexes = true"
		for _, column := range []string{"account", "reference", "amount", "label", "changed"} {
			s.create += "create index on t (" + column + ");"
		}
	}),
	usual.with("200 tiny tables", 30000, func(s *shape) {
		s.siblings, s.create = 199, createTable+numbered(199, "create table t%d (like t including all);")
		s.fill += numbered(199, "; insert into t%d table t")
	}),
	usual.with("a link of 20 ms", 3, func(s *shape) { s.delay = 20 * time.Millisecond }),
}

// reach is the URL of a source over a shape's link.
func (b *bench) reach(source *pgtest.DB, s shape) string {
	if s.delay == 0 {
		return source.URL()
	}
	path := source.Server.Proxy(b)
	path.Delay(s.delay)
	return path.URL(source)
}

// shapes times a first load against a default subscription, and scattered changes against a binary one.
func (b *bench) shapes() {
	for _, s := range shapes {
		if !chosen("shapes/" + s.name) {
			continue
		}
		template := b.Source.Database(b)
		template.Exec(s.create + fmt.Sprintf(s.fill, s.rows()))
		template.Exec("vacuum (freeze, analyze)")
		template.Close()
		for round := range *rounds {
			b.shape(s, template, round)
		}
		b.drop(template)
	}
}

func (b *bench) shape(s shape, template *pgtest.DB, round int) {
	triggered, logged := b.Source.Database(b, "template", template.Name), b.Source.Database(b, "template", template.Name)
	var blocks []string
	for _, table := range s.tables() {
		blocks = append(blocks, fmt.Sprintf("source_table = %q\n%s", table, s.attributes))
	}
	r, peer := b.replicas(triggered, "manual", blocks...), b.subscribe(logged, s, false)
	r.Env = append(r.Env, "REPLICATION_DATABASE_SOURCE="+b.reach(triggered, s))
	var ours, theirs cost
	inTurn(round, func() { ours = b.timed(func() { b.memory("first load of other shapes", r.Apply()) }) }, func() { theirs = b.load(peer) })
	b.faster("First load, "+s.name, 2, ours, theirs)
	if s.siblings == 0 {
		peer.target.Exec("alter subscription " + peer.target.Name + " set (binary = true)")
		s.oneRowUpdates(triggered, s.rows()/10, s.rows())
		ours = b.sync(r, "catch-up of other shapes")
		b.drain(peer)
		s.oneRowUpdates(logged, s.rows()/10, s.rows())
		b.faster("Catch-up, "+s.name, 2, ours, b.drain(peer))
	}
	r.target.WantEqual(triggered, "t")
	b.unsubscribe(peer, logged.Checksum("t"))
	b.drop(r.target, triggered, logged)
}
