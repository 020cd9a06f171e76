package cli_test

import (
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"terraform-provider-replication/internal/dev/rig"
	"terraform-provider-replication/internal/pgtest"
)

func (w world) worker(args ...string) *rig.Process {
	w.t.Helper()
	worker := w.Start(rig.Name, append([]string{"run"}, args...)...)
	w.t.Cleanup(func() {
		if w.t.Failed() {
			w.t.Logf("the worker's log:\n%s", worker.Stderr())
		}
	})
	return worker
}

func (w world) awaitLog(p *rig.Process, phrase string) {
	w.t.Helper()
	pgtest.Eventually(w.t, "the log says "+phrase, func() bool { return strings.Contains(p.Stderr(), phrase) })
}

func (w world) awaitEqual(tables ...string) {
	w.t.Helper()
	for _, table := range tables {
		want := w.source.Checksum(table)
		pgtest.Eventually(w.t, table+" is equal", func() bool { return w.target.Checksum(table) == want })
	}
}

func TestAWorkerFollowsLaterApplies(t *testing.T) {
	w := newWorld(t)
	worker := w.worker("--json")
	w.source.Exec(orders + "create table later (id int primary key); insert into later values (1)")
	w.Configure("shop", `schedule = "1s"`, `source_table = "orders"`)
	w.Require()
	w.Apply()
	w.source.Exec("update orders set total = 1")
	w.awaitEqual("orders")
	w.want("status", 0, "schedule 1s, next sync", "worker alive")

	w.Configure("shop", `schedule = "continuous"`, `source_table = "orders"`, "source_table = \"later\"\ninitial_sync = \"background\"")
	w.Apply()
	w.awaitEqual("later")
	w.source.Exec("insert into later values (2); delete from orders where id > 10")
	w.awaitEqual("later", "orders")
	if plan := w.ended(w.Run("terraform", "plan", "-detailed-exitcode"), 0); strings.Contains(plan, "Warning") {
		t.Fatal(plan)
	}

	worker.Signal(syscall.SIGTERM)
	w.ended(worker.Wait(), 0, `"msg":"synced","policy":"target/shop","cause":"schedule"`, `"msg":"stopped"`)
	w.want("status", 0, "no worker")
	w.ended(w.Run("terraform", "plan", "-detailed-exitcode"), 0, "No worker is running", "target/shop")
}

func TestDestroyWithAWorkerRunning(t *testing.T) {
	w := newWorld(t)
	w.source.Exec(orders)
	w.gated()
	w.Configure("shop", `schedule = "continuous"`, "source_table = \"orders\"\nmethod = \"cdc\"", "source_table = \"big\"\ninitial_sync = \"background\"")
	w.Require()
	w.Apply()
	w.wantEmptyPlan()
	w.worker()
	w.target.Await(atGate, "1")
	// The load is stuck, and the other table flows.
	w.source.Exec("update orders set total = 1")
	w.awaitEqual("orders")
	w.source.Await("select count(*) from pg_replication_slots where temporary and database = current_database()", "1")
	w.want("sync shop", 1, "public.big 0 0 0 not synced: loading")
	w.Destroy()
	w.source.Await("select count(*) from pg_replication_slots where database = current_database()", "0")
	w.source.WantNothingOfOurs()
}

func TestOnceDoesWhatIsDueAndExits(t *testing.T) {
	w := shop(t, `schedule = "1d"`)
	w.source.Exec("update orders set total = 0")
	w.target.Exec("select replication.request_sync('orders', 1)")
	w.want("run --once", 0, "cause=request", "updated=1")
	w.target.Exec("update replication.policies set next_sync_at = now()")
	w.want("run --once --policy Shop", 0, "cause=schedule", "updated=99")
	w.want("run --once --policy shops", 2, `no policy "shops"`)

	w.target.Exec("update replication.policies set next_sync_at = now(); drop table orders")
	w.want("run --once", 2, "public.orders is missing", "policy target/shop failed")
}

func TestSyncOfSomeRows(t *testing.T) {
	w := shop(t, "")
	w.source.Exec("update orders set total = 0")
	w.want("sync shop --table orders --key 7 --key 8", 0, "public.orders 0 2 0", "the rows asked for")
	w.want("sync shop --table orders --where id>95", 0, "public.orders 0 5 0")
	w.want("sync shop --key 7", 2, "Name exactly one")
	w.want("sync shop --table orders --key seven", 2, "public.orders: a key does not fit (id)")
}

func TestBusyWorkersGoByPriority(t *testing.T) {
	w := newWorld(t)
	config := ""
	for i, priority := range []int{0, 7, -3, 2} {
		w.source.Exec(fmt.Sprintf("create table t%d (id int primary key)", i))
		config += fmt.Sprintf(`resource "replication_policy" "p%d" {
				name     = "p%[1]d"
				priority = %d
			}
			resource "replication_table" "t%[1]d" {
				policy       = replication_policy.p%[1]d.id
				source_table = "t%[1]d"
			}
			`, i, priority)
	}
	w.Write("main.tf", config)
	w.Require()
	w.Apply()
	w.target.Exec("update replication.policies set next_sync_at = now()")
	// Six connections leave room for one run at a time.
	w.Env[1] += "&pool_max_conns=6"
	w.worker()
	w.target.Await("select p.name from replication.runs r join replication.policies p on p.id = policy_id order by r.id", "p1 p3 p0 p2")
}

func TestTheFirstSignalDrainsAndTheSecondStops(t *testing.T) {
	for _, twice := range []bool{false, true} {
		t.Run(fmt.Sprint("twice=", twice), func(t *testing.T) {
			w := newWorld(t)
			open := w.gated()
			w.source.Exec("delete from big where id = 3000")
			w.Configure("shop", `schedule = "1s"`, `source_table = "big"`)
			w.Require()
			w.Apply()
			w.source.Exec("insert into big values (3000)")
			worker := w.worker()
			w.target.Await(atGate, "1")
			worker.Signal(syscall.SIGTERM)
			w.awaitLog(worker, "second signal")
			if twice {
				pgtest.Eventually(t, "it stops", func() bool { worker.Signal(syscall.SIGTERM); return worker.Ended() })
				w.target.Want("select count(*) from big", "4999")
				return
			}
			open()
			w.ended(worker.Wait(), 0, "inserted=1")
			w.target.WantEqual(w.source, "big")
		})
	}
}

func TestAWorkerRereadsThePasswordFile(t *testing.T) {
	w := shop(t, `schedule = "1s"`)
	role := w.source.NewRole()
	w.source.Exec("alter role " + role.Role + " superuser")
	w.Write("pgpass", "*:*:*:*:"+pgtest.Password)
	w.Env[0] = "REPLICATION_DATABASE_SOURCE=" + strings.Replace(role.URL(), ":"+pgtest.Password, "", 1)
	w.Env = append(w.Env, "PGPASSFILE="+filepath.Join(w.Dir, "pgpass"))
	w.awaitLog(w.worker(), "serving")
	w.source.Exec(fmt.Sprintf("alter role %s password 'rotated'; select pg_terminate_backend(pid, 5000) from pg_stat_activity where usename = '%[1]s'", role.Role))
	w.target.Await("select last_error like '%password authentication failed%' from replication.tables", "t")
	w.Write("pgpass", "*:*:*:*:rotated")
	w.source.Exec("update orders set total = 0")
	w.awaitEqual("orders")
}

func TestStatusWatchRepeats(t *testing.T) {
	w := shop(t, "")
	watch := w.Start(rig.Name, "status", "--watch")
	pgtest.Eventually(t, "a second frame", func() bool { return strings.Count(watch.Stdout(), "target/shop: healthy") > 1 })
	watch.Signal(syscall.SIGINT)
	w.ended(watch.Wait(), 0)
}

func (w world) fetch(method, url string) (code int, body string) {
	w.t.Helper()
	request, err := http.NewRequestWithContext(w.t.Context(), method, url, nil)
	pgtest.Must(w.t, err)
	response, err := (&http.Client{Transport: &http.Transport{}}).Do(request)
	pgtest.Must(w.t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	pgtest.Must(w.t, err)
	return response.StatusCode, string(content)
}

// Each example's command line is run, on loopback, and what the examples ask of it is asked.
func TestTheWorkerExamples(t *testing.T) {
	w := newWorld(t)
	w.source.Exec(orders + "create table logged (id int primary key)")
	w.Configure("shop", "", `source_table = "orders"`, "source_table = \"logged\"\nmethod = \"cdc\"")
	w.Require()
	w.Apply()
	for file, pattern := range map[string]string{"replication.service": `ExecStart=\S+ run(.*)`, "Dockerfile": `CMD \["run"(.*)\]`, "deployment.yaml": `args: \["run"(.*)\]`} {
		line := regexp.MustCompile(pattern).FindStringSubmatch(w.example("worker/" + file))[1]
		worker := w.worker(strings.Fields(regexp.MustCompile(`[\d.]*:9187`).ReplaceAllString(strings.NewReplacer(`"`, "", ",", "").Replace(line), "127.0.0.1:0"))...)
		w.awaitLog(worker, "serving")
		base := "http://" + regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(worker.Stderr())
		for _, path := range regexp.MustCompile(`path: (/\w+)`).FindAllStringSubmatch(w.example("worker/deployment.yaml"), -1) {
			pgtest.Eventually(t, path[1]+" is fine", func() bool { code, _ := w.fetch(http.MethodGet, base+path[1]); return code == http.StatusOK })
		}
		if code, _ := w.fetch(http.MethodPost, base+"/metrics"); code != http.StatusMethodNotAllowed {
			t.Errorf("a POST gives %d", code)
		}
		_, metrics := w.fetch(http.MethodGet, base+"/metrics")
		for _, phrase := range append(regexp.MustCompile(`replication_[a-z_]+`).FindAllString(w.example("worker/alerts.yaml"), -1),
			`replication_rows_total{operation="load",policy="target/shop",table="public.orders"} 100`, `replication_pending_changes{policy="target/shop",table="public.orders"} 0`) {
			if !strings.Contains(metrics, "\n"+phrase) {
				t.Errorf("the metrics lack %s:\n%s", phrase, metrics)
			}
		}
	}
}
