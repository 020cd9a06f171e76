//go:build unix

// Command demo runs examples/quickstart between two throwaway servers.
package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"syscall"

	"terraform-provider-replication/internal/dev/rig"
	"terraform-provider-replication/internal/pgtest"
)

const changes = "update orders set total = total + 1 where id <= 100; delete from orders where id > 49990; insert into customers (name) values ('Customer 1001')"

const laterChange = "update orders set total = 0 where id = 7"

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

	fmt.Printf("\n$ %s run &\n", rig.Name)
	worker := r.Start(rig.Name, "run")
	source.Exec(laterChange)
	target.Await("select count(*) from orders where total = 0 and id = 7", "1")
	fmt.Printf("%s\nOn the source: %s. The worker has brought it to the target.\n", worker.Stderr(), laterChange)
	show(rig.Name, "status")
	show(rig.Name, "verify", "shop")
	show("terraform", "plan", "-detailed-exitcode")
	worker.Signal(syscall.SIGTERM)
	worker.Wait()

	r.Destroy()
	source.WantNothingOfOurs()
	target.WantEqual(source, "customers", "orders")
	fmt.Println("\nAfter terraform destroy the source has nothing of ours, and the target keeps its rows.")
	return 0
}
