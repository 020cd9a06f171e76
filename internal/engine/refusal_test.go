package engine_test

import (
	"strings"
	"testing"

	"terraform-provider-replication/internal/install"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/pgtest"
	"terraform-provider-replication/internal/spec"
)

const objects = `select (select count(*) from pg_class), (select count(*) from pg_type), (select count(*) from pg_attribute), (select count(*) from pg_namespace)`

func TestRefusalsNameCauseAndRemedyAndChangeNothing(t *testing.T) {
	t.Parallel()
	with := func(method spec.Method, edit func(*spec.Table)) spec.Table {
		definition := table("t", method)
		edit(&definition)
		return definition
	}
	cursor := func(method spec.Method, text string) spec.Table {
		return with(method, func(t *spec.Table) { t.Cursor = text })
	}
	key := func(columns ...string) spec.Table {
		return with(spec.Auto, func(t *spec.Table) { t.KeyColumns = columns })
	}
	shape := func(s spec.Shaping) spec.Table { return defined(spec.Auto, spec.Mirror, shaped(s)) }
	mask := func(column, sql string) spec.Table { return shape(spec.Shaping{Masks: map[string]string{column: sql}}) }
	auto, cdc := table("t", spec.Auto), table("t", spec.CDC)
	for what, c := range map[string]struct {
		source, target string
		table          spec.Table
		phrases        []string
	}{
		"missing table":          {"", "", auto, []string{"no such table", `"source"`, "correct source_table"}},
		"another case":           {`create table "T" (id int)`, "", auto, []string{`has public."T"`}},
		"another schema":         {"create schema s; create table s.t (id int)", "", auto, []string{"has s.t"}},
		"no columns":             {"create table t ()", "", auto, []string{"no column"}},
		"rows that are not ours": {plainTable, plainTable, auto, []string{"already has rows", "Empty or drop it"}},
		"target is a view":       {plainTable, "create view t as select 1 id, '' v", auto, []string{"not a table"}},
		"target lacks a column":  {plainTable, "create table t (id int primary key)", auto, []string{"ADD COLUMN v text"}},
		"target is narrower":     {plainTable, "create table t (id int primary key, v varchar(3))", auto, []string{"cannot hold every text", "ALTER COLUMN v TYPE text"}},
		"target would round":     {"create table t (n numeric(8, 3))", "create table t (n numeric(12, 2))", auto, []string{"cannot hold"}},
		"target lacks the key":   {plainTable, "create table t (id int, v text)", auto, []string{"CREATE UNIQUE INDEX ON public.t (id)"}},
		"target needs more":      {plainTable, "create table t (id int primary key, v text, more int not null)", auto, []string{"column more", "DROP NOT NULL"}},
		"target is unlogged":     {plainTable, "create unlogged table t (id int primary key, v text)", auto, []string{"SET LOGGED"}},
		"extension is missing":   {"create extension citext; create table t (v citext)", "", auto, []string{"CREATE EXTENSION citext"}},
		"another composite":      {"create type c as (a int); create table t (v c)", "create type c as (b text)", auto, []string{"public.c", "differs"}},
		"trigger without key":    {"create table t (a int)", "", table("t", spec.Trigger), []string{"no primary key", "full_table"}},
		"trigger on a view":      {"create view t as select 1 id", "", with(spec.Trigger, func(t *spec.Table) { t.KeyColumns = []string{"id"} }), []string{"view", "key_batch"}},
		"unknown key column":     {plainTable, "", key("Id"), []string{`key_columns names "Id"`, "(id, v)"}},
		"repeated key":           {plainTable + "update t set v = 'a'", "", key("v"), []string{"NULL or repeated"}},
		"null key":               {plainTable + "update t set v = null where id = 1", "", key("v"), []string{"NULL or repeated"}},
		"unsortable key":         {"create table t (j json)", "", key("j"), []string{"can be sorted"}},
		"text cursor":            {plainTable, "", cursor(spec.ModifiedAt, "v"), []string{`cursor "v" is text`, "timestamp, date or integer"}},
		"time as a counter":      {plainTable, "", cursor(spec.AutoIncrement, "now()"), []string{"Choose an integer"}},
		"unknown cursor":         {plainTable, "", cursor(spec.AddDate, "created"), []string{`cursor "created"`, "(id, v)"}},
		"two statements":         {plainTable, "", cursor(spec.AddDate, "id); drop table t; select (1"), []string{"not a column or an expression"}},
		"aggregate cursor":       {plainTable, "", cursor(spec.AutoIncrement, "max(id)"), []string{"not a column or an expression"}},
		"watermark on text":      {plainTable + "alter table t add changed_at text", "", watermarked("t"), []string{"needs a plain timestamptz"}},
		"never recheck":          {plainTable, "", with(spec.ModifiedAt, func(t *spec.Table) { t.Recheck = spec.RecheckNever }), []string{"cannot see deletes"}},
		"text partition column":  {plainTable, "", with(spec.Auto, func(t *spec.Table) { t.PartitionColumn = "v" }), []string{"integer, date or time"}},
		"unsplittable view":      {"create view t as select 1 id", "", with(spec.Auto, func(t *spec.Table) { t.Parallelism = 4 }), []string{"Set partition_column"}},
		"where, unknown column":  {plainTable, "", shape(spec.Shaping{Where: "w = 1"}), []string{"where cannot be used", "(id, v)"}},
		"where, not a condition": {plainTable, "", shape(spec.Shaping{Where: "id"}), []string{"not true or false"}},
		"where, unbalanced":      {plainTable, "", shape(spec.Shaping{Where: "id = 1) or (true"}), []string{"syntax error"}},
		"where, two statements":  {plainTable, "", shape(spec.Shaping{Where: "true); drop table t; select (1"}), []string{"where cannot be used"}},
		"where, volatile":        {plainTable, "", shape(spec.Shaping{Where: "random() < 0.1"}), []string{"volatile"}},
		"mask, volatile":         {plainTable, "", mask("v", "(select md5(random()::text))"), []string{"mask of v", "volatile"}},
		"mask, not SQL":          {plainTable, "", mask("v", "hidden"), []string{"mask of v", "'hidden'"}},
		"mask, unknown column":   {plainTable, "", mask("w", "1"), []string{"masks names w", "(id, v)"}},
		"mask on the key":        {plainTable, "", mask("id", "1"), []string{"key column id is masked"}},
		"excluded key":           {plainTable, "", shape(spec.Shaping{Columns: []string{"v"}}), []string{"key column id"}},
		"mistyped exclusion":     {plainTable, "", shape(spec.Shaping{ExcludeColumns: []string{"V"}}), []string{`exclude_columns names "V"`}},
		"two of one name":        {plainTable, "", shape(spec.Shaping{RenameColumns: map[string]string{"v": "id"}}), []string{"two columns named id"}},
		"a mode's own name":      {"create table t (id int primary key, _run_id int)", "", defined(spec.Auto, spec.Append), []string{"two columns named _run_id"}},
		"history without a key":  {"create table t (a int)", "", defined(spec.Auto, spec.History), []string{"no primary key"}},
		"history, unique target": {plainTable, "create table t (id int primary key, v text)", defined(spec.Auto, spec.History), []string{"is unique on the key", "WHERE _valid_to IS NULL"}},
		"snapshot, plain target": {plainTable, "create table t (id int, v text)", defined(spec.Auto, spec.Snapshot), []string{"not partitioned"}},
		"updating the key":       {plainTable, "", defined(spec.Auto, spec.Upsert, written(spec.Writing{UpdateColumns: []string{"id"}})), []string{"never updated"}},
		"ambiguous update_where": {plainTable, "", defined(spec.Auto, spec.Upsert, written(spec.Writing{UpdateWhere: "v <> ''"})), []string{"ambiguous", "source.changed_at"}},
		"log, generated column":  {"create table t (id int primary key, g int generated always as (id) stored)", "", changeLog, []string{"exclude_columns"}},
		"cdc without a key":      {"create table t (a int)", "", cdc, []string{"no primary key"}},
		"cdc, deferrable key":    {"create table t (id int primary key deferrable)", "", cdc, []string{"replica identity", "REPLICA IDENTITY FULL"}},
		"cdc, identity nothing":  {plainTable + "alter table t replica identity nothing", "", cdc, []string{"replica identity"}},
		"cdc, unlogged":          {"create unlogged table t (id int primary key)", "", cdc, []string{"SET LOGGED"}},
		"cdc, full, generated":   {"create table t (id int primary key, g int generated always as (id) stored); alter table t replica identity full", "", cdc, []string{"generated column"}},
		"cdc, future partition":  {"create table t (id int not null unique) partition by list (id)", "", cdc, []string{"new partition", "primary key"}},
	} {
		t.Run(what, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.source.Exec(c.source)
			w.target.Exec(c.target)
			source, target := w.source.Text(objects), w.target.Text(objects)
			_, err := w.tryApply(t.Context(), c.table, true)
			wantError(t, err, append(c.phrases, "public.t: ")...)
			w.source.Want(objects, source)
			w.target.Want(objects, target)
			w.source.WantNothingOfOurs()
			w.target.Want("select count(*) from replication.tables", "0")
		})
	}
}

func TestOneTableAtBothEndsIsRefused(t *testing.T) {
	t.Parallel()
	db, _ := pgtest.Databases(t)
	w := between(t, db, db)
	db.Exec("create table t (id int primary key)")
	_, err := w.tryApply(t.Context(), table("t", spec.Auto), true)
	wantError(t, err, "public.t", "same table", "Set target_table")

	copied := table("t", spec.Auto)
	copied.Target = name("copy.t")
	w.create(copied)
	chained := table("copy.t", spec.Auto)
	chained.Target = name("copy.u")
	w.create(chained)
	db.Exec("insert into t values (1)")
	w.sync()
	w.sync()
	db.Want("table copy.u", "1")
	w.destroy("copy.t")
	w.destroy("copy.u")
	db.Want("select count(*) from pg_class where relname like 'queue%'", "0")
}

func TestATargetTableHasOneOwner(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.source.Exec(plainTable)
	w.create(table("t", spec.Auto))
	_, err := w.tryApply(t.Context(), table("t", spec.Auto), true)
	wantError(t, err, "already replicated", `"target/p/public.t"`)
	wantError(t, install.CreatePolicy(t.Context(), w.engine.Databases, w.policy, install.Memory{}), "already exists", `"target/p"`)

	w.policy.Name = "other"
	pgtest.Must(t, install.CreatePolicy(t.Context(), w.engine.Databases, w.policy, install.Memory{}))
	_, err = w.tryApply(t.Context(), table("t", spec.Auto), true)
	wantError(t, err, `written by policy "p"`)
}

func TestATableThatReplacedOursIsLeftAlone(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.source.Exec(plainTable)
	w.create(table("t", spec.FullTable))
	w.target.Exec("drop table t; create table t (id int primary key, v text); insert into t values (7, 'theirs')")
	_, err := w.try(syncAll)
	wantError(t, err, "not ours")
	_, err = w.tryApply(t.Context(), table("t", spec.FullTable), false)
	wantError(t, err, "already has rows")
	w.target.Want("table t", "7,theirs")
}

func TestConnectionErrorsShowNoPassword(t *testing.T) {
	t.Parallel()
	source, target := pgtest.Databases(t)
	const secret = "hunter2"
	for url, phrases := range map[string][]string{
		strings.Replace(source.URL(), pgtest.Password, secret, 1):        {"password authentication failed", "Correct the user or password"},
		strings.Replace(source.URL(), source.Name, "absent", 1):          {"does not exist", "Create the database"},
		strings.Replace(source.URL(), pgtest.Password, "1/"+secret, 1):   {"percent-encode"},
		strings.Replace(source.URL(), pgtest.Password, secret+"%zz", 1):  {"percent-encode"},
		strings.Replace(source.URL(), "postgres://", "jdbc:mysql://", 1): {"postgres://user:password"},
		"host=127.0.0.1 port=nine password=" + secret:                    {"cannot be read"},
		source.URL() + "&pool_max_conns=1":                               {"at least 3"},
		"":                                                               {"not defined", "REPLICATION_DATABASE_SOURCE"},
	} {
		databases := pg.NewDatabases(map[string]pg.Config{"source": {URL: url}, "target": {URL: target.URL()}})
		err := install.CreatePolicy(t.Context(), databases, spec.Policy{Name: "p", Source: "source", Target: "target"}, install.Memory{})
		databases.Close()
		wantError(t, err, append(phrases, `"source"`)...)
		if strings.Contains(err.Error(), secret) {
			t.Errorf("the error shows the password: %v", err)
		}
		target.WantNothingOfOurs()
	}
}

func TestCDCNeedsTheServersSettings(t *testing.T) {
	t.Parallel()
	for setting, phrase := range map[string]string{
		"wal_level = replica":         `wal_level = logical on database "source" (it is "replica")`,
		"max_slot_wal_keep_size = -1": "ALTER SYSTEM SET max_slot_wal_keep_size",
		"max_replication_slots = 0":   "max_replication_slots",
	} {
		w := between(t, pgtest.Private(t, setting).Database(t), pgtest.Shared(t).Target.Database(t))
		w.source.Exec(plainTable)
		_, err := w.tryApply(t.Context(), table("t", spec.CDC), true)
		wantError(t, err, "public.t", phrase)
		w.source.WantNothingOfOurs()
		w.target.Want("select to_regclass('t')", "")
	}
}

func TestANewerCatalogIsRefused(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.target.Exec("update replication.catalog_version set version = 999")
	_, err := install.Find(t.Context(), w.engine.Databases, w.policy.ID())
	wantError(t, err, "newer release", "Upgrade")
}

func TestAKeyThatStopsIdentifyingRowsFailsTheTable(t *testing.T) {
	t.Parallel()
	for _, bad := range []string{"('a', 2)", "(null, 2)"} {
		forEachMethod(t, func(w *world, method spec.Method) {
			w.source.Exec("create table t (code text, n int); alter table t replica identity full; insert into t values ('a', 1)")
			definition := table("t", method)
			definition.KeyColumns = []string{"code"}
			w.create(definition)
			w.source.Exec("insert into t values " + bad)
			_, err := w.try(syncAll)
			wantError(w.t, err, "public.t", "NULL or repeated")
			w.target.Want("table t", "a,1")
			w.source.Exec("update t set code = 'b' where n = 2")
			w.converge("t")
		})
	}
}
