package engine_test

import (
	"context"
	"strings"
	"testing"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/pgtest"
	"terraform-provider-replication/internal/progress"
	"terraform-provider-replication/internal/spec"
)

const manyRows = "create table t (id int primary key, n int) with (fillfactor = 90); insert into t select g, 0 from generate_series(1, 40000) g;"

// tripwire calls trip whenever a load has read more rows.
type tripwire struct {
	progress.Task
	trip func()
	hog  *pg.Lease
}

func (w tripwire) Done() { w.hog.Release() }

func (w tripwire) Add(int64) { w.trip() }

func (w *world) duringLoad(trip func()) {
	w.engine.Progress = func(label string, total int64) progress.Task {
		if strings.HasSuffix(label, " load") {
			// With oneAtATime this leaves no connection for a second reader.
			hog, err := w.engine.Databases.Lease(w.t.Context(), "source", "source")
			pgtest.Must(w.t, err)
			return tripwire{quiet(label, total), trip, hog}
		}
		return quiet(label, total)
	}
}

// oneAtATime gives the table eight chunks, and the policy three connections to its source.
func (w *world) oneAtATime(definition spec.Table) spec.Table {
	w.connect(w.source.URL()+"&pool_max_conns=3", w.target.URL())
	definition.Parallelism = 8
	return definition
}

// interrupt stops a create once three chunks are done.
func (w *world) interrupt(definition spec.Table) {
	ctx, cancel := context.WithCancel(w.t.Context())
	defer cancel()
	w.duringLoad(func() {
		if w.target.Text("select count(rows_copied) from replication.chunks") == "3" {
			cancel()
		}
	})
	_, err := w.tryApply(ctx, definition, true)
	wantError(w.t, err, "public.t", "Apply again to resume")
	w.engine.Progress = quiet
	w.source.WantNothingOfOurs()
}

func TestAnInterruptedLoadResumes(t *testing.T) {
	t.Parallel()
	// Rows move between chunks that are done and chunks that are not, in both directions.
	const churn = `delete from t where id between 100 and 2000 or id between 39000 and 39100; update t set n = 1 where id % 9 = 0;
		update t set id = -id where id between 30000 and 30500`
	for what, c := range map[string]struct{ target, between string }{
		"nothing changes":    {},
		"rows move":          {between: churn},
		"table is rewritten": {between: churn + "; cluster t using t_pkey"},
		"target has its key": {target: "create table t (id int primary key, n int)", between: "update t set n = 2 where id between 2 and 9000"},
	} {
		t.Run(what, func(t *testing.T) {
			t.Parallel()
			forEachMethod(t, func(w *world, method spec.Method) {
				w.source.Exec(manyRows)
				w.target.Exec(c.target)
				definition := w.oneAtATime(table("t", method))
				w.interrupt(definition)
				const first = "select xmin from t where id = 1"
				copied := w.target.Text(first)
				w.source.Exec(c.between)
				w.create(definition)
				w.target.WantEqual(w.source, "t")
				if what != "table is rewritten" {
					w.target.Want(first, copied)
				}
				want(w.t, "drift", w.drift("t"), "")
				w.source.Exec("update t set n = 7 where id = 1")
				want(w.t, "updated", w.converge("t").Updated, 1)
			})
		})
	}
}

func TestAnInterruptedKeylessLoadResumes(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.source.Exec(manyRows + "alter table t drop constraint t_pkey")
	definition := w.oneAtATime(table("t", spec.Auto))
	w.interrupt(definition)
	w.source.Exec("update t set n = n where id < 9000")
	w.create(definition)
	w.target.WantEqual(w.source, "t")
}

func TestWritesDuringALoadArriveWithTheNextSync(t *testing.T) {
	t.Parallel()
	forEachMethod(t, func(w *world, method spec.Method) {
		w.source.Exec(manyRows)
		before := w.source.Checksum("t")
		definition := w.oneAtATime(table("t", method))
		w.duringLoad(func() {
			w.source.Exec("update t set id = id + 100000 where id = (select min(id) from t); update t set n = n + 1 where id % 500 = 0")
		})
		w.create(definition)
		want(w.t, "the loaded table", w.target.Checksum("t"), before)
		w.converge("t")
	})
}

func TestASplitReadHasEveryRowOnce(t *testing.T) {
	t.Parallel()
	for column, values := range map[string]string{
		"":          "(null::int)",
		"int8":      "(null), (-9223372036854775808), (9223372036854775807)",
		"smallint":  "(null::int), (-32768), (32767)",
		"date":      "(null), ('infinity'), ('-infinity'), ('4000-01-01 BC'), ('5000000-01-01'), ('2020-01-01')",
		"timestamp": "(null), ('infinity'), ('2020-01-01'), ('2020-01-01 00:00:00.000003')",
		"time":      "(null), ('00:00'), ('24:00'), ('12:00')",
	} {
		t.Run(column, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			definition := table("v", spec.FullTable)
			definition.Parallelism, definition.PartitionColumn = 3, "c"
			if column == "" {
				definition.Source, definition.Target, definition.PartitionColumn, column = name("t"), name("t"), "", "int"
			}
			w.source.Exec(`create table t (id int, c ` + column + `) partition by list ((id % 2));
				create table even partition of t for values in (0); create table odd partition of t for values in (1); create view v as table t;
				insert into t select g, c::` + column + ` from generate_series(1, 2000) g, (values ` + values + `) v (c)`)
			w.create(definition)
			w.target.WantEqual(w.source, definition.Source.String())
			w.target.Want("select count(distinct xmin::text) > 1 from "+definition.Source.String(), "t")
			w.source.Exec("delete from t where id = 7; update t set id = 9999 where id = 8")
			w.converge(definition.Source.String())
		})
	}
}

func TestATableThatWasOursIsComparedAndNotReloaded(t *testing.T) {
	t.Parallel()
	forEachMethod(t, func(w *world, method spec.Method) {
		w.source.Exec(plainTable + "insert into t values (3, 'c')")
		w.create(table("t", method))
		w.destroy("t")
		const untouched = "select xmin from t where id = 1"
		before := w.target.Text(untouched)
		w.source.Exec("delete from t where id = 2; update t set v = 'changed' where id = 3")
		w.create(table("t", method))
		w.target.WantEqual(w.source, "t")
		w.target.Want(untouched, before)
	})
}

func TestTheTargetTableGetsTypesNotNullAndKey(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.source.Exec(`create sequence ids; create domain small as int check (value < 10);
		create table t (a varchar(5) collate "POSIX" not null, id bigint default nextval('ids'), s small, primary key (id, a))`)
	w.create(table("t", spec.Auto))
	const shape = `select attname, format_type(atttypid, atttypmod), attnotnull, attcollation::regcollation from pg_attribute where attrelid = 't'::regclass and attnum > 0 order by attnum`
	w.target.Want(shape, w.source.Text(shape))
	w.target.Want("select pg_get_constraintdef(oid) from pg_constraint where conname in ('t_pkey', 'small_check') order by conname", "CHECK ((VALUE < 10)) PRIMARY KEY (id, a)")
}

func TestLargeValuesGetLZ4UnlessTheAdministratorHasChosen(t *testing.T) {
	t.Parallel()
	for setting, compression := range map[string]string{"default": "lz4", "pglz": "pglz"} {
		source, target := pgtest.Databases(t)
		if target.Text("select 'lz4' = any(enumvals) from pg_settings where name = 'default_toast_compression'") != "t" {
			compression = "pglz"
		}
		target.Exec("alter database " + target.Name + " set default_toast_compression to " + setting)
		w := between(t, source, target)
		source.Exec("create table t (id int primary key, body text); insert into t values (1, repeat('a', 10000))")
		w.create(table("t", spec.Trigger))
		source.Exec("insert into t values (2, repeat('b', 10000))")
		w.converge("t")
		target.Want("select distinct pg_column_compression(body) from t", compression)
	}
}
