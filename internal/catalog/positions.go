package catalog

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/schema"
)

// Position is a source snapshot that the target holds in full, with a signature of what made that true.
type Position struct {
	Snapshot pg.Snapshot `json:"snapshot"`
	Server   Server      `json:"server"`
	// Content signs what gives rows their meaning. If it differs, nothing about the target is known.
	Content string `json:"content"`
	// Unsettled says that the target is known to have rows that the source did not take.
	Unsettled bool `json:"unsettled,omitempty"`
	// Capture signs what records changes. If it differs, the record may have gaps.
	Capture string `json:"capture,omitempty"`
	// Leaves lists the partitions. One that is attached later brings rows that look old.
	Leaves []uint32 `json:"leaves,omitempty"`
	// Gate is the queue's epoch, which changes when it has lost entries.
	Gate int64 `json:"gate,omitempty"`
	// Unrecorded is above the id of every transaction whose changes the record may lack.
	Unrecorded uint64 `json:"unrecorded,omitempty"`
	// Slot is the place in the WAL from which the slot must still hold changes.
	Slot   uint64  `json:"slot,omitempty"`
	Cursor *Cursor `json:"cursor,omitempty"`
	// Members has the digest of each set of members that the table watches.
	Members []string `json:"members,omitempty"`
	// Stamp is the latest that the target's rows were given.
	Stamp schema.Stamp `json:"stamp,omitzero"`
}

// Server is one stretch of a source's life, within which transaction ids can be compared.
type Server struct {
	// Incarnation changes with a restart, crash, failover or restore.
	Incarnation string `json:"incarnation"`
	Timeline    string `json:"timeline,omitempty"`
	// WAL is how far the server had durably got.
	WAL uint64    `json:"wal"`
	At  time.Time `json:"at"`
}

// Cursor is how far a cursor method has read. Values are SQL text, and empty for none.
type Cursor struct {
	// Safe is a value that no later commit falls behind.
	Safe string `json:"safe,omitempty"`
	// Candidate becomes Safe once all of Holders, the transactions open when it was read, have ended.
	Candidate string   `json:"candidate,omitempty"`
	Holders   []string `json:"holders,omitempty"`
	// Xmin is that of the last run's snapshot. Position.Snapshot is that of the last recheck.
	Xmin        uint64        `json:"xmin"`
	RecheckedAt time.Time     `json:"rechecked_at"`
	RecheckTook time.Duration `json:"recheck_took"`
}

// Advance is one table's outcome of a run.
type Advance struct {
	TableID  int64    `json:"table_id"`
	Position Position `json:"position"`
	Counts
}

// SavePositions stores positions as of syncedAt, in the open transaction.
func (c Catalog) SavePositions(ctx context.Context, syncedAt time.Time, advances []Advance) error {
	batch := &pgx.Batch{}
	// In a subtransaction of its own the row's xmin is the highest id of the run: see Table.SavedBy.
	batch.Queue("savepoint positions")
	batch.Queue(`insert into replication.positions as p (table_id, position, synced_at, rows_inserted, rows_updated, rows_deleted)
		select table_id, position, $1, rows_inserted, rows_updated, rows_deleted
		from jsonb_populate_recordset(null::replication.positions, $2)
		on conflict (table_id) do update set position = excluded.position, synced_at = $1,
			rows_inserted = p.rows_inserted + excluded.rows_inserted,
			rows_updated = p.rows_updated + excluded.rows_updated,
			rows_deleted = p.rows_deleted + excluded.rows_deleted`, syncedAt, advances)
	return c.Conn.SendBatch(ctx, batch).Close()
}

// AddCounts records rows that were written without moving the table's position, in the open transaction.
// They may be of members that the position does not know, so it forgets those that it does.
func (c Catalog) AddCounts(ctx context.Context, t Table, written Counts, stamp schema.Stamp) error {
	batch := &pgx.Batch{}
	batch.Queue("savepoint positions")
	batch.Queue(`update replication.positions set rows_inserted = rows_inserted + $2, rows_updated = rows_updated + $3, rows_deleted = rows_deleted + $4,
			position = jsonb_set(position - 'members', '{stamp}', $5)
		where table_id = $1`, t.ID, written.Inserted, written.Updated, written.Deleted, stamp)
	return c.Conn.SendBatch(ctx, batch).Close()
}

// Distrust makes the next run of each table compare content, whatever its position says.
func (c Catalog) Distrust(ctx context.Context, tables ...Table) error {
	ids := make([]int64, len(tables))
	for i, table := range tables {
		ids[i] = table.ID
	}
	_, err := c.Conn.Exec(ctx, `update replication.positions
		set position = position || '{"content": "", "server": {}}' where table_id = any($1)`, ids)
	return err
}

// Unsettle makes a table's next run compare content, and leaves the rest of its position.
func (c Catalog) Unsettle(ctx context.Context, t Table) error {
	_, err := c.Conn.Exec(ctx, `update replication.positions set position = position || '{"unsettled": true}' where table_id = $1`, t.ID)
	return err
}

// Now is the time on the catalog's server, the one clock by which lag is measured.
func (c Catalog) Now(ctx context.Context) (now time.Time, err error) {
	err = c.Conn.QueryRow(ctx, "select clock_timestamp()").Scan(&now)
	return now, err
}
