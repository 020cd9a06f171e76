package engine_test

import (
	"strings"
	"testing"

	"terraform-provider-replication/internal/engine"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/pgtest"
	"terraform-provider-replication/internal/spec"
)

const columnsOfT = "select attname, format_type(atttypid, atttypmod) from pg_attribute where attrelid = 't'::regclass and attnum > 0 and not attisdropped order by attnum"

func TestNothingOutsideTheShapeReachesTheTargetServer(t *testing.T) {
	t.Parallel()
	server := pgtest.Private(t, "log_statement = all")
	for _, method := range everyMethod {
		w := between(t, pgtest.Shared(t).Source.Database(t), server.Database(t))
		w.source.Exec(`create type grade as enum ('SECRET');
			create table t (code text primary key, tenant int, email varchar(12) not null, grade grade, note text, changed int);
			insert into t values ('a', 1, 'SECRET@x', 'SECRET', 'n', 1), ('b', 1, 'SECRET@y', null, 'n', 1), ('SECRET-1', 2, 'SECRET', null, 'SECRET', 1)`)
		definition := defined(method, spec.Mirror, shaped(spec.Shaping{
			Where: "t.tenant = 1", ExcludeColumns: []string{"grade", "changed"}, Masks: map[string]string{"email": "md5(email)"}, RenameColumns: map[string]string{"code": "Id"},
		}))
		if method.UsesCursor() {
			definition.Cursor = "changed"
		}
		w.create(definition)
		w.source.Exec(`insert into t values ('SECRET-2', 2, 'SECRET'), ('c', 1, 'SECRET@z'); delete from t where code = 'SECRET-1';
			update t set tenant = 2, note = 'SECRET' where code = 'a'; update t set email = 'SECRET@w' where code = 'b'`)
		w.sync()
		w.target.WantChecksum("t", w.source.Checksum("(select code, tenant, md5(email), note from t where tenant = 1) r"))
		w.target.Want(columnsOfT, "Id,text tenant,integer email,text note,text")
		w.wantSettled()
	}
	if log := server.Log(); strings.Contains(log, "SECRET") || !strings.Contains(log, "{b,c}") {
		t.Fatal("the target's log has a hidden value, or shows no values at all")
	}
}

func TestAMasksErrorShowsNoValue(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.source.Exec("create table t (id int primary key, card text); insert into t values (1, '1234')")
	w.create(defined(spec.Trigger, spec.Mirror, shaped(spec.Shaping{Masks: map[string]string{"card": "card::int % 100"}})))
	w.target.Want("select card, pg_typeof(card) from t", "34,integer")
	w.source.Exec("update t set card = 'SECRET'")
	_, err := w.try(syncAll)
	wantError(t, err, "invalid input syntax for type integer (value withheld)")
	w.target.Want("select count(*) from replication.tables where last_error like '%SECRET%'", "0")
}

func TestMasksKeepTheirColumnsTypeWhereTheyCan(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.source.Exec(`create domain mail as text not null check (value like '%@%'); create type e as enum ('a', 'b');
		create table t (id int primary key, pay numeric(8, 2) not null, born date, mail mail, e e, doc json, n int, tags text[]);
		insert into t values (1, 5, '1990-05-05', 'a@b', 'a', '{"k": 1}', 7, '{x}')`)
	w.create(defined(spec.Trigger, spec.Mirror, shaped(spec.Shaping{Masks: map[string]string{
		"pay": "NULL", "born": "date_trunc('year', born::timestamp)", "mail": "'hidden'", "e": "'b'", "doc": "'{}'", "n": "'#' || n", "tags": "'{}'",
	}})))
	w.target.Want(columnsOfT, "id,integer pay,numeric(8,2) born,date mail,text e,e doc,json n,text tags,text[]")
	w.source.Exec("update t set id = 2")
	w.sync()
	w.target.Want("table t", "2,,1990-01-01,hidden,b,{},#7,{}")
	w.wantSettled()
}

func TestSQLThatReadsMoreThanItsRowIsEvaluatedInEveryRun(t *testing.T) {
	t.Parallel()
	forEachMethod(t, func(w *world, method spec.Method) {
		w.source.Exec(people + "revoke create on schema public from public; create table chosen (id int, salt text); insert into chosen values (1, 'x')")
		definition := defined(method, spec.Mirror, shaped(spec.Shaping{Where: "id in (select id from chosen)"}))
		warning := w.create(definition).Warning
		want(w.t, "whether apply warned", strings.Contains(warning, "where is not an immutable function"), method != spec.FullTable)
		w.source.Exec("update chosen set id = 2")
		w.scheduled()
		w.target.Want("select name from t", "bob")

		definition.Masks = map[string]string{"name": "(select salt from chosen)"}
		w.update(definition)
		w.source.Exec("update chosen set salt = 'y'")
		w.scheduled()
		w.target.Want("select name from t", "y")
	})
}

func TestWhichFiltersShift(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.source.Exec("create table t (id int primary key, at timestamptz, v text)")
	w.create(table("t", spec.Trigger))
	for where, shifts := range map[string]bool{
		"id > 5 and lower(v) like 'a%' or v is null": false, "at > '2020-01-01'": false, "true": false, "id in (1, 2)": false,
		"at > now()": true, "at::date = current_date": true, "at > 'Today'": true, "now() > '2020-01-01'": true,
		"exists (select from public.t o where o.id = t.id + 1)": true, "id = (select 1 from public.t limit 1)": true,
	} {
		want(t, "whether "+where+" shifts", w.update(defined(spec.Trigger, spec.Mirror, shaped(spec.Shaping{Where: where}))).Warning != "", shifts)
	}
}

func TestEditingTheShapeBringsRowsIntoLine(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.source.Exec(people)
	w.create(table("t", spec.Trigger))
	for _, step := range []struct {
		shaping spec.Shaping
		rows    string
	}{
		{spec.Shaping{Where: "n > 1"}, `{"id":2,"name":"bob","city":"rome","n":2}`},
		{spec.Shaping{Where: "n < 2", Masks: map[string]string{"name": "null"}}, `{"id":1,"name":null,"city":"oslo","n":1}`},
		{spec.Shaping{Where: "n < 2", RenameColumns: map[string]string{"name": "city", "city": "name"}}, `{"id":1,"city":"ann","name":"oslo","n":1}`},
		{spec.Shaping{Where: "n < 2", ExcludeColumns: []string{"name"}}, `{"id":1,"city":"oslo","n":1}`},
		{spec.Shaping{Columns: []string{"id", "name"}}, `{"id":1,"name":"ann"} {"id":2,"name":"bob"}`},
	} {
		w.update(defined(spec.Trigger, spec.Mirror, shaped(step.shaping)))
		w.target.Want("select row_to_json(t) from t order by id", step.rows)
		w.wantSettled()
	}
}

func TestANewMaskOrExclusionReachesCurrentRowsInEveryMode(t *testing.T) {
	t.Parallel()
	for mode, rows := range map[spec.Mode]string{
		spec.Upsert: ",ro", spec.InsertOnly: ",ro", spec.SoftDelete: ",ro", spec.History: "bob,rome ,ro", spec.Append: "bob,rome bob,ro", spec.Snapshot: "bob,rome bob,rome ,ro",
	} {
		t.Run(string(mode), func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.source.Exec(people)
			w.create(defined(spec.Auto, mode))
			w.source.Exec("update t set n = 5")
			w.sync()
			w.update(defined(spec.Auto, mode, shaped(spec.Shaping{ExcludeColumns: []string{"name"}, Masks: map[string]string{"city": "left(city, 2)"}})))
			w.target.Want("select name, city from t where id = 2 order by length(city) desc", rows)
			w.wantSettled()
		})
	}
}

func TestRequestsSeeOnlyTheShape(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.source.Exec(people)
	w.create(defined(spec.Trigger, spec.Mirror, shaped(spec.Shaping{Where: "n = 1", Masks: map[string]string{"name": "'x'"}})))
	w.source.Exec("update t set city = 'bern'")
	only := []pg.Name{name("t")}
	want(t, "rows that the unmasked value matched", w.run(engine.Request{Tables: only, Where: []string{"name = 'ann'"}}).Total(), 0)
	w.run(engine.Request{Tables: only, Keys: []string{"1", "2"}})
	w.target.Want("table t", "1,x,bern,1")
}

func TestCopyIndexes(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.source.Exec(people + `alter table t add hidden int; create unique index on t (name); create unique index on t (n); create index on t (hidden);
		create index on t (lower(city) text_pattern_ops desc) include (n) where city <> 'city'`)
	definition := defined(spec.Trigger, spec.Mirror, written(spec.Writing{CopyIndexes: true}),
		shaped(spec.Shaping{ExcludeColumns: []string{"hidden"}, Masks: map[string]string{"n": "0"}, RenameColumns: map[string]string{"city": "Town"}}))
	w.create(definition)
	const indexes = `select regexp_replace(indexdef, 'INDEX .* USING ', '') from pg_indexes where tablename = 't' and indexname <> 't_pkey' order by 1`
	w.target.Want(indexes, `CREATE UNIQUE btree (name) CREATE btree (lower("Town") text_pattern_ops DESC) INCLUDE (n) WHERE ("Town" <> 'city'::text) CREATE btree (n)`)
	w.wantSettled()

	w.source.Exec("create index later on t using hash (name)")
	wantPhrases(t, w.drift("t"), "lacks index later")
	w.update(definition)
	w.wantSettled()
	w.target.Exec("create index own on t (n, id)")
	definition.CopyIndexes = false
	w.update(definition)
	w.target.Want(indexes, "CREATE btree (n, id)")
}
