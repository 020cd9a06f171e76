//go:build unix

// Command demo runs examples/quickstart between two throwaway servers.
package main

import (
	"fmt"
	"path/filepath"
	"strings"

	"terraform-provider-replication/internal/dev/rig"
	"terraform-provider-replication/internal/pgtest"
)

const changes = "update orders set total = total + 1 where id <= 100; delete from orders where id > 49990; insert into customers (name) values ('Customer 1001')"

func main() { rig.Main(demo) }

func demo(p *rig.Program) int {
	fmt.Println("Building the provider and starting two PostgreSQL servers.")
	source, target := pgtest.Private(p).Database(p), pgtest.Private(p).Database(p)
	r := rig.Install(p).New(p, source, target)
	r.Example("quickstart")
	source.Script(filepath.Join(r.Dir, "shop.sql"))
	show := func(program string, args ...string) {
		fmt.Printf("\n$ %s %s\n", program, strings.Join(args, " "))
		fmt.Print(r.Must(program, args...).Stdout)
	}

	r.Must("terraform", "init")
	show("terraform", "apply", "-auto-approve")
	fmt.Printf("\nOn the source: %s\n", changes)
	source.Exec(changes)
	show(rig.Name, "status")
	show(rig.Name, "sync", "shop")
	show(rig.Name, "verify", "shop")
	show(rig.Name, "status")
	show("terraform", "plan", "-detailed-exitcode")

	r.Destroy()
	source.WantNothingOfOurs()
	target.WantEqual(source, "customers", "orders")
	fmt.Println("\nAfter terraform destroy the source has nothing of ours, and the target keeps its rows.")
	return 0
}
