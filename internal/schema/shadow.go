package schema

import (
	"fmt"
	"slices"
	"strings"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/spec"
)

// ShadowHash is the column of a shadow that has the hash of each row.
const ShadowHash = "hash"

// Shadow maps the shape to a table that stands in for a target which is out of reach: it has the key and hash
// of each row that bundles have carried. The fields are those, and then the payload, which the shadow does not store.
// target may be nil.
func (s *Shape) Shadow(target *Relation) *Mapping {
	shape := *s
	shape.Spec.Mode, shape.Spec.Writing = spec.Mirror, spec.Writing{}
	m := &Mapping{Shape: &shape, Target: target, Shadows: true}
	var payload []Field
	for i, p := range s.keyFirst() {
		want := s.want(p)
		payload = append(payload, Field{Source: s.read(p), Target: want, Wire: wire(want.Base), Placed: Placed{Type: p.Type, Mask: p.Mask}})
		if i >= len(s.Key) {
			continue
		}
		// As text, two spellings of a key are two keys, as they are to a delete.
		kind := textType
		if want.Exact() && builtIn(want.OID) {
			kind = plain(want.OID, want.Bare, want.Send)
		}
		m.Fields = append(m.Fields, Field{Source: s.read(p), Target: kind.column(fmt.Sprint("k", i)), Wire: wire(kind)})
		m.Fields[i].Target.Number = int16(i + 1)
	}
	hash := Field{Target: bigintType.column(ShadowHash), Wire: pg.Int8, Follows: true, expression: RowHash(payload, Field.Read)}
	m.Fields = slices.Concat(m.Fields, []Field{hash}, payload)
	return m
}

// Stored returns the fields that a shadow has.
func (m *Mapping) Stored() []Field { return m.Fields[:len(m.Key)+1] }

// Payload returns the fields of a shadow's mapping that go into a bundle.
func (m *Mapping) Payload() []Field { return m.Fields[len(m.Key)+1:] }

// ShadowFits reports whether the shadow exists with the columns that the mapping needs.
func (m *Mapping) ShadowFits() bool {
	return m.Target != nil && slices.EqualFunc(m.Target.Columns, m.Stored(), func(c Column, f Field) bool { return c.Name == f.Target.Name && c.OID == f.Target.OID })
}

// ShadowSQL makes the shadow anew.
func (m *Mapping) ShadowSQL(name pg.Name) string {
	columns := Each(m.Stored(), func(f Field) string { return f.TargetName() + " " + f.Target.Type + " not null" })
	if len(m.Key) > 0 {
		columns = append(columns, "primary key ("+m.TargetKey().SQL()+")")
	}
	return fmt.Sprintf("drop table if exists %s; create table %[1]s (%s)", name.SQL(), strings.Join(columns, ", "))
}
