package engine_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/pgtest"
	"terraform-provider-replication/internal/spec"
)

// A scenario is a source's life. After the load and after each step, a sync must make the tables equal.
type scenario struct {
	name, setup string
	// table defaults to t.
	table string
	key   []string
	// target prepares the target before the load.
	target string
	// steps run in one session, except for lines that start with "late:", which share another.
	steps []string
	// only and except narrow the methods.
	only, except []spec.Method
}

var (
	keyless  = []spec.Method{spec.FullTable}
	scanning = []spec.Method{spec.FullTable, spec.KeyBatch, spec.ModifiedAt}
)

var scenarios = []scenario{
	{
		name:  "inserts, updates, key changes and deletes",
		setup: "create table t (id int primary key, v text); insert into t select g, 'v' || g from generate_series(1, 50) g",
		steps: []string{
			"insert into t values (51, 'new'); update t set v = null where id < 5; delete from t where id between 10 and 12",
			"update t set id = id + 100 where id % 7 = 0",
			"delete from t where id = 1; insert into t values (999, 'same count')",
			"insert into t values (7, 'brief'); delete from t where id = 7; update t set v = v",
			"insert into t values (2, 'x'), (3000, 'y') on conflict (id) do update set v = excluded.v",
			"delete from t",
		},
	},
	{
		name:  "a transaction that commits after a sync",
		setup: "create table t (id int primary key, n int); insert into t values (1, 0), (2, 0), (3, 0)",
		steps: []string{
			"late: begin; update t set n = 1 where id = 1; savepoint s; insert into t values (4, 4); release s; delete from t where id = 3\nupdate t set n = 2 where id = 2",
			"insert into t values (5, 5)",
			"late: commit",
		},
	},
	{
		name:  "truncate",
		setup: "create table t (id int primary key); insert into t values (1), (2)",
		steps: []string{"begin; insert into t values (5); truncate t; insert into t values (6); commit", "truncate t", "insert into t values (7)"},
	},
	{
		name:  "rewrites that send no row changes",
		setup: "create table t (id int primary key, price int); insert into t values (1, 3), (2, 4)",
		steps: []string{"alter table t alter price type int using price * 100", "update t set price = 1 where id = 1\nvacuum full t", "cluster t using t_pkey; delete from t where id = 2"},
	},
	{
		name:  "composite and text keys",
		setup: `create table t (a text, b int, v text, primary key (b, a)); insert into t values ('', 1, 'empty'), ('NULL', 1, 'word'), ('a,"b"}\', 2, 'odd'), ('é ', 2, 'space')`,
		steps: []string{"update t set v = v || '!'", "update t set a = a || 'x' where b = 2", "delete from t where a = ''; insert into t values (repeat('k', 2500), 3, 'long key')", "update t set b = 3 - b"},
	},
	{
		name: "keys whose text depends on the writer's settings",
		setup: `create table t (d date, f float8, i interval, b bytea, z timestamptz, v int, primary key (d, f, i, b, z));
			insert into t values ('2030-02-03', 0.1::float8 + 0.2, '-1 day +2 hours', '\x00ff5c', '2030-02-03 04:05:06.789+00', 0)`,
		steps: []string{
			"set datestyle = 'SQL, DMY'; set extra_float_digits = -3; set intervalstyle = sql_standard; set bytea_output = escape; set timezone = 'Asia/Kolkata'; update t set v = 1; reset all",
			"set datestyle = 'German'; set timezone = 'America/St_Johns'; update t set d = d + 1; reset all",
		},
	},
	{
		name:  "keys that are equal but spelled differently",
		setup: "create table t (id numeric primary key, v numeric); insert into t values (1.0, 1.0), (2, 2)",
		steps: []string{"update t set v = 1.00 where id = 1", "update t set id = 1.000 where id = 1", "update t set id = 1 where id = 1; update t set id = 2.0 where id = 2", "delete from t where id = 1"},
	},
	{
		name: "a citext key", target: "create extension citext",
		setup: "create extension citext; create table t (id citext primary key, v int); insert into t values ('Ann', 1), ('bob', 2)",
		steps: []string{"update t set id = 'ANN' where id = 'ann'", "update t set id = 'Bob', v = 3 where v = 2", "delete from t where v = 1"},
	},
	{
		name:  "a key of a domain over an enum, and of char",
		setup: "create type e as enum ('b', 'a'); create domain d as e; create table t (k d, c char(4), v int, primary key (k, c)); insert into t values ('a', 'x', 1), ('b', 'y ', 2)",
		steps: []string{"update t set v = v + 1", "update t set c = 'z' where v = 2", "delete from t where v = 3"},
	},
	{
		name: "an array key", except: []spec.Method{spec.CDC},
		setup: "create table t (path int[] primary key, v int); insert into t values ('{}', 0), ('{1,2}', 1), ('{{1},{NULL}}', 2)",
		steps: []string{"update t set v = v + 1", "update t set path = '{9}' where v = 1; delete from t where v = 3"},
	},
	{
		name: "a unique index for a key", except: []spec.Method{spec.CDC},
		setup: "create table t (maybe int unique, code text not null, v int); create unique index on t (code) include (v); insert into t values (null, 'a', 1), (null, 'b', 2)",
		steps: []string{"update t set v = 9 where code = 'a'; delete from t where code = 'b'"},
	},
	{
		name: "key_columns without an index", key: []string{"code"},
		setup: "create table t (code text, v int); alter table t replica identity full; insert into t values ('a', 1), ('b', 2)",
		steps: []string{"update t set code = 'c' where v = 1; insert into t values ('d', 4)", "delete from t where v = 2"},
	},
	{
		name:  "a table that is all key",
		setup: "create table t (a int, b int, primary key (a, b)); insert into t values (1, 2), (3, 4)",
		steps: []string{"update t set b = 6 - b", "insert into t values (5, 6); delete from t where a = 1"},
	},
	{
		name: "no key, equal rows and types without equality", only: keyless,
		setup: `create table t (a int, note text, doc json, at point); insert into t select 1, null, '{"k":  1}', '(1,2)' from generate_series(1, 4)`,
		steps: []string{"update t set a = 2 where ctid = '(0,1)'", "delete from t where ctid = '(0,2)'", "insert into t table t", "truncate t"},
	},
	{
		name: "rows that trade values", only: scanning,
		setup: "create table t (id int primary key, a bigint, b bigint); insert into t values (1, 1, 2), (2, 3, 4)",
		steps: []string{"update t set a = 4 - a", "update t set a = b, b = a", "update t set a = 4294967296 * a"},
	},
	{
		name: "a view without a key", table: "v", only: keyless,
		setup: "create table t (id int, n int); insert into t values (1, 1), (1, 2); create view v as select id, sum(n) from t group by id",
		steps: []string{"insert into t values (2, 5), (1, 1)", "truncate t"},
	},
	{
		name: "a view with key_columns", table: "v", key: []string{"id"}, only: scanning,
		setup: "create table t (id int, n int); insert into t values (1, 1), (1, 2); create view v as select id, sum(n) from t group by id",
		steps: []string{"insert into t values (2, 5), (1, 1)", "delete from t where id = 1"},
	},
	{
		name: "a materialized view", table: "v", key: []string{"id"}, only: scanning,
		setup: "create table t (id int, n int); insert into t values (1, 1), (2, 2); create materialized view v as table t; create unique index on v (id)",
		steps: []string{"update t set n = 5 where id = 1; refresh materialized view v", "delete from t where id = 2; update t set n = 6; refresh materialized view concurrently v"},
	},
	{
		name: "partitions that come and go",
		setup: `create table t (id int primary key, v text) partition by range (id);
			create table low partition of t for values from (0) to (100); insert into t values (1, 'a'), (2, 'b');
			create table old (v text, id int not null); insert into old values ('from before', 201);
			create table twin (id int not null, v text); insert into twin values (201, 'same key')`,
		steps: []string{
			"create table mid partition of t for values from (100) to (200); update t set id = 101 where id = 1",
			"update mid set v = 'direct'",
			"alter table t attach partition old for values from (200) to (300)",
			"update t set v = 'reordered columns' where id = 201",
			"alter table t detach partition old; alter table t attach partition twin for values from (200) to (300)",
			"truncate low",
			"alter table t detach partition mid; update mid set v = 'while away'; alter table t attach partition mid for values from (100) to (200)",
			"drop table mid",
		},
	},
	{
		name: "one partition, written through its parent", table: "low",
		setup: "create table t (id int primary key, v text) partition by range (id); create table low partition of t for values from (0) to (9); create table high partition of t default",
		steps: []string{"insert into t values (1, 'a'), (2, 'b'), (50, 'c')", "update t set id = 60 where id = 1; update t set id = 5 where id = 50"},
	},
	{
		name:  "a table that is a partition or child for a while",
		setup: "create table t (id int primary key, v int); create table whole (id int, v int) partition by list (id); create table parent (id int, v int); insert into t values (1, 1)",
		steps: []string{
			"alter table whole attach partition t default; update whole set v = 2; alter table whole detach partition t",
			"alter table t inherit parent; update parent set v = 3; alter table t no inherit parent",
			"alter table t inherit parent",
			"update parent set v = 4",
		},
	},
	{
		name: "an inheritance parent", table: "only t",
		setup: "create table t (id int primary key, v text); create table child (more int) inherits (t); insert into t values (1, 'own'); insert into child values (1, 'child', 0), (2, 'child', 0)",
		steps: []string{"update child set v = 'changed'", "update t set v = v || '!'", "delete from child"},
	},
	{
		name: "large values that an update leaves alone",
		setup: `create table t (id int primary key, n int, big text); alter table t alter big set storage external;
			insert into t select g, 0, repeat(md5(g::text), 400) from generate_series(1, 3) g`,
		steps: []string{"update t set n = 1 where id = 1; update t set id = 12 where id = 2; update t set big = null where id = 3; update t set n = 2 where id = 3"},
	},
	{
		name:  "generated and identity columns",
		setup: "create table t (id int generated always as identity primary key, square int generated always as (n * n) stored, n int, s serial); insert into t (n) values (2)",
		steps: []string{"update t set n = 3; insert into t (n) values (4)"},
	},
	{
		name: "values at the edges of their types",
		setup: `create table t (id int primary key, z timestamptz, d date, tm time, f float8, n numeric, b bytea, s text, j jsonb, x xml, m money, bits bit(3), r int4range, a text[], c "char", v tsvector, i inet);
			insert into t values
			(1, '-infinity', 'infinity', '24:00', 'NaN', 'NaN', '\x005c27ff', '', 'null', '<a/>b', 1.5, '101', 'empty', '{NULL,"NULL",""}', 'x', 'a:1', '10.0.0.1'),
			(2, '0100-01-01 BC', '4700-01-01 BC', '00:00', '-0', 1e-30, '', '\N', '{"a": 1.10}', null, -1, null, '[1,)', '[2:3]={a,b}', null, '', '::1/64'),
			(3, '294000-01-01', null, null, '-Infinity', 'Infinity', null, E'\t\r\n\\.\n', null, null, null, null, null, '{}', null, null, null)`,
		steps: []string{"update t set id = id + 10", "update t set f = 0, j = '{\"a\": 1.1}' where id = 12"},
	},
	{
		name:  "types without a portable binary form",
		setup: "create table t (id int primary key, acl aclitem[], rel regclass, o oid); insert into t values (1, '{=r/postgres}', 'pg_class', 7)",
		steps: []string{"insert into t values (2, null, 't', 8); update t set rel = 'pg_proc' where id = 1"},
	},
	{
		name: "nested types of the source's own",
		setup: `create schema kinds; create type kinds.grade as enum ('low', 'it''s high');
			create function kinds.fine(int) returns bool language sql return $1 < 99;
			create domain kinds.count as int check (value > 0) check (kinds.fine(value));
			create type kinds.entry as (n kinds.count, grades kinds.grade[]); create type kinds.span as range (subtype = float8);
			create domain kinds.code as varchar(3) not null;
			create table t (id int primary key, entries kinds.entry[], one kinds.entry, span kinds.span_multirange, code kinds.code);
			insert into t values (1, array[row(1, '{low}')::kinds.entry, row(null, null)::kinds.entry, null], row(null, null), '{[1,2)}', 'abc')`,
		steps: []string{"insert into t values (2, '{}', row(2, '{\"it''s high\"}'), '{}', ''); update t set one = null where id = 1"},
	},
	{
		name: "names that need quoting", table: `"A.b"."it's ""x"" $$ %s \"`,
		setup: `create schema "A.b"; create table "A.b"."it's ""x"" $$ %s \" ("from" int, "K'1 $1" text, keys int, s int, t int, c0 int, "%d" text, primary key ("from", "K'1 $1", keys));
			create view t as table "A.b"."it's ""x"" $$ %s \"; insert into t values (1, 'a', 1, 2, 3, 4, 'b')`,
		steps: []string{`update t set "%d" = 'c'`, `update t set keys = 5`},
	},
	{
		name: "a name of the greatest length", table: strings.Repeat("ü", 31) + "x",
		setup: "create table " + strings.Repeat("ü", 31) + "x (id int primary key); create view t as table " + strings.Repeat("ü", 31) + "x",
		steps: []string{"insert into t values (1)"},
	},
	{
		name:  "a session in the replica role",
		setup: "create table t (id int primary key)",
		steps: []string{"set session_replication_role = replica; insert into t values (1); reset all"},
	},
	{
		name:  "asynchronous commits",
		setup: "create table t (id int primary key)",
		steps: []string{"set synchronous_commit = off; insert into t values (1)", "insert into t values (2)"},
	},
	{
		name:  "a source table that is replaced",
		setup: "create table t (id int primary key, v int); insert into t values (1, 1), (2, 2); create table next (like t including all); insert into next values (2, 20), (3, 30)",
		steps: []string{"alter table t rename to former; alter table next rename to t", "update t set v = 0"},
	},
	{
		name: "values swapped within the target's unique index", target: "create table t (id int primary key, seat text not null unique)",
		setup: "create table t (id int primary key, seat text not null); insert into t select g, 's' || g from generate_series(1, 20000) g",
		steps: []string{
			"update t set seat = case id when 1 then 's2' else 's1' end where id < 3",
			"delete from t where id = 20000; insert into t values (0, 's20000')",
			"update t set seat = 's' || 20000 - id",
		},
	},
	{
		name: "a keyless source and a target with a unique index", only: keyless, target: "create table t (a int unique, b int)",
		setup: "create table t (a int, b int); insert into t select g, 0 from generate_series(1, 9000) g",
		steps: []string{"update t set b = 1"},
	},
	{
		name: "cascades, and the application's own triggers",
		setup: `create table up (id int primary key); create table t (id int primary key references up on update cascade on delete cascade, boss int references t on delete set null, n int);
			create function bump() returns trigger language plpgsql as 'begin update t set n = n + 1 where id = 4; return null; end';
			create trigger bump after delete on t for each row execute function bump();
			insert into up select generate_series(1, 4); insert into t values (1, null, 0), (2, 1, 0), (3, 1, 0), (4, null, 0)`,
		steps: []string{"update up set id = 30 where id = 3", "delete from up where id = 1", "truncate up cascade"},
	},
	{
		name: "a deferrable key whose values are swapped", except: []spec.Method{spec.CDC},
		setup: "create table t (id int primary key deferrable, v text); insert into t values (1, 'a'), (2, 'b'), (3, 'c')",
		steps: []string{"update t set id = id + 1", "begin; set constraints all deferred; insert into t values (2, 'twin'); delete from t where v = 'a'; commit"},
	},
	{
		name:  "several changes in one statement",
		setup: "create table t (id int primary key, v int); insert into t values (1, 1), (2, 2), (3, 3)",
		steps: []string{
			"with gone as (delete from t where id = 1 returning v), changed as (update t set v = 0 where id = 2) insert into t select 4, v from gone",
			`do $$ begin if current_setting('server_version_num')::int >= 150000 then execute 'merge into t using (values (2), (3), (5)) s (id) on t.id = s.id ` +
				`when matched and t.id = 2 then delete when matched then update set id = 6 when not matched then insert values (s.id, 5)'; end if; end $$`,
			"copy t from program 'echo 7,7' (format csv)",
		},
	},
	{
		name:  "the most columns that a table can have",
		setup: "do $$ begin execute (select 'create table t (id int primary key, ' || string_agg('c' || n || ' int2', ', ') || ')' from generate_series(2, 1600) n); end $$; insert into t (id, c1600) values (1, 1), (2, 2)",
		steps: []string{"update t set c1599 = 5 where id = 1; delete from t where id = 2"},
	},
	{
		name:  "a value that is larger than a batch",
		setup: "create table t (id int primary key, b bytea); insert into t values (1, 'small')",
		steps: []string{"insert into t values (2, convert_to(repeat('z', 20 << 20), 'UTF8')), (3, 'small')", "delete from t where id = 2"},
	},
	{
		name: "a table with dropped columns, a collation and an exclusion constraint",
		setup: `create table t (gone int, id text collate "POSIX" primary key, went text, span int4range, exclude using gist (span with &&));
			alter table t drop gone, drop went; insert into t values ('a', '[1,2)'), ('B', '[2,3)')`,
		steps: []string{"update t set span = '[5,6)' where id = 'a'; update t set span = '[1,2)', id = 'b' where id = 'B'"},
	},
	{
		name: "an unlogged source", except: []spec.Method{spec.CDC},
		setup: "create unlogged table t (id int primary key); insert into t values (1)",
		steps: []string{"insert into t values (2)", "alter table t set logged; delete from t where id = 1"},
	},
	{
		name: "a partitioned target",
		target: `create table t (id int primary key, v int) partition by hash (id);
			create table t0 partition of t for values with (modulus 2, remainder 0); create table t1 partition of t for values with (modulus 2, remainder 1)`,
		setup: "create table t (id int primary key, v int); insert into t select g, g from generate_series(1, 20) g",
		steps: []string{"delete from t where id < 4; update t set v = 0 where id > 15; insert into t values (30, 1)"},
	},
}

func TestEveryMethodConverges(t *testing.T) {
	t.Parallel()
	for _, s := range scenarios {
		for _, method := range everyMethod {
			if s.only != nil && !slices.Contains(s.only, method) || slices.Contains(s.except, method) {
				continue
			}
			t.Run(s.name+"/"+string(method), func(t *testing.T) {
				t.Parallel()
				s.run(newWorld(t), method)
			})
		}
	}
}

func (s scenario) run(w *world, method spec.Method) {
	from := cmp.Or(s.table, "t")
	w.source.Exec(s.setup)
	w.target.Exec(s.target)
	definition := table(strings.TrimPrefix(from, "only "), method)
	definition.KeyColumns = s.key
	w.create(definition)
	w.target.WantEqual(w.source, from)
	want(w.t, "drift after the load", w.drift(definition.Target.String()), "")

	late := w.source.Session()
	for _, step := range s.steps {
		for line := range strings.Lines(step) {
			if sql, ok := strings.CutPrefix(line, "late:"); ok {
				late.Exec(sql)
			} else {
				w.source.Exec(line)
			}
		}
		w.converge(from)
	}
	want(w.t, "what a sync with no changes wrote", w.sync().Counts, catalog.Counts{})
	verified, err := w.engine.Verify(w.t.Context(), w.stored(), nil, false)
	pgtest.Must(w.t, err)
	found := verified.Tables[0]
	want(w.t, "verify's error", found.Error, "")
	want(w.t, "rows that verify calls unequal", found.Faults()+found.InFlight, 0)

	before := w.target.Checksum(from)
	w.destroy(definition.Target.String())
	if w.policy.Directory == "" {
		w.source.WantNothingOfOurs()
	}
	want(w.t, "the target after destroy", w.target.Checksum(from), before)
}
