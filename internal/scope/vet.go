package scope

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/schema"
)

// Vet fails unless every restriction is SQL that only reads, and that gives what it must.
func (g *Graph) Vet(ctx context.Context, conn *pg.Conn) error {
	if g == nil {
		return nil
	}
	if len(g.unmatched) > 0 {
		return fmt.Errorf("ignore_foreign_keys names %s, which is no foreign key on database %q. Write its table and columns, like store(manager_id)", g.unmatched[0], conn.Database)
	}
	return conn.ProbeTx(ctx, func() error {
		for _, n := range g.tables() {
			if err := g.vet(ctx, conn, n); err != nil {
				return fmt.Errorf("%s: %w", n.Name, err)
			}
		}
		return nil
	})
}

func (g *Graph) vet(ctx context.Context, conn *pg.Conn, n *node) error {
	for _, e := range slices.Concat(n.parents, n.selves) {
		if parent := g.nodes[e.Parent.OID]; e.Constraint == "" && !joinable(e, n.Relation, parent.Relation) {
			return fmt.Errorf("the reference %s joins columns of different types. Correct columns or parent_columns", e)
		}
	}
	if n.restriction == nil {
		return nil
	}
	if err := n.CheckRead(); err != nil {
		return err
	}
	alias, remedy := pg.Ident(n.Name.Table), fmt.Sprintf("Write a condition over %s", schema.Key(n.Columns))
	var err error
	condition := n.restriction.Where
	if condition == "" {
		key, _ := n.Key(nil)
		if len(key) == 0 {
			return errors.New("keys_query needs a primary key or a unique index on NOT NULL columns. Add one, or use where")
		}
		remedy, condition = fmt.Sprintf("Write a SELECT of exactly the key %s", key), n.own(alias)
		err = vetKeys(ctx, conn, n.restriction.KeysQuery, key)
	}
	if err == nil {
		_, err = schema.Probe{Conn: conn, From: "(select (null::" + n.Name.SQL() + ").* offset 0) " + alias}.Condition(ctx, condition)
	}
	// Locking clauses and missing privileges show only when a query starts.
	if err == nil {
		err = conn.Run(ctx, fmt.Sprintf("select from %s %s where %s limit 0", n.From(), alias, n.own(alias)))
	}
	if err != nil {
		return fmt.Errorf("its restriction cannot be used on database %q: %w. %s that only reads", conn.Database, err, remedy)
	}
	return nil
}

func joinable(e Edge, child, parent *schema.Relation) bool {
	for i, name := range e.Child.Columns {
		if !child.Column(name).Like(parent.Column(e.Parent.Columns[i]).Base) {
			return false
		}
	}
	return true
}

// vetKeys goes by position, and so refuses the key's own names in another order.
func vetKeys(ctx context.Context, conn *pg.Conn, query string, key schema.Key) error {
	statement, err := conn.PgConn().Prepare(ctx, "", query, nil)
	if err != nil {
		return err
	}
	if len(statement.Fields) != len(key) {
		return fmt.Errorf("keys_query returns %d columns", len(statement.Fields))
	}
	for i, field := range statement.Fields {
		if j := slices.IndexFunc(key, func(c schema.Column) bool { return c.Name == field.Name }); j >= 0 && j != i {
			return fmt.Errorf("keys_query returns %s in place %d", pg.Spell(field.Name), i+1)
		}
	}
	return nil
}
