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

// Chunks reads the parts of a table's unfinished load, waiting out any commit that a killed process had already sent.
func (c Catalog) Chunks(ctx context.Context, t Table) ([]Chunk, error) {
	rows, _ := c.Conn.Query(ctx, "select number, bounds, rows_copied from replication.chunks where table_id = $1 order by number for update", t.ID)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[Chunk])
}

// PlanChunks replaces the parts of a table's load.
func (c Catalog) PlanChunks(ctx context.Context, t Table, parts []Bounds) error {
	batch := &pgx.Batch{}
	batch.Queue("delete from replication.chunks where table_id = $1", t.ID)
	batch.Queue("insert into replication.chunks select $1, n, bounds from unnest($2::jsonb[]) with ordinality p (bounds, n)", t.ID, parts)
	return c.Conn.SendBatch(ctx, batch).Close()
}

// MarkChunk records, in the transaction that copied it, that a chunk is done.
func (c Catalog) MarkChunk(ctx context.Context, t Table, number int, rows int64) error {
	tag, err := c.Conn.Exec(ctx, "update replication.chunks set rows_copied = $3 where table_id = $1 and number = $2 and rows_copied is null", t.ID, number, rows)
	if err == nil && tag.RowsAffected() != 1 {
		return errors.New("another session is loading or removing the table. Run one apply at a time")
	}
	return err
}
