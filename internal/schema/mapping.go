package schema

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/spec"
)

// Mapping pairs the columns of a shaped source with those of its target table.
type Mapping struct {
	*Shape
	Target *Relation
	// Fields has the key's columns first, in the key's order.
	Fields []Field
	// Shadows says that the target is a shadow: see Shape.Shadow.
	Shadows bool
}

// Field is one replicated column.
type Field struct {
	Source, Target Column
	// Wire is how values travel in a run: as the target's type if it is built in, else as text.
	Wire pg.Wire
	// Follows says that the mode carries a change of it to the target, and Tracked that one opens a version in history.
	Follows, Tracked bool
	Placed           Placed
	// expression, if set, is read in place of the source's column.
	expression string
}

// Map fails if the target could not take every source row as it is.
func Map(s *Shape, target *Relation) (*Mapping, error) {
	if target.Kind != Table && target.Kind != Partitioned {
		return nil, fmt.Errorf("%s on database %q is not a table. Choose another target_table", target.Name, target.Database)
	}
	m := &Mapping{Shape: s, Target: target}
	for i, p := range s.keyFirst() {
		to := target.Column(p.Target)
		if err := m.check(s.want(p), to, i < len(s.Key), p.Mask != ""); err != nil {
			return nil, err
		}
		if !to.Generated {
			m.Fields = append(m.Fields, s.field(p, *to))
		}
	}
	if len(m.Fields) == 0 {
		return nil, fmt.Errorf("it has no column to replicate on database %q. Add one", s.Raw.Database)
	}
	return m, m.checkOthers()
}

func (s *Shape) keyFirst() []Placed {
	placed := make([]Placed, len(s.Key))
	for _, p := range s.replicated() {
		if i := slices.IndexFunc(s.Key, func(k Column) bool { return k.Name == p.Name }); i >= 0 {
			placed[i] = p
		} else {
			placed = append(placed, p)
		}
	}
	return placed
}

func (s *Shape) field(p Placed, to Column) Field {
	t := s.Spec
	// A cast to varchar(n) would cut a mask's value short, where an assignment refuses it.
	if p.Mask != "" && to.isText() {
		to.Type, to.Full = to.Bare, to.Bare
	}
	return Field{
		Source: s.read(p), Target: to, Wire: wire(to.Base), Placed: p,
		Follows: t.Mode != spec.InsertOnly && !p.in(t.PreserveColumns) && (len(t.UpdateColumns) == 0 || p.in(t.UpdateColumns)),
		Tracked: len(t.TrackColumns) == 0 || p.in(t.TrackColumns),
	}
}

func (m *Mapping) check(from Column, to *Column, isKey, masked bool) error {
	switch {
	case to == nil:
		return fmt.Errorf("column %s is missing from %s on database %q. Run there: ALTER TABLE %[2]s ADD COLUMN %[1]s %[4]s",
			pg.Spell(from.Name), m.Target.Name, m.Target.Database, from.Type)
	case !holds(to.Base, from.Base) && (!masked || !to.isCharacters()):
		return m.alter(*to, fmt.Sprintf("is %s, which cannot hold every %s", to.Type, from.Type), "TYPE "+from.Type)
	case m.Spec.TwoWay && to.Full != from.Full:
		return m.alter(*to, fmt.Sprintf("is %s, and two_way needs the source's %s", to.Type, from.Type), "TYPE "+from.Type)
	case to.Generated && isKey:
		return m.alter(*to, "is generated, so it cannot take the source's key", "DROP EXPRESSION")
	}
	return nil
}

// checkOthers looks at the target's columns that the source does not fill.
func (m *Mapping) checkOthers() error {
	marks := m.marks()
	for _, mark := range marks {
		to := m.Target.Column(mark.Name)
		if to != nil && to.TypeOID != mark.TypeOID {
			return m.alter(*to, fmt.Sprintf("is %s, and mode %q keeps a %s there", to.Type, m.Spec.Mode, mark.Type), "TYPE "+mark.Type)
		}
		if err := m.check(mark, to, false, false); err != nil {
			return err
		}
	}
	if m.Spec.Mode == spec.Snapshot && m.Target.Kind != Partitioned {
		return fmt.Errorf("%s on database %q is not partitioned by list (%s), as mode %q needs. Drop it, or choose another target_table", m.Target.Name, m.Target.Database, SnapshotTS, spec.Snapshot)
	}
	filled := slices.Concat(marks, m.wanted())
	for _, extra := range m.Target.Columns {
		if !extra.NotNull || extra.HasDefault || Key(filled).has(extra.Name) {
			continue
		}
		return m.alter(extra, "is NOT NULL with no default, and gets no values from the source", "DROP NOT NULL")
	}
	return nil
}

// Compared returns the fields in which a current row must equal the source's: the key, and those that the mode keeps up.
func (m *Mapping) Compared() []Field {
	rest := slices.DeleteFunc(slices.Clone(m.Fields[len(m.Key):]), func(f Field) bool { return !f.Follows && !f.Placed.Unfilled && !m.Layout.Adopting })
	return slices.Concat(m.KeyFields(), rest)
}

// Removes reports whether a row that the source lacks must stop being current.
func (m *Mapping) Removes() bool {
	return m.Spec.Mode.CarriesDeletes() || m.Layout.Log || m.Layout.Adopting
}

func (m *Mapping) alter(column Column, problem, change string) error {
	return fmt.Errorf("column %s of %s on database %q %s. Run there: ALTER TABLE %[2]s ALTER COLUMN %[1]s %[5]s",
		pg.Spell(column.Name), m.Target.Name, m.Target.Database, problem, change)
}

func wire(b Base) pg.Wire {
	if !builtIn(b.OID) || b.Element != 0 || serverBound(b.Bare, b.Send) {
		return pg.Text
	}
	return pg.Wire{OID: b.OID, SQL: b.Bare}
}

// KeyProven reports whether the source itself keeps the key unique and not null.
func (m *Mapping) KeyProven() bool { return m.Source.UniqueOn(m.Key) && m.Key.NotNull() }

// KeyFields returns the fields of the key.
func (m *Mapping) KeyFields() []Field { return m.Fields[:len(m.Key)] }

// BinaryCopy reports whether COPY can move rows in binary format.
func (m *Mapping) BinaryCopy() bool {
	return !slices.ContainsFunc(m.Fields, func(f Field) bool {
		return serverBound(f.Target.Bare, f.Target.Send) || !m.Target.portable(f.Target.TypeOID)
	})
}

// Wires lists the wire types of fields.
func Wires(fields []Field) []pg.Wire {
	wires := make([]pg.Wire, len(fields))
	for i, field := range fields {
		wires[i] = field.Wire
	}
	return wires
}

// Widened casts value, which has the source's type, to the type that the target stores.
func (f Field) Widened(value string) string {
	if builtIn(f.Target.OID) && f.Source.Type != f.Target.Full {
		return value + "::" + f.Target.Full
	}
	return value
}

// Sent casts value, which has the source's type, to the wire type.
func (f Field) Sent(value string) string { return f.Widened(value) + "::" + f.Wire.SQL }

// Read is the source's column of alias s, in the wire type.
func (f Field) Read() string { return cmp.Or(f.expression, f.Sent("s."+f.SourceName())) }

// Stored is the target's column of alias t.
func (f Field) Stored() string { return "t." + f.TargetName() }

// Given spells the value in incoming row s.
func (f Field) Given() string { return "s." + f.TargetName() }

// Held is Stored in the wire type. It is what Read gives for an equal row.
func (f Field) Held() string { return f.Stored() + "::" + f.Wire.SQL }

// RowHash spells a hash of a row that is the same on any server, and never 0. value spells a field in its wire type.
func RowHash(fields []Field, value func(Field) string) string {
	return "(hash_record_extended(row(record_send(row(" + strings.Join(Each(fields, value), ", ") + "))), 0) | 1)"
}

// KeyText spells a key as an array of text, by which our own tables know a row.
func KeyText(key []Field, value func(Field) string) string {
	return "array[" + strings.Join(Each(key, func(f Field) string { return value(f) + "::text" }), ", ") + `] collate "C"`
}

// Each spells every field.
func Each(fields []Field, spell func(Field) string) []string {
	spelled := make([]string, len(fields))
	for i, field := range fields {
		spelled[i] = spell(field)
	}
	return spelled
}

// TargetName is the target's column, quoted.
func (f Field) TargetName() string { return pg.Ident(f.Target.Name) }

// SourceName is the source's column, quoted.
func (f Field) SourceName() string { return pg.Ident(f.Source.Name) }
