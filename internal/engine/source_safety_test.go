package engine_test

import (
	"fmt"
	"testing"

	"golang.org/x/sync/errgroup"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/engine"
	"terraform-provider-replication/internal/install"
	"terraform-provider-replication/internal/pgtest"
	"terraform-provider-replication/internal/spec"
)

const (
	plainTable       = "create table t (id int primary key, v text); insert into t values (1, 'a'), (2, 'b');"
	partitionedTable = "create table t (id int primary key, v text) partition by hash (id); create table t0 partition of t for values with (modulus 1, remainder 0); insert into t values (1, 'a'), (2, 'b');"
	queueBytes       = "select pg_relation_size('replication.queue_0') + pg_relation_size('replication.queue_1') + pg_relation_size('replication.queue_2')"
)

func TestTriggersNeverFailAWrite(t *testing.T) {
	t.Parallel()
	damage := map[string]string{
		"nothing":             "",
		"key renamed":         "alter table t rename id to ident",
		"key renamed, reused": "alter table t rename id to ident; alter table t add id json",
		"column dropped":      "alter table t drop v",
		"table renamed":       "alter table t rename to u; create view t as table u; grant all on t to public",
		"queue dropped":       "drop table replication.queue_0, replication.queue_1, replication.queue_2 cascade",
		"sequences dropped":   "drop sequence replication.queue_gate, replication.queue_cap",
		"schema dropped":      "drop schema replication cascade",
		"key retyped":         "alter table t alter id type numeric",
		"key dropped":         "alter table t drop id; alter table t add id int",
	}
	// A child gets row triggers, and unlike a partition may lose its key.
	child := "create table parent (); create table t (id int primary key, v text) inherits (parent); insert into t values (1, 'a');"
	for kind, setup := range map[string]string{"statement": plainTable, "row": child} {
		for what, ddl := range damage {
			t.Run(kind+"/"+what, func(t *testing.T) {
				t.Parallel()
				w := newWorld(t)
				w.source.Exec(setup + "grant all on t to public")
				w.create(table("t", spec.Trigger))
				app := w.source.NewRole()
				app.Exec("set search_path = ''")
				// The first round leaves cached plans behind.
				app.Exec("insert into public.t (id) values (3); update public.t set id = 4 where id = 3; delete from public.t where id = 4")
				w.source.Exec(ddl)
				column := "id"
				if what == "key renamed" || what == "key renamed, reused" {
					column = "ident"
				}
				app.Exec(fmt.Sprintf("insert into public.t (%s) select generate_series(10, 5000); update public.t set %[1]s = -%[1]s; delete from public.t where %[1]s < -10", column))
				app.Want("select count(*) from public.t where "+column+" = -10", "1")
			})
		}
	}
}

func TestTriggersLeaveTheSessionAlone(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.source.Exec("create table t (id serial primary key, wide text)")
	w.create(table("t", spec.Trigger))
	w.source.Exec("select setval('replication.queue_cap', 1)")
	w.source.Want("insert into t (wide) select repeat('w', 30000) from generate_series(1, 3000); select lastval(), last_value from replication.queue_gate", "3000,-1")
}

func TestSerializableWritersDoNotConflictThroughTheQueue(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.source.Exec(plainTable)
	w.create(table("t", spec.Trigger))
	a, b := w.source.Session(), w.source.Session()
	a.Exec("begin isolation level serializable; insert into t values (10)")
	b.Exec("begin isolation level serializable; insert into t values (11)")
	a.Exec("insert into t values (12); commit")
	b.Exec("insert into t values (13); commit")
	want(t, "inserted", w.converge("t").Inserted, 4)
}

func TestAWritersTempFileLimitIsRespected(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.source.Exec("create table t (id int primary key, v text); alter database " + w.source.Name + " set temp_file_limit = '100MB'")
	w.create(table("t", spec.Trigger))
	w.source.Exec("set temp_file_limit = 0; set work_mem = '64kB'; insert into t select i, repeat('x', 500) from (select generate_series(1, 3000) i) g; reset all")
	w.converge("t")
}

func TestAWriterGainsNoPrivilege(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	app := w.source.NewRole()
	w.source.Exec(plainTable + "grant all on t to public")
	for _, kind := range []string{"insert, update, delete, truncate on tables", "all on sequences", "all on functions", "usage on schemas"} {
		w.source.Exec("alter default privileges grant " + kind + " to " + app.Role)
	}
	w.create(table("t", spec.Trigger))
	for _, sql := range []string{"select from replication.queue", "delete from replication.consumers", "select replication.prune_queue(0)", "select setval('replication.queue_gate', -1)"} {
		wantError(t, app.Try(sql), "permission denied")
	}
	w.source.Want("select count(*) from pg_proc where pronamespace = 'replication'::regnamespace and has_function_privilege('"+app.Role+"', oid, 'execute')", "0")
}

func TestInstallAndDestroyGiveWayToWriters(t *testing.T) {
	for _, definition := range []spec.Table{table("t", spec.Trigger), watermarked("t")} {
		w := newWorld(t)
		w.source.Exec(plainTable)
		holder, writer := w.source.Session(), w.source.Session()
		writer.Exec("set statement_timeout = '20s'")
		contend := func(id int, ddl func() error) {
			holder.Exec(fmt.Sprintf("begin; insert into t values (%d)", id))
			var group errgroup.Group
			group.Go(ddl)
			w.source.Await("select count(*) from pg_locks where relation = 't'::regclass and not granted", "1")
			// This queues behind our DDL, which waits for the holder. It ends only if we give way.
			writer.Exec(fmt.Sprintf("insert into t values (%d)", id+1))
			holder.Exec("commit")
			pgtest.Must(t, group.Wait())
		}
		contend(10, func() error {
			_, err := w.tryApply(t.Context(), definition, true)
			return err
		})
		w.target.WantEqual(w.source, "t")
		w.source.Want("select count(*) from pg_stat_activity where datname = current_database() and application_name like 'terraform%' and state <> 'idle'", "0")
		contend(20, func() error {
			return install.DeleteTable(t.Context(), w.engine.Databases, w.id("t"), install.Removal{})
		})
		w.source.WantNothingOfOurs()
	}
}

func TestTheQueueIsPrunedOfExactlyWhatWasRead(t *testing.T) {
	w := newWorld(t)
	w.source.Exec(plainTable)
	w.create(table("t", spec.Trigger))
	slow := w.source.Session()
	slow.Exec("begin; update t set v = 'slow' where id = 1")
	w.source.Exec("update t set v = 'quick' where id = 2")
	want(t, "pending changes", *w.status().Tables["public.t"].PendingChanges, 1)
	want(t, "the report", w.converge("t"), engine.TableReport{Table: "public.t", State: engine.StateReady, Counts: catalog.Counts{Updated: 1}})
	slow.Exec("commit")
	want(t, "the report", w.converge("t"), engine.TableReport{Table: "public.t", State: engine.StateReady, Counts: catalog.Counts{Updated: 1}})
	w.source.Want(queueBytes, "0")
	want(t, "pending changes", *w.status().Tables["public.t"].PendingChanges, 0)
}

func TestTheQueueIsCappedAndLosesNothing(t *testing.T) {
	w := newWorld(t)
	w.source.Exec(plainTable)
	w.create(table("t", spec.Trigger))
	w.policy.MaxBacklog = 1e6
	w.updatePolicy()
	for i := range 40 {
		w.source.Exec(fmt.Sprintf("insert into t select generate_series(%d, %[1]d + 9999)", (i+1)*10000))
	}
	w.source.Want("select sum(pg_total_relation_size('replication.queue_' || n)) < 1300000 from generate_series(0, 2) n", "t")

	// This write is not recorded, and commits only after the queue has opened again.
	unrecorded := w.source.Session()
	unrecorded.Exec("begin; update t set v = 'unrecorded' where id = 1")
	wantPhrases(t, w.converge("t").Compared, "queue is full")
	w.converge("t")
	w.converge("t")
	unrecorded.Exec("commit")
	want(t, "updated", w.converge("t").Updated, 1)

	pgtest.Eventually(t, "the queue is trusted again", func() bool { return w.sync().Compared == "" })
	w.source.Exec("delete from t where id = 2")
	want(t, "the reason for a comparison", w.converge("t").Compared, "")
}

func TestAStatementWithTooManyKeysIsFoundByScanning(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.source.Exec("create table t (id text primary key); insert into t values ('gone')")
	w.create(table("t", spec.Trigger))
	w.source.Exec("insert into t select generate_series(1, 100001); delete from t where id = 'gone'")
	w.source.Want("select count(*) from replication.queue where keys is null", "1")
	wantPhrases(t, w.converge("t").Compared, "not queued")
}

func TestPoliciesShareTriggersAndKeepTheirOwnPace(t *testing.T) {
	t.Parallel()
	first := newWorld(t)
	first.source.Exec(plainTable)
	second := between(t, first.source, pgtest.Shared(t).Target.Database(t))
	first.create(table("t", spec.Trigger))
	second.create(table("t", spec.Trigger))
	first.source.Want("select count(*) from pg_trigger where tgrelid = 't'::regclass", "3")
	for range 4 {
		first.source.Exec("insert into t select max(id) + 1 from t")
		first.converge("t")
	}
	first.destroy("t")
	report := second.converge("t")
	want(t, "inserted", report.Inserted, 4)
	want(t, "the reason for a comparison", report.Compared, "")
	second.destroy("t")
	first.source.WantNothingOfOurs()
}

func TestAForAllTablesPublicationRulesOutTriggers(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.source.Exec(plainTable + "create publication theirs for all tables")
	_, err := w.tryApply(t.Context(), table("t", spec.Trigger), true)
	wantError(t, err, "public.t", "theirs", "FOR ALL TABLES")
	want(t, "auto's choice", w.create(table("t", spec.Auto)).Method, spec.KeyBatch)
	wantPhrases(t, w.status().Tables["public.t"].MethodReason, "FOR ALL TABLES")
	w.source.WantNothingOfOurs()
}
