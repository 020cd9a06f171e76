package schema

import (
	"cmp"
	"fmt"
	"slices"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/spec"
)

// Layout is the source's columns as a target table last took them. It is how a renamed column is told from a new one.
type Layout struct {
	// Origin and Relation say within which source and table column numbers mean the same.
	Origin   string    `json:"origin"`
	Relation uint32    `json:"relation"`
	Mode     spec.Mode `json:"mode"`
	// Log says that the table has the columns of a change log, which it keeps under another method.
	Log     bool     `json:"log,omitempty"`
	Columns []Placed `json:"columns"`
	// Types signs the labels and fields of the replicated columns' types.
	Types string `json:"types,omitempty"`
	// FilterShifts and MasksShift say that the SQL can give another result for a row that did not change.
	FilterShifts bool `json:"filter_shifts,omitempty"`
	MasksShift   bool `json:"masks_shift,omitempty"`
	// Adopting says that rows which we did not write have yet to be reconciled.
	Adopting bool  `json:"adopting,omitempty"`
	Reach    Reach `json:"reach,omitzero"`
}

// Reach is how a policy's restrictions and parameters bear on a table.
type Reach struct {
	Restricted bool `json:"restricted,omitempty"`
	// Lines says it for people.
	Lines []string `json:"lines,omitempty"`
	// Edges has each foreign key on the way by numbers and by names, since either may change alone.
	Edges [][2]string `json:"edges,omitempty"`
	// Rule signs the attributes that chose the edges.
	Rule string `json:"rule,omitempty"`
}

// Lost names a foreign key that restricted the table before and is gone from the source, or is empty.
func (r Reach) Lost(before Reach) string {
	for _, old := range before.Edges {
		if r.Rule == before.Rule && !slices.ContainsFunc(r.Edges, func(edge [2]string) bool { return edge[0] == old[0] || edge[1] == old[1] }) {
			return old[1]
		}
	}
	return ""
}

// Placed is what becomes of one source column.
type Placed struct {
	// Number is 0 for a watermark that is yet to be added.
	Number  int16  `json:"number"`
	Name    string `json:"name"`
	Type    string `json:"type"`
	NotNull bool   `json:"not_null,omitempty"`
	Dropped bool   `json:"dropped,omitempty"`
	// Former is its name before the last rename, and Called an earlier name that the definition still uses.
	Former string `json:"former,omitempty"`
	Called string `json:"called,omitempty"`
	// Target is its name there, and empty if it is left out.
	Target   string `json:"target,omitempty"`
	Mask     string `json:"mask,omitempty"`
	MaskType Base   `json:"mask_type,omitzero"`
	// Unfilled says that the target's rows have yet to get its values, whatever the mode.
	Unfilled bool `json:"unfilled,omitempty"`
}

func (p Placed) names() []string { return []string{cmp.Or(p.Called, p.Name), p.Name} }

func (p Placed) in(list []string) bool {
	return slices.ContainsFunc(p.names(), func(name string) bool { return slices.Contains(list, name) })
}

func (p Placed) from(values map[string]string) string {
	return cmp.Or(values[p.names()[0]], values[p.Name])
}

// Equal reports whether two layouts would be stored alike.
func (l Layout) Equal(other Layout) bool {
	return slices.Equal(l.Columns, other.Columns) && l.Origin == other.Origin && l.Relation == other.Relation && l.Types == other.Types &&
		slices.Equal(l.Reach.Lines, other.Reach.Lines) && slices.Equal(l.Reach.Edges, other.Reach.Edges) && l.Reach.Rule == other.Reach.Rule
}

// Filled returns the layout as it is once every row has been compared, and whether that is a change.
func (l Layout) Filled() (Layout, bool) {
	changed := l.Adopting
	l.Columns, l.Adopting = slices.Clone(l.Columns), false
	for i, p := range l.Columns {
		changed, l.Columns[i].Unfilled = changed || p.Unfilled, false
	}
	return l, changed
}

// Find returns the column that a definition means by a name, which may be one that it had earlier, or nil.
func (l Layout) Find(source *Relation, name string) *Column {
	i := slices.IndexFunc(l.Columns, func(p Placed) bool { return !p.Dropped && p.Called == name })
	if i < 0 {
		if column := source.Column(name); column != nil {
			return column
		}
		i = slices.IndexFunc(l.Columns, func(p Placed) bool { return !p.Dropped && p.Name == name })
	}
	if i < 0 || l.Relation != source.OID {
		return nil
	}
	return source.numbered(l.Columns[i].Number)
}

// place works out the next layout from the last. was[i] is the earlier entry of Layout.Columns[i], or nil.
func (s *Shape) place(old Layout, admit func(column string) bool) {
	t, byNumber := s.Spec, old.Origin == s.Layout.Origin && old.Relation == s.Raw.OID
	left := slices.Clone(old.Columns)
	for _, c := range s.Raw.Columns {
		p := Placed{Number: c.Number, Name: c.Name, Type: c.Type, NotNull: c.NotNull, Unfilled: len(old.Columns) > 0}
		var was *Placed
		if i := slices.IndexFunc(left, func(o Placed) bool {
			return !o.Dropped && (byNumber && o.Number == c.Number || (!byNumber || o.Number == 0) && o.Name == c.Name)
		}); i >= 0 {
			was, left = new(left[i]), slices.Delete(left, i, i+1)
			p.succeed(*was, t)
		}
		if !t.Hides(p.names()...) {
			p.Target, p.Mask = cmp.Or(p.from(t.RenameColumns), c.Name), p.from(t.Masks)
		}
		// Where some columns are kept from the target, no one has yet said that this one need not be.
		guarded := p.Mask != "" || len(t.Columns) == 0 && len(t.Masks)+len(t.ExcludeColumns) > 0
		if was == nil && p.Target != "" && guarded && c.Number != 0 && !admit(c.Name) {
			s.Held = append(s.Held, c.Name)
			continue
		}
		if was != nil {
			if p.Unfilled = was.Unfilled || was.Target == "" || was.Mask != p.Mask; p.Mask != "" {
				p.MaskType = was.MaskType
			}
		}
		p.Unfilled = p.Unfilled && p.Target != ""
		s.Layout.Columns, s.was = append(s.Layout.Columns, p), append(s.was, was)
	}
	for _, was := range left {
		s.placeDropped(was)
	}
}

func (p *Placed) succeed(was Placed, t spec.Table) {
	if p.Former = was.Former; was.Name != p.Name {
		p.Former = was.Name
	}
	if called := was.names()[0]; called != p.Name && t.Mentions(called) {
		p.Called = called
	}
}

// placeDropped remembers a column that the source no longer has, while the target or the definition does.
func (s *Shape) placeDropped(was Placed) {
	p := was
	if p.Dropped, p.Unfilled = true, false; s.Spec.Hides(p.names()...) {
		p.Target = ""
	}
	taken := func(name string) int {
		return slices.IndexFunc(s.Layout.Columns, func(other Placed) bool { return name != "" && other.Target == name })
	}
	switch heir := taken(was.Target); {
	case was.Target == "" && !s.Spec.Mentions(p.names()[0]):
		return
	case heir >= 0 && (s.was[heir] == nil || s.was[heir].Target == ""):
		return // a new column of the same name takes over
	case heir >= 0 && p.Target != "":
		for n := 1; taken(p.Target) >= 0; n++ {
			p.Target = pg.Suffixed(was.Target, fmt.Sprint("_dropped_", n))
		}
	}
	s.Layout.Columns, s.was = append(s.Layout.Columns, p), append(s.was, &was)
}

// Changes words how the source's replicated columns differ from those that the target last took.
func (s *Shape) Changes() (changes []string) {
	for i, p := range s.Layout.Columns {
		was, name := s.was[i], "column "+pg.Spell(p.Name)
		switch {
		case p.Target == "":
		case was == nil:
			changes = append(changes, name+" was added")
		case p.Dropped != was.Dropped:
			changes = append(changes, name+" was dropped")
		case p.Name != was.Name:
			changes = append(changes, fmt.Sprintf("column %s was renamed to %s", pg.Spell(was.Name), pg.Spell(p.Name)))
		case p.Type != was.Type:
			changes = append(changes, fmt.Sprintf("%s changed from %s to %s", name, was.Type, p.Type))
		case p.NotNull != was.NotNull:
			changes = append(changes, name+" gained or lost NOT NULL")
		}
	}
	if len(changes) == 0 && s.Layout.Types != s.before.Types {
		changes = append(changes, "a column's type has other labels or fields")
	}
	return changes
}
