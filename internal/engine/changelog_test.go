package engine_test

import (
	"testing"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/pgtest"
	"terraform-provider-replication/internal/spec"
)

var changeLog = defined(spec.CDC, spec.Append)

const logged = "select _op, id from t where _op <> 'load' order by _lsn, id"

func TestAChangeLogKeepsLargeUnchangedValues(t *testing.T) {
	t.Parallel()
	for _, identity := range []string{"default", "full"} {
		w := newWorld(t)
		w.source.Exec(`create table t (id int primary key, n int, big text); alter table t alter big set storage external, replica identity ` + identity + `;
			insert into t select g, 0, repeat(g::text, 9000) from generate_series(1, 3) g`)
		w.create(changeLog)
		w.source.Exec(`update t set n = 1 where id = 1; update t set id = 20 where id = 2; update t set n = 2 where id = 20;
			update t set big = null where id = 3; update t set n = 1 where id = 3;
			insert into t values (4, 0, repeat('4', 9000)); update t set n = 1 where id = 4; update t set id = 40 where id = 4`)
		w.sync()
		w.target.Want("select _op, id, n, right(big, 1) || length(big) from t where _op <> 'load' order by _lsn",
			"update,1,1,19000 delete,2,, insert,20,0,29000 update,20,2,29000 update,3,0, update,3,1, insert,4,0,49000 update,4,1,49000 delete,4,, insert,40,1,49000")
		w.wantSettled()
	}
}

func TestAChangeLogIsInTheOrderOfCommitsAndHasNoDoubles(t *testing.T) {
	w := newWorld(t)
	w.source.Exec("create table t (id int primary key)")
	w.create(changeLog)
	early, late := w.source.Session(), w.source.Session()
	late.Exec("begin; insert into t values (100)")
	early.Exec("begin; insert into t values (50)")
	w.source.Exec("copy t from program 'seq 3'")
	early.Exec("commit")
	w.target.Exec("alter table t add constraint trap check (id <> 50)")
	_, err := w.try(syncAll)
	wantError(t, err, "trap")
	w.target.Exec("alter table t drop constraint trap")
	w.sync()
	late.Exec("commit")
	w.source.Exec("begin; insert into t values (7); truncate t; insert into t values (8); commit")
	w.sync()
	w.target.Want(logged, "insert,1 insert,2 insert,3 insert,50 insert,100 insert,7 truncate,1 truncate,2 truncate,3 truncate,7 truncate,50 truncate,100 insert,8")
	want(t, "what a further sync wrote", w.sync().Counts, catalog.Counts{})
}

func TestALostSlotLeavesAGapRecord(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.source.Exec(people)
	w.create(changeLog)
	w.source.Exec("insert into t values (3, 'cy'); update t set n = 0 where id = 2; delete from t where id = 1")
	w.source.Exec("select pg_drop_replication_slot(slot_name) from pg_replication_slots where database = current_database()")
	w.sync()
	w.source.Exec("delete from t where id = 3")
	w.sync()
	w.target.Want(logged, "gap, delete,1 update,2 insert,3 delete,3")
	w.wantSettled()
}

func TestAChangeLogOutlastsAPauseARestartAndDDL(t *testing.T) {
	t.Parallel()
	w := privateWorld(t)
	w.source.Exec(people + "create table u (id int primary key)")
	w.create(table("u", spec.CDC))
	paused := changeLog
	paused.Paused = true
	w.create(paused)
	w.source.Exec("update t set n = 10 where id = 1; insert into u values (1)")
	w.sync()
	w.source.Exec("alter table t rename n to m; alter table t alter m type bigint; update t set m = 11 where id = 1")
	pgtest.Must(t, w.source.Server.Crash())
	pgtest.Must(t, w.source.Server.Start())
	w.connect(w.source.URL(), w.target.URL())
	w.update(changeLog)
	w.target.Want("select _op, m from t where _op <> 'load' order by _lsn", "update,10 update,11")
}

func TestAnAppendTableBecomesAChangeLogAndBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.source.Exec(people)
	w.create(defined(spec.Trigger, spec.Append))
	w.source.Exec("update t set n = 10 where id = 1")
	w.update(changeLog)
	w.source.Exec("delete from t where id = 1")
	w.sync()
	w.source.Exec("delete from t where id = 2")
	w.update(defined(spec.Trigger, spec.Append))
	w.source.Exec("insert into t values (1, 'ann', 'oslo', 10)")
	w.sync()
	w.target.Want(logged, "gap, update,1 delete,1 delete,2 insert,1")
	w.wantSettled()
}
