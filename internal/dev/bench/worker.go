//go:build unix

package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"terraform-provider-replication/internal/dev/rig"
	"terraform-provider-replication/internal/pgtest"
)

func (b *bench) worker() {
	source := b.source()
	for _, method := range []string{"trigger", "cdc"} {
		b.latency(source, method)
	}
	b.cursor(source)
	b.drop(source)
	b.idleRun()
}

// latency times one row's way from commit to the target while pgbench writes a thousand transactions a second.
func (b *bench) latency(source *pgtest.DB, method string) {
	r := b.replicas(source, "continuous", fmt.Sprintf("source_table = \"t\"\nmethod = %q", method))
	r.Apply()
	r.Write("load.sql", fmt.Sprintf("\\set id random(2, %d)\n%s where id = :id;\n", *rows, change))
	worker := r.Start(rig.Name, "run")
	probe := func() float64 {
		mark := source.Text("update t set account = account + 1 where id = 1 returning account")
		committed := time.Now()
		for r.target.Text("select account from t where id = 1") != mark {
			time.Sleep(time.Millisecond)
		}
		return time.Since(committed).Seconds() * 1000
	}
	probe()
	for range *rounds {
		pgbench := r.Start(b.Source.Tool("pgbench"), "-n", "-M", "prepared", "-c", "4", "-R", "1000", "-T", "11", "-f", "load.sql", source.URL())
		var delays []float64
		// An uneven pause keeps the probes out of step with the runs.
		for i := 0; !pgbench.Ended(); i++ {
			time.Sleep(time.Duration(i*7%23) * time.Millisecond)
			delays = append(delays, probe())
		}
		if result := pgbench.Wait(); result.Code != 0 {
			b.Fatalf("pgbench: %s", result.Stderr)
		}
		fmt.Printf("  Commit to visible, %s: %d probes\n", method, len(delays))
		slices.Sort(delays)
		b.record("Commit to visible, `"+method+"`, p50", " ms", goal{atMost: 25}, delays[len(delays)/2])
		b.record("Commit to visible, `"+method+"`, p99", " ms", goal{atMost: 100}, delays[len(delays)*99/100])
	}
	if method == "trigger" {
		b.requests(r)
	}
	probe()
	worker.Signal(syscall.SIGTERM)
	b.memory("worker", worker.Wait())
	r.target.WantEqual(source, "t")
	b.retire(r)
}

func (b *bench) number(db *pgtest.DB, sql string) float64 {
	value, err := strconv.ParseFloat(db.Text(sql), 64)
	pgtest.Must(b, err)
	return value
}

func (b *bench) requests(r replica) {
	const merges = "select count(*) from replication.runs where cause = 'request'"
	for range *rounds {
		before := b.number(r.target, merges)
		for i := range 1000 {
			r.target.Exec(fmt.Sprintf("select replication.request_sync('t', %d)", i+1))
		}
		r.target.Await("select count(*) from replication.requests", "0")
		b.record("1,000 one-row requests, each its own transaction", " merges", goal{atMost: 5}, b.number(r.target, merges)-before)
	}
}

// scheduledRun has a standing worker make one run, and returns the milliseconds that its history shows.
func (b *bench) scheduledRun(r replica) float64 {
	r.target.Exec("update replication.policies set next_sync_at = now()")
	r.target.Await("select next_sync_at > now() from replication.policies", "t")
	return b.number(r.target, "select extract(epoch from finished_at - started_at) * 1000 from replication.runs order by id desc limit 1")
}

// cursor shows that a scheduled run's cost follows the rows changed, by changing as many in a table a hundredth the size.
func (b *bench) cursor(large *pgtest.DB) {
	small := b.Source.Database(b)
	small.Exec(createTable + fmt.Sprintf(fillTable, *rows/100))
	var times [2][]float64
	for i, source := range []*pgtest.DB{small, large} {
		source.Exec("create index on t (changed); analyze t")
		r := b.replicas(source, "1d", "source_table = \"t\"\nmethod = \"modified_at\"\ncursor = \"changed\"\nrecheck = \"1d\"")
		r.Apply()
		worker := r.Start(rig.Name, "run")
		b.scheduledRun(r)
		for round := range *rounds + 2 {
			bulkUpdate(source, *rows/1000, round)
			times[i] = append(times[i], b.scheduledRun(r))
		}
		worker.Signal(syscall.SIGTERM)
		r.target.WantEqual(source, "t")
		b.retire(r)
	}
	for round := range times[0] {
		b.record("Cursor run's time, against the same changes in a hundredth of the rows", "x", goal{atMost: 2}, times[1][round]/times[0][round])
	}
	b.drop(small)
}

// smallTables creates n tables of 100 rows, and returns their attributes.
func smallTables(db *pgtest.DB, n int) (tables []string) {
	for i := range n {
		db.Exec(strings.NewReplacer("table t ", fmt.Sprintf("table t%d ", i), "into t\n", fmt.Sprintf("into t%d\n", i)).Replace(createTable + fmt.Sprintf(fillTable, 100)))
		tables = append(tables, fmt.Sprintf(`source_table = "t%d"`, i))
	}
	return tables
}

func (b *bench) idleRun() {
	source := b.Source.Database(b)
	r := b.replicas(source, "1d", smallTables(source, 200)...)
	r.Apply()
	worker := r.Start(rig.Name, "run")
	for range *rounds + 2 {
		b.record("Run with nothing changed, 200 `trigger` tables", " ms", goal{atMost: 100}, b.scheduledRun(r))
	}
	worker.Signal(syscall.SIGTERM)
	b.retire(r)
	b.drop(source)
}
