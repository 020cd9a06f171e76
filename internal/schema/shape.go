package schema

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/spec"
)

// Shape is a source relation as a definition lets its target see it.
type Shape struct {
	// Spec names its key and partition column as the source now does.
	Spec spec.Table
	// Raw is the relation itself. Source reads it through the filter, and has the masks as further columns.
	Raw, Source *Relation
	Key         Key
	Layout      Layout
	// Held lists the new columns that wait for an apply.
	Held []string
	// Filter is a condition on the rows that belong, or empty.
	Filter string
	Scope  Scope

	before Layout
	was    []*Placed
}

// Scope is what a policy's restrictions ask of a table's rows. The conditions know the table by its own name.
type Scope struct {
	Reach
	// Belongs is empty for a table that no restriction reaches.
	Belongs string
	// Lingers holds for the rows that get their final state sent when they stop belonging. It is empty if none do.
	Lingers string
}

// Definition is what a shape is made from, besides the source.
type Definition struct {
	// Table has its parameters replaced.
	Table spec.Table
	Scope Scope
	// Layout is the last one, and Origin what the next will have.
	Layout Layout
	Origin string
	// Admit says whether a new column that would be held back may be replicated.
	Admit func(column string) bool
}

// NewShape applies a definition to the source as it now is. On an error the shape still has its layout.
func NewShape(d Definition, source *Relation) (*Shape, error) {
	s := &Shape{Spec: d.Table, Raw: source, Source: source, Layout: d.Layout, before: d.Layout}
	s.Layout.Origin, s.Layout.Relation, s.Layout.Mode, s.Layout.Columns = d.Origin, source.OID, d.Table.Mode, nil
	s.Layout.Log = d.Layout.Log || d.Table.Logs()
	s.place(d.Layout, d.Admit)
	s.Layout.Types = s.signTypes()
	s.Scope, s.Layout.Reach = d.Scope, d.Scope.Reach
	s.Filter = s.whereAnd(d.Scope.Belongs)
	s.shapeSource()
	if err := s.resolveKey(); err != nil {
		return s, err
	}
	switch {
	case d.Table.TwoWay && len(s.Key) == 0:
		return s, errors.New("two_way needs a key to tell which row was edited. Add one, or set key_columns")
	case d.Scope.Belongs != "" && d.Table.Logs():
		return s, fmt.Errorf("a restriction reaches it, and method %q with mode %q takes rows from the WAL, where none can be applied. Use another method", spec.CDC, spec.Append)
	case d.Table.Mode == spec.Snapshot:
		s.Scope.Lingers = "" // earlier snapshots have the last state
	case d.Scope.Lingers != "" && len(s.Key) == 0:
		return s, fmt.Errorf("on_leave = %q reaches it, and without a key its rows cannot be told apart. Add one, or set key_columns", spec.SendLast)
	}
	return s, s.checkNames()
}

// Refill has the target's rows take a column's values anew, whatever the mode.
func (s *Shape) Refill(column string) {
	if p := s.placed(column); p != nil {
		p.Unfilled = true
	}
}

// Before is the layout that the shape's own follows.
func (s *Shape) Before() Layout { return s.before }

func (s *Shape) whereAnd(condition string) string {
	switch {
	case s.Spec.Where == "":
		return condition
	case condition == "":
		return pg.Expression(s.Spec.Where)
	}
	return pg.Expression(s.Spec.Where) + " and " + condition
}

// Shifts reports whether a row that nobody wrote can come to belong, or stop belonging.
func (l Layout) Shifts() bool { return l.FilterShifts || l.Reach.Restricted }

// Lingering is the mapping for rows that have left the scope and get their final state.
func (m *Mapping) Lingering() *Mapping { return m.through(m.whereAnd(m.Scope.Lingers), m.Fields) }

// AllKeys is a mapping that only says whether the source still has a key.
func (m *Mapping) AllKeys() *Mapping { return m.through("true", m.KeyFields()) }

func (m *Mapping) through(filter string, fields []Field) *Mapping {
	shape := *m.Shape
	shape.Filter = filter
	shape.shapeSource()
	return &Mapping{Shape: &shape, Target: m.Target, Fields: fields, Shadows: m.Shadows}
}

func (s *Shape) resolveKey() (err error) {
	current := func(name string) string {
		if column := s.Layout.Find(s.Raw, name); column != nil {
			return column.Name
		}
		return name
	}
	if s.Spec.PartitionColumn != "" {
		s.Spec.PartitionColumn = current(s.Spec.PartitionColumn)
	}
	s.Spec.KeyColumns = slices.Clone(s.Spec.KeyColumns)
	for i, name := range s.Spec.KeyColumns {
		s.Spec.KeyColumns[i] = current(name)
	}
	if s.Key, err = s.Raw.Key(s.Spec.KeyColumns); err != nil {
		return err
	}
	for _, c := range s.Key {
		if p := s.placed(c.Name); p == nil || p.Target == "" || p.Mask != "" {
			return fmt.Errorf("key column %s is masked, left out or held back, and a row is found by its key. Replicate it as it is, or set key_columns to other columns", pg.Spell(c.Name))
		}
	}
	if mode := s.Spec.Mode; len(s.Key) == 0 && (mode != spec.Mirror && mode != spec.Snapshot || s.Spec.LimitsUpdates()) {
		return fmt.Errorf("it has no primary key and no unique index on NOT NULL columns, and only a plain %q or %q can do without. Add one, or set key_columns", spec.Mirror, spec.Snapshot)
	}
	return nil
}

func (s *Shape) placed(name string) *Placed {
	if i := slices.IndexFunc(s.Layout.Columns, func(p Placed) bool { return !p.Dropped && p.Name == name }); i >= 0 {
		return &s.Layout.Columns[i]
	}
	return nil
}

func (s *Shape) checkNames() error {
	taken := map[string]bool{}
	for _, c := range slices.Concat(s.marks(), s.wanted()) {
		if taken[c.Name] {
			return fmt.Errorf("the target would have two columns named %s. Give one another name in rename_columns, or exclude it", pg.Spell(c.Name))
		}
		taken[c.Name] = true
	}
	return nil
}

// replicated lists the layout's entries whose values move.
func (s *Shape) replicated() []Placed {
	return slices.DeleteFunc(slices.Clone(s.Layout.Columns), func(p Placed) bool { return p.Dropped || p.Target == "" })
}

// read is the column of Source that has an entry's values.
func (s *Shape) read(p Placed) Column {
	c := *s.Raw.Column(p.Name)
	if p.Mask == "" {
		return c
	}
	masked := p.MaskType.column(fmt.Sprint("replication mask ", c.Number))
	masked.Number = c.Number
	return masked
}

// want is the column that the target needs for an entry.
func (s *Shape) want(p Placed) Column {
	c := s.read(p)
	// A delete in a change log has only its key, so nothing may be NOT NULL, not even by a domain.
	if s.Layout.Log {
		c.Type, c.TypeOID, c.NotNull = c.Full, c.OID, false
	}
	c.Name, c.HasDefault, c.Generated, c.AlwaysIdentity = p.Target, false, false, false
	return c
}

func (s *Shape) wanted() (columns []Column) {
	for _, p := range s.replicated() {
		columns = append(columns, s.want(p))
	}
	return columns
}

// signTypes goes by the source's own columns, which a mask may turn into text.
func (s *Shape) signTypes() string {
	var columns []Column
	for _, p := range s.replicated() {
		columns = append(columns, *s.Raw.Column(p.Name))
	}
	var facts []string
	for _, t := range s.Raw.usedTypes(columns) {
		if t.Kind == enum || t.Kind == composite {
			facts = append(facts, t.definition())
		}
	}
	if len(facts) == 0 {
		return ""
	}
	return Sign(facts...)
}

// named presents rows to a definition's SQL: under the table's name, and with columns under earlier names too.
func (s *Shape) named(system, from string) string {
	columns := []string{system + "*"}
	for _, p := range s.Layout.Columns {
		if !p.Dropped && p.Called != "" && s.Raw.Column(p.Called) == nil {
			columns = append(columns, pg.Ident(p.Name)+" as "+pg.Ident(p.Called))
		}
	}
	return fmt.Sprintf("(select %s from %s) %s", strings.Join(columns, ", "), from, pg.Ident(s.Raw.Name.Table))
}

// shapeSource makes a subquery that the planner flattens, so indexes and page ranges still apply.
func (s *Shape) shapeSource() {
	columns := []string{"*"}
	for _, p := range s.replicated() {
		if p.Mask != "" {
			masked := s.read(p)
			columns = append(columns, fmt.Sprintf("%s::%s as %s", pg.Expression(p.Mask), masked.Full, pg.Ident(masked.Name)))
		}
	}
	system, where := "", ""
	if s.Raw.Stored() {
		system = "tableoid, ctid, xmin, "
	}
	if s.Filter != "" {
		where = " where " + s.Filter
	}
	if where != "" || len(columns) > 1 {
		s.Source = new(*s.Raw)
		s.Source.shaped = fmt.Sprintf("(select %s from %s%s)", strings.Join(columns, ", "), s.named(system, s.Raw.From()), where)
	}
}
