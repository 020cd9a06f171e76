// Package write owns the target's side of the one path: what each mode does with a batch.
// It imports batch, catalog, schema and pg, and knows nothing of how rows were nominated.
package write

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"

	"terraform-provider-replication/internal/batch"
	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/schema"
	"terraform-provider-replication/internal/spec"
)

// Writer writes one table in one run, in the connection's open transaction. A row that is already equal is not written.
type Writer struct {
	catalog.Counts
	// Stamp is the latest that its rows have.
	Stamp schema.Stamp
	// Fresh says that the table is empty and that no key comes twice, so rows are inserted without a look.
	Fresh bool
	// Direct has a clash of unique values fail. Setting rows aside would fire the table's triggers and cascades.
	Direct bool
	// Emit, for a shadow, takes the payload of the rows that have changed and the keys that have gone. It may be nil.
	Emit batch.Sink

	conn    *pg.Conn
	m       *schema.Mapping
	parking *parking
	log     changeLog
	// large describes the rows of the batch in hand.
	large bool
	// sequences is nil until they are looked up.
	sequences []sequence
}

// New returns a writer, whose caller has made the target quiet.
func New(conn *pg.Conn, m *schema.Mapping, stamp schema.Stamp) *Writer {
	return &Writer{conn: conn, m: m, Stamp: stamp}
}

// mode is the statements by which a mode writes. Each is over target rows t and incoming rows s.
type mode struct {
	// retire makes the rows that meet where stop being current. from is the other rows that where needs.
	retire func(from, where string) string
	// changes each write some of the incoming rows whose key the target has, and no row twice.
	changes []string
	// absent holds for an incoming row that is to be inserted.
	absent string
	// vacate takes changed rows out of the way of others that need their unique values. It may be empty.
	vacate string
}

func (w *Writer) mode() mode {
	switch w.m.Spec.Mode {
	case spec.History:
		return w.history()
	case spec.Append:
		return w.appending()
	}
	return w.inPlace()
}

// Write is a batch.Sink.
func (w *Writer) Write(ctx context.Context, b *batch.Batch) error {
	return w.explain(w.write(ctx, b))
}

// Remove is Write for keys that are gone.
func (w *Writer) Remove(ctx context.Context, keys *pg.Arrays) error {
	b := batch.New(w.m)
	b.Gone = keys
	return w.Write(ctx, b)
}

func (w *Writer) write(ctx context.Context, b *batch.Batch) (err error) {
	if w.m.Shadows {
		return w.shadow(ctx, b)
	}
	if w.m.Spec.TwoWay {
		if b, err = w.spareEdits(ctx, b); err != nil {
			return err
		}
	}
	if err := w.noteGap(ctx); err != nil {
		return err
	}
	w.large = b.Rows.Bytes() > largeRow*b.Rows.Len()
	mode := w.mode()
	if w.Fresh {
		mode.changes, mode.vacate, mode.absent = nil, "", "true"
	}
	// Deletes go first: they free values that the other rows may need.
	if w.m.Removes() {
		gone := mode.retire(incoming(w.m.KeyFields()), w.sameKey(w.m.Target.Identical)+" and "+w.m.Current(w.Stamp))
		if err := w.exec(ctx, &w.Deleted, gone, b.Gone); err != nil {
			return err
		}
		surplus := mode.retire("("+pg.Unnest([]pg.Wire{pg.OID, pg.TID})+") s", "t.ctid = s.c1 and t.tableoid = s.c0")
		if err := w.exec(ctx, &w.Deleted, surplus, b.Surplus); err != nil {
			return err
		}
	}
	if b.Rows.Len() == 0 {
		return nil
	}
	if err := w.putOrPark(ctx, mode, b.Rows); err != nil {
		return err
	}
	return w.advanceSequences(ctx, b.Rows)
}

// put is several statements because INSERT ON CONFLICT locks even the rows that it leaves alone,
// and MERGE needs PostgreSQL 15.
func (w *Writer) put(ctx context.Context, mode mode, rows *pg.Arrays) error {
	var filled, updated, inserted int64
	if err := w.exec(ctx, &filled, w.fillSQL(), rows); err != nil {
		return err
	}
	for _, change := range mode.changes {
		if updated < int64(rows.Len()) {
			if err := w.exec(ctx, &updated, change, rows); err != nil {
				return err
			}
		}
	}
	if updated < int64(rows.Len()) {
		if err := w.exec(ctx, &inserted, w.insert(schema.OpInsert, incoming(w.m.Fields), mode.absent), rows); err != nil {
			return err
		}
	}
	w.Updated += max(filled, updated)
	w.Inserted += inserted
	return nil
}

// Finish must follow the table's last batch.
func (w *Writer) Finish(ctx context.Context) error {
	if w.m.Layout.Log {
		w.Stamp.LSN += comparedRows
	}
	return w.explain(w.unpark(ctx))
}

// exec runs a statement, if there is one, over rows, if there are any, and adds the rows that it wrote to count.
func (w *Writer) exec(ctx context.Context, count *int64, statement string, rows *pg.Arrays) error {
	if rows.Len() == 0 || statement == "" {
		return nil
	}
	// A table that looks empty would be scanned once for each row, while that very statement fills it.
	pipeline := &pgconn.Batch{}
	pipeline.ExecParams("set local enable_seqscan = off", nil, nil, nil, nil)
	pipeline.ExecParams("/* replication */ "+statement, rows.Params(), nil, pg.Binary, nil)
	pipeline.ExecParams("set local enable_seqscan = on", nil, nil, nil, nil)
	results, err := w.conn.PgConn().ExecBatch(ctx, pipeline).ReadAll()
	if err == nil {
		*count += results[1].CommandTag.RowsAffected()
	}
	return err
}

// collect runs a statement, over rows unless they are nil, and returns what it does.
func (w *Writer) collect(ctx context.Context, statement string, rows *pg.Arrays, types ...pg.Wire) (*pg.Arrays, error) {
	result := pg.NewArrays(types...)
	add := func(row [][]byte) error {
		result.Add(row...)
		return nil
	}
	switch {
	case rows == nil:
		return result, w.conn.Each(ctx, statement, nil, add)
	case rows.Len() == 0:
		return result, nil
	}
	if err := w.conn.Run(ctx, "set local enable_seqscan = off"); err != nil {
		return nil, err
	}
	if err := w.conn.Each(ctx, "/* replication */ "+statement, rows.Params(), add); err != nil {
		return nil, err
	}
	return result, w.conn.Run(ctx, "set local enable_seqscan = on")
}

// numbers runs a statement over rows that returns some of their numbers.
func (w *Writer) numbers(ctx context.Context, statement string, rows *pg.Arrays) (map[int]bool, error) {
	result, err := w.collect(ctx, statement, rows, pg.Int8)
	if err != nil {
		return nil, err
	}
	numbers := map[int]bool{}
	for _, row := range result.All() {
		numbers[int(pg.Int64(row[0]))] = true
	}
	return numbers, nil
}

// Error says that the target refused a write.
type Error struct {
	Database string
	Err      error
}

func (e *Error) Unwrap() error { return e.Err }

func (e *Error) Error() string {
	return fmt.Sprintf("writing to database %q: %v. Remove the cause there and sync again; terraform plan shows whether the table's shape is at fault", e.Database, e.Err)
}

func (w *Writer) explain(err error) error {
	if err == nil {
		return nil
	}
	return &Error{Database: w.conn.Database, Err: err}
}
