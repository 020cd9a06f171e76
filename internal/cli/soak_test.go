package cli_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"terraform-provider-replication/internal/dev/rig"
	"terraform-provider-replication/internal/pgtest"
)

// soak is every method and mode under two workers, with both servers behind proxies.
type soak struct {
	world
	random  *rand.Rand
	paths   [2]*pgtest.Proxy
	workers [2]*rig.Process
	app     *application
	// big says that the configuration has a table that is worth a load.
	big bool
}

var soakMethods = []string{"trigger", "cdc", "key_batch", "full_table", "modified_at"}

// soakModes has, for each mode, a query for the source's rows as the target knows them.
var soakModes = map[string]string{
	"mirror":      "select id, v from $t",
	"soft_delete": "select id, v from $t where _deleted_at is null",
	"history":     "select id, v from $t where _valid_to is null",
	"snapshot":    "select id, v from $t where _snapshot_ts = (select max(_snapshot_ts) from $t)",
	"upsert":      "select id, v from $t where id = any($ids)",
	"insert_only": "select id from $t where id = any($ids)",
	"append":      "select distinct on (id) id, v from $t where id = any($ids) order by id, _run_id desc",
}

const soakLog = "select id, v from (select distinct on (id) * from $t where _op <> 'gap' order by id, _lsn desc) last where _op <> 'delete' and id = any($ids)"

func TestSoak(t *testing.T) {
	t.Parallel()
	faults, _ := strconv.Atoi(cmp.Or(os.Getenv("TEST_FAULTS"), "25"))
	source, target := pgtest.Private(t).Database(t), pgtest.Private(t).Database(t)
	s := &soak{world: world{home.New(t, source, target), t, source, target}, random: rand.New(rand.NewPCG(pgtest.Seed(), 0))}
	s.paths = [2]*pgtest.Proxy{source.Server.Proxy(t), target.Server.Proxy(t)}
	s.define("SOURCE", s.paths[0].URL(source))
	s.define("TARGET", s.paths[1].URL(target))
	source.Exec("create table big (id int primary key, v text); insert into big select g, md5(g::text) from generate_series(1, 50000) g")
	s.app = startApplication(t, source)
	s.configure()
	s.Require()
	s.Apply()
	s.workers = [2]*rig.Process{s.Start(rig.Name, "run"), s.Start(rig.Name, "run")}

	counts := map[string]int{}
	var round []fault
	for range faults {
		if len(round) == 0 {
			round = s.faults()
			s.random.Shuffle(len(round), func(i, j int) { round[i], round[j] = round[j], round[i] })
		}
		s.pause(300)
		// These two bring a comparison, which would mend what an earlier fault had lost.
		if name := round[0].name; name == "source crash" || name == "failover" {
			s.check()
		}
		round[0].inflict()
		counts[round[0].name]++
		round = round[1:]
	}
	s.check()
	t.Logf("seed %d: %d faults, %d transactions, nothing lost: %v", pgtest.Seed(), faults, s.app.committed.Load(), counts)
	s.app.stop()
	s.Destroy()
	// A running worker closes its stream, and so its temporary slot, once it sees that the policy has gone.
	s.source.Await("select count(*) from pg_replication_slots where temporary", "0")
	s.source.WantNothingOfOurs()
}

func (s *soak) configure() {
	var tables []string
	var timed strings.Builder
	for _, method := range soakMethods {
		for _, mode := range slices.Sorted(maps.Keys(soakModes)) {
			table := fmt.Sprintf("source_table = \"t_%s\"\ntarget_table = \"%[1]s_%s\"\nmethod = %[1]q\nmode = %[2]q\n", method, mode)
			if method == "modified_at" {
				table += "cursor = \"changed_at\"\ninstall_watermark = true\n"
			}
			if mode != "snapshot" {
				tables = append(tables, table)
			} else if method == "full_table" {
				fmt.Fprintf(&timed, "resource \"replication_table\" %q {\npolicy = replication_policy.timed.id\nretention = \"1m\"\n%s}\n", method, table)
			}
		}
	}
	if s.big {
		tables = append(tables, "source_table = \"big\"\nparallelism = 2\ndrop_target_on_destroy = true")
	}
	s.Configure("live", `schedule = "continuous"`, tables...)
	s.Write("timed.tf", timed.String()+"resource \"replication_policy\" \"timed\" {\nname = \"timed\"\nschedule = \"3s\"\n}")
}

func (s *soak) pause(mostMilliseconds int) {
	time.Sleep(time.Duration(s.random.IntN(mostMilliseconds)) * time.Millisecond)
}

// check needs no more of an operator than to run again a command that met a fault.
func (s *soak) check() {
	s.app.quiet.Lock()
	defer s.app.quiet.Unlock()
	s.persist("terraform", "apply", "-auto-approve")
	s.persist(rig.Name, "sync", "live")
	s.persist(rig.Name, "sync", "timed")
	for _, worker := range s.workers {
		if worker.Ended() {
			s.t.Fatalf("a worker gave up:\n%s", worker.Stderr())
		}
	}
	if s.big {
		s.target.WantEqual(s.source, "big")
	}
	for _, method := range soakMethods {
		ids := s.source.Text("select quote_literal(array(select id from t_" + method + "))")
		for mode, query := range soakModes {
			columns := map[bool]string{false: "id, v", true: "id"}[mode == "insert_only"]
			if mode == "snapshot" && method != "full_table" {
				continue
			} else if mode == "append" && method == "cdc" {
				query = soakLog
			}
			query = strings.NewReplacer("$t", method+"_"+mode, "$ids", ids+"::int[]").Replace(query)
			s.target.Want("select * from ("+query+") r order by id", s.source.Text("select "+columns+" from t_"+method+" order by id"))
		}
		// Versions neither overlap nor repeat.
		s.target.Want(`select id, v from (select *, lag(v) over w v0, lag(_valid_from) over w from0, lag(_valid_to) over w to0 from `+method+`_history
			window w as (partition by id order by _valid_from)) h
			where _valid_to <= _valid_from or from0 is not null and (to0 <= _valid_from) is not true or to0 = _valid_from and v0 = v`, "")
	}
	// The comparison after a failover may rightly bring an earlier value back.
	s.target.Want(`select id, v from cdc_append where _op in ('insert', 'update') and _run_id not in (select _run_id from cdc_append where _op = 'gap')
		group by id, v having count(*) > 1`, "")
	s.checkNothingGrows()
}

func (s *soak) persist(program string, args ...string) {
	s.t.Helper()
	for try := 1; ; try++ {
		result := s.Run(program, args...)
		if result.Code == 0 {
			return
		}
		s.t.Logf("%s %s: %s", program, args, result.Stderr)
		if try == 3 {
			s.t.Fatalf("it keeps failing")
		}
	}
}

func (s *soak) checkNothingGrows() {
	const ours = " from pg_stat_activity where application_name = 'terraform-provider-replication'"
	for _, db := range []*pgtest.DB{s.source, s.target} {
		db.Await("select count(*) <= 20, count(*) filter (where xact_start < now() - interval '10s')"+ours, "t,0")
		db.Await("select count(*) from pg_class where relpersistence = 't'", "0")
	}
	s.source.Await("select count(*) <= 2, max(pg_current_wal_lsn() - confirmed_flush_lsn) < 32e6 from pg_replication_slots", "t,t")
	s.source.Await("select sum(pg_total_relation_size(oid)) < 16e6 from pg_class where relnamespace = 'replication'::regnamespace and relkind = 'r'", "t")
	s.target.Await("select (select count(*) <= 2000 from replication.runs), (select count(*) < 1000 from replication.river_job)", "t,t")
}

type fault struct {
	name    string
	inflict func()
}

// faults has each kind as often as it is to occur.
func (s *soak) faults() []fault {
	kinds := []fault{
		{"source crash", func() { s.app.outage(func() { s.crash(s.source) }) }},
		{"target crash", func() { s.crash(s.target) }},
		{"failover", s.failOver},
		{"stall", s.stall},
		{"killed apply", func() {
			s.big = !s.big
			s.configure()
			s.interrupt(4000, "terraform", "apply", "-auto-approve")
		}},
	}
	return append(kinds, slices.Repeat([]fault{
		{"killed worker", func() {
			i := s.random.IntN(len(s.workers))
			s.workers[i].Signal(syscall.SIGKILL)
			s.workers[i] = s.Start(rig.Name, "run")
		}},
		{"killed sync", func() { s.interrupt(400, rig.Name, "sync", "live") }},
		{"cut", func() {
			i := s.random.IntN(2)
			s.paths[i].Cut([]*pgtest.DB{s.source, s.target}[i].Server)
		}},
		{"DDL", func() { s.app.alter(s.random) }},
		{"ended session", func() {
			[]*pgtest.DB{s.source, s.target}[s.random.IntN(2)].Exec(`select pg_terminate_backend(pid) from (select pid from pg_stat_activity
				where application_name = 'terraform-provider-replication' order by xact_start limit 1) oldest`)
		}},
	}, 4)...)
}

func (s *soak) interrupt(mostMilliseconds int, program string, args ...string) {
	process := s.Start(program, args...)
	s.pause(mostMilliseconds)
	process.Signal(syscall.SIGKILL)
	process.Wait()
}

func (s *soak) crash(db *pgtest.DB) {
	db.Close()
	pgtest.Must(s.t, db.Server.Crash())
	pgtest.Must(s.t, db.Server.Start())
}

func (s *soak) stall() {
	path := s.paths[s.random.IntN(2)]
	path.Stall(s.random.IntN(2) == 0)
	s.pause(3000)
	path.Heal()
}

// failOver moves to a standby that lacks the last commits, of which the target may have some.
func (s *soak) failOver() {
	old := s.source.Server
	standby, err := old.Clone(true)
	pgtest.Must(s.t, err)
	s.t.Cleanup(standby.Close)
	pgtest.Must(s.t, standby.Promote())
	s.pause(500)
	s.app.outage(func() {
		s.source = standby.Connect(s.t, s.source.Role, s.source.Name)
		s.app.server.Store(standby)
		s.paths[0].Cut(standby)
		old.Close()
	})
}
