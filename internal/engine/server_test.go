package engine_test

import (
	"testing"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/install"
	"terraform-provider-replication/internal/pgtest"
	"terraform-provider-replication/internal/spec"
)

// moveTo points the policy at a copy of its source's server.
func (w *world) moveTo(server *pgtest.Server) {
	w.source = server.Connect(w.t, w.source.Role, w.source.Name)
	w.connect(w.source.URL(), w.target.URL())
}

func clone(t *testing.T, server *pgtest.Server, standby bool) *pgtest.Server {
	t.Helper()
	copied, err := server.Clone(standby)
	pgtest.Must(t, err)
	t.Cleanup(copied.Close)
	return copied
}

func replayed(primary, standby *pgtest.DB) {
	standby.Await("select pg_last_wal_replay_lsn() >= '"+primary.Text("select pg_current_wal_flush_lsn()")+"'", "t")
}

func TestAnotherSourceStopsThePolicyUntilItIsAccepted(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.source.Exec(plainTable)
	w.create(table("t", spec.Trigger))
	w.source = w.source.Server.Database(t)
	w.source.Exec("create table t (id int primary key, v text)")
	w.connect(w.source.URL(), w.target.URL())

	_, err := w.try(syncAll)
	wantError(t, err, "is not the database", "source_generation to 1")
	_, err = w.tryApply(t.Context(), table("t", spec.Trigger), false)
	wantError(t, err, "source_generation")
	wantError(t, install.DeleteTable(t.Context(), w.engine.Databases, w.id("t"), install.Removal{}), "Correct the URL")
	wantPhrases(t, w.drift("t"), "is not the database")
	w.target.Want("select count(*) from t", "2")

	w.policy.SourceGeneration++
	w.updatePolicy()
	w.update(table("t", spec.Trigger))
	w.target.Want("select count(*) from t", "0")
	want(t, "drift", w.drift("t"), "")
}

func TestARestoredSourceStopsThePolicyUntilItIsAccepted(t *testing.T) {
	t.Parallel()
	w := privateWorld(t)
	w.source.Exec(plainTable)
	w.create(table("t", spec.Trigger))
	backup := clone(t, w.source.Server, false)
	w.source.Exec("insert into t values (3, 'after the backup'); select pg_switch_wal()")
	w.source.Exec("create table filler as select generate_series(1, 10000)")
	w.converge("t")

	w.moveTo(backup)
	_, err := w.try(syncAll)
	wantError(t, err, "restored", "source_generation")
	// New writes hide the evidence, and change nothing.
	for range 3 {
		w.source.Exec("update t set v = 'busy'; select pg_switch_wal()")
	}
	_, err = w.try(syncAll)
	wantError(t, err, "restored")
	w.target.Want("select count(*) from t", "3")

	w.policy.SourceGeneration++
	w.updatePolicy()
	w.converge("t")
}

func TestACrashOrFailoverCostsOneComparison(t *testing.T) {
	t.Parallel()
	w := privateWorld(t)
	var names []string
	for _, method := range everyMethod {
		name := "t_" + string(method)
		names = append(names, name)
		w.source.Exec("create table " + name + " (id int primary key)")
		w.create(table(name, method))
	}
	write := func() {
		for _, name := range names {
			w.source.Exec("insert into " + name + " select coalesce(max(id), 0) + 1 from " + name)
		}
	}
	primary := w.source.Server
	write()
	pgtest.Must(t, primary.Crash())
	pgtest.Must(t, primary.Start())
	w.moveTo(primary)
	wantPhrases(t, w.converge(names...).Compared, "restarted")
	write()
	want(t, "the reason for a comparison", w.converge(names...).Compared, "")

	// The standby misses the last write, which the target already has.
	standby := clone(t, primary, true)
	follower := standby.Connect(t, "postgres", w.source.Name)
	write()
	replayed(w.source, follower)
	pgtest.Must(t, standby.Promote())
	write()
	w.converge(names...)
	w.moveTo(standby)
	w.converge(names...)
	write()
	w.converge(names...)
	want(t, "drift", w.drift("t_cdc"), "")
}

func TestKeyBatchReadsAStandby(t *testing.T) {
	t.Parallel()
	primary := pgtest.Private(t).Database(t)
	primary.Exec(plainTable)
	standby := clone(t, primary.Server, true).Connect(t, "postgres", primary.Name)
	w := between(t, standby, pgtest.Shared(t).Target.Database(t))
	definition := table("t", spec.Auto)
	definition.Parallelism = 2
	want(t, "auto's choice", w.create(definition).Method, spec.KeyBatch)

	late := primary.Session()
	late.Exec("begin; savepoint s; update t set v = 'late' where id = 1")
	primary.Exec("delete from t where id = 2; insert into t values (3, 'c')")
	replayed(primary, standby)
	want(t, "what was written", w.converge("t").Counts, catalog.Counts{Inserted: 1, Deleted: 1})
	late.Exec("commit")
	primary.Exec("vacuum freeze t")
	replayed(primary, standby)
	want(t, "what was written", w.converge("t").Counts, catalog.Counts{Updated: 1})
	w.destroy("t")
}
