//go:build unix

package main

import (
	"fmt"
	"os"
	"path/filepath"

	"terraform-provider-replication/internal/pgtest"
)

// manyTables times Terraform on small tables, as a resource each and as one schema.
func (b *bench) manyTables() {
	for _, whole := range []bool{false, true} {
		kind := map[bool]string{false: "`replication_table`", true: "one `replication_schema`"}[whole]
		var few [4]float64
		for range *rounds {
			few = b.lifeCycle(200, whole)
			for i, step := range steps {
				b.record(step+" of 200 tables, "+kind, " s", goal{atMost: []float64{20, 3, 0, 0}[i]}, few[i])
			}
		}
		if *tables <= 200 {
			continue
		}
		for i, seconds := range b.lifeCycle(*tables, whole) {
			b.record(fmt.Sprintf("%s of %d tables, against 200, %s", steps[i], *tables, kind), "x", goal{atMost: 1.2 * float64(*tables) / 200}, seconds/few[i])
		}
	}
}

var steps = [4]string{"Apply", "Empty plan", "Import", "Destroy"}

func (b *bench) lifeCycle(n int, whole bool) (seconds [4]float64) {
	source := b.Source.Database(b)
	blocks := smallTables(source, n)
	if whole {
		blocks = nil
	}
	r := b.replicas(source, "manual", blocks...)
	if whole {
		r.Write("schema.tf", "resource \"replication_schema\" \"s\" {\npolicy = replication_policy.p.id\nsource_schema = \"public\"\n}")
	}
	seconds[0] = b.timed(func() { r.Apply() }).Seconds()
	seconds[1] = b.timed(func() { r.Must("terraform", "plan", "-detailed-exitcode") }).Seconds()
	r.target.WantEqual(source, "t0", fmt.Sprint("t", n-1))
	const block = "import {\nto = replication_%s\nid = \"target/bench%s\"\n}\n"
	imports := fmt.Sprintf(block, "policy.p", "") + numbered(len(blocks), fmt.Sprintf(block, "table.t%[1]d", "/public.t%[1]d"))
	if whole {
		imports += fmt.Sprintf(block, "schema.s", "/public")
	}
	r.Write("imports.tf", imports)
	pgtest.Must(b, os.Remove(filepath.Join(r.Dir, "terraform.tfstate")))
	seconds[2] = b.timed(func() { r.Apply() }).Seconds()
	seconds[3] = b.timed(r.Destroy).Seconds()
	fmt.Printf("  %d tables: %s take %.1f seconds\n", n, steps, seconds)
	b.drop(source, r.target)
	return seconds
}
