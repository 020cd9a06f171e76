package catalog

import (
	"context"
	"encoding/json"
	"time"

	"github.com/jackc/pgx/v5"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/schema"
)

// Link is one bundle of a chain. The zero value is the chain's start.
type Link struct {
	Sequence int64     `json:"sequence"`
	Hash     string    `json:"hash"`
	At       time.Time `json:"at"`
}

// Stream is how far this database has got with a policy's bundles, in both directions.
type Stream struct {
	ID, Name       string
	Sent, Received Link
}

// Lock names the lock that keeps its imports and exports from overlapping, which on the source is the policy's.
func (s Stream) Lock() string { return Policy{UID: s.ID}.Lock() }

// Streams lists the streams.
func (c Catalog) Streams(ctx context.Context) ([]Stream, error) {
	if exists, err := c.Exists(ctx); err != nil || !exists {
		return nil, err
	}
	rows, _ := c.Conn.Query(ctx, "select id::text, name, sent, received from replication.streams order by name, id")
	return pgx.CollectRows(rows, pgx.RowToStructByPos[Stream])
}

// Stream reads one, which is at its start if it is not stored.
func (c Catalog) Stream(ctx context.Context, id, name string) (Stream, error) {
	streams, err := c.Streams(ctx)
	for _, s := range streams {
		if s.ID == id {
			return s, nil
		}
	}
	return Stream{ID: id, Name: name}, err
}

// SaveStream stores a stream.
func (c Catalog) SaveStream(ctx context.Context, s Stream) error {
	_, err := c.Conn.Exec(ctx, "insert into replication.streams values ($1, $2, $3, $4) on conflict (id) do update set sent = $3, received = $4", s.ID, s.Name, s.Sent, s.Received)
	return err
}

// Imported is a table that a site has from a stream.
type Imported struct {
	StreamID, StreamName string
	pg.Name
	// Definition is as the last bundle had it.
	Definition json.RawMessage
	Layout     schema.Layout
	Stamp      schema.Stamp
}

// Imported lists the tables of all streams, in order of name.
func (c Catalog) Imported(ctx context.Context) ([]Imported, error) {
	rows, _ := c.Conn.Query(ctx, `select s.id::text, s.name, t.target_schema, t.target_table, t.definition, t.layout, t.stamp
		from replication.imported t join replication.streams s on s.id = t.stream_id order by 3, 4`)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[Imported])
}

// SaveImported stores a table.
func (c Catalog) SaveImported(ctx context.Context, t Imported) error {
	_, err := c.Conn.Exec(ctx, `insert into replication.imported values ($1, $2, $3, $4, $5, $6)
		on conflict (target_schema, target_table) do update set stream_id = $1, definition = $4, layout = $5, stamp = $6`,
		t.StreamID, t.Schema, t.Table, t.Definition, t.Layout, t.Stamp)
	return err
}
