package engine_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"terraform-provider-replication/internal/engine"
	"terraform-provider-replication/internal/pgtest"
	"terraform-provider-replication/internal/spec"
)

// modelRow is a target row. state is what the mode's own columns say of it.
type modelRow struct {
	id, v int
	state string
}

// model is what a mode must leave on the target, worked out without SQL.
type model struct {
	table spec.Table
	// source maps keys to values, and seen is the part of it that the last sync saw.
	source, seen map[int]int
	rows         []modelRow
	syncs        int
}

const modelFilter = "v % 4 <> 0"

func (m *model) set(id, v int, exists bool) {
	_, existed := m.source[id]
	if m.source[id] = v; !exists {
		delete(m.source, id)
	}
	switch {
	case !m.table.Logs() || m.syncs == 0:
	case exists && existed:
		m.rows = append(m.rows, modelRow{id, v, "update"})
	case exists:
		m.rows = append(m.rows, modelRow{id, v, "insert"})
	case existed:
		m.rows = append(m.rows, modelRow{id, -1, "delete"})
	}
}

func (m *model) sync() {
	m.syncs++
	now := maps.Clone(m.source)
	maps.DeleteFunc(now, func(_, v int) bool { return m.table.Where != "" && v%4 == 0 })
	for _, id := range slices.Sorted(maps.Keys(now)) {
		m.put(id, now[id])
	}
	for id := range m.seen {
		if _, ok := now[id]; !ok {
			m.remove(id)
		}
	}
	m.seen = now
}

func (m *model) last(id int) *modelRow {
	for i, row := range slices.Backward(m.rows) {
		if row.id == id {
			return &m.rows[i]
		}
	}
	return nil
}

func (m *model) put(id, v int) {
	last, add := m.last(id), func(state string) { m.rows = append(m.rows, modelRow{id, v, state}) }
	switch mode := m.table.Mode; {
	case m.table.Logs():
		if m.syncs == 1 {
			add("load")
		}
	case mode == spec.Snapshot:
		add(strconv.Itoa(m.syncs))
	case last == nil, mode == spec.Append && last.v != v, mode == spec.History && last.state != "":
		add("")
	case mode == spec.History && last.v != v:
		last.state = "past"
		add("")
	case mode.Overwrites():
		*last = modelRow{id, v, ""}
	}
}

func (m *model) remove(id int) {
	switch m.table.Mode {
	case spec.Mirror:
		m.rows = slices.DeleteFunc(m.rows, func(row modelRow) bool { return row.id == id })
	case spec.SoftDelete, spec.History:
		m.last(id).state = "past"
	}
}

// query selects the target in the order and form of text.
func (m *model) query() string {
	state, order := "''", "id"
	switch {
	case m.table.Logs():
		return "select id, coalesce(v, -1), _op from t order by _lsn, id"
	case m.table.Mode == spec.SoftDelete:
		state = "case when _deleted_at is not null then 'past' end"
	case m.table.Mode == spec.History:
		state, order = "case when _valid_to is not null then 'past' end", "id, _valid_from"
	case m.table.Mode == spec.Append:
		order = "id, _run_id"
	case m.table.Mode == spec.Snapshot:
		state, order = "dense_rank() over (order by _snapshot_ts)", "id, _snapshot_ts"
	}
	return fmt.Sprintf("select id, v, %s from t order by %s", state, order)
}

func (m *model) text() string {
	rows := slices.Clone(m.rows)
	if !m.table.Logs() {
		slices.SortStableFunc(rows, func(a, b modelRow) int { return a.id - b.id })
	}
	var texts []string
	for _, row := range rows {
		texts = append(texts, fmt.Sprintf("%d,%d,%s", row.id, row.v, row.state))
	}
	return strings.Join(texts, " ")
}

// edit makes one random change to the model, and returns it as SQL.
func (m *model) edit(random *rand.Rand) string {
	const keys = 12
	id, other, v := random.IntN(keys), random.IntN(keys), random.IntN(6)
	old, exists := m.source[id]
	_, taken := m.source[other]
	switch kind := random.IntN(6); {
	case kind == 0:
		m.set(id, 0, false)
		return fmt.Sprintf("delete from t where id = %d", id)
	case kind == 1 && exists && !taken:
		m.set(id, 0, false)
		m.set(other, old, true)
		return fmt.Sprintf("update t set id = %d where id = %d", other, id)
	case kind == 2:
		return fmt.Sprintf("begin; update t set v = 99; delete from t where id = %d; rollback", id)
	}
	m.set(id, v, true)
	return fmt.Sprintf("insert into t values (%d, %d) on conflict (id) do update set v = %[2]d", id, v)
}

func TestEveryMethodAndModeAgreesWithTheModel(t *testing.T) {
	t.Parallel()
	n := uint64(0)
	for _, method := range everyMethod {
		for _, mode := range spec.Modes {
			for _, where := range []string{"", modelFilter} {
				definition := defined(method, mode, shaped(spec.Shaping{Where: where}))
				if n++; definition.Validate() != nil {
					continue
				}
				random := rand.New(rand.NewPCG(pgtest.Seed(), n))
				t.Run(fmt.Sprint(method, "/", mode, "/", where, "/seed ", pgtest.Seed()), func(t *testing.T) {
					t.Parallel()
					newWorld(t).followModel(&model{table: definition, source: map[int]int{}}, random)
				})
			}
		}
	}
}

func (w *world) followModel(m *model, random *rand.Rand) {
	w.source.Exec("create table t (id int primary key, v int not null); insert into t values (100, 1)")
	m.set(100, 1, true)
	for round := range 8 {
		for range 10 {
			w.source.Exec(m.edit(random))
		}
		if round == 0 {
			w.create(m.table)
		} else {
			w.run(engine.Request{Full: random.IntN(4) == 0})
		}
		m.sync()
		w.target.Want(m.query(), m.text())
	}
	w.wantSettled()
	if m.table.Mode == spec.History {
		w.target.Want(`select count(*) from t a join t b using (id) where a._valid_from < b._valid_from and (a._valid_to <= b._valid_from) is not true
			or a._valid_to <= a._valid_from`, "0")
	}

	// A later life finds the table as it was, and adds only what the mode must.
	w.destroy("t")
	w.create(m.table)
	if m.table.Mode == spec.Snapshot {
		m.sync()
	}
	w.target.Want(m.query(), m.text())
}
