package catalog

import (
	"context"

	"github.com/jackc/pgx/v5"

	"terraform-provider-replication/internal/pg"
)

// Request is a call of request_sync. At most one of Key, Where and Full is set.
type Request struct {
	ID         int64
	Table      pg.Name
	Key, Where *string
	Full       bool
}

// Requests reads the requests that a policy can serve now, highest priority first.
func (c Catalog) Requests(ctx context.Context, p Policy) ([]Request, error) {
	rows, _ := c.Conn.Query(ctx, `select r.id, t.definition -> 'target', r.key, r.condition, r.compare
		from replication.requests r join replication.tables t on t.id = r.table_id
		where t.policy_id = $1 and t.ready and (t.definition -> 'paused')::bool is not true and r.not_before <= now()
		order by r.priority desc, r.id limit 10000`, p.UID)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[Request])
}

// RemoveRequests forgets requests that were served, or that never can be.
func (c Catalog) RemoveRequests(ctx context.Context, requests []Request) error {
	_, err := c.Conn.Exec(ctx, "delete from replication.requests where id = any($1)", requestIDs(requests))
	return err
}

// PostponeRequests puts requests off for as long as they have already waited, within limits.
func (c Catalog) PostponeRequests(ctx context.Context, requests []Request) error {
	_, err := c.Conn.Exec(ctx, `update replication.requests
		set not_before = now() + least(greatest(now() - requested_at, '1 second'), '2 minutes') where id = any($1)`, requestIDs(requests))
	return err
}

func requestIDs(requests []Request) []int64 {
	ids := make([]int64, len(requests))
	for i, request := range requests {
		ids[i] = request.ID
	}
	return ids
}
