package schema

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/spec"
)

// Outline describes replicated columns to a server that cannot reach their source. It holds names, and no SQL to be run.
type Outline struct {
	// Origin and Relation say within which source and table the columns' numbers mean the same.
	Origin   string `json:"origin"`
	Relation uint32 `json:"relation"`
	// Columns go by their names on the target, in the source's order.
	Columns []OutlineColumn `json:"columns"`
	// Types has ingredients first.
	Types []OutlineType `json:"types,omitempty"`
	Key   []string      `json:"key,omitempty"`
	// Hidden numbers the columns that are left out.
	Hidden []int16 `json:"hidden,omitempty"`
}

// OutlineColumn is one column of an Outline. A type's OID only names it within the outline, unless it is built in.
type OutlineColumn struct {
	Name      string `json:"name"`
	Number    int16  `json:"number"`
	Type      string `json:"type"`
	TypeOID   uint32 `json:"type_oid"`
	Base      Base   `json:"base"`
	NotNull   bool   `json:"not_null,omitempty"`
	Collation string `json:"collation,omitempty"`
	// Mask digests its mask, if it has one.
	Mask string `json:"mask,omitempty"`
}

// OutlineType is a Type without its checks, which are SQL and which the rows have passed.
type OutlineType struct {
	OID        uint32      `json:"oid"`
	Name       string      `json:"name"`
	Schema     string      `json:"schema"`
	Bare       string      `json:"bare"`
	Kind       typeKind    `json:"kind"`
	Extension  string      `json:"extension,omitempty"`
	Of         uint32      `json:"of,omitempty"`
	OfName     string      `json:"of_name,omitempty"`
	NotNull    bool        `json:"not_null,omitempty"`
	Multirange string      `json:"multirange,omitempty"`
	Labels     []string    `json:"labels,omitempty"`
	Fields     []Attribute `json:"fields,omitempty"`
}

// Outline describes the shape.
func (s *Shape) Outline() Outline {
	o := Outline{Origin: Sign(s.Layout.Origin), Relation: s.Layout.Relation}
	for _, p := range s.Layout.Columns {
		if p.Target == "" {
			o.Hidden = append(o.Hidden, p.Number)
		}
	}
	for _, p := range s.replicated() {
		c := s.want(p)
		column := OutlineColumn{Name: c.Name, Number: p.Number, Type: c.Type, TypeOID: c.TypeOID, Base: c.Base, NotNull: c.NotNull}
		if !c.LooseCollation {
			column.Collation = c.Collation
		}
		if p.Mask != "" {
			column.Mask = Sign(p.Mask)
		}
		o.Columns = append(o.Columns, column)
	}
	for _, c := range s.Key {
		o.Key = append(o.Key, s.placed(c.Name).Target)
	}
	for _, t := range s.Raw.usedTypes(s.wanted()) {
		o.Types = append(o.Types, OutlineType{
			OID: t.OID, Name: t.Name, Schema: t.Schema, Bare: t.Bare, Kind: t.Kind, Extension: t.Extension,
			Of: t.Of, OfName: t.OfSQL, NotNull: t.NotNull, Multirange: t.Multirange, Labels: t.Labels, Fields: t.Fields,
		})
	}
	return o
}

// WritingOnTarget is the definition's, with columns by their names on the target.
func (s *Shape) WritingOnTarget() spec.Writing {
	w := s.Spec.Writing
	for _, list := range []*[]string{&w.UpdateColumns, &w.PreserveColumns, &w.TrackColumns} {
		names := slices.Clone(*list)
		for i, name := range names {
			if j := slices.IndexFunc(s.Layout.Columns, func(p Placed) bool { return p.Target != "" && p.in([]string{name}) }); j >= 0 {
				names[i] = s.Layout.Columns[j].Target
			}
		}
		*list = names
	}
	return w
}

// What format_type gives, and nothing else.
var typeName = regexp.MustCompile(`^(?:(?:[a-z_][a-z0-9_$]*|"(?:[^"\x00]|"")+")\.)?(?:[a-z_][a-z0-9_$]*|"(?:[^"\x00]|"")+")` +
	`(?: (?:varying|precision|year|month|day|hour|minute|second|to))*(?:\(\w+(?:,-?\w+)*\))?(?: with(?:out)? time zone)?(?:\[\])?$`)

const maxColumns = 1600

// Check fails unless the outline is whole, and all that will be spelled into a statement is a name.
func (o Outline) Check() error {
	known := map[uint32]bool{}
	var problem error
	need := func(oids []uint32, names ...string) {
		if slices.ContainsFunc(oids, func(oid uint32) bool { return !builtIn(oid) && !known[oid] }) {
			problem = errors.New("a type is not described")
		}
		for _, name := range names {
			if !typeName.MatchString(name) {
				problem = fmt.Errorf("%q is not a type's name", name)
			}
		}
	}
	for _, t := range o.Types {
		need([]uint32{t.Of}, t.Name, cmp.Or(t.OfName, t.Name), cmp.Or(t.Multirange, t.Name))
		for _, field := range t.Fields {
			need([]uint32{field.TypeOID}, field.Type)
		}
		if known[t.OID] || builtIn(t.OID) {
			return errors.New("a type is described twice")
		}
		known[t.OID] = true
	}
	names, numbers := map[string]bool{}, map[int16]bool{}
	for _, c := range o.Columns {
		need([]uint32{c.TypeOID, c.Base.OID}, c.Type, c.Base.Full, c.Base.Bare)
		names[c.Name], numbers[c.Number] = true, true
	}
	if len(names) == 0 || len(names) > maxColumns || len(names) != len(o.Columns) || len(numbers) != len(o.Columns) || names[""] ||
		slices.ContainsFunc(o.Key, func(name string) bool { return !names[name] }) || len(slices.Compact(slices.Sorted(slices.Values(o.Key)))) != len(o.Key) {
		return errors.New("its columns or key are malformed")
	}
	return problem
}

// Source returns the relation that a checked outline stands for.
func (o Outline) Source(name pg.Name) *Relation {
	r := &Relation{Name: name, OID: o.Relation, Kind: Table, Types: map[uint32]*Type{}}
	for _, c := range o.Columns {
		r.Columns = append(r.Columns, Column{Name: c.Name, Number: c.Number, Type: c.Type, TypeOID: c.TypeOID, Base: c.Base, NotNull: c.NotNull, Collation: c.Collation})
	}
	for _, t := range o.Types {
		r.Types[t.OID] = &Type{
			OID: t.OID, Name: t.Name, Schema: t.Schema, Bare: t.Bare, Kind: t.Kind, Extension: t.Extension,
			Of: t.Of, OfSQL: t.OfName, NotNull: t.NotNull, Multirange: t.Multirange, Labels: t.Labels, Fields: t.Fields,
		}
	}
	return r
}

// Carried returns the columns in the order in which their values travel: the key's first.
func (o Outline) Carried() []OutlineColumn {
	columns := slices.Clone(o.Columns)
	rank := func(c OutlineColumn) uint { return uint(slices.Index(o.Key, c.Name)) } // not in the key is last
	slices.SortStableFunc(columns, func(a, b OutlineColumn) int { return cmp.Compare(rank(a), rank(b)) })
	return columns
}

// Wires lists the types in which the values of Carried travel.
func (o Outline) Wires() (wires []pg.Wire) {
	for _, c := range o.Carried() {
		wires = append(wires, wire(c.Base))
	}
	return wires
}

// Adapt has the mapping take values in the outline's wire types. It returns the place in Carried of each field.
func (m *Mapping) Adapt(o Outline) (places []int) {
	carried := o.Carried()
	for i, f := range m.Fields {
		place := slices.IndexFunc(carried, func(c OutlineColumn) bool { return c.Number == f.Source.Number })
		m.Fields[i].Wire, places = wire(carried[place].Base), append(places, place)
	}
	return places
}

// Returning describes the fields of a two-way table to their source.
func (m *Mapping) Returning() Outline {
	o := m.Outline()
	o.Origin = m.Layout.Origin
	o.Columns = slices.DeleteFunc(o.Columns, func(c OutlineColumn) bool {
		return !slices.ContainsFunc(m.Fields, func(f Field) bool { return f.Source.Number == c.Number })
	})
	return o
}

// Back maps a target's edits, whose values travel as Carried, to the shape's own source. A column that the source has
// since dropped gets a field with no Target.Name.
func (s *Shape) Back(o Outline) (*Mapping, error) {
	byNumber := (o.Origin == s.Layout.Origin || o.Origin == Sign(s.Layout.Origin)) && o.Relation == s.Layout.Relation
	m := &Mapping{Shape: &Shape{Spec: spec.Table{Mode: spec.Mirror}, Key: s.Key}, Target: s.Raw}
	for i, c := range o.Carried() {
		f := Field{Source: c.Base.column(c.Name), Wire: wire(c.Base), Follows: true}
		for _, p := range s.replicated() {
			if byNumber && p.Number == c.Number || !byNumber && p.Target == c.Name {
				f.Target = *s.Raw.Column(p.Name)
			}
		}
		if len(o.Key) != len(s.Key) || i < len(s.Key) && f.Target.Name != s.Key[i].Name {
			return nil, fmt.Errorf("its edits go by the key %s, and its key is now %s. Put that back until they are in", spec.SpellColumns(o.Key), s.Key)
		}
		m.Fields = append(m.Fields, f)
	}
	return m, nil
}

// OwnWire is the type in which a value of the field's target column would travel.
func (f Field) OwnWire() pg.Wire { return wire(f.Target.Base) }
