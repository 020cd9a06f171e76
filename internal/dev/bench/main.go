//go:build unix

// Command bench times the real binary beside built-in logical replication, and prints the ratios.
package main

import (
	"flag"
	"fmt"
	"regexp"
	"slices"

	"terraform-provider-replication/internal/dev/rig"
	"terraform-provider-replication/internal/pgtest"
)

var (
	rows   = flag.Int("rows", 3_000_000, "rows in the table; the changes scale with it")
	tables = flag.Int("tables", 2000, "small tables in the larger case")
	rounds = flag.Int("rounds", 3, "rounds of each measurement")
	only   = flag.String("only", "", "run the groups that match this `regexp`: load, catchup, scan, writers, worker, modes, scope, bundles, tables/<table, schema or floor>, shapes/<name>, growth/<name>")
)

// Durability stays on. The rest is a small production server's, and the same for the peers.
var settings = []string{"shared_buffers = 2GB", "min_wal_size = 4GB", "max_wal_size = 16GB", "checkpoint_timeout = 1h", "autovacuum = off",
	"wal_retrieve_retry_interval = 100ms"}

type bench struct {
	*rig.Program
	pgtest.Pair
	home rig.Home
	// template holds the table.
	template string
	figures  []*figure
}

func main() {
	flag.Parse()
	rig.Main(func(p *rig.Program) int {
		b := &bench{Program: p, home: rig.Install(p)}
		b.Source, b.Target = b.server(slices.Concat(settings, pgtest.Logical)), b.server(settings)
		db := b.Source.Database(b)
		fmt.Printf("PostgreSQL %s, %d rows, %d rounds\n", db.Text("show server_version"), *rows, *rounds)
		db.Exec(createTable + fmt.Sprintf(fillTable, *rows))
		db.Exec("vacuum (freeze, analyze) t")
		db.Close()
		b.template = db.Name
		b.Cleanup(b.print) // also after an interruption
		b.warmUp()
		for _, group := range []struct {
			name string
			run  func()
		}{{"load", b.firstLoad}, {"catchup", b.catchUp}, {"scan", b.scans}, {"writers", b.writers}, {"worker", b.worker}, {"modes", b.modes}, {"scope", b.scope}, {"bundles", b.bundles}} {
			if chosen(group.name) {
				group.run()
			}
		}
		b.manyTables()
		b.shapes()
		b.growth()
		return 0
	})
}

func chosen(group string) bool { return regexp.MustCompile(*only).MatchString(group) }

func (b *bench) server(settings []string) *pgtest.Server {
	server, err := pgtest.Start(pgtest.Options{Settings: settings})
	pgtest.Must(b, err)
	b.Cleanup(server.Close)
	return server
}

// warmUp has the target make its WAL files and touch its memory, which would otherwise slow whoever goes first.
func (b *bench) warmUp() {
	source := b.source()
	b.drop(b.plainCopy(source).target, source)
}

// source is a new database with the table.
func (b *bench) source() *pgtest.DB { return b.Source.Database(b, "template", b.template) }

func (b *bench) drop(databases ...*pgtest.DB) {
	for _, db := range databases {
		db.Close()
		b.administer(db.Server, "drop database "+db.Name+" with (force)")
	}
}

func (b *bench) administer(server *pgtest.Server, statement string) {
	db := server.Connect(b, "postgres", "postgres")
	defer db.Close()
	db.Exec(statement)
}

// settle keeps the writes of one measurement out of the next.
func (b *bench) settle() {
	b.administer(b.Source, "checkpoint")
	b.administer(b.Target, "checkpoint")
}

// replica is table t under a policy, ready to be applied.
type replica struct {
	*rig.Rig
	target *pgtest.DB
}

func (b *bench) replica(source *pgtest.DB, attributes string) replica {
	return b.replicas(source, "manual", "source_table = \"t\"\n"+attributes)
}

func (b *bench) replicas(source *pgtest.DB, schedule string, tables ...string) replica {
	r := replica{target: b.Target.Database(b)}
	r.Rig = b.home.New(b, source, r.target)
	r.Configure("bench", fmt.Sprintf("schedule = %q", schedule), tables...)
	r.Require()
	return r
}

// plainCopy has the table on a target that nothing replicates to.
func (b *bench) plainCopy(source *pgtest.DB) replica {
	r := b.replica(source, `method = "full_table"`)
	r.Apply()
	r.Destroy()
	return r
}

func (b *bench) retire(r replica) {
	r.Destroy()
	b.drop(r.target)
}
