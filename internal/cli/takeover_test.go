package cli_test

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"terraform-provider-replication/internal/dev/rig"
	"terraform-provider-replication/internal/pgtest"
)

var bank = []string{"pgbench_accounts", "pgbench_tellers", "pgbench_branches"}

func (w world) openBank(method string) {
	w.t.Helper()
	w.Must(w.source.Server.Tool("pgbench"), "-iq", w.source.URL())
	var tables []string
	for _, table := range bank {
		tables = append(tables, fmt.Sprintf("source_table = %q\nmethod = %q", table, method))
	}
	w.Configure("bank", `schedule = "continuous"`, tables...)
	w.Require()
	w.Apply()
}

// trade runs pgbench until the target has shown so many different totals, each the same in all three tables.
func (w world) trade(totals int) {
	w.t.Helper()
	pgbench := w.Start(w.source.Server.Tool("pgbench"), "-n", "-c", "3", "-R", "300", "-T", "600", w.source.URL())
	seen := map[string]bool{}
	pgtest.Eventually(w.t, "the target has moved often enough", func() bool {
		sums := strings.Split(w.target.Text(`select (select sum(abalance) from pgbench_accounts),
			(select sum(tbalance) from pgbench_tellers), (select sum(bbalance) from pgbench_branches)`), ",")
		if len(slices.Compact(sums)) > 1 {
			w.t.Fatalf("accounts, tellers and branches disagree: %s", sums)
		}
		seen[sums[0]] = true
		return len(seen) > totals
	})
	if pgbench.Ended() {
		w.t.Fatalf("pgbench failed: %s", pgbench.Stderr())
	}
	pgbench.Signal(syscall.SIGKILL)
	w.source.Await("select count(*) from pg_stat_activity where application_name = 'pgbench' and datname = current_database()", "0")
}

func TestSumsAgreeAtEveryMomentUnderPgbench(t *testing.T) {
	for _, method := range []string{"trigger", "cdc", "key_batch"} {
		t.Run(method, func(t *testing.T) {
			w := newWorld(t)
			w.openBank(method)
			w.worker()
			w.trade(map[bool]int{true: 3, false: 50}[method == "key_batch"])
			w.want("sync bank", 0)
			w.trade(2)
			w.awaitEqual(bank...)
		})
	}
}

// crew starts three workers, each under its own application name.
func (w world) crew() map[string]*rig.Process {
	workers := map[string]*rig.Process{}
	for i := range 3 {
		name := fmt.Sprint("worker", i)
		w.Env = append(w.Env, "PGAPPNAME="+name)
		workers[name] = w.worker()
	}
	w.Env = w.Env[:len(w.Env)-3]
	return workers
}

const whoIsAtGate = "select application_name from pg_stat_activity where wait_event = 'advisory' and datname = current_database() and query like '%replication */%'"

func (w world) awaitAtGate(not string) (name string) {
	w.t.Helper()
	pgtest.Eventually(w.t, "a worker is at the gate", func() bool {
		name = w.target.Text(whoIsAtGate + " and application_name <> '" + not + "'")
		return name != ""
	})
	return name
}

func TestWorkersTakeOverAKilledLoadAndAKilledRun(t *testing.T) {
	w := newWorld(t)
	open := w.gated()
	w.Configure("shop", `schedule = "1s"`, "source_table = \"big\"\ninitial_sync = \"background\""+inChunks)
	w.Require()
	w.Apply()
	workers := w.crew()

	// One reader is stuck, so the last chunk is another's work.
	first := w.awaitAtGate("")
	w.target.Await("select count(rows_copied) from replication.chunks", "3")
	w.source.Exec("delete from big where id in (1, 3001); insert into big values (0)")
	workers[first].Signal(syscall.SIGKILL)
	w.awaitAtGate(first)
	open()
	w.awaitEqual("big")

	w.source.Exec("delete from big where id = 3000")
	w.awaitEqual("big")
	gate := w.target.Session()
	gate.Exec("select pg_advisory_lock(1)")
	w.source.Exec("insert into big values (3000), (-1)")
	second := w.awaitAtGate("")
	workers[second].Signal(syscall.SIGKILL)
	w.awaitAtGate(second)
	gate.Close()
	w.awaitEqual("big")
}

func TestWorkersOutlastARestartOfEitherServer(t *testing.T) {
	for _, method := range []string{"trigger", "cdc"} {
		t.Run(method, func(t *testing.T) {
			t.Parallel()
			source, target := pgtest.Private(t).Database(t), pgtest.Private(t).Database(t)
			w := world{home.New(t, source, target), t, source, target}
			w.openBank(method)
			w.crew()
			for _, db := range []*pgtest.DB{source, target} {
				w.trade(5)
				db.Close()
				pgtest.Must(t, db.Server.Crash())
				pgtest.Must(t, db.Server.Start())
			}
			w.trade(5)
			w.awaitEqual(bank...)
		})
	}
}
