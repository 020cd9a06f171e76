//go:build unix

package main

import (
	"fmt"
)

// manyTables times Terraform on small tables, as a resource each and as one schema.
func (b *bench) manyTables() {
	for _, whole := range []bool{false, true} {
		kind := map[bool]string{false: "`replication_table`", true: "one `replication_schema`"}[whole]
		var applied, planned float64
		for range *rounds {
			applied, planned = b.applyAndPlan(200, whole)
			b.record("Apply of 200 tables, "+kind, " s", goal{atMost: 20}, applied)
			b.record("Empty plan of 200 tables, "+kind, " s", goal{atMost: 3}, planned)
		}
		apply, plan := b.applyAndPlan(*tables, whole)
		limit := goal{atMost: 1.2 * float64(*tables) / 200}
		b.record(fmt.Sprintf("Apply of %d tables, against 200, %s", *tables, kind), "x", limit, apply/applied)
		b.record(fmt.Sprintf("Empty plan of %d tables, against 200, %s", *tables, kind), "x", limit, plan/planned)
	}
}

func (b *bench) applyAndPlan(n int, whole bool) (apply, plan float64) {
	source := b.Source.Database(b)
	blocks := smallTables(source, n)
	if whole {
		blocks = nil
	}
	r := b.replicas(source, "manual", blocks...)
	if whole {
		r.Write("schema.tf", "resource \"replication_schema\" \"s\" {\npolicy = replication_policy.p.id\nsource_schema = \"public\"\n}")
	}
	apply = b.timed(func() { r.Apply() }).Seconds()
	plan = b.timed(func() { r.Must("terraform", "plan", "-detailed-exitcode") }).Seconds()
	r.target.WantEqual(source, "t0", fmt.Sprint("t", n-1))
	destroy := b.timed(r.Destroy).Seconds()
	fmt.Printf("  %d tables: apply %.1fs, plan %.1fs, destroy %.1fs\n", n, apply, plan, destroy)
	b.drop(source, r.target)
	return apply, plan
}
