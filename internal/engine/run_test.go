package engine_test

import (
	"fmt"
	"testing"

	"golang.org/x/sync/errgroup"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/engine"
	"terraform-provider-replication/internal/pgtest"
	"terraform-provider-replication/internal/spec"
)

func TestOnlyTheDifferenceIsWritten(t *testing.T) {
	t.Parallel()
	forEachMethod(t, func(w *world, method spec.Method) {
		w.source.Exec("create table t (id int primary key, v int); insert into t select g, 0 from generate_series(1, 30000) g")
		w.create(table("t", method))
		w.source.Exec("update t set v = v; update t set v = 1 where id = 5; delete from t where id = 6; insert into t values (0, 0)")
		want(w.t, "what was written", w.converge("t").Counts, catalog.Counts{Inserted: 1, Updated: 1, Deleted: 1})
		w.target.Want("select count(*) from t where xmin::text <> (select xmin::text from t where id = 1) or xmax::text <> '0'", "2")
		status := w.status().Tables["public.t"]
		want(w.t, "the totals", [2]int64{status.RowsLoaded, status.Total()}, [2]int64{30000, 3})
	})
}

func TestChangingTheMethodReloadsNothingAndLeavesNoGap(t *testing.T) {
	t.Parallel()
	for _, from := range everyMethod {
		t.Run(string(from), func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.source.Exec(plainTable)
			w.create(table("t", from))
			const untouched = "select xmin, pg_relation_filenode('t') from t where id = 1"
			before := w.target.Text(untouched)
			for _, to := range everyMethod {
				for _, method := range []spec.Method{to, from} {
					w.source.Exec("insert into t select max(id) + 1 from t; delete from t where id = (select max(id) - 1 from t)")
					want(t, "the method", w.update(table("t", method)).Method, method)
					w.target.WantEqual(w.source, "t")
					if method != spec.Trigger && method != spec.CDC {
						w.source.WantNothingOfOurs()
					}
				}
			}
			w.target.Want(untouched, before)
		})
	}
}

func TestPausedTablesWaitAndThenCatchUp(t *testing.T) {
	t.Parallel()
	forEachMethod(t, func(w *world, method spec.Method) {
		w.source.Exec(plainTable + "create table u (id int primary key)")
		paused := table("t", method)
		paused.Paused = true
		w.create(paused)
		w.create(table("u", method))
		w.source.Exec("delete from t where id = 1; insert into u values (1)")
		want(w.t, "the state", w.converge("u").State, engine.StatePaused)
		w.target.Want("select count(*) from t", "2")
		w.update(table("t", method))
		w.target.WantEqual(w.source, "t")

		w.policy.Paused = true
		w.updatePolicy()
		w.source.Exec("insert into u values (2)")
		want(w.t, "the state", w.sync().State, engine.StatePaused)
		w.target.Want("table u", "1")
		w.policy.Paused = false
		w.updatePolicy()
		w.converge("u")
	})
}

func TestAFailingTableHoldsBackOnlyThoseTiedToIt(t *testing.T) {
	t.Parallel()
	forEachMethod(t, func(w *world, method spec.Method) {
		const tables = "create table free (id int primary key); create table parent (id int primary key); create table child (id int primary key references parent);"
		w.source.Exec(tables)
		w.target.Exec(tables + "alter table parent add constraint picky check (id < 0)")
		for _, name := range []string{"child", "free", "parent"} {
			w.create(table(name, method))
		}
		w.source.Exec("insert into free values (1); insert into parent values (1); insert into child values (1)")
		_, err := w.try(syncAll)
		wantError(w.t, err, "public.parent: ", "picky", "public.child: it waits for public.parent")
		w.target.Want("select (select count(*) from free), (select count(*) from child)", "1,0")
		wantPhrases(w.t, w.drift("parent"), "the last sync failed")
		w.target.Exec("alter table parent drop constraint picky")
		w.converge("free", "parent", "child")
		want(w.t, "health", w.status().Healthy, true)
	})
}

func TestAnExistingTargetKeepsItsOwnShape(t *testing.T) {
	t.Parallel()
	forEachMethod(t, func(w *world, method spec.Method) {
		w.source.Exec(`create table t (id int primary key, code varchar(3), n numeric(5, 1), f float4, seats int[], twice int);
			insert into t values (1, 'a', 1.5, 0.5, '{1}', 2), (2, 'b', 2, 1, '{}', 4)`)
		w.target.Exec(`create table t (note text default 'ours', f float8, n numeric(9, 3), code text unique, seats bigint[],
				id bigint generated always as identity primary key, twice bigint generated always as (id * 2) stored);
			create table dependant (id bigint references t on delete cascade);
			create function refuse() returns trigger language plpgsql as 'begin raise ''fired''; end';
			create trigger refuse before insert or delete on t execute function refuse()`)
		w.create(table("t", method))
		w.target.Exec("update t set note = 'edited' where id = 1; insert into dependant values (1)")
		w.source.Exec("update t set code = case code when 'a' then 'b' else 'a' end; insert into t values (3, 'c', 0, 0, null, 6)")
		want(w.t, "what was written", w.sync().Counts, catalog.Counts{Inserted: 1, Updated: 2})
		w.target.Want("select * from t order by id", "edited,0.5,1.500,b,{1},1,2 ours,1,2.000,a,{},2,4 ours,0,0.000,c,,3,6")
		w.target.Want("table dependant", "1")
		want(w.t, "what a comparison wrote", w.run(engine.Request{Full: true}).Counts, catalog.Counts{})
	})
}

func TestEncodings(t *testing.T) {
	t.Parallel()
	servers := pgtest.Shared(t)
	pair := func(from, to, bytes string) *world {
		w := between(t, servers.Source.Database(t, "template template0 encoding", from), servers.Target.Database(t, "template template0 encoding", to))
		w.source.Exec(fmt.Sprintf(`create table t (k text primary key, v text); insert into t select x, x from convert_from('%s', '%s') x`, bytes, from))
		return w
	}
	for _, method := range everyMethod {
		for _, c := range [][3]string{{"latin1", "utf8", `\x6ec3a9`}, {"sql_ascii", "sql_ascii", `\x6ee9`}} {
			w := pair(c[0], c[1], `\x6ee9`)
			w.create(table("t", method))
			w.source.Exec("update t set v = v || '!'")
			w.sync()
			w.target.Want(fmt.Sprintf("select convert_to(k, '%s'), convert_to(v, '%[1]s') from t", c[1]), c[2]+","+c[2]+"21")
			verified, err := w.engine.Verify(t.Context(), w.stored(), nil, false)
			pgtest.Must(t, err)
			want(t, "rows that verify calls unequal", verified.Tables[0].Faults()+verified.Tables[0].InFlight, 0)
		}
	}
	_, err := pair("sql_ascii", "utf8", `\x6ee9`).tryApply(t.Context(), table("t", spec.Auto), true)
	wantError(t, err, "public.t", "invalid byte sequence")
}

// A table that is truncated after our snapshot shows that snapshot no rows.
func TestATruncateDuringARunNeverEmptiesTheTarget(t *testing.T) {
	t.Parallel()
	for _, source := range []string{"t", "v"} {
		w := newWorld(t)
		w.source.Exec(plainTable + "create view v as table t")
		w.create(table(source, spec.FullTable))
		// The run takes its snapshot, then stops at the claims.
		gate := w.target.Session()
		gate.Exec("begin; lock replication.claims")
		var group errgroup.Group
		group.Go(func() error { _, err := w.try(syncAll); return err })
		w.target.Await("select count(*) from pg_locks where relation = 'replication.claims'::regclass and not granted", "1")
		w.source.Exec("truncate t; insert into t values (1, 'a'), (2, 'b')")
		gate.Exec("commit")
		pgtest.Must(t, group.Wait())
		w.target.WantEqual(w.source, source)
	}
}

func TestALockedTableDoesNotHoldUpTheOthers(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.source.Exec(plainTable + "create table u (id int primary key)")
	w.create(table("t", spec.KeyBatch))
	w.create(table("u", spec.KeyBatch))
	w.source.Exec("insert into u values (1)")
	w.source.Session().Exec("begin; lock t")
	_, err := w.try(engine.Request{Cause: catalog.BySchedule})
	wantError(t, err, "public.t: another session holds an exclusive lock")
	w.target.Want("table u", "1")
}

func TestTheConnectionCapHolds(t *testing.T) {
	t.Parallel()
	source, target := pgtest.Databases(t)
	w := between(t, source, target)
	role := source.NewRole()
	source.Exec("alter role " + role.Role + " connection limit 3; grant pg_read_all_data to " + role.Role)
	w.connect(role.URL()+"&pool_max_conns=3", target.URL())
	var group errgroup.Group
	for i := range 12 {
		name := fmt.Sprint("t", i)
		source.Exec("create table " + name + " as select generate_series(1, 2000) id")
		definition := table(name, spec.Auto)
		definition.Parallelism = 8
		group.Go(func() error { _, err := w.tryApply(t.Context(), definition, true); return err })
	}
	pgtest.Must(t, group.Wait())
	w.converge("t0", "t11")
}

func TestAnUnchangedLargeValueIsNotStoredAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	const large = "(select string_agg(md5(random()::text), '') from generate_series(1, 1000))"
	w.source.Exec("create table t (id int primary key, n int, body text, doc json); insert into t select 1, 0, " + large + ", to_json(" + large + ")")
	w.create(table("t", spec.Trigger))
	values := "select distinct chunk_id from " + w.target.Text("select reltoastrelid::regclass from pg_class where oid = 't'::regclass") + " order by 1"
	stored := w.target.Text(values)
	w.source.Exec("update t set n = 1")
	w.converge("t")
	w.target.Want(values, stored)
	w.source.Exec("update t set body = body || '!', doc = null")
	w.converge("t")
}
