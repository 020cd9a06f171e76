package catalog

import (
	"context"

	"terraform-provider-replication/internal/schema"

	"github.com/jackc/pgx/v5"
)

// Claim is our right to a target table.
type Claim struct {
	Relation uint32
	// Made says that we created it.
	Made bool
	// Layout is the one that it had when its last definition was destroyed.
	Layout schema.Layout
}

// Claims returns the claim on each relation, or nil where there is none.
func (c Catalog) Claims(ctx context.Context, relations ...uint32) ([]*Claim, error) {
	rows, _ := c.Conn.Query(ctx, `select (select json_build_object('Relation', r.oid::int8, 'Made', made, 'Layout', layout) from replication.claims where relation = r.oid::regclass)
		from unnest($1::oid[]) with ordinality r (oid, n) order by n`, relations)
	return pgx.CollectRows(rows, pgx.RowTo[*Claim])
}

// AddClaim marks a target table as ours, for as long as it exists.
func (c Catalog) AddClaim(ctx context.Context, claim Claim) error {
	_, err := c.Conn.Exec(ctx, "insert into replication.claims values ($1::oid, $2, $3) on conflict do nothing", claim.Relation, claim.Made, claim.Layout)
	return err
}

// SweepClaims forgets the tables that have been dropped.
func (c Catalog) SweepClaims(ctx context.Context) error {
	return c.Conn.Run(ctx, "delete from replication.claims where not exists (select from pg_class where oid = relation)")
}
