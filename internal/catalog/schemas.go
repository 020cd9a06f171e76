package catalog

import (
	"context"

	"github.com/jackc/pgx/v5"

	"terraform-provider-replication/internal/spec"
)

// Schema is a stored schema.
type Schema struct {
	ID       int64
	Spec     spec.Schema
	Complete bool
}

// Schemas reads a policy's schemas, in order of their names on the target.
func (c Catalog) Schemas(ctx context.Context, p Policy) ([]Schema, error) {
	rows, _ := c.Conn.Query(ctx, "select id, definition, complete from replication.schemas where policy_id = $1 order by target_schema", p.UID)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[Schema])
}

// Schema reads the one that writes to target. Its ID is 0 if there is none.
func (c Catalog) Schema(ctx context.Context, p Policy, target string) (Schema, error) {
	schemas, err := c.Schemas(ctx, p)
	for _, s := range schemas {
		if s.Spec.Target == target {
			return s, nil
		}
	}
	return Schema{}, err
}

// SaveSchema stores a schema, and sets its ID.
func (c Catalog) SaveSchema(ctx context.Context, p Policy, s *Schema) error {
	return c.Conn.QueryRow(ctx, `insert into replication.schemas (policy_id, target_schema, definition, complete) values ($1, $2, $3, $4)
		on conflict (policy_id, target_schema) do update set definition = $3, complete = $4 returning id`, p.UID, s.Spec.Target, s.Spec, s.Complete).Scan(&s.ID)
}

// RemoveSchema deletes a schema whose tables have been removed.
func (c Catalog) RemoveSchema(ctx context.Context, s Schema) error {
	_, err := c.Conn.Exec(ctx, "delete from replication.schemas where id = $1", s.ID)
	return err
}
