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
	for _, kind := range []struct {
		group, name string
		live        func(n int) [4]cost
	}{
		{"table", "`replication_table`", func(n int) [4]cost { return b.lifeCycle(n, false) }},
		{"schema", "one `replication_schema`", func(n int) [4]cost { return b.lifeCycle(n, true) }},
		{"floor", "`terraform_data` in their place", b.terraformAlone},
	} {
		if !chosen("tables/" + kind.group) {
			continue
		}
		var few [4]cost
		for range *rounds {
			few = kind.live(200)
			for i, step := range steps {
				b.add(figure{name: step + " of 200 tables, " + kind.name, unit: " s", goal: goal{atMost: []float64{20, 3, 0, 0}[i]}}, sample{few[i].Seconds(), few[i]})
			}
		}
		if *tables <= 200 {
			continue
		}
		for i, many := range kind.live(*tables) {
			b.slower(fmt.Sprintf("%s of %d tables, against 200, %s", steps[i], *tables, kind.name), 1.2*float64(*tables)/200, many, few[i])
		}
	}
}

var steps = [4]string{"Apply", "Empty plan", "Import", "Destroy"}

// terraformAlone is the floor: as many resources that do nothing.
func (b *bench) terraformAlone(n int) [4]cost {
	source := b.Source.Database(b)
	r := b.replicas(source, "manual")
	defer b.drop(source, r.target)
	r.Write("main.tf", `resource "terraform_data" "p" {}`+numbered(n, "\nresource \"terraform_data\" \"t%d\" { depends_on = [terraform_data.p] }"))
	return b.cycle(r, numbered(n, "import {\nto = terraform_data.t%d\nid = \"t\"\n}\n"))
}

func (b *bench) cycle(r replica, imports string) (costs [4]cost) {
	costs[0] = b.timed(func() { r.Apply() })
	costs[1] = b.timed(func() { r.Must("terraform", "plan", "-detailed-exitcode") })
	r.Write("imports.tf", imports)
	pgtest.Must(b, os.Remove(filepath.Join(r.Dir, "terraform.tfstate")))
	costs[2] = b.timed(func() { r.Apply() })
	costs[3] = b.timed(r.Destroy)
	return costs
}

func (b *bench) lifeCycle(n int, whole bool) [4]cost {
	source := b.Source.Database(b)
	blocks := smallTables(source, n)
	if whole {
		blocks = nil
	}
	r := b.replicas(source, "manual", blocks...)
	if whole {
		r.Write("schema.tf", "resource \"replication_schema\" \"s\" {\npolicy = replication_policy.p.id\nsource_schema = \"public\"\n}")
	}
	const block = "import {\nto = replication_%s\nid = \"target/bench%s\"\n}\n"
	imports := fmt.Sprintf(block, "policy.p", "") + numbered(len(blocks), fmt.Sprintf(block, "table.t%[1]d", "/public.t%[1]d"))
	if whole {
		imports += fmt.Sprintf(block, "schema.s", "/public")
	}
	costs := b.cycle(r, imports)
	r.target.WantEqual(source, "t0", fmt.Sprint("t", n-1))
	b.drop(source, r.target)
	return costs
}
