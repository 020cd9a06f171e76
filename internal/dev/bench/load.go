//go:build unix

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"terraform-provider-replication/internal/dev/rig"
)

func (b *bench) firstLoad() {
	source := b.source()
	want := source.Checksum("t")
	for round := range *rounds {
		var ours, subscribed, binary, copied, dumped, floor cost
		subscribe := func(inBinary bool, took *cost) func() {
			return func() {
				s := b.subscribe(source, usual, inBinary)
				*took = b.load(s)
				b.unsubscribe(s, want)
			}
		}
		inTurn(round, func() {
			r := b.replica(source, "")
			var result rig.Result
			ours = b.timed(func() { result = r.Apply() })
			b.memory("first load", result)
			r.target.WantChecksum("t", want)
			b.retire(r)
		}, subscribe(false, &subscribed), subscribe(true, &binary), func() {
			if _, err := exec.LookPath("pgcopydb"); err != nil {
				return
			}
			r := b.replica(source, "")
			r.Env = append(r.Env, "PATH="+b.Source.Tool("")+":"+os.Getenv("PATH"), "PG_CONFIG="+b.Source.Tool("pg_config"))
			copied = b.timed(func() {
				r.Must("pgcopydb", "clone", "--source", source.URL(), "--target", r.target.URL(), "--dir", filepath.Join(r.Dir, "work"), "--split-tables-larger-than", "100MB")
			})
			r.target.WantChecksum("t", want)
			b.drop(r.target)
		}, func() {
			r := b.replica(source, "")
			dumped = b.timed(func() {
				r.Must("sh", "-c", `"$0" -t t "$REPLICATION_DATABASE_SOURCE" | "$1" -Xq "$REPLICATION_DATABASE_TARGET"`, b.Source.Tool("pg_dump"), b.Target.Tool("psql"))
			})
			r.target.WantChecksum("t", want)
			b.drop(r.target)
		}, func() {
			file, target := filepath.Join(b.Source.Dir(), "rows"), b.Target.Database(b)
			source.Exec(fmt.Sprintf("copy t to '%s' (format binary)", file))
			target.Exec(strings.Replace(createTable, "primary key", "not null", 1))
			floor = b.timed(func() {
				target.Exec(fmt.Sprintf("copy t from '%s' (format binary); set maintenance_work_mem = '256MB'; alter table t add primary key (id)", file))
			})
			b.drop(target)
		})
		b.faster("First load, against a default subscription", 2, ours, subscribed)
		b.faster("First load, against a binary subscription", 1.2, ours, binary)
		if copied.Duration > 0 {
			b.faster("First load, against pgcopydb", 1.6, ours, copied)
		}
		b.faster("First load, against `pg_dump` into `psql`", 1.6, ours, dumped)
		b.faster("First load, against the target loading a local file", 0.9, ours, floor)
	}
	b.drop(source)
}
