package engine_test

import (
	"testing"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/pgtest"
	"terraform-provider-replication/internal/spec"
)

// withCursor defines a table whose scheduled runs never come to a recheck, so that the cursor stands alone.
func withCursor(text string, method spec.Method, cursor string) spec.Table {
	t := table(text, method)
	t.Cursor, t.Recheck = cursor, "1w"
	return t
}

const safeValue = "select position #>> '{cursor,safe}' from replication.positions"

// follow makes scheduled runs until the cursor has advanced as far as it can, and checks the table after each.
func (w *world) follow() {
	w.t.Helper()
	for range 3 {
		want(w.t, "the reason for a comparison", w.scheduled().Compared, "")
		w.target.WantEqual(w.source, "t")
	}
}

func TestACursorWaitsForLateCommits(t *testing.T) {
	const stamped = "create table t (id serial primary key, at timestamptz not null default now()); insert into t default values; grant all on t, t_id_seq to public"
	for what, c := range map[string]struct{ cursor, before, after string }{
		"a time":              {"at", "begin; insert into t default values", "commit"},
		"a time, with no xid": {"at", "begin; select now()", "insert into t default values; commit"},
		"a prepared time":     {"at", "begin; insert into t default values; prepare transaction 'late'", "commit prepared 'late'"},
		"an id":               {"id", "begin; insert into t default values; savepoint s; insert into t default values; rollback to s", "commit"},
		"an expression":       {"extract(epoch from at at time zone 'UTC')::int8 * 1000 + id -- comment", "begin; insert into t default values", "commit"},
	} {
		t.Run(what, func(t *testing.T) {
			w := newWorld(t)
			w.source.Exec(stamped)
			w.create(withCursor("t", spec.ModifiedAt, c.cursor))
			late := w.source.NewRole()
			late.Exec(c.before)
			w.source.Exec("insert into t default values")
			w.follow()
			late.Exec(c.after)
			w.follow()
			w.target.Want("select count(*) from t", "3")
			newest := w.source.Text("select max(" + c.cursor + "\n) from t")
			pgtest.Eventually(t, "the cursor reaches "+newest, func() bool {
				w.scheduled()
				return w.target.Text(safeValue) == newest
			})
		})
	}
}

func TestACursorLosesNoOddValue(t *testing.T) {
	for what, c := range map[string]struct {
		method        spec.Method
		setup         string
		first, second string
	}{
		"ties":              {spec.AddDate, "c date", "select g, '2020-05-05' from generate_series(10, 40) g", "values (1, '2020-05-05')"},
		"nulls":             {spec.ModifiedAt, "c timestamptz", "values (1, now()), (2, null)", "values (3, null), (4, now()); update t set id = id where id = 2"},
		"microseconds":      {spec.ModifiedAt, "c timestamptz", "values (1, '2020-01-01 00:00:00.999998+00')", "values (2, '2020-01-01 00:00:00.999999+00')"},
		"large ids":         {spec.AutoIncrement, "c bigint", "values (1, 9007199254740995)", "values (2, 9007199254740995)"},
		"infinities":        {spec.ModifiedAt, "c timestamptz", "values (1, 'infinity'), (2, '-infinity'), (3, '250000-01-01')", "values (4, now())"},
		"future dates":      {spec.AddDate, "c date", "values (1, 'infinity'), (2, '9999-12-31'), (3, current_date)", "values (4, current_date)"},
		"a stray id":        {spec.AutoIncrement, "c bigserial", "values (1, default), (2, 999999999999)", "values (3, default)"},
		"the repeated hour": {spec.ModifiedAt, "c timestamp", "values (1, '2024-10-27 02:55')", "values (2, '2024-10-27 02:05')"},
	} {
		t.Run(what, func(t *testing.T) {
			w := newWorld(t)
			w.source.Exec("alter database " + w.source.Name + " set timezone = 'Europe/Oslo'; create table t (id int primary key, " + c.setup + "); insert into t " + c.first)
			w.target.Exec("alter database " + w.target.Name + " set timezone = 'Pacific/Chatham'")
			w.connect(w.source.URL(), w.target.URL())
			w.create(withCursor("t", c.method, "C"))
			w.follow()
			w.source.Exec("insert into t " + c.second)
			w.follow()
			want(t, "what a run with no changes wrote", w.scheduled().Counts, catalog.Counts{})
		})
	}
}

func TestRecheckFindsWhatACursorCannotSee(t *testing.T) {
	w := newWorld(t)
	w.source.Exec("create table t (id int primary key, v text); insert into t select g, 'v' from generate_series(10, 20) g")
	definition := withCursor("t", spec.AutoIncrement, "id")
	w.create(definition)
	pgtest.Eventually(t, "the cursor reaches the end", func() bool { w.scheduled(); return w.target.Text(safeValue) == "20" })

	w.source.Exec("update t set v = 'edited' where id = 10; delete from t where id = 11; insert into t values (1), (21)")
	want(t, "what the cursor found", w.scheduled().Counts, catalog.Counts{Inserted: 1})
	w.scheduled()
	want(t, "what an explicit sync found", w.converge("t").Counts, catalog.Counts{Inserted: 1, Updated: 1, Deleted: 1})

	for _, recheck := range []spec.Recheck{spec.RecheckAlways, "1ms", spec.RecheckAuto} {
		definition.Recheck = recheck
		w.update(definition)
		w.source.Exec("delete from t where id = (select min(id) from t)")
		pgtest.Eventually(t, "a recheck finds the delete", func() bool { return w.scheduled().Deleted == 1 })
	}
}

func TestACursorWithoutAnIndexWarns(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.source.Exec("create table t (id int primary key, a date, b date)")
	definition := withCursor("t", spec.ModifiedAt, "coalesce(a, b)")
	wantPhrases(t, w.create(definition).Warning, "CREATE INDEX CONCURRENTLY ON public.t ((coalesce(a, b)))")
	w.source.Exec("create index on t ((coalesce(a, b)))")
	want(t, "the warning", w.update(definition).Warning, "")
}

func TestAWatermarkIsAddedWithoutARewriteAndRemovedWithoutTrace(t *testing.T) {
	for _, setup := range []string{plainTable, partitionedTable} {
		w := newWorld(t)
		w.source.Exec(setup + "grant all on t to public")
		const shape = "select relname, relfilenode, (select count(*) from pg_attribute where attrelid = c.oid and not attisdropped) from pg_class c where relnamespace = 'public'::regnamespace order by 1"
		const files = "select relfilenode from pg_class where relname in ('t', 't0') order by 1"
		before, filesBefore := w.source.Text(shape), w.source.Text(files)
		definition := watermarked("t")
		definition.Recheck = "1w"
		w.create(definition)
		w.source.Want(files, filesBefore)
		want(t, "drift", w.drift("t"), "")

		app := w.source.NewRole()
		app.Exec("update t set v = 'x', changed_at = '2001-01-01' where id = 1; insert into t values (3, 'c')")
		want(t, "what the cursor found", w.scheduled().Counts, catalog.Counts{Inserted: 1, Updated: 1})
		w.target.WantEqual(w.source, "t")

		other := between(t, w.source, pgtest.Shared(t).Target.Database(t))
		other.create(definition)
		w.destroy("t")
		want(t, "the other policy's drift", other.drift("t"), "")

		w.source.Exec("alter table t rename changed_at to renamed")
		app.Exec("update t set v = 'still works'")
		other.destroy("t")
		w.source.WantNothingOfOurs()
		w.source.Want(shape, before)
	}
}

func TestAWatermarkOnTheApplicationsColumnKeepsTheColumn(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.source.Exec(plainTable + "alter table t add changed_at timestamptz; create index theirs on t (changed_at)")
	w.create(watermarked("t"))
	w.source.Exec("update t set v = 'x' where id = 1")
	w.update(table("t", spec.KeyBatch))
	w.source.WantNothingOfOurs()
	w.source.Want("select count(changed_at), to_regclass('theirs') from t", "1,theirs")
}
