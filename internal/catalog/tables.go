package catalog

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/schema"
	"terraform-provider-replication/internal/spec"
)

// Table is a stored table with its position.
type Table struct {
	ID         int64
	PolicyUID  string
	PolicyName string
	// SchemaID is 0 for a table with a resource of its own.
	SchemaID     int64
	Spec         spec.Table
	Layout       schema.Layout
	Method       spec.Method
	MethodReason string
	Ready        bool
	// Background says that its load is left to a worker.
	Background bool
	LastError  string
	// Resting says that it has failed, and that a worker must not yet try again.
	Resting bool
	// Position and SyncedAt are nil until a load starts.
	Position *Position
	SyncedAt *time.Time
	// SavedBy is not below the id of any transaction in which we wrote the table's rows.
	SavedBy uint32
	Loaded  int64
	Counts
}

// Counts is what runs have written.
type Counts struct {
	Inserted int64 `json:"rows_inserted"`
	Updated  int64 `json:"rows_updated"`
	Deleted  int64 `json:"rows_deleted"`
}

// Total is the number of rows written.
func (c Counts) Total() int64 { return c.Inserted + c.Updated + c.Deleted }

// Add adds other to the counts.
func (c *Counts) Add(other Counts) {
	c.Inserted, c.Updated, c.Deleted = c.Inserted+other.Inserted, c.Updated+other.Updated, c.Deleted+other.Deleted
}

// Stamp is what the last run put in the columns that the mode adds.
func (t Table) Stamp() schema.Stamp {
	if t.Position == nil {
		return schema.Stamp{}
	}
	return t.Position.Stamp
}

// TableLock names the advisory lock held while a target table is set up, loaded or given up.
func (p Policy) TableLock(target pg.Name) string {
	return "table/" + p.Outlet() + "/" + target.String()
}

// Consumer names the table among all that read the same source, from any target.
func (t Table) Consumer() string { return t.PolicyUID + "/" + t.Spec.Target.String() }

const selectTables = `select t.id, t.policy_id::text, y.name, coalesce(t.schema_id, 0), t.definition, t.layout, t.method, t.method_reason,
	t.ready and p.table_id is not null, t.background,
	t.last_error, coalesce(t.retry_at > now(), false),
	p.position, p.synced_at, coalesce(p.xmin, '0'), coalesce(p.rows_loaded, 0),
	coalesce(p.rows_inserted, 0), coalesce(p.rows_updated, 0), coalesce(p.rows_deleted, 0)
	from replication.tables t join replication.policies y on y.id = t.policy_id
	left join replication.positions p on p.table_id = t.id `

// Tables reads a policy's tables, in order of name.
func (c Catalog) Tables(ctx context.Context, p Policy) ([]Table, error) {
	rows, _ := c.Conn.Query(ctx, selectTables+"where t.policy_id = $1 order by t.target_schema, t.target_table", p.UID)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[Table])
}

// Table reads whichever policy's table writes to a table of p's target, or returns nil.
func (c Catalog) Table(ctx context.Context, p Policy, target pg.Name) (*Table, error) {
	rows, _ := c.Conn.Query(ctx, selectTables+"where t.target_schema = $1 and t.target_table = $2 and t.outlet = $3", target.Schema, target.Table, p.Outlet())
	table, err := pgx.CollectOneRow(rows, pgx.RowToAddrOfStructByPos[Table])
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	}
	return table, err
}

// SaveTable stores a table's definition and state, and sets its ID.
func (c Catalog) SaveTable(ctx context.Context, p Policy, t *Table) error {
	return c.Conn.QueryRow(ctx, `insert into replication.tables (policy_id, target_schema, target_table, definition, method, method_reason, ready, last_error, background, layout, schema_id, outlet)
		values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, nullif($11::int8, 0), $12)
		on conflict (target_schema, target_table, outlet) do update
		set definition = $4, method = $5, method_reason = $6, ready = $7, last_error = $8, background = $9, layout = $10,
			policy_id = $1, schema_id = excluded.schema_id,
			retry_at = case when $8 <> '' then now() end
		returning id`, t.PolicyUID, t.Spec.Target.Schema, t.Spec.Target.Table, t.Spec, t.Method, t.MethodReason, t.Ready, t.LastError, t.Background, t.Layout, t.SchemaID, p.Outlet()).Scan(&t.ID)
}

// SaveLayout stores only a table's layout.
func (c Catalog) SaveLayout(ctx context.Context, t Table, layout schema.Layout) error {
	_, err := c.Conn.Exec(ctx, "update replication.tables set layout = $2 where id = $1", t.ID, layout)
	return err
}

// SetBackground leaves an unfinished load to the workers, or takes it from them. It reports whether that is a change.
func (c Catalog) SetBackground(ctx context.Context, p Policy, target pg.Name, background bool) (bool, error) {
	tag, err := c.Conn.Exec(ctx, `update replication.tables set background = $4
		where policy_id = $1 and target_schema = $2 and target_table = $3 and not ready and background <> $4`, p.UID, target.Schema, target.Table, background)
	return tag.RowsAffected() > 0, err
}

// MarkReady ends a table's first load.
func (c Catalog) MarkReady(ctx context.Context, t Table) error {
	_, err := c.Conn.Exec(ctx, `with marks as (delete from replication.chunks where table_id = $1 returning rows_copied),
		loaded as (update replication.positions set rows_loaded = rows_loaded + (select coalesce(sum(rows_copied), 0) from marks) where table_id = $1)
		update replication.tables set ready = true, background = false, last_error = '', failures = 0, retry_at = null where id = $1`, t.ID)
	return err
}

// SetErrors records why tables failed, by ID, and doubles a worker's wait before it tries them again.
// An empty text clears both.
func (c Catalog) SetErrors(ctx context.Context, causes map[int64]string) error {
	if len(causes) == 0 {
		return nil
	}
	var ids []int64
	var texts []string
	for id, cause := range causes {
		ids, texts = append(ids, id), append(texts, pg.Printable(cause))
	}
	_, err := c.Conn.Exec(ctx, `update replication.tables t set last_error = e.cause,
			failures = case when e.cause = '' then 0 else failures + 1 end,
			retry_at = case when e.cause <> '' then clock_timestamp() + 2 ^ least(failures, 7) * interval '1 second' end
		from unnest($1::int8[], $2::text[]) e (id, cause) where t.id = e.id`, ids, texts)
	return err
}

// RemoveTable deletes a table's definition and position. Its claim stays, and takes its layout.
func (c Catalog) RemoveTable(ctx context.Context, t Table) error {
	_, err := c.Conn.Exec(ctx, `with removed as (delete from replication.tables where id = $1 returning layout, outlet)
		update replication.claims set layout = removed.layout from removed where outlet = '' and relation = to_regclass($2)`, t.ID, t.Spec.Target.SQL())
	return err
}
