package catalog

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/schema"
)

// KeptRuns is how many runs each policy remembers.
const KeptRuns = 1000

// Cause is what started a run.
type Cause string

// The causes.
const (
	ByHand       Cause = "sync"
	ByApply      Cause = "apply"
	ByRequest    Cause = "request"
	BySchedule   Cause = "schedule"
	ByRetry      Cause = "retry"
	ByContinuous Cause = "continuous"
)

// Causes lists the causes.
var Causes = []Cause{ByHand, ByApply, ByRequest, BySchedule, ByRetry, ByContinuous}

// Run is an entry in a policy's history.
type Run struct {
	ID                    int64
	Cause                 Cause
	StartedAt, FinishedAt time.Time
	Counts
	Error string
}

// NextRun returns a new run's id.
func (c Catalog) NextRun(ctx context.Context) (id int64, err error) {
	err = c.Conn.QueryRow(ctx, "select nextval('replication.runs_id_seq')").Scan(&id)
	return id, err
}

// RunsAfter keeps the ids of later runs above those in an append table, which may be older than the catalog.
func (c Catalog) RunsAfter(ctx context.Context, target *schema.Relation) error {
	return c.Conn.Run(ctx, fmt.Sprintf("select setval('replication.runs_id_seq', max(%s)) from %s having max(%[1]s) >= nextval('replication.runs_id_seq')", schema.RunID, target.From()))
}

// AddRun records a run that is finishing now, and forgets the oldest. It gets an id if it has none.
func (c Catalog) AddRun(ctx context.Context, p Policy, run Run) error {
	if run.Cause == ByContinuous && run.Error == "" {
		tag, err := c.Conn.Exec(ctx, `update replication.runs set finished_at = clock_timestamp(),
				rows_inserted = rows_inserted + $2, rows_updated = rows_updated + $3, rows_deleted = rows_deleted + $4
			where policy_id = $1 and id = (select id from replication.runs where policy_id = $1 order by id desc limit 1)
				and cause = 'continuous' and error = '' and started_at > now() - interval '1 minute'`, p.UID, run.Inserted, run.Updated, run.Deleted)
		if err != nil || tag.RowsAffected() > 0 {
			return err
		}
	}
	_, err := c.Conn.Exec(ctx, `with forgotten as (
			delete from replication.runs where policy_id = $1
				and id <= (select id from replication.runs where policy_id = $1 order by id desc offset $8 - 1 limit 1))
		insert into replication.runs (id, policy_id, cause, started_at, rows_inserted, rows_updated, rows_deleted, error)
		values (coalesce(nullif($9::int8, 0), nextval('replication.runs_id_seq')), $1, $2, $3, $4, $5, $6, left($7, 2000))`, p.UID, run.Cause, run.StartedAt, run.Inserted, run.Updated, run.Deleted, pg.Printable(run.Error), KeptRuns, run.ID)
	return err
}

// Runs reads a policy's latest runs, newest first.
func (c Catalog) Runs(ctx context.Context, p Policy, limit int64) ([]Run, error) {
	rows, _ := c.Conn.Query(ctx, `select id, cause, started_at, finished_at, rows_inserted, rows_updated, rows_deleted, error
		from replication.runs where policy_id = $1 order by id desc limit $2`, p.UID, limit)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[Run])
}
