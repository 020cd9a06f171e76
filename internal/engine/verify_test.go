package engine_test

import (
	"fmt"
	"testing"

	"terraform-provider-replication/internal/engine"
	"terraform-provider-replication/internal/pgtest"
	"terraform-provider-replication/internal/spec"
)

func (w *world) verify(repair bool) engine.TableVerification {
	w.t.Helper()
	result, err := w.engine.Verify(w.t.Context(), w.stored(), nil, repair)
	pgtest.Must(w.t, err)
	want(w.t, "verify's error", result.Tables[0].Error, "")
	return result.Tables[0]
}

func TestVerifyTellsFaultsFromRowsInFlight(t *testing.T) {
	t.Parallel()
	// Any open transaction on the source's server widens what counts as recent.
	server := pgtest.Private(t, "autovacuum = off")
	for _, method := range everyMethod {
		w := between(t, server.Database(t), pgtest.Shared(t).Target.Database(t))
		w.source.Exec("create table t (id int primary key, v text); insert into t select g, 'v' from generate_series(1, 5000) g")
		w.create(table("t", method))
		w.source.Exec("insert into t values (9000); update t set v = 'new' where id = 10; delete from t where id = 11; update t set id = 9001 where id = 12")
		found := w.verify(false)
		want(t, string(method)+": faults and rows in flight", [2]int64{found.Faults(), found.InFlight}, [2]int64{0, 5})

		w.target.Exec("delete from t where id = 1; update t set v = 'edited' where id = 2; insert into t values (7000)")
		before := w.target.Checksum("t")
		want(t, string(method)+": the findings", fmt.Sprint(w.verify(false).Rows), "[{missing (1)} {different (2)} {extra (7000)}]")
		want(t, "the target after verify", w.target.Checksum("t"), before)

		want(t, "repaired", w.verify(true).Repaired, true)
		w.target.WantEqual(w.source, "t")
		found = w.verify(false)
		want(t, "unequal rows after the repair", found.Faults()+found.InFlight, 0)

		// A record of changes knows that no delete is pending for a row that was added before the last sync.
		if method == spec.Trigger || method == spec.CDC {
			w.target.Exec("insert into t values (7001)")
			w.sync()
			want(t, "extra rows", w.verify(false).Extra, 1)
		}
	}
}

func TestVerifyCountsEveryFaultAndListsTheFirst(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.source.Exec("create view t as select generate_series(1, 30000) n")
	w.create(table("t", spec.Auto))
	w.target.Exec("truncate t")
	found := w.verify(false)
	want(t, "missing and listed", [2]int64{found.Missing, int64(len(found.Rows))}, [2]int64{30000, 100})
}

func TestVerifySortsNoTableOnDisk(t *testing.T) {
	t.Parallel()
	source, target := pgtest.Databases(t)
	source.Exec("create table t (id int8 primary key, note text); insert into t select i, repeat('x', 100) from generate_series(1, 700000) i; analyze t")
	// These costs have the planner choose as it would for a larger table.
	for _, setting := range []string{"temp_file_limit = 0", "hash_mem_multiplier = 1", "cpu_operator_cost = 0"} {
		source.Exec("alter database " + source.Name + " set " + setting)
	}
	w := between(t, source, target)
	one := table("t", spec.FullTable)
	one.Parallelism = 1
	w.create(one)
	want(t, "faults", w.verify(false).Faults(), 0)
}
