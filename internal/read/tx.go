// Package read owns the source's side of the one path: a snapshot, and rows read in it.
// It imports batch, catalog, schema and pg.
package read

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/schema"
)

// Keepalives do not notice a client that dies while rows are on their way to it.
var begin = []string{"begin isolation level repeatable read read only", "set local tcp_user_timeout = '2min'"}

//go:embed server.sql
var serverSQL string

// Tx is an open snapshot of a source.
type Tx struct {
	*pg.Conn
	Snapshot pg.Snapshot
	Server
	nextXid uint64
}

// Server says which server a connection reached, and at what point of its life.
type Server struct {
	catalog.Server
	// Identity names the cluster and database. It survives failover and restore.
	Identity string
	Standby  bool
	// ReplayedTo and ReplayedAt are where recovery has got, or got when it ended. They are zero without one.
	ReplayedTo uint64
	ReplayedAt time.Time
}

// Describe identifies a server.
func Describe(ctx context.Context, conn *pg.Conn) (Server, error) {
	tx := &Tx{Conn: conn}
	err := tx.scan(conn.QueryRow(ctx, serverSQL))
	return tx.Server, conn.Reading(err)
}

// Begin takes a snapshot. The caller ends it with Rollback.
func Begin(ctx context.Context, conn *pg.Conn) (*Tx, error) {
	tx, batch := &Tx{Conn: conn}, &pgx.Batch{}
	for _, statement := range begin {
		batch.Queue(statement)
	}
	batch.Queue(serverSQL).QueryRow(tx.scan)
	return tx, conn.Reading(conn.SendBatch(ctx, batch).Close())
}

// Export names the snapshot, for Join.
func (tx *Tx) Export(ctx context.Context) (snapshot string, err error) {
	err = tx.QueryRow(ctx, "select pg_export_snapshot()").Scan(&snapshot)
	return snapshot, err
}

// Join begins a transaction in another's snapshot. It fails once that one has ended.
func Join(ctx context.Context, conn *pg.Conn, snapshot string) error {
	return conn.Run(ctx, strings.Join(begin, "; ")+"; set transaction snapshot "+pg.Literal(snapshot))
}

// Hold is Pin for a transaction that has joined one which pinned the relation.
func Hold(ctx context.Context, conn *pg.Conn, relation *schema.Relation) error {
	if _, err := lock(ctx, conn, []*schema.Relation{relation}); err != nil {
		return err
	}
	return (&Tx{Conn: conn}).CheckFresh(ctx, relation)
}

func (tx *Tx) scan(row pgx.Row) error {
	var snapshot string
	err := row.Scan(&snapshot, &tx.Identity, &tx.Incarnation, &tx.Timeline, &tx.WAL, &tx.At, &tx.Standby, &tx.ReplayedTo, &tx.ReplayedAt)
	if err != nil {
		return err
	}
	tx.Snapshot, err = pg.ParseSnapshot(snapshot)
	return err
}

// NextXid is above the id of every transaction that had one when it was first called; the snapshot's
// xmax is not. That call must be the transaction's first use of age(), which keeps its first answer.
func (tx *Tx) NextXid(ctx context.Context) (uint64, error) {
	if tx.nextXid != 0 {
		return tx.nextXid, nil
	}
	err := tx.QueryRow(ctx, "select x::text::int8 + age(x::xid) from pg_snapshot_xmax(pg_current_snapshot()) x").Scan(&tx.nextXid)
	return tx.nextXid, err
}

// ErrStale says that DDL committed after the snapshot makes it misleading. A new snapshot cures it.
var ErrStale = errors.New("a table was truncated, altered or replaced while it was being read")

// Pin locks relations, with their partitions and the tables under views, and then checks the snapshot.
// It waits only briefly, as it may hold locks that a migration needs next.
func (tx *Tx) Pin(ctx context.Context, relations ...*schema.Relation) error {
	if len(relations) == 0 {
		return nil
	}
	if i, err := lock(ctx, tx.Conn, relations); err != nil {
		return &PinError{Relation: relations[i], Err: err}
	}
	return tx.CheckFresh(ctx, relations...)
}

// PinError says which relation could not be locked.
type PinError struct {
	Relation *schema.Relation
	Err      error
}

func (e *PinError) Unwrap() error { return e.Err }

func (e *PinError) Error() string {
	if pg.Blocked(e.Err) {
		return fmt.Sprintf("another session holds an exclusive lock on it on database %q. Try again when that ends", e.Relation.Database)
	}
	return fmt.Sprintf("reading from database %q: %v", e.Relation.Database, e.Err)
}

// LOCK TABLE would be the obvious way, but it refuses materialized views and foreign tables.
func lock(ctx context.Context, conn *pg.Conn, relations []*schema.Relation) (failed int, err error) {
	if slices.ContainsFunc(relations, (*schema.Relation).RunsUserSQL) {
		if err := conn.ForUserSQL(ctx); err != nil {
			return 0, err
		}
	}
	statements := []string{pg.ShortLocks}
	for _, relation := range relations {
		statements = append(statements, "select from "+relation.From()+" s limit 0")
	}
	results := conn.PgConn().Exec(ctx, strings.Join(append(statements, "set local lock_timeout = '1min'"), "; "))
	done := 0
	for results.NextResult() {
		if _, err := results.ResultReader().Close(); err == nil {
			done++
		}
	}
	return min(max(done-1, 0), len(relations)-1), results.Close()
}

// CheckFresh returns ErrStale if a table that we hold was truncated, rewritten or swapped after the
// snapshot. Such a table shows the snapshot no rows, which would empty the target. So it does for a renamed
// column, since its old name may now be that of a hidden one.
func (tx *Tx) CheckFresh(ctx context.Context, relations ...*schema.Relation) error {
	names, oids := make([]string, len(relations)), make([]uint32, len(relations))
	for i, relation := range relations {
		names[i], oids[i] = relation.Name.SQL(), relation.OID
	}
	var stale bool
	err := tx.QueryRow(ctx, staleSQL, names, oids).Scan(&stale)
	if err == nil && stale {
		return ErrStale
	}
	return err
}

//go:embed stale.sql
var staleSQL string
