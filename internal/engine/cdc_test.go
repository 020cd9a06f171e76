package engine_test

import (
	"testing"

	"golang.org/x/sync/errgroup"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/engine"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/pgtest"
	"terraform-provider-replication/internal/spec"
)

const ourSlot = " from pg_replication_slots where database = current_database()"

func privateWorld(t *testing.T, settings ...string) *world {
	t.Helper()
	return between(t, pgtest.Private(t, settings...).Database(t), pgtest.Shared(t).Target.Database(t))
}

func TestTheSlotAdvancesOnlyAfterTheTargetCommits(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.source.Exec(plainTable)
	w.create(table("t", spec.CDC))
	w.target.Exec("alter table t add constraint picky check (id <> 60)")
	w.source.Exec("insert into t select generate_series(3, 100)")
	before := w.source.Text("select confirmed_flush_lsn" + ourSlot)
	_, err := w.try(syncAll)
	wantError(t, err, "public.t", "picky")
	w.source.Want("select confirmed_flush_lsn"+ourSlot, before)
	w.target.Exec("alter table t drop constraint picky")
	want(t, "the report", w.converge("t"), engine.TableReport{Table: "public.t", State: engine.StateReady, Counts: catalog.Counts{Inserted: 98}})
	w.source.Want("select confirmed_flush_lsn > '"+before+"'"+ourSlot, "t")
}

func TestTheSlotKeepsUpWhenOnlyOtherTablesAreWritten(t *testing.T) {
	t.Parallel()
	w := privateWorld(t)
	w.source.Exec(plainTable)
	w.create(table("t", spec.CDC))
	w.source.Server.Database(t).Exec("create table busy as select g, repeat('b', 900) from generate_series(1, 50000) g")
	if retained := *w.status().RetainedWAL; retained < 40<<20 {
		t.Fatalf("only %d bytes are retained before the sync", retained)
	}
	for range 2 {
		w.source.Exec("checkpoint")
		w.sync()
	}
	w.source.Want("select pg_current_wal_lsn() - restart_lsn < 1000000"+ourSlot, "t")
}

func TestAnInvalidatedSlotIsReplaced(t *testing.T) {
	t.Parallel()
	w := privateWorld(t, "max_slot_wal_keep_size = 1MB")
	w.source.Exec(plainTable)
	w.create(table("t", spec.CDC))
	for range 3 {
		w.source.Exec("update t set v = v || '.'; select pg_switch_wal()")
	}
	w.source.Exec("checkpoint")
	w.source.Want("select wal_status"+ourSlot, "lost")
	wantPhrases(t, w.converge("t").Compared, "slot is new")
	want(t, "drift", w.drift("t"), "")
}

// With a synchronous standby that never answers, a commit is in the WAL and stays invisible.
func TestACommitThatIsDecodedBeforeItIsVisibleIsNotLost(t *testing.T) {
	t.Parallel()
	w := privateWorld(t, "synchronous_standby_names = absent", "synchronous_commit = local")
	w.source.Exec(plainTable)
	w.create(table("t", spec.CDC))
	waiting := w.source.Session()
	var group errgroup.Group
	group.Go(func() error {
		return waiting.Try("set synchronous_commit = on; update t set v = 'waited' where id = 1")
	})
	w.source.Await("select count(*) from pg_stat_activity where wait_event = 'SyncRep'", "1")
	w.source.Exec("update t set v = 'after' where id = 2")
	want(t, "updated", w.converge("t").Updated, 1)
	w.source.Exec("select pg_cancel_backend(pid) from pg_stat_activity where wait_event = 'SyncRep'")
	pgtest.Must(t, group.Wait())
	want(t, "the report", w.converge("t"), engine.TableReport{Table: "public.t", State: engine.StateReady, Counts: catalog.Counts{Updated: 1}})
}

func TestATableThatLosesItsKeyIsUnpublished(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.source.Exec(plainTable)
	w.create(table("t", spec.CDC))
	w.source.Exec("alter table t drop constraint t_pkey")
	_, err := w.try(syncAll)
	wantError(t, err, "no primary key")
	w.source.Exec("update t set v = 'writable again'; alter table t add primary key (id)")
	w.update(table("t", spec.CDC))
	w.target.WantEqual(w.source, "t")
}

func TestAFailedCreateLeavesNoSlotAndNoTrigger(t *testing.T) {
	t.Parallel()
	for _, definition := range []spec.Table{table("t", spec.CDC), table("t", spec.Trigger), watermarked("t")} {
		w := newWorld(t)
		w.source.Exec(plainTable)
		w.target.Exec("create table t (id int primary key, v text check (v <> 'b'), changed_at timestamptz)")
		_, err := w.tryApply(t.Context(), definition, true)
		wantError(t, err, "public.t", "t_v_check")
		w.source.WantNothingOfOurs()
		want(t, "the state", w.status().Tables["public.t"].State, engine.StateFailed)
		w.source.Exec("update t set v = 'fine'")
		w.create(definition)
		want(t, "health", w.status().Healthy, true)
		w.target.Want("select id, v from t order by id", "1,fine 2,fine")
	}
}

func TestSyncingOneTableKeepsTheOthersChangesInTheSlot(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.source.Exec(plainTable + "create table u (id int primary key)")
	w.create(table("t", spec.CDC))
	w.create(table("u", spec.CDC))
	w.source.Exec("insert into t values (3); insert into u values (1)")
	w.run(engine.Request{Tables: []pg.Name{name("u")}})
	w.target.Want("select count(*) from t", "2")
	want(t, "the reason for a comparison", w.converge("t", "u").Compared, "")
	w.destroy("u")
	w.source.Want("select tablename from pg_publication_tables", "t")
}
