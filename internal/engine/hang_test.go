package engine_test

import (
	"cmp"
	"testing"

	"golang.org/x/sync/errgroup"

	"terraform-provider-replication/internal/engine"
	"terraform-provider-replication/internal/pgtest"
	"terraform-provider-replication/internal/spec"
)

const (
	ourSessions = " from pg_stat_activity where datname = current_database() and application_name = 'terraform-provider-replication'"
	// A statement on the target waits for whoever holds lock 1.
	gatedTarget = `create function gate() returns trigger language plpgsql as 'begin perform pg_advisory_xact_lock(1); return new; end';
		create trigger gate before insert on t for each row execute function gate(); alter table t enable always trigger gate`
)

// atGate starts a sync that waits in the target's transaction until open is called.
func (w *world) atGate() (open func(), wait func() error) {
	w.target.Exec(gatedTarget)
	gate := w.target.Session()
	gate.Exec("select pg_advisory_lock(1)")
	w.source.Exec("insert into t values (3, 'c')")
	var group errgroup.Group
	policy := w.stored()
	group.Go(func() error {
		report, err := w.engine.Sync(w.t.Context(), policy, syncAll)
		return cmp.Or(err, report.Err())
	})
	w.target.Await("select count(*)"+ourSessions+" and wait_event = 'advisory'", "1")
	return gate.Close, group.Wait
}

func TestAStalledConnectionEndsInAnErrorAndFreesTheSource(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.source.Exec(plainTable)
	w.create(table("t", spec.Trigger))
	path := w.target.Server.Proxy(t)
	w.connect(w.source.URL(), path.URL(w.target))
	open, wait := w.atGate()
	path.Stall(true)
	open()
	wantError(t, wait(), `"target"`, "Check")
	w.source.Await("select count(*)"+ourSessions+" and xact_start is not null", "0")
	path.Heal()
	w.converge("t")
}

func TestAStatementThatTakesLongIsNoStall(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.source.Exec(plainTable)
	w.create(table("t", spec.Trigger))
	w.connect(w.source.URL(), w.target.URL()+"&connect_timeout=1")
	open, wait := w.atGate()
	w.target.Exec("select pg_sleep(5)")
	open()
	pgtest.Must(t, wait())
	w.target.WantEqual(w.source, "t")
}

func TestAFullTargetFailsCleanlyAndLosesNothing(t *testing.T) {
	t.Parallel()
	forEachMethod(t, func(w *world, method spec.Method) {
		w.source.Exec(plainTable)
		w.create(table("t", method))
		w.target.Exec(`create function full_disk() returns trigger language plpgsql as 'begin raise disk_full using message = ''No space left on device''; end';
			create trigger full_disk before insert on t for each row execute function full_disk(); alter table t enable always trigger full_disk`)
		w.source.Exec("insert into t values (3, 'c')")
		_, err := w.try(syncAll)
		wantError(w.t, err, "public.t", "No space left")
		w.source.Await("select count(*)"+ourSessions+" and xact_start is not null", "0")
		w.target.Exec("drop trigger full_disk on t")
		w.converge("t")
	})
}

func TestAReloadCascadesIntoNoOtherTable(t *testing.T) {
	t.Parallel()
	forEachMethod(t, func(w *world, method spec.Method) {
		const tables = `create table team (id int primary key, lead int); create table person (id int primary key, team int not null references team on delete cascade);
			alter table team add foreign key (lead) references person;`
		w.source.Exec(tables + "insert into team values (1, null); insert into person values (5, 1); update team set lead = 5")
		w.target.Exec(tables)
		w.create(table("team", method))
		w.create(table("person", method))
		w.source.Exec("vacuum full team")
		w.run(engine.Request{Full: true})
		w.target.WantEqual(w.source, "team", "person")
	})
}
