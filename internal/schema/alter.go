package schema

import (
	"fmt"
	"slices"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/spec"
)

// alteration plans the changes to an existing target table, and keeps table as they will leave it.
type alteration struct {
	*Shape
	has       *present
	table     Relation
	authority Authority
	changes   []Change
}

func (a *alteration) plan() []Change {
	if !a.table.IsTable() {
		return nil
	}
	a.table.Columns = slices.Clone(a.table.Columns)
	if a.authority != ForeignTable {
		a.purge()
		a.rename()
		for i, p := range a.Layout.Columns {
			was := a.was[i]
			changed := was == nil || was.Target != p.Target || was.Type != p.Type || was.NotNull != p.NotNull || was.Mask != p.Mask
			if !p.Dropped && p.Target != "" && (changed || a.authority == MadeTable || a.Layout.Log != a.before.Log) {
				a.fit(a.want(p))
			}
		}
		a.relax()
	}
	a.addMarks()
	return a.changes
}

func (a *alteration) alter(column, cause, action string) {
	a.changes = append(a.changes, Change{Cause: "column " + pg.Spell(column) + " " + cause, SQL: "alter table " + a.table.Name.SQL() + " " + action, Alters: true})
}

func (a *alteration) dropNotNull(c *Column) {
	inKey := slices.ContainsFunc(a.table.Indexes, func(i Index) bool { return i.Primary && slices.Contains(i.Columns, c.Number) })
	if c.NotNull && !inKey {
		a.alter(c.Name, "is NOT NULL only on the target", "alter column "+pg.Ident(c.Name)+" drop not null")
		c.NotNull = false
	}
}

// purge removes the values of columns that have come to be left out, except from a record of the past.
func (a *alteration) purge() {
	const cause = "is no longer replicated"
	for i, p := range a.Layout.Columns {
		was := a.was[i]
		if was == nil || p.Target != "" || a.table.Column(was.Target) == nil {
			continue
		}
		c, rows := a.table.Column(was.Target), "true"
		switch mode := a.Spec.Mode; {
		case mode == spec.Mirror && a.authority == MadeTable:
			a.alter(c.Name, cause, "drop column "+pg.Ident(c.Name))
			a.table.Columns = slices.DeleteFunc(a.table.Columns, func(c Column) bool { return c.Name == was.Target })
			continue
		case mode == spec.Append || mode == spec.Snapshot || c.Generated:
			continue
		case mode == spec.History && a.table.Column(ValidTo) != nil:
			rows = ValidTo + " is null"
		}
		if !c.HasDefault {
			a.dropNotNull(c)
		}
		a.changes = append(a.changes, Change{Cause: "column " + pg.Spell(c.Name) + " " + cause, SQL: fmt.Sprintf("update %s set %s = default where %s", a.table.From(), pg.Ident(c.Name), rows)})
	}
}

// rename goes by way of spare names, since columns may trade theirs.
func (a *alteration) rename() {
	type move struct{ from, to string }
	var moves []move
	for i, p := range a.Layout.Columns {
		if was := a.was[i]; was != nil && p.Target != "" && was.Target != p.Target && a.table.Column(was.Target) != nil {
			moves = append(moves, move{was.Target, p.Target})
		}
	}
	// A column that someone has already given the new name is used as it is.
	all := slices.Clone(moves)
	moves = slices.DeleteFunc(moves, func(m move) bool {
		return a.table.Column(m.to) != nil && !slices.ContainsFunc(all, func(other move) bool { return other.from == m.to })
	})
	step := func(m move, from, to string) {
		a.alter(m.from, "is to be renamed "+pg.Spell(m.to), "rename column "+pg.Ident(from)+" to "+pg.Ident(to))
		a.table.Column(from).Name = to
	}
	for i, m := range moves {
		if len(moves) > 1 {
			step(m, m.from, fmt.Sprint("replication ", i))
		}
	}
	for i, m := range moves {
		if len(moves) > 1 {
			step(m, fmt.Sprint("replication ", i), m.to)
		} else {
			step(m, m.from, m.to)
		}
	}
}

func (a *alteration) fit(want Column) {
	to := a.table.Column(want.Name)
	if to == nil {
		a.alter(want.Name, "is missing on the target", "add column "+a.has.declare(want))
		want.Number, want.NotNull = 0, false
		a.table.Columns = append(a.table.Columns, want)
		return
	}
	// A domain would refuse values that its base type holds.
	loosened := to.TypeOID != to.OID && to.Type != want.Type && a.authority == MadeTable && holds(want.Base, to.Base)
	if loosened || !holds(to.Base, want.Base) && holds(want.Base, to.Base) {
		a.alter(want.Name, "is wider on the source", "alter column "+pg.Ident(want.Name)+" type "+want.Type)
		to.Type, to.TypeOID, to.Base = want.Type, want.TypeOID, want.Base
	}
	if !want.NotNull {
		a.dropNotNull(to)
	}
}

// relax lets new rows do without the columns that the source no longer fills.
func (a *alteration) relax() {
	filled := Key(append(a.wanted(), a.marks()...))
	for i, c := range a.table.Columns {
		ours := a.authority == MadeTable || slices.ContainsFunc(a.before.Columns, func(p Placed) bool { return p.Target == c.Name })
		if ours && !c.HasDefault && !filled.has(c.Name) {
			a.dropNotNull(&a.table.Columns[i])
		}
	}
}

// addMarks gives the rows that are there the values that a first load would have.
func (a *alteration) addMarks() {
	for _, mark := range a.marks() {
		if a.table.Column(mark.Name) != nil {
			continue
		}
		const cause = "is missing on the target"
		if !mark.NotNull {
			a.alter(mark.Name, cause, "add column "+a.has.declare(mark))
		} else {
			value := Stamp{}.Value(mark.Name, OpLoad)
			if mark.IsTime() {
				value = "now()"
			}
			a.alter(mark.Name, cause, "add column "+a.has.declare(mark)+" not null default "+value)
			a.alter(mark.Name, cause, "alter column "+mark.Name+" drop default")
		}
		a.table.Columns = append(a.table.Columns, mark)
	}
}
