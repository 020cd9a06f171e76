//go:build unix

package main

import (
	"os"
	"path/filepath"

	"terraform-provider-replication/internal/dev/rig"
	"terraform-provider-replication/internal/pgtest"
)

func (b *bench) bundles() {
	source := b.source()
	want := source.Checksum("t")
	size := func(pattern string) float64 {
		paths, _ := filepath.Glob(pattern)
		info, err := os.Stat(paths[0])
		pgtest.Must(b, err)
		return float64(info.Size())
	}
	for round := range *rounds {
		var ours, dumped cost
		var ourSize, dumpSize float64
		inTurn(round, func() {
			r := b.replicas(source, "manual")
			r.Configure("bench", "schedule = \"manual\"\ndirectory = \"out\"", `source_table = "t"`)
			exported := b.timed(func() { b.memory("export", r.Apply()) })
			ours = exported.plus(b.timed(func() { b.memory("import", r.Must(rig.Name, "bundle", "import", "out", "--database", "target")) }))
			ourSize = size(filepath.Join(r.Dir, "out", "*"))
			r.target.WantChecksum("t", want)
			b.retire(r)
		}, func() {
			r := b.replica(source, "")
			dumped = b.timed(func() {
				r.Must(b.Source.Tool("pg_dump"), "-Fc", "-t", "t", "-f", "dump", source.URL())
				r.Must(b.Target.Tool("pg_restore"), "-d", r.target.URL(), "dump")
			})
			dumpSize = size(filepath.Join(r.Dir, "dump"))
			r.target.WantChecksum("t", want)
			b.drop(r.target)
		})
		b.faster("Bundle export and import, against `pg_dump -Fc` and `pg_restore`", 1, ours, dumped)
		b.record("Bundle's size, against the dump's", "x", goal{atMost: 1}, ourSize/dumpSize)
	}
	b.drop(source)
}
