package engine_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"terraform-provider-replication/internal/pgtest"
	"terraform-provider-replication/internal/spec"
)

// forest is random tables g0, g1 and so on, whose foreign keys point at earlier tables or at their own.
// It works out their closure by brute force.
type forest struct {
	random *rand.Rand
	tables []*tree
}

type tree struct {
	name                   string
	restricted, replicated bool
	links                  []link
	rows                   map[int]*leaf
}

// A link is into the key (id), the unique index (code) or the unique index (id, code). code is id + 100.
type link struct {
	parent   int
	into     string
	nullable bool
}

type leaf struct {
	site int
	// parents has an id for each link, or 0 for NULL.
	parents []int
}

func newForest(random *rand.Rand) *forest {
	f := &forest{random: random}
	for i := range 6 {
		t := &tree{name: fmt.Sprint("g", i), restricted: i == 0 || random.IntN(5) == 0, replicated: random.IntN(5) > 0 || i == 5, rows: map[int]*leaf{}}
		for range random.IntN(3) + min(i, 1) {
			l := link{parent: random.IntN(i + 1), into: []string{"id", "code", "id, code"}[random.IntN(3)]}
			l.nullable = l.parent == i || random.IntN(2) == 0
			t.links = append(t.links, l)
		}
		f.tables = append(f.tables, t)
	}
	return f
}

func (l link) columns(n int) string {
	return strings.NewReplacer("id", fmt.Sprint("id", n), "code", fmt.Sprint("code", n)).Replace(l.into)
}

func (l link) values(id int) string {
	if id == 0 {
		return strings.NewReplacer("id", "null", "code", "null").Replace(l.into)
	}
	return strings.NewReplacer("id", fmt.Sprint(id), "code", fmt.Sprint(id+100)).Replace(l.into)
}

// ddl leaves out, for the target, the tables that are not replicated and the keys into them.
func (f *forest) ddl(target bool) string {
	var statements []string
	for _, t := range f.tables {
		parts := []string{"id int primary key, code int unique, site int, unique (id, code)"}
		for n, l := range t.links {
			for column := range strings.SplitSeq(l.columns(n), ", ") {
				parts = append(parts, column+" int"+map[bool]string{false: " not null"}[l.nullable])
			}
			if !target || f.tables[l.parent].replicated {
				parts = append(parts, fmt.Sprintf("foreign key (%s) references g%d (%s)", l.columns(n), l.parent, l.into))
			}
		}
		if !target || t.replicated {
			statements = append(statements, fmt.Sprintf("create table %s (%s)", t.name, strings.Join(parts, ", ")))
		}
	}
	return strings.Join(statements, "; ")
}

// edit inserts, changes or deletes a random row, and returns that as SQL. It is empty if a foreign key forbids it.
func (f *forest) edit() string {
	i, id := f.random.IntN(len(f.tables)), 1+f.random.IntN(8)
	t := f.tables[i]
	if f.random.IntN(5) == 0 {
		for _, other := range f.tables {
			for _, row := range other.rows {
				for n, l := range other.links {
					if l.parent == i && row.parents[n] == id {
						return ""
					}
				}
			}
		}
		delete(t.rows, id)
		return fmt.Sprintf("delete from %s where id = %d", t.name, id)
	}
	row := &leaf{site: min(f.random.IntN(4), 1)}
	columns, values := []string{"site"}, []string{fmt.Sprint(row.site)}
	for n, l := range t.links {
		choices := slices.Sorted(maps.Keys(f.tables[l.parent].rows))
		if l.nullable {
			choices = append(choices, 0, 0)
		}
		if len(choices) == 0 {
			return ""
		}
		row.parents = append(row.parents, choices[f.random.IntN(len(choices))])
		columns, values = append(columns, l.columns(n)), append(values, l.values(row.parents[n]))
	}
	t.rows[id] = row
	return fmt.Sprintf("insert into %s (id, code, %s) values (%d, %d, %s) on conflict (id) do update set (%[2]s) = row(%[5]s)",
		t.name, strings.Join(columns, ", "), id, id+100, strings.Join(values, ", "))
}

// closure starts from every row, and drops those that fail until none does.
func (f *forest) closure(site int) []map[int]*leaf {
	var members []map[int]*leaf
	for _, t := range f.tables {
		members = append(members, maps.Clone(t.rows))
	}
	for again := true; again; {
		again = false
		for i, t := range f.tables {
			maps.DeleteFunc(members[i], func(_ int, row *leaf) bool {
				fails := t.restricted && row.site != site
				for n, l := range t.links {
					fails = fails || row.parents[n] != 0 && members[l.parent][row.parents[n]] == nil
				}
				again = again || fails
				return fails
			})
		}
	}
	return members
}

func TestTheScopeIsTheClosureOfRandomGraphs(t *testing.T) {
	t.Parallel()
	for n := range uint64(20) {
		t.Run(fmt.Sprint("seed ", pgtest.Seed(), "/", n), func(t *testing.T) {
			t.Parallel()
			newWorld(t).followForest(newForest(rand.New(rand.NewPCG(pgtest.Seed(), n))))
		})
	}
}

func (w *world) followForest(f *forest) {
	w.source.Exec(f.ddl(false))
	w.target.Exec(f.ddl(true))
	edit := func(n int) {
		for range n {
			w.source.Exec(f.edit())
		}
	}
	edit(120)
	site := 1
	for _, t := range f.tables {
		r := spec.Restriction{Table: name(t.name), Where: "site = @site"}
		if f.random.IntN(2) == 0 {
			r = spec.Restriction{Table: r.Table, KeysQuery: "select id from public." + t.name + " where site = @site"}
		}
		if t.restricted {
			w.policy.Restrictions = append(w.policy.Restrictions, r)
		}
	}
	w.policy.Parameters = spec.Parameters{"site": "1"}
	w.updatePolicy()
	for _, i := range f.random.Perm(len(f.tables)) {
		if f.tables[i].replicated {
			w.create(table(f.tables[i].name, everyMethod[f.random.IntN(len(everyMethod))]))
		}
	}
	for round := range 10 {
		for i, members := range f.closure(site) {
			if t := f.tables[i]; t.replicated {
				ids := strings.ReplaceAll(strings.Trim(fmt.Sprint(slices.Sorted(maps.Keys(members))), "[]"), " ", ",")
				w.target.Want("table "+t.name+" order by id", w.source.Text(fmt.Sprintf("select * from %s where id = any('{%s}') order by id", t.name, ids)))
			}
		}
		if edit(8); round == 7 {
			site, w.policy.Parameters = 0, spec.Parameters{"site": "0"}
			w.updatePolicy()
		}
		w.scheduled()
	}
	w.wantSettled()
	w.target.Want("select count(*) <= 12 from replication.members", "t")
}
