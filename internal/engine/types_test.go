package engine_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/spec"
)

// samples has two values of each built-in type, apart by a bar.
var samples = map[string]string{
	"aclitem": "=r/postgres|=w/postgres", "bit": "0|1", "bool": "t|f", "box": "(1,1),(0,0)|(2,2),(0,0)", "bpchar": "a|b ", "bytea": `\x00|`, "char": `a|"`,
	"cid": "1|2", "cidr": "10/8|::/0", "circle": "<(0,0),1>|<(1,1),1>", "date": "infinity|0044-03-15 BC", "float4": "NaN|1e-40", "float8": "-Infinity|0.30000000000000004",
	"inet": "10.0.0.1/8|::1", "int2": "-32768|1", "int4": "-2147483648|1", "int8": "-9223372036854775808|9007199254740993", "int2vector": "1 2|3", "oidvector": "1 2|3",
	"interval": "1 mon -1 day|-00:00:00.000001", "json": `{"a":  1, "a": 2}|null`, "jsonb": `{"a": 1.10}|null`, "jsonpath": "$.a[*] ? (@ > 1)|strict $", "line": "{1,2,3}|{0,1,0}",
	"lseg": "[(0,0),(1,1)]|[(1,0),(1,1)]", "macaddr": "08:00:2b:01:02:03|00:00:00:00:00:00", "macaddr8": "08:00:2b:01:02:03:04:05|00:00:00:00:00:00:00:00", "money": "-1.50|1000",
	"name": "a b|", "numeric": "NaN|1.000", "oid": "4294967295|0", "path": "[(0,0),(1,1)]|((0,0),(1,1))", "pg_lsn": "0/0|FF/FF", "pg_snapshot": "1:5:2|3:3:", "txid_snapshot": "1:5:2|3:3:",
	"point": "(NaN,1)|(0,0)", "polygon": "((0,0),(1,1),(1,0))|((0,0))", "refcursor": "a|b", "text": "NULL|", "tid": "(0,1)|(9,9)", "time": "24:00|00:00:00.000001",
	"timestamp": "-infinity|2021-03-28 02:30", "timestamptz": "infinity|1800-01-01+05:53", "timetz": "01:00+01|00:00+00", "tsquery": "a & !b|a:* <2> c", "tsvector": "a:1A|",
	"uuid": "00000000-0000-0000-0000-000000000000|ffffffff-ffff-ffff-ffff-ffffffffffff", "varbit": "|101", "varchar": " |é", "xid": "3|4", "xid8": "3|4", "xml": "<a/>|text",
	"regclass": "pg_class|pg_type", "regcollation": `"C"|"POSIX"`, "regconfig": "english|simple", "regdictionary": "english_stem|simple", "regnamespace": "public|pg_catalog",
	"regoper": "|/ ~ ||/", "regoperator": "+(int4,int4)|-(int4,int4)", "regproc": "now|pi", "regprocedure": "now()|abs(int4)", "regrole": "postgres|pg_monitor", "regtype": "int4|text[]",
	"int4range": "empty|[1,)", "int8range": "empty|[1,)", "numrange": "(1.0,2]|(,)", "daterange": "[2030-01-01,infinity)|empty", "tsrange": "[2030-01-01,)|empty", "tstzrange": "[2030-01-01,)|empty",
	"int4multirange": "{}|{[1,2),[4,5)}", "int8multirange": "{}|{[1,2)}", "nummultirange": "{}|{[1,2)}", "datemultirange": "{}|{[2030-01-01,)}", "tsmultirange": "{}|{[2030-01-01,)}", "tstzmultirange": "{}|{[2030-01-01,)}",
}

func sample(kind string, n int) string {
	separator := map[bool]string{false: "|", true: " ~ "}[kind == "regoper"]
	return pg.Literal(strings.Split(samples[kind], separator)[n]) + "::pg_catalog." + pg.Ident(kind)
}

func TestEveryBuiltInType(t *testing.T) {
	t.Parallel()
	forEachMethod(t, func(w *world, method spec.Method) {
		kinds := slices.Sorted(maps.Keys(samples))
		// The rest are the server's own, and take no input.
		w.source.Want(`select typname from pg_type where typnamespace = 'pg_catalog'::regnamespace and typtype in ('b', 'r', 'm') and typname !~ '^_'
			and typname <> all('{`+strings.Join(kinds, ",")+`}') and typname !~ '^(gtsvector|pg_(brin.*|node_tree|ndistinct|dependencies|mcv_list))$'`, "")
		var columns []string
		var rows [2][]string
		for _, kind := range kinds {
			columns = append(columns, fmt.Sprintf("v_%s pg_catalog.%q, a_%[1]s pg_catalog.%[2]q[]", kind, kind))
			for n := range rows {
				rows[n] = append(rows[n], fmt.Sprintf("%s, array[%[1]s, null]", sample(kind, n)))
			}
		}
		insert := func(id, n int) string {
			return fmt.Sprintf("insert into t values (%d, %s);", id, strings.Join(rows[n], ", "))
		}
		w.source.Exec("create table t (id int primary key, " + strings.Join(columns, ", ") + ");" + insert(1, 0) + insert(2, 1))
		w.create(table("t", method))
		tables, changes := []string{"t"}, "delete from t;"+insert(1, 1)+insert(3, 0)+"insert into t values (2);"

		// A key takes a table of its own, and up to eight types share one.
		keyable := slices.DeleteFunc(kinds, func(kind string) bool {
			return w.source.Try(fmt.Sprintf("create temp table probe (k pg_catalog.%q primary key) on commit drop", kind)) != nil ||
				method == spec.CDC && (strings.HasPrefix(kind, "reg") || kind == "int2vector" || kind == "oidvector")
		})
		for group := range slices.Chunk(keyable, 8) {
			name := "from_" + group[0]
			var definitions, key, first, moves []string
			for _, kind := range group {
				definitions, key, first = append(definitions, fmt.Sprintf("k_%s pg_catalog.%q", kind, kind)), append(key, "k_"+kind), append(first, sample(kind, 0))
				moves = append(moves, fmt.Sprintf("k_%s = %s", kind, sample(kind, 1)))
			}
			add := fmt.Sprintf("insert into %s values (%s, 0);", name, strings.Join(first, ", "))
			w.source.Exec(fmt.Sprintf("create table %s (%s, v int, primary key (%s)); %s", name, strings.Join(definitions, ", "), strings.Join(key, ", "), add))
			w.create(table(name, method))
			tables, changes = append(tables, name), changes+fmt.Sprintf("update %s set %s;", name, strings.Join(moves, ", "))
		}
		w.target.WantEqual(w.source, tables...)
		w.source.Exec(changes)
		w.converge(tables...)
		w.wantSettled()
	})
}
