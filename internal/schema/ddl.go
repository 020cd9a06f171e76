package schema

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/spec"
)

// Change is one statement that brings a target closer to its source.
type Change struct {
	// Cause says what is lacking.
	Cause string
	SQL   string
	// Alters says that SQL needs the table's lock.
	Alters bool
	// Label says that it adds one to an enum.
	Label bool
	// in is the schema in which SQL creates something, and newSchema says that it creates one.
	in        string
	newSchema bool
}

// Allowed reports whether the role may create what the change does. It does not look at who owns a table.
func (c Change) Allowed(ctx context.Context, conn *pg.Conn) (allowed bool, err error) {
	err = conn.QueryRow(ctx, `select (not $1 or has_database_privilege(current_database(), 'create'))
		and not exists (select from pg_namespace where nspname = $2 and not has_schema_privilege(oid, 'create'))`, c.newSchema, c.in).Scan(&allowed)
	return allowed, err
}

// Remedy is a statement by which an administrator lets the change happen.
func (c Change) Remedy(conn *pg.Conn) string {
	switch {
	case c.newSchema:
		return "GRANT CREATE ON DATABASE " + pg.Ident(cmp.Or(conn.Config().Database, conn.Config().User)) + " TO " + conn.Role()
	case c.in != "":
		return "GRANT USAGE, CREATE ON SCHEMA " + pg.Spell(c.in) + " TO " + conn.Role()
	}
	return c.SQL
}

// Authority is how far a target table may be altered.
type Authority int

// The authorities.
const (
	// ForeignTable gets only the columns that the mode adds.
	ForeignTable Authority = iota
	// AdoptedTable also follows what changes on the source.
	AdoptedTable
	// MadeTable is brought wholly into line.
	MadeTable
)

// TargetChanges lists what the target lacks to hold the shape's rows, and returns the table as it will then be.
// target is nil if the table is absent. The changes lose only what the definition has come to hide. It changes nothing itself.
func TargetChanges(ctx context.Context, conn *pg.Conn, s *Shape, target *Relation, authority Authority) ([]Change, *Relation, error) {
	name, wanted := s.Spec.Target, s.wanted()
	used := s.Raw.usedTypes(wanted)
	has, err := lookUp(ctx, conn, wanted, used, name)
	if err != nil {
		return nil, nil, err
	}
	var changes []Change
	for _, t := range used {
		more, err := has.typeChanges(t, target == nil || authority != ForeignTable)
		if err != nil {
			return nil, nil, fmt.Errorf("type %s on database %q %w", t.Name, conn.Database, err)
		}
		changes = append(changes, more...)
	}
	if target != nil {
		a := alteration{Shape: s, has: has, table: *target, authority: authority}
		return append(changes, a.plan()...), &a.table, nil
	}
	create := fmt.Sprintf("create table %s (%s)", name.SQL(), Key(append(wanted, s.marks()...)).Join(", ", func(_ int, c Column) string {
		if c.NotNull {
			return has.declare(c) + " not null"
		}
		return has.declare(c)
	}))
	if s.Spec.Mode == spec.Snapshot {
		create += " partition by list (" + SnapshotTS + ")"
	}
	changes = append(changes, has.schema(name.Schema)...)
	return append(changes, Change{Cause: "the target table is missing", SQL: create, in: name.Schema}), nil, nil
}

// present is what a target database already has.
type present struct {
	schemas, collations []string
	types               map[string]*Type
}

func lookUp(ctx context.Context, conn *pg.Conn, columns []Column, used []*Type, name pg.Name) (*present, error) {
	schemas, names, collations := []string{name.Schema}, []string{}, []string{}
	var bare []string
	for _, t := range used {
		schemas, names, bare = append(schemas, t.Schema), append(names, t.Name), append(bare, t.Bare)
	}
	for _, column := range columns {
		// A collation that calls different strings equal must be the target's own choice.
		if column.Collation != "" && !column.LooseCollation {
			collations = append(collations, column.Collation)
		}
	}
	has := &present{types: map[string]*Type{}}
	var oids []uint32
	// to_regtype would need the use of the type's schema, which a role that only plans lacks.
	err := conn.QueryRow(ctx, `select array(select nspname::text from pg_namespace where nspname = any($1::name[])),
		array(select oid::regcollation::text from pg_collation where cardinality($2::text[]) > 0 and oid::regcollation::text = any($2)),
		array(select oid from pg_type where typname = any($4::name[]) and format_type(oid, -1) = any($3::text[]))`,
		schemas, collations, names, bare).Scan(&has.schemas, &has.collations, &oids)
	if err != nil {
		return nil, fmt.Errorf("looking up types on database %q: %w", conn.Database, err)
	}
	types, err := inspectTypes(ctx, conn, oids)
	for _, t := range types {
		has.types[t.Name] = t
	}
	return has, err
}

func (p *present) schema(name string) []Change {
	if slices.Contains(p.schemas, name) {
		return nil
	}
	p.schemas = append(p.schemas, name)
	return []Change{{Cause: "schema " + pg.Spell(name) + " is missing on the target", SQL: "create schema " + pg.Ident(name), newSchema: true}}
}

func (p *present) declare(c Column) string {
	if slices.Contains(p.collations, c.Collation) {
		return pg.Ident(c.Name) + " " + c.Type + " collate " + c.Collation
	}
	return pg.Ident(c.Name) + " " + c.Type
}

// typeChanges words its errors to follow the type's name.
func (p *present) typeChanges(t *Type, create bool) ([]Change, error) {
	existing := p.types[t.Name]
	switch {
	case t.Kind == array || t.Kind == multirange || existing == nil && !create:
		return nil, nil
	case existing == nil && t.Extension != "":
		return nil, fmt.Errorf("is missing. Run there: CREATE EXTENSION %s SCHEMA %s", pg.Spell(t.Extension), pg.Spell(t.Schema))
	case existing == nil:
		definition := t.definition()
		if definition == "" {
			return nil, errors.New("is missing, and is not an enum, domain, composite or range. Create it there")
		}
		return append(p.schema(t.Schema), Change{Cause: "type " + t.Name + " is missing on the target", SQL: definition, in: t.Schema}), nil
	case existing.Kind != t.Kind || t.Kind == composite && existing.definition() != t.definition():
		return nil, fmt.Errorf("differs from the source's. Alter or rename it; the source has: %s", t.definition())
	}
	return t.newLabels(existing), nil
}

func (t *Type) definition() string {
	var items []string
	switch t.Kind {
	case enum:
		for _, label := range t.Labels {
			items = append(items, pg.Literal(label))
		}
		return fmt.Sprintf("create type %s as enum (%s)", t.Name, strings.Join(items, ", "))
	case composite:
		for _, field := range t.Fields {
			items = append(items, pg.Ident(field.Name)+" "+field.Type)
		}
		return fmt.Sprintf("create type %s as (%s)", t.Name, strings.Join(items, ", "))
	case domain:
		if t.NotNull {
			items = []string{"not null"}
		}
		return fmt.Sprintf("create domain %s as %s %s", t.Name, t.OfSQL, strings.Join(append(items, t.Checks...), " "))
	case rangeType:
		return fmt.Sprintf("create type %s as range (subtype = %s, multirange_type_name = %s)", t.Name, t.OfSQL, t.Multirange)
	}
	return ""
}

func (t *Type) newLabels(existing *Type) []Change {
	var changes []Change
	for i, label := range t.Labels {
		if slices.Contains(existing.Labels, label) {
			continue
		}
		place := ""
		if i > 0 {
			place = " after " + pg.Literal(t.Labels[i-1])
		} else if len(existing.Labels) > 0 {
			place = " before " + pg.Literal(existing.Labels[0])
		}
		changes = append(changes, Change{
			Cause: fmt.Sprintf("type %s lacks the label %q on the target", t.Name, label),
			SQL:   "alter type " + t.Name + " add value " + pg.Literal(label) + place, Label: true,
		})
	}
	return changes
}
