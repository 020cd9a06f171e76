package scope

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/schema"
	"terraform-provider-replication/internal/spec"
)

// Graph is the tables that a policy's restrictions reach, as the source now has them. A nil graph reaches none.
type Graph struct {
	scoping spec.Scoping
	// nodes is by the OID of a table, and of each of its partitions.
	nodes map[uint32]*node
	// exposed gives, for a view that is not restricted, a restricted table that it reads.
	exposed   map[uint32]pg.Name
	unmatched []spec.ForeignKey
}

type node struct {
	*schema.Relation
	// restriction has its parameters replaced, and is nil for a table that is only a dependant.
	restriction *spec.Restriction
	// parents leads to other tables of the graph, and selves to this one.
	parents, selves []Edge
}

// Load reads the source's catalogs, and none of its rows.
func Load(ctx context.Context, conn *pg.Conn, scoping spec.Scoping) (*Graph, error) {
	if len(scoping.Restrictions) == 0 {
		return nil, nil
	}
	all, err := ForeignKeys(ctx, conn)
	if err != nil {
		return nil, err
	}
	g := &Graph{scoping: scoping, nodes: map[uint32]*node{}}
	var edges []Edge
	edges, g.unmatched = cut(all, scoping.IgnoreForeignKeys)
	named, err := inspectNamed(ctx, conn, scoping)
	if err != nil {
		return nil, err
	}
	for _, r := range scoping.References {
		edge, err := declared(r, named[r.Table], named[r.Parent])
		if err != nil {
			return nil, err
		}
		edges = append(edges, edge)
	}
	for _, r := range scoping.Restrictions {
		if r.Where, _, err = scoping.Parameters.Expand(r.Where); err == nil {
			r.KeysQuery, _, err = scoping.Parameters.Expand(r.KeysQuery)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", r.Table, err)
		}
		g.nodes[named[r.Table].OID] = &node{Relation: named[r.Table], restriction: &r}
	}
	if err := g.spread(ctx, conn, edges); err != nil {
		return nil, err
	}
	if err := g.checkCycles(); err != nil {
		return nil, err
	}
	return g, g.findViews(ctx, conn)
}

func inspectNamed(ctx context.Context, conn *pg.Conn, scoping spec.Scoping) (map[pg.Name]*schema.Relation, error) {
	var names []pg.Name
	for _, r := range scoping.Restrictions {
		names = append(names, r.Table)
	}
	for _, r := range scoping.References {
		names = append(names, r.Table, r.Parent)
	}
	relations, err := schema.Inspect(ctx, conn, names...)
	named := map[pg.Name]*schema.Relation{}
	for i, r := range relations {
		switch {
		case r == nil:
			return nil, fmt.Errorf("%s: restrictions or references name it, and there is no such table on database %q. Create it, or correct the name", names[i], conn.Database)
		case r.Partition:
			return nil, fmt.Errorf("%s: it is a partition. Name its partitioned table in restrictions and references", r.Name)
		}
		named[names[i]] = r
	}
	return named, err
}

// spread adds every table that depends on one of the graph.
func (g *Graph) spread(ctx context.Context, conn *pg.Conn, edges []Edge) error {
	var names []pg.Name
	var found []*node
	for grew := true; grew; {
		grew = false
		for _, e := range edges {
			if g.nodes[e.Parent.OID] != nil && g.nodes[e.Child.OID] == nil {
				g.nodes[e.Child.OID], grew = &node{}, true
				names, found = append(names, e.Child.Name), append(found, g.nodes[e.Child.OID])
			}
		}
	}
	relations, err := schema.Inspect(ctx, conn, names...)
	if err != nil {
		return err
	}
	for i, n := range found {
		if n.Relation = relations[i]; n.Relation == nil {
			return fmt.Errorf("%s was dropped while its foreign keys were being read. Try again", names[i])
		}
	}
	for _, e := range edges {
		switch child := g.nodes[e.Child.OID]; {
		case g.nodes[e.Parent.OID] == nil:
		case e.Child.OID != e.Parent.OID:
			child.parents = append(child.parents, e)
		case child.Stored():
			child.selves = append(child.selves, e)
		default:
			return fmt.Errorf("%s: it is a view or has foreign rows, so it cannot refer to itself. Remove that reference", child.Name)
		}
	}
	for _, n := range g.tables() {
		for _, part := range n.Parts {
			g.nodes[part.OID] = n
		}
	}
	return nil
}

// tables lists the nodes in order of name.
func (g *Graph) tables() (tables []*node) {
	for oid, n := range g.nodes {
		if n.OID == oid {
			tables = append(tables, n)
		}
	}
	slices.SortFunc(tables, func(a, b *node) int { return cmp.Compare(a.Name.String(), b.Name.String()) })
	return tables
}

func (g *Graph) checkCycles() error {
	done := map[*node]bool{}
	var visit func(n *node, path []Edge) error
	visit = func(n *node, path []Edge) error {
		if i := slices.IndexFunc(path, func(e Edge) bool { return e.Child.OID == n.OID }); i >= 0 {
			return g.cycleError(path[i:])
		}
		for _, e := range n.parents {
			if parent := g.nodes[e.Parent.OID]; !done[parent] {
				if err := visit(parent, append(path, e)); err != nil {
					return err
				}
			}
		}
		done[n] = true
		return nil
	}
	for _, n := range g.tables() {
		if err := visit(n, nil); err != nil {
			return err
		}
	}
	return nil
}

// cycleError suggests the edge that leaves a restricted table, which has a rule of its own, or else a nullable one.
func (g *Graph) cycleError(cycle []Edge) error {
	rank := func(e Edge) (rank int) {
		if n := g.nodes[e.Child.OID]; n.restriction != nil {
			return 2
		} else if !n.Column(e.Child.Columns[0]).NotNull {
			return 1
		}
		return 0
	}
	best := slices.MaxFunc(cycle, func(a, b Edge) int { return rank(a) - rank(b) })
	return fmt.Errorf("%s: the restricted tables form a cycle %s, so which rows belong is not defined. Cut it with ignore_foreign_keys = [%q]", best.Child.Name, cycle, best.Child)
}

// findViews notes the views through which restricted rows could be read.
func (g *Graph) findViews(ctx context.Context, conn *pg.Conn) error {
	rows, _ := conn.Query(ctx, `with recursive reads (view, base) as (
			select oid, oid from unnest($1::oid[]) oid
			union
			select w.ev_class, base from reads
			join pg_depend d on d.refclassid = 1259 and d.refobjid = view and d.classid = 'pg_rewrite'::regclass
			join pg_rewrite w on w.oid = d.objid and w.ev_type = '1')
		select view, min(base) from reads where view <> base group by view`, slices.Collect(maps.Keys(g.nodes)))
	g.exposed = map[uint32]pg.Name{}
	var view, base uint32
	_, err := pgx.ForEachRow(rows, []any{&view, &base}, func() error {
		g.exposed[view] = g.nodes[base].Name
		return nil
	})
	return err
}

// above lists a node and every one that it depends on, each once.
func (g *Graph) above(n *node) []*node {
	found := []*node{n}
	for i := 0; i < len(found); i++ {
		for _, e := range found[i].parents {
			if parent := g.nodes[e.Parent.OID]; !slices.Contains(found, parent) {
				found = append(found, parent)
			}
		}
	}
	return found
}
