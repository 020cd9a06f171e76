package catalog

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
)

// Bounds is the rows from Low up to but not including High. An empty bound is open.
type Bounds struct {
	// Column is ctid or the partition column. A range that is open below includes its NULLs.
	Column string `json:"column,omitempty"`
	Low    string `json:"low,omitempty"`
	High   string `json:"high,omitempty"`
}

// Chunk is one part of a first load.
type Chunk struct {
	Number int
	Bounds Bounds
	// Rows is nil until the chunk is copied.
	Rows *int64
}

// Chunks reads the parts of a table's unfinished load. It shuts out the helpers of any earlier
// attempt, and waits for the chunks that they, or a killed process, are still committing.
func (c Catalog) Chunks(ctx context.Context, t Table) ([]Chunk, error) {
	rows, _ := c.Conn.Query(ctx, `with shut as (update replication.chunks set snapshot = '' where table_id = $1 returning number, bounds, rows_copied)
		select * from shut order by number`, t.ID)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[Chunk])
}

// PlanChunks replaces the parts of a table's load.
func (c Catalog) PlanChunks(ctx context.Context, t Table, parts []Bounds) error {
	batch := &pgx.Batch{}
	batch.Queue("delete from replication.chunks where table_id = $1", t.ID)
	batch.Queue("insert into replication.chunks select $1, n, bounds from unnest($2::jsonb[]) with ordinality p (bounds, n)", t.ID, parts)
	return c.Conn.SendBatch(ctx, batch).Close()
}

// ShareChunks lets other workers copy a table's chunks in an exported snapshot.
func (c Catalog) ShareChunks(ctx context.Context, t Table, snapshot string) error {
	_, err := c.Conn.Exec(ctx, "update replication.chunks set snapshot = $2 where table_id = $1 and rows_copied is null", t.ID, snapshot)
	return err
}

// SharedSnapshot returns the snapshot of ShareChunks, or "" if no chunk is left.
func (c Catalog) SharedSnapshot(ctx context.Context, t Table) (snapshot string, err error) {
	err = c.Conn.QueryRow(ctx, "select coalesce(max(snapshot), '') from replication.chunks where table_id = $1 and rows_copied is null", t.ID).Scan(&snapshot)
	return snapshot, err
}

// TakeChunk locks, until the transaction ends, a chunk that is yet to be copied in snapshot. It returns nil if
// there is none. With wait set it waits for those that others hold, and takes one that they give up.
func (c Catalog) TakeChunk(ctx context.Context, t Table, snapshot string, wait bool) (*Chunk, error) {
	query := "select number, bounds, rows_copied from replication.chunks where table_id = $1 and rows_copied is null and snapshot = $2 order by number limit 1 for update"
	if !wait {
		query += " skip locked"
	}
	rows, _ := c.Conn.Query(ctx, query, t.ID, snapshot)
	chunk, err := pgx.CollectOneRow(rows, pgx.RowToAddrOfStructByPos[Chunk])
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	}
	return chunk, err
}

// MarkChunk records, in the transaction that took and copied it, that a chunk is done.
func (c Catalog) MarkChunk(ctx context.Context, t Table, number int, rows int64) error {
	_, err := c.Conn.Exec(ctx, "update replication.chunks set rows_copied = $3 where table_id = $1 and number = $2", t.ID, number, rows)
	return err
}
