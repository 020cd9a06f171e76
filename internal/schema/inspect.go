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

// Tables lists a schema's tables in order, leaving out partitions and what belongs to an extension.
// Given no schema it lists those of all but the system's and ours.
func Tables(ctx context.Context, conn *pg.Conn, schema string) ([]pg.Name, error) {
	var exists bool
	if err := conn.QueryRow(ctx, "select $1::name = '' or exists (select from pg_namespace where nspname = $1)", schema).Scan(&exists); err != nil {
		return nil, err
	}
	if !exists {
		return nil, &NoSchemaError{conn.Database}
	}
	rows, _ := conn.Query(ctx, `select n.nspname, c.relname from pg_class c join pg_namespace n on n.oid = c.relnamespace
		where c.relkind in ('r', 'p') and not c.relispartition and $1::name in ('', n.nspname) and n.nspname !~ '^(pg_.*|information_schema|replication)$'
			and not exists (select from pg_depend where classid = 1259 and objid = c.oid and deptype = 'e')
		order by 1, 2`, schema)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[pg.Name])
}

// NoSchemaError says that a schema is absent.
type NoSchemaError struct{ Database string }

func (e *NoSchemaError) Error() string {
	return fmt.Sprintf("no such schema on database %q. Create it, or correct its name, in double quotes if it has capitals", e.Database)
}

// Sizes measures relations in bytes. One that DDL holds is estimated, since measuring would wait.
func Sizes(ctx context.Context, conn *pg.Conn, relations []*Relation) (map[uint32]int64, error) {
	var roots, leaves []uint32
	for _, r := range relations {
		for _, leaf := range r.Leaves() {
			roots, leaves = append(roots, r.OID), append(leaves, leaf.OID)
		}
	}
	rows, _ := conn.Query(ctx, `select root, coalesce(sum(case when leaf in (select relation from pg_locks where mode = 'AccessExclusiveLock')
			then c.relpages::int8 * current_setting('block_size')::int else pg_table_size(leaf) end), 0)::int8
		from unnest($1::oid[], $2::oid[]) p (root, leaf) join pg_class c on c.oid = leaf group by root`, roots, leaves)
	sizes := map[uint32]int64{}
	var root uint32
	var size int64
	_, err := pgx.ForEachRow(rows, []any{&root, &size}, func() error {
		sizes[root] = size
		return nil
	})
	return sizes, err
}
