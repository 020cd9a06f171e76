package engine_test

import (
	"strings"
	"testing"

	"terraform-provider-replication/internal/install"
	"terraform-provider-replication/internal/pgtest"
	"terraform-provider-replication/internal/spec"
)

// approve is an apply whose plan has just shown the drift.
func (w *world) approve(t spec.Table) {
	w.t.Helper()
	_, err := w.engine.ApplyTable(w.t.Context(), w.policy.ID(), t, install.Intent{Drift: strings.Split(w.drift(t.Target.String()), "; ")})
	pgtest.Must(w.t, err)
}

func TestSchemaChangesArriveWithNoApply(t *testing.T) {
	t.Parallel()
	forEachMethod(t, func(w *world, method spec.Method) {
		w.source.Exec(`create type e as enum ('b', 'd'); create table t (id int primary key, cents int not null, old_name varchar(3), e e[]);
			insert into t values (1, 250, 'x', '{b}')`)
		w.create(table("t", method))
		for _, step := range []string{
			"alter table t add tier text not null default 'basic'",
			"alter table t add token uuid default gen_random_uuid()",
			"alter table t rename old_name to new_name",
			"alter table t alter cents type int using cents * 10",
			"alter table t alter cents drop not null; insert into t (id) values (2)",
			"alter table t alter id type bigint, alter new_name type text; insert into t (id, new_name) values (5000000000, 'longer')",
			"alter type e add value 'c' before 'd'; alter type e add value 'a' before 'b'",
			"update t set e = '{a,c}' where id = 2; alter type e rename value 'b' to 'bee'",
			"alter table t rename tier to x; alter table t rename new_name to tier; alter table t rename x to new_name",
			"create domain qty as int check (value > 0); alter table t add q qty default 4",
		} {
			w.source.Exec(step)
			want(w.t, "drift before "+step+" is followed", w.drift("t"), "")
			w.scheduled()
			w.target.WantEqual(w.source, "t")
		}
		w.target.Want("select enum_range(null::e)", "{a,bee,b,c,d}")
		w.target.Want(columnsOfT, w.source.Text(columnsOfT))
		w.source.Exec("alter table t rename id to ident; update t set cents = 1")
		w.converge("t")
	})
}

func TestAnExistingTargetFollowsToo(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.source.Exec(people)
	w.target.Exec("create table t (own text not null default 'own', id int primary key, name text not null, city text not null, n int)")
	w.create(table("t", spec.Trigger))
	// Someone has made one of the changes on the target already.
	w.target.Exec("alter table t rename n to m")
	w.source.Exec("alter table t rename n to m; alter table t drop name, add tier int default 3; insert into t values (3, 'bern')")
	w.sync()
	w.target.Want("table t order by id", "own,1,ann,oslo,1,3 own,2,bob,rome,2,3 own,3,,bern,,3")
	w.target.Want("select attnotnull from pg_attribute where attrelid = 't'::regclass and attname in ('own', 'city')", "t t")
}

func TestADroppedColumnKeepsItsValuesOnTheTarget(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.source.Exec(people)
	w.create(table("t", spec.Trigger))
	w.source.Exec("alter table t drop name; insert into t values (3); update t set n = 0")
	w.sync()
	w.target.Want("select name from t order by id", "ann bob ")
	w.source.Exec("alter table t rename city to name")
	w.sync()
	w.target.Want("select name, name_dropped_1 from t order by id", "oslo,ann rome,bob ,")
	w.wantSettled()
}

func TestOldRowsGetANewColumnsValuesInEveryMode(t *testing.T) {
	t.Parallel()
	for _, mode := range []spec.Mode{spec.Upsert, spec.InsertOnly, spec.SoftDelete, spec.Append, spec.History} {
		t.Run(string(mode), func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.source.Exec(people)
			w.create(defined(spec.Trigger, mode))
			w.source.Exec("alter table t add tier text default 'basic'")
			w.scheduled()
			w.target.Want("select id, tier from t order by id", "1,basic 2,basic")
			w.wantSettled()
			want(t, "the reason to compare again", w.scheduled().Compared, "")
		})
	}
}

func TestAChangeThatWouldLoseDataStopsOnlyItsTable(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.source.Exec(people + "create table u (id int primary key)")
	w.create(table("t", spec.Trigger))
	w.create(table("u", spec.Trigger))
	before := w.target.Checksum("t")
	w.source.Exec("alter table t add more int, alter n type float4 using n / 2.0; insert into u values (1)")
	wantPhrases(t, w.drift("t"), "column n", "cannot hold every real")
	_, err := w.try(syncAll)
	wantError(t, err, "public.t", "ALTER COLUMN n TYPE real")
	w.target.WantEqual(w.source, "u")
	w.target.WantChecksum("t", before)
	w.target.Exec("alter table t alter n type real")
	w.converge("t")
}

func TestStopHoldsOnAnyChangeUntilAnApply(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.source.Exec("create type e as enum ('a');" + people + "alter table t add e e")
	definition := watermarked("t")
	definition.OnSchemaChange = spec.Stop
	w.create(definition)
	for step, cause := range map[string]string{
		"alter table t add tier int default 1": "column tier was added", "alter table t rename city to town": "column city was renamed to town",
		"alter table t alter n type bigint": "column n changed from integer to bigint", "alter type e add value 'b'": "other labels",
	} {
		w.source.Exec(step)
		wantPhrases(t, w.drift("t"), cause)
		_, err := w.try(syncAll)
		wantError(t, err, cause, "terraform apply")
		w.update(definition)
		w.target.WantEqual(w.source, "t")
		w.wantSettled()
	}
}

func TestANewColumnOfAMaskedTableWaitsForAPlanThatShowsIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.source.Exec(people)
	definition := defined(spec.Trigger, spec.Mirror, shaped(spec.Shaping{Masks: map[string]string{"name": "'x'"}}))
	w.create(definition)
	w.source.Exec("alter table t add tier text default 'basic', add ssn text default 'SECRET'; update t set n = 0")
	w.sync()
	w.update(definition)
	w.target.Want("table t order by id", "1,x,oslo,0 2,x,rome,0")
	wantPhrases(t, w.drift("t"), "new column tier is held back", "new column ssn is held back")

	definition.ExcludeColumns = []string{"ssn"}
	w.approve(definition)
	w.target.Want("table t order by id", "1,x,oslo,0,basic 2,x,rome,0,basic")
	w.wantSettled()
}

func TestARenamedHiddenColumnStaysHidden(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.source.Exec(people)
	definition := defined(spec.KeyBatch, spec.Mirror, shaped(spec.Shaping{Where: "n > 0", ExcludeColumns: []string{"city"}, Masks: map[string]string{"name": "length(name)::text"}}))
	definition.KeyColumns = []string{"id"}
	w.create(definition)
	w.source.Exec("alter table t rename city to town; alter table t rename name to who; alter table t rename n to m; alter table t rename id to k; update t set m = m + 1")
	for _, step := range []func(){func() { w.sync() }, func() { w.approve(definition) }, func() { w.destroy("t"); w.create(definition) }} {
		step()
		w.target.Want("select row_to_json(t) from t order by k", `{"k":1,"who":"3","m":2} {"k":2,"who":"3","m":3}`)
		w.wantSettled()
	}

	// A table that is made anew has no numbers to go by, so a name that is not known is held back.
	w.source.Exec("create table n as select k, who, town as place, m from t; drop table t; alter table n rename to t")
	w.sync()
	w.target.Want(columnsOfT, "k,integer who,text m,integer")
	wantPhrases(t, w.drift("t"), "new column place is held back")
}
