// Package scope works out which rows a policy's restrictions let through, along foreign keys.
// It imports read and the packages below it.
package scope

import (
	"context"
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/schema"
	"terraform-provider-replication/internal/spec"
)

// End is one end of an edge.
type End struct {
	OID uint32
	pg.Name
	Columns []string
}

func (e End) String() string { return e.Name.String() + spec.SpellColumns(e.Columns) }

// Edge is a foreign key, or a reference that a policy declares.
type Edge struct {
	Child, Parent End
	Constraint    string
	// Loose says that the server does not vouch for every child's parent.
	Loose bool
}

func (e Edge) String() string { return e.Child.String() + " -> " + e.Parent.String() }

//go:embed foreign_keys.sql
var foreignKeysSQL string

// ForeignKeys lists those of a database. One that several partitions have is listed for each.
func ForeignKeys(ctx context.Context, conn *pg.Conn) ([]Edge, error) {
	rows, _ := conn.Query(ctx, foreignKeysSQL)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (e Edge, err error) {
		err = row.Scan(&e.Child.OID, &e.Child.Schema, &e.Child.Table, &e.Child.Columns, &e.Parent.OID, &e.Parent.Schema, &e.Parent.Table, &e.Parent.Columns, &e.Constraint, &e.Loose)
		return e, err
	})
}

func (e Edge) namedBy(k spec.ForeignKey) bool {
	if k.Columns != "" {
		return k.Table == e.Child.Name && k.Columns == spec.SpellColumns(e.Child.Columns)
	}
	return k.Constraint == e.Constraint && (k.Table == pg.Name{} || k.Table == e.Child.Name)
}

func (e Edge) same(other Edge) bool { return e.String() == other.String() }

// cut leaves out the ignored edges and the repeated ones. unmatched lists what ignored none.
func cut(edges []Edge, ignored []spec.ForeignKey) (kept []Edge, unmatched []spec.ForeignKey) {
	edges = slices.Clone(edges)
	all := slices.Clone(edges)
	for _, k := range ignored {
		i := slices.IndexFunc(all, func(e Edge) bool { return e.namedBy(k) })
		if i < 0 {
			unmatched = append(unmatched, k)
			continue
		}
		edges = slices.DeleteFunc(edges, func(e Edge) bool { return e.namedBy(k) || e.same(all[i]) })
	}
	return slices.CompactFunc(edges, Edge.same), unmatched
}

func declared(r spec.Reference, child, parent *schema.Relation) (Edge, error) {
	e := Edge{Child: End{child.OID, child.Name, r.Columns}, Parent: End{parent.OID, parent.Name, r.ParentColumns}, Loose: true}
	if _, err := columns(child, "references", r.Columns); err != nil {
		return e, fmt.Errorf("%s: %w", child.Name, err)
	}
	key, err := columns(parent, "references", r.ParentColumns)
	if err != nil {
		return e, fmt.Errorf("%s: %w", parent.Name, err)
	}
	if len(key) == 0 {
		key, _ = parent.Key(nil)
		for _, c := range key {
			e.Parent.Columns = append(e.Parent.Columns, c.Name)
		}
	}
	if len(key) != len(r.Columns) {
		return e, fmt.Errorf("%s: its reference has columns %s, and the key of %s is %s. Set parent_columns", child.Name, spec.SpellColumns(r.Columns), parent.Name, key)
	}
	return e, nil
}

func columns(r *schema.Relation, attribute string, names []string) (key schema.Key, err error) {
	for _, name := range names {
		column, err := r.Need(attribute, name)
		if err != nil {
			return nil, err
		}
		key = append(key, *column)
	}
	return key, nil
}

// Match is a condition that a row of the child, by its alias, points at a row of the parent.
func (e Edge) Match(child, parent *schema.Relation, childAlias, parentAlias string) string {
	terms := make([]string, len(e.Child.Columns))
	for i, name := range e.Child.Columns {
		from, to := child.Column(name), parent.Column(e.Parent.Columns[i])
		left, right := parentAlias+"."+pg.Ident(to.Name), childAlias+"."+pg.Ident(from.Name)
		// A cast between integers would keep an index on the child from being used.
		if terms[i] = parent.Equal(*to, left, right); from.IsInteger() && to.IsInteger() {
			terms[i] = left + " = " + right
		}
	}
	return strings.Join(terms, " and ")
}

// Holds is a condition that a child row has a parent among rows, or a NULL in place of one.
func (e Edge) Holds(child, parent *schema.Relation, alias, rows string) string {
	const parentAlias = `"replication parent"`
	var terms []string
	for _, name := range e.Child.Columns {
		if !child.Column(name).NotNull {
			terms = append(terms, "num_nulls("+alias+"."+pg.Ident(name)+") = 1")
		}
	}
	terms = append(terms, fmt.Sprintf("exists (select from %s %s where %s)", rows, parentAlias, e.Match(child, parent, alias, parentAlias)))
	return "(" + strings.Join(terms, " or ") + ")"
}
