package scope

import (
	"fmt"
	"slices"
	"strings"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/schema"
	"terraform-provider-replication/internal/spec"
)

// Each path to a restriction is spelled out, and paths can multiply.
const maxPaths = 500

// Of says what the restrictions ask of a relation's rows.
func (g *Graph) Of(source *schema.Relation) (scope schema.Scope, err error) {
	if g == nil {
		return scope, nil
	}
	scope.Rule = g.rule()
	n := g.nodes[source.OID]
	if n == nil {
		if base, ok := g.exposed[source.OID]; ok {
			err = fmt.Errorf(`it reads %s, which a restriction reaches, and would show every row. Tie it to a table in references, or give it a restriction of its own, if only where = "true"`, base)
		}
		return scope, err
	}
	if g.paths(n, map[*node]int{}) > maxPaths {
		return scope, fmt.Errorf("more than %d paths of foreign keys lead from it to restrictions. Cut those that repeat others with ignore_foreign_keys", maxPaths)
	}
	alias := pg.Ident(source.Name.Table)
	scope.Restricted, scope.Belongs = true, g.belongs(n, alias, false)
	for _, above := range g.above(n) {
		for _, e := range slices.Concat(above.selves, above.parents) {
			numbers := make([]int16, len(e.Child.Columns))
			for i, name := range e.Child.Columns {
				numbers[i] = above.Column(name).Number
			}
			scope.Lines, scope.Edges = append(scope.Lines, e.String()), append(scope.Edges, [2]string{fmt.Sprint(e.Child.OID, numbers, e.Parent.OID), e.String()})
		}
		if r := above.restriction; r != nil {
			scope.Lines = append(scope.Lines, describe(*r))
			if r.OnLeave == spec.SendLast {
				scope.Lingers = g.belongs(n, alias, true)
			}
		}
	}
	return scope, nil
}

// rule changes only with an edit that may rightly take a foreign key out of the closure.
func (g *Graph) rule() string {
	facts := []string{fmt.Sprint(g.scoping.IgnoreForeignKeys, g.scoping.References)}
	for _, r := range g.scoping.Restrictions {
		facts = append(facts, r.Table.String())
	}
	return schema.Sign(facts...)
}

func describe(r spec.Restriction) string {
	line := r.Table.String() + " where " + r.Where
	if r.KeysQuery != "" {
		line = r.Table.String() + " keys from " + r.KeysQuery
	}
	if r.OnLeave == spec.SendLast {
		line += " (send_last)"
	}
	return strings.Join(strings.Fields(line), " ")
}

func (g *Graph) paths(n *node, known map[*node]int) int {
	if known[n] == 0 {
		count := 1
		for _, e := range n.parents {
			count = min(count+g.paths(g.nodes[e.Parent.OID], known), maxPaths+1)
		}
		known[n] = count
	}
	return known[n]
}

// members spells the rows of a table that belong, as a subquery without an alias.
func (g *Graph) members(n *node, lingering bool) string {
	alias := pg.Ident(n.Name.Table)
	return fmt.Sprintf("(select * from %s %s where %s)", n.From(), alias, g.belongs(n, alias, lingering))
}

// belongs is a condition on a row. With lingering set, the restrictions that send a last state pass every row.
func (g *Graph) belongs(n *node, alias string, lingering bool) string {
	if len(n.selves) == 0 {
		return g.passes(n, alias, lingering)
	}
	// A row belongs unless it, or a row that it leads to, fails. UNION ends a loop of rows.
	const from, to, up = `"replication from"`, `"replication to"`, `"replication up"`
	own := pg.Ident(n.Name.Table)
	var steps []string
	passes := []string{g.passes(n, own, lingering)}
	for _, e := range n.selves {
		steps = append(steps, fmt.Sprintf("select %s.tableoid, %[1]s.ctid from %s %[1]s where %[3]s", to, n.From(), e.Match(n.Relation, n.Relation, from, to)))
		if e.Loose {
			passes = append(passes, e.Holds(n.Relation, n.Relation, own, n.From()))
		}
	}
	return fmt.Sprintf(`not exists (with recursive %[1]s (part, place) as (
			select %[2]s.tableoid, %[2]s.ctid
			union select step.* from %[1]s join %[3]s %[4]s on %[4]s.ctid = %[1]s.place and %[4]s.tableoid = %[1]s.part, lateral (%[5]s) step)
		select from %[1]s where not exists (select from (select tableoid as part, ctid as place from %[3]s %[6]s where %[7]s) passing
			where passing.place = %[1]s.place and passing.part = %[1]s.part offset 0) offset 0)`,
		up, alias, n.From(), from, strings.Join(steps, " union all "), own, strings.Join(passes, " and "))
}

// passes is belongs without the table's keys into itself.
func (g *Graph) passes(n *node, alias string, lingering bool) string {
	var terms []string
	if r := n.restriction; r != nil && (!lingering || r.OnLeave != spec.SendLast) {
		terms = append(terms, n.own(alias))
	}
	for _, e := range n.parents {
		parent := g.nodes[e.Parent.OID]
		terms = append(terms, e.Holds(n.Relation, parent.Relation, alias, g.members(parent, lingering)))
	}
	if len(terms) == 0 {
		return "true"
	}
	return strings.Join(terms, " and ")
}

// own is the table's restriction.
func (n *node) own(alias string) string {
	if n.restriction.Where != "" {
		if alias == pg.Ident(n.Name.Table) {
			return pg.Expression(n.restriction.Where)
		}
		// A partition goes by another name than the one that the SQL may use.
		return fmt.Sprintf("(select %s from (select %s.*) %s)", pg.Expression(n.restriction.Where), alias, pg.Ident(n.Name.Table))
	}
	key, _ := n.Key(nil)
	// IS TRUE has the query run once and hashed, where a join might run it for each row.
	return fmt.Sprintf("((%s) in %s) is true", key.Join(", ", func(_ int, c schema.Column) string { return alias + "." + pg.Ident(c.Name) }), pg.Expression(n.restriction.KeysQuery))
}
