package engine_test

import (
	"strings"
	"testing"
	"time"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/engine"
	"terraform-provider-replication/internal/install"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/pgtest"
	"terraform-provider-replication/internal/spec"
)

const people = "create table t (id int primary key, name text not null, city text, n int); insert into t values (1, 'ann', 'oslo', 1), (2, 'bob', 'rome', 2);"

func (w *world) repair() engine.TableVerification {
	w.t.Helper()
	verified, err := w.engine.Verify(w.t.Context(), w.stored(), nil, true)
	pgtest.Must(w.t, err)
	pgtest.Must(w.t, verified.Err())
	return verified.Tables[0]
}

func TestLimitsOnUpdates(t *testing.T) {
	t.Parallel()
	for what, c := range map[string]struct {
		writing spec.Writing
		rows    string
	}{
		"update_columns":   {spec.Writing{UpdateColumns: []string{"city"}}, "1,ann,x,1 2,bob,x,2 3,cy,,3"},
		"preserve_columns": {spec.Writing{PreserveColumns: []string{"city"}}, "1,new,oslo,2 2,new,rome,1 3,cy,,3"},
		"update_where":     {spec.Writing{UpdateWhere: "source.n > target.n -- newer wins"}, "1,new,x,2 2,bob,rome,2 3,cy,,3"},
		"as on conflict":   {spec.Writing{UpdateWhere: "EXCLUDED.n > t.n"}, "1,new,x,2 2,bob,rome,2 3,cy,,3"},
	} {
		for _, mode := range []spec.Mode{spec.Mirror, spec.Upsert, spec.SoftDelete} {
			t.Run(what+"/"+string(mode), func(t *testing.T) {
				t.Parallel()
				w := newWorld(t)
				w.source.Exec(people)
				w.create(defined(spec.Trigger, mode, written(c.writing)))
				w.source.Exec("update t set name = 'new', city = 'x', n = 3 - n; insert into t values (3, 'cy', null, 3)")
				w.sync()
				w.target.Want("select id, name, city, n from t order by id", c.rows)
				w.wantSettled()
				want(t, "what a comparison wrote", w.run(engine.Request{Full: true}).Counts, catalog.Counts{})
			})
		}
	}
}

func TestARowThatReturnsIsRevivedEvenIfUpdateWhereHoldsItsValuesBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.source.Exec(people)
	w.create(defined(spec.Trigger, spec.SoftDelete, written(spec.Writing{UpdateWhere: "false"})))
	w.source.Exec("delete from t where id = 1")
	w.sync()
	w.source.Exec("insert into t values (1, 'other')")
	w.sync()
	w.target.Want("select name, _deleted_at from t where id = 1", "ann,")
}

func TestAnUntrackedColumnOpensNoVersion(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.source.Exec(people)
	w.create(defined(spec.Trigger, spec.History, written(spec.Writing{TrackColumns: []string{"city"}})))
	w.source.Exec("update t set n = 9; update t set city = 'bern' where id = 2")
	want(t, "what was written", w.sync().Counts, catalog.Counts{Updated: 2})
	w.target.Want("select id, city, n, _valid_to is null from t order by id, _valid_from", "1,oslo,9,t 2,rome,2,f 2,bern,9,t")
	w.target.Want("select max(_valid_to) = max(_valid_from) from t", "t")
	w.wantSettled()
}

func TestRepairsAndFallbacksLeaveArchivedRowsAlone(t *testing.T) {
	for mode, after := range map[spec.Mode]string{
		spec.Upsert: "ann bob", spec.InsertOnly: "ann bob", spec.SoftDelete: "ann bob",
		spec.History: "ann bob", spec.Append: "ann bob", spec.Snapshot: "ann bob bob",
	} {
		t.Run(string(mode), func(t *testing.T) {
			w := newWorld(t)
			w.source.Exec(people)
			w.create(defined(spec.Auto, mode))
			w.source.Exec("truncate t; insert into t values (2, 'bob', 'rome', 2)")
			w.sync()
			w.wantSettled()
			damage := "delete from t where id = 2"
			if mode == spec.Snapshot {
				damage += " and _snapshot_ts = (select max(_snapshot_ts) from t)"
			}
			w.target.Exec(damage)
			want(t, "missing rows", w.repair().Missing, 1)
			w.target.Want("select name from t order by id", after)
			w.wantSettled()
		})
	}
}

func TestSnapshotsAreWholeAndTakenOnlyWhenAskedFor(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.source.Exec("create table t (n int); insert into t select g / 2 from generate_series(1, 5000) g")
	definition := defined(spec.Auto, spec.Snapshot)
	definition.Parallelism = 3
	const sizes = "select count(*) from t group by _snapshot_ts order by _snapshot_ts"
	want(t, "method", w.create(definition).Method, spec.FullTable)
	w.update(definition)
	w.target.Want(sizes, "5000")

	w.target.Exec("alter table t add constraint small check (n < 9000)")
	w.source.Exec("insert into t values (9000)")
	_, err := w.try(syncAll)
	wantError(t, err, "small")
	w.target.Want(sizes, "5000")
	w.target.Exec("alter table t drop constraint small")
	want(t, "rows", w.sync().Inserted, 5001)
	w.target.Want(sizes, "5000 5001")

	_, err = w.try(engine.Request{Tables: []pg.Name{name("t")}, Where: []string{"true"}})
	wantError(t, err, "Sync the whole table")
	w.policy.Schedule = spec.Continuous
	wantError(t, install.UpdatePolicy(t.Context(), w.engine.Databases, w.policy, install.Memory{}), "public.t", "never pauses")

	definition.Retention = time.Microsecond
	w.update(definition)
	w.target.Want(sizes, "5001")
	w.target.Want("select count(*) from pg_inherits where inhparent = 't'::regclass", "1")
	w.wantSettled()
}

func TestRetentionDropsOnlyOldClosedVersions(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.source.Exec(people)
	w.create(defined(spec.Trigger, spec.History, written(spec.Writing{Retention: 24 * time.Hour})))
	w.source.Exec("update t set n = n + 10")
	w.sync()
	w.target.Exec("update t set _valid_from = _valid_from - interval '2 days', _valid_to = _valid_to - interval '2 days' where id = 1")
	w.sync()
	w.target.Want("select n from t order by n", "2 11 12")
}

func TestAppendedRowsCarryTheirRunsID(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.source.Exec(people)
	definition := defined(spec.ModifiedAt, spec.Append)
	definition.Recheck = spec.RecheckNever
	w.create(definition)
	w.source.Exec("update t set n = 5 where id = 1")
	w.scheduled()
	w.scheduled()
	w.target.Want("select t.n, r.cause from t join replication.runs r on r.id = t._run_id", "5,schedule")

	// A new catalog must not number its runs below the rows that are there.
	w.destroy("t")
	w.target.Exec("drop schema replication cascade")
	w = between(t, w.source, w.target)
	w.source.Exec("update t set n = 6 where id = 1")
	definition.ExistingRows = spec.Keep
	w.create(definition)
	w.target.Want("select n from t where id = 1 order by _run_id", "1 5 6")
}

func TestChangingTheMode(t *testing.T) {
	t.Parallel()
	for _, mode := range []spec.Mode{spec.Upsert, spec.InsertOnly, spec.SoftDelete, spec.Append, spec.History} {
		t.Run(string(mode), func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.source.Exec(people)
			w.create(defined(spec.Trigger, spec.Mirror))
			w.source.Exec("delete from t where id = 1; insert into t values (3, 'cy')")
			w.update(defined(spec.Trigger, mode))
			w.source.Exec("update t set n = 7")
			w.sync()
			w.target.Want("select distinct name from t order by 1", "ann bob cy")
			w.wantSettled()

			before := w.target.Checksum("t")
			_, err := w.tryApply(t.Context(), defined(spec.Trigger, spec.Mirror), false)
			wantError(t, err, "public.t", "has kept", "another target_table")
			w.destroy("t")
			_, err = w.tryApply(t.Context(), defined(spec.Trigger, spec.Mirror), true)
			wantError(t, err, "has kept")
			w.target.WantChecksum("t", before)
		})
	}
}

func TestExistingRows(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		mode     spec.Mode
		existing spec.ExistingRows
		rows     string
	}{
		{spec.Mirror, spec.Reconcile, "ann bob"}, {spec.Upsert, spec.Reconcile, "ann bob"}, {spec.InsertOnly, spec.Reconcile, "ann bob"},
		{spec.SoftDelete, spec.Reconcile, "ann bob own"}, {spec.Upsert, spec.Keep, "ann bob own"}, {spec.InsertOnly, spec.Keep, "stale bob own"},
	} {
		t.Run(string(c.mode)+"/"+string(c.existing), func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.source.Exec(people)
			w.target.Exec("create table t (id int primary key, name text, city text, n int); insert into t values (1, 'stale'), (9, 'own')")
			w.create(defined(spec.Trigger, c.mode, written(spec.Writing{ExistingRows: c.existing})))
			w.target.Want("select name from t order by id", c.rows)
			w.wantSettled()

			// Reconciling happens once.
			w.source.Exec("delete from t where id = 2")
			want(t, "whether the delete was carried", w.sync().Deleted == 1, c.mode.CarriesDeletes())
		})
	}
}

func TestSwappedUniqueValuesInEveryModeThatUpdates(t *testing.T) {
	t.Parallel()
	for mode, target := range map[spec.Mode]string{
		spec.Upsert:     "alter table t add primary key (id), add unique (name)",
		spec.SoftDelete: "alter table t add primary key (id), add _deleted_at timestamptz; create unique index on t (name) where _deleted_at is null",
		spec.History: `alter table t add _valid_from timestamptz, add _valid_to timestamptz, add primary key (id, _valid_from);
			create unique index on t (name) where _valid_to is null`,
	} {
		t.Run(string(mode), func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.source.Exec(people)
			w.target.Exec("create table t (id int, name text, city text, n int);" + target)
			w.create(defined(spec.Trigger, mode))
			w.source.Exec("update t set name = case id when 1 then 'bob' else 'ann' end; insert into t values (3, 'cy')")
			want(t, "what was written", w.sync().Counts, catalog.Counts{Inserted: 1, Updated: 2})
			w.wantSettled()
		})
	}
}

func TestTheTargetsSequencesOnlyMoveForward(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.source.Exec("create table t (id int primary key, ticket bigint, far int, down int); insert into t values (1, 10, 1, -1)")
	w.target.Exec(`create sequence unowned; create table t (id int primary key default nextval('unowned'), ticket bigint generated always as identity,
		far int generated by default as identity (start 500), down int generated by default as identity (increment -1))`)
	w.create(table("t", spec.Trigger))
	const next = "begin; insert into t default values returning *"
	w.target.Want(next, "2,11,500,-2")
	w.target.Exec("rollback")
	w.source.Exec("update t set ticket = 30; insert into t values (7, 20, 2, -9)")
	w.converge("t")
	w.target.Want(next, "8,31,501,-10")
}

func TestLongAndOddNamesInEveryMode(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("é", 31)
	names := []string{long + "1", long + "2", `"My.Schema"."it's ""odd"""`}
	for _, c := range []spec.Table{defined(spec.CDC, spec.Append), defined(spec.Auto, spec.Append), defined(spec.Auto, spec.SoftDelete), defined(spec.Auto, spec.History), defined(spec.Auto, spec.Snapshot)} {
		t.Run(string(c.Method)+"/"+string(c.Mode), func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.source.Exec(`create schema "My.Schema"`)
			for _, text := range names {
				w.source.Exec("create table " + text + ` ("select" int primary key, "Id" int, s int, t json, "50% $1 $$" text); insert into ` + text + " values (1, 2, 3, '{}', 'ok'), (2, 0, 0, null, null)")
				c.Source, c.Target, c.CopyIndexes = name(text), name(text), true
				w.create(c)
			}
			for _, text := range names {
				w.source.Exec("update " + text + ` set "50% $1 $$" = 'new'; delete from ` + text + " where s = 0")
			}
			w.sync()
			for _, text := range names {
				w.target.Want("select count(*) from "+text+` where "50% $1 $$" = 'new' and s = 3`, "1")
			}
			w.wantSettled()
		})
	}
}
