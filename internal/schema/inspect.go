package schema

import (
	"context"
	_ "embed"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"terraform-provider-replication/internal/pg"
)

var (
	//go:embed relations.sql
	relationsSQL string
	//go:embed types.sql
	typesSQL string
)

// Inspect describes relations in one or two round trips. An absent one is nil in the result.
func Inspect(ctx context.Context, conn *pg.Conn, names ...pg.Name) ([]*Relation, error) {
	schemas, tables := make([]string, len(names)), make([]string, len(names))
	for i, name := range names {
		schemas[i], tables[i] = name.Schema, name.Table
	}
	relations := make([]*Relation, len(names))
	var custom []uint32
	rows, _ := conn.Query(ctx, relationsSQL, schemas, tables)
	found, err := pgx.CollectRows(rows, pgx.RowToStructByPos[struct {
		N        int
		Relation *Relation
	}])
	if err != nil {
		return nil, fmt.Errorf("reading the catalogs of database %q: %w", conn.Database, err)
	}
	for _, row := range found {
		r := row.Relation
		r.Name, r.Database, r.Role, r.UTF8 = names[row.N-1], conn.Database, conn.Role(), conn.HoldsUTF8()
		for _, column := range r.Columns {
			if !builtIn(column.TypeOID) {
				custom = append(custom, column.TypeOID)
			}
		}
		relations[row.N-1] = r
	}
	types, err := inspectTypes(ctx, conn, custom)
	if err != nil {
		return nil, err
	}
	for _, relation := range relations {
		if relation != nil {
			relation.resolve(types)
		}
	}
	return relations, nil
}

// InspectOne is Inspect for one relation.
func InspectOne(ctx context.Context, conn *pg.Conn, name pg.Name) (*Relation, error) {
	relations, err := Inspect(ctx, conn, name)
	if err != nil {
		return nil, err
	}
	return relations[0], nil
}

func inspectTypes(ctx context.Context, conn *pg.Conn, oids []uint32) (map[uint32]*Type, error) {
	types := map[uint32]*Type{}
	if len(oids) == 0 {
		return types, nil
	}
	rows, _ := conn.Query(ctx, typesSQL, oids)
	list, err := pgx.CollectRows(rows, pgx.RowToAddrOf[Type])
	if err != nil {
		return nil, fmt.Errorf("reading the types of database %q: %w", conn.Database, err)
	}
	for _, t := range list {
		types[t.OID] = t
	}
	return types, nil
}

func (r *Relation) resolve(types map[uint32]*Type) {
	r.Types = types
	for i := range r.Columns {
		c := &r.Columns[i]
		c.OID, c.Full = c.TypeOID, c.Type
		for t := types[c.OID]; t != nil && t.Kind == domain; t = types[c.OID] {
			base := types[t.Of]
			c.Base = Base{OID: base.OID, Modifier: t.Modifier, Full: t.OfSQL, Bare: base.Name, Send: base.Send}
			if base.Kind == array {
				c.Element = base.Of
			}
		}
	}
}

// Missing explains that a relation is absent, offering names that differ only in case or schema.
func Missing(ctx context.Context, conn *pg.Conn, name pg.Name) error {
	rows, _ := conn.Query(ctx, `select n.nspname, c.relname from pg_class c join pg_namespace n on n.oid = c.relnamespace
		where lower(c.relname::text) in (lower($1::text), lower($2::text || '.' || $1::text)) and c.relkind in ('r', 'p', 'v', 'm', 'f')
		order by 1, 2 limit 3`, name.Table, name.Schema)
	similar, err := pgx.CollectRows(rows, pgx.RowToStructByPos[pg.Name])
	if err != nil {
		return err
	}
	remedy := "Create it, or correct source_table"
	if len(similar) > 0 {
		spelled := make([]string, len(similar))
		for i, other := range similar {
			spelled[i] = other.String()
		}
		remedy += ": that database has " + strings.Join(spelled, " and ")
	}
	return fmt.Errorf("no such table or view on database %q. %s", conn.Database, remedy)
}

// Require is InspectOne for a source relation, which must exist.
func Require(ctx context.Context, conn *pg.Conn, name pg.Name) (*Relation, error) {
	relation, err := InspectOne(ctx, conn, name)
	if err == nil && relation == nil {
		err = Missing(ctx, conn, name)
	}
	return relation, err
}
