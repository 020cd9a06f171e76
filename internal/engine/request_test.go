package engine_test

import (
	"fmt"
	"testing"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/engine"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/pgtest"
	"terraform-provider-replication/internal/spec"
)

const hundredRows = "create table t (id int primary key, v int); insert into t select g, 0 from generate_series(1, 100) g;"

func rowsOf(table string, keys []string, where ...string) engine.Request {
	return engine.Request{Tables: []pg.Name{name(table)}, Keys: keys, Where: where}
}

// attend returns the tables of the runs that were made, in order.
func (w *world) attend() (ran []string) {
	w.t.Helper()
	pgtest.Must(w.t, w.engine.Attend(w.t.Context(), w.stored(), func(_ catalog.Cause, report engine.Report, _ error) {
		for _, t := range report.Tables {
			ran = append(ran, t.Table)
		}
	}))
	return ran
}

func TestARequestWritesOnlyItsRowsAndLosesNoOther(t *testing.T) {
	t.Parallel()
	forEachMethod(t, func(w *world, method spec.Method) {
		w.source.Exec(hundredRows)
		w.create(table("t", method))
		w.source.Exec("update t set v = 1 where id <= 50; delete from t where id in (60, 95)")
		w.target.Exec("update t set v = 9 where id = 70")
		want(w.t, "keys", w.run(rowsOf("t", []string{" 7", "60", "70", "1000"})).Counts, catalog.Counts{Updated: 2, Deleted: 1})
		want(w.t, "where", w.run(rowsOf("t", nil, "t.id > 90 -- the end", "v = 0 and id < 4")).Counts, catalog.Counts{Updated: 3, Deleted: 1})
		want(w.t, "the rest", w.converge("t").Counts, catalog.Counts{Updated: 46})
	})
}

func TestKeysOfSeveralColumns(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.source.Exec(`create table t (a int, b varchar(4), v int, primary key (a, b)); insert into t values (1, 'x', 0), (1, 'a,b', 0), (2, '"\', 0), (3, 'long', 0)`)
	w.create(table("t", spec.Trigger))
	w.source.Exec("update t set v = 1")
	want(t, "updated", w.run(rowsOf("t", []string{"1, x", `(1,"a,b")`, w.source.Text("select (a, b) from t where a = 2"), "3,longer"})).Updated, 3)
}

func TestBadRequestsAreRefusedAndWriteNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.source.Exec(hundredRows + "create table keyless (n int); create sequence s")
	w.create(table("t", spec.Trigger))
	w.create(table("keyless", spec.Auto))
	for phrase, request := range map[string]engine.Request{
		"does not fit (id)": rowsOf("t", []string{"1; drop table t"}),
		"no key":            rowsOf("keyless", []string{"1"}),
		`column "nope"`:     rowsOf("t", nil, "nope = 1"),
		"read-only":         rowsOf("t", nil, "nextval('public.s') > 0"),
		"multiple commands": rowsOf("t", nil, "true); delete from public.t where (true"),
		"exactly one":       {Keys: []string{"1"}},
	} {
		_, err := w.try(request)
		wantError(t, err, phrase)
	}
	w.source.Want("select count(*) from t", "100")
	want(t, "health", w.status().Healthy, true)
}

func TestPendingRequestsShareAMergeAndGoByPriority(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.source.Exec(hundredRows + "create table urgent (like t including all); insert into urgent table t")
	w.create(table("t", spec.Trigger))
	w.create(table("urgent", spec.Trigger))
	w.source.Exec("update t set v = 1; update urgent set v = 1")
	w.target.Exec(`select replication.request_sync('T', g) from generate_series(1, 30) g;
		select replication.request_sync('public.t', "where" => 'id > 90');
		select replication.request_sync('urgent', priority => 5)`)
	want(t, "the order", fmt.Sprint(w.attend()), "[public.urgent public.t]")
	w.target.Want("select (select sum(v) from t), (select sum(v) from urgent), (select count(*) from replication.requests)", "40,100,0")

	w.target.Exec(`select replication.request_sync('t', k) from unnest('{41,forty-two,43,44}'::text[]) k`)
	w.attend()
	w.target.Want("select (select sum(v) from t), (select count(*) from replication.requests)", "43,0")
	w.target.Want("select count(*) from replication.runs where error like '%forty-two%'", "1")

	w.target.Exec(`delete from urgent where id = 1; select replication.request_sync('urgent', "full" => true)`)
	w.attend()
	w.target.WantEqual(w.source, "urgent")
}

func TestARequestOutlastsAFailureThatMayPass(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.source.Exec(hundredRows)
	w.create(table("t", spec.KeyBatch))
	w.source.Exec("update t set v = 1; alter table t rename to away")
	w.target.Exec("select replication.request_sync('t', 1)")
	w.attend()
	w.source.Exec("alter table away rename to t")
	w.target.Want("update replication.requests set not_before = now() where not_before > requested_at returning key", "1")
	w.attend()
	w.target.Want("select sum(v) from t", "1")
}

func TestACallerOfRequestSyncGainsNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.source.Exec(hundredRows)
	w.create(table("t", spec.Trigger))
	app := w.target.NewRole()
	w.target.Exec("grant usage on schema replication to " + app.Role)
	wantError(t, app.Try("select replication.request_sync('t', 1)"), "permission denied")
	w.target.Exec(grants(t, "request", app, ""))

	request := func(where string) error {
		return app.Try(`select replication.request_sync('t', "where" => ` + pg.Literal(where) + ")")
	}
	for _, where := range []string{"id = 1", `"id" IN (1, 2) AND NOT (v IS NULL OR v <= -1.5)`, "v = 'select f(x); --'", "selected_with <> 0", "my_table = 1"} {
		pgtest.Must(t, request(where))
	}
	for _, where := range []string{
		"pg_sleep(1) is null", `"pg_sleep"(1) is null`, "pg_sleep\n(1) is null", "id in (select 1)", "id in (TABLE secret)", "true) union select(1",
		"id = 1select", "id::text = ''", "t.f = 1", `v = E'\' or f(1) or '''`, "id = 1 -- '\nor f(1) --'", "id = $$'$$ or f(1) or $$'$$", "id = 1 /*'*/ or f(1) /*'*/", "true; drop table t",
	} {
		wantError(t, request(where), "may pass any SQL")
	}
	wantError(t, app.Try("select replication.request_sync('absent')"), "not a replicated table")
	wantError(t, app.Try(`select replication.request_sync('t', 1, "full" => true)`), "only one of")
	wantError(t, app.Try("table replication.requests"), "permission denied")
}
