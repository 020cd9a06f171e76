// Package write owns the target's side of the one path: what each mode does with a batch.
// It imports batch, catalog, schema and pg, and knows nothing of how rows were nominated.
package write

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"terraform-provider-replication/internal/batch"
	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/schema"
)

// Mirror makes the target's rows equal to the nominated ones, in the connection's open transaction.
// A row that is already equal is not written.
type Mirror struct {
	catalog.Counts

	conn    *pg.Conn
	mapping *schema.Mapping
	parking *parking
}

// NewMirror returns a writer for one table in one run.
func NewMirror(conn *pg.Conn, m *schema.Mapping) *Mirror { return &Mirror{conn: conn, mapping: m} }

// Write is a batch.Sink.
func (w *Mirror) Write(ctx context.Context, b *batch.Batch) error {
	// Deletes go first: they free values that the other rows may need.
	err := w.exec(ctx, &w.Deleted, w.deleteGoneSQL, b.Gone)
	if err == nil {
		err = w.exec(ctx, &w.Deleted, w.deleteSurplusSQL, b.Surplus)
	}
	if err == nil {
		err = w.upsertOrPark(ctx, b.Rows)
	}
	return w.explain(err)
}

// Finish must follow the table's last batch.
func (w *Mirror) Finish(ctx context.Context) error { return w.explain(w.unpark(ctx)) }

// Error says that the target refused a write.
type Error struct {
	Database string
	Err      error
}

func (e *Error) Unwrap() error { return e.Err }

func (e *Error) Error() string {
	return fmt.Sprintf("writing to database %q: %v. Remove the cause there and sync again; terraform plan shows whether the table's shape is at fault", e.Database, e.Err)
}

func (w *Mirror) explain(err error) error {
	if err == nil {
		return nil
	}
	return &Error{Database: w.conn.Database, Err: err}
}

// upsert is two statements because INSERT ON CONFLICT locks even the rows that it leaves alone,
// and MERGE needs PostgreSQL 15.
func (w *Mirror) upsert(ctx context.Context, rows *pg.Arrays) error {
	var updated, inserted int64
	if len(w.mapping.Key) > 0 && len(w.updatable()) > 0 {
		if err := w.exec(ctx, &updated, w.updateSQL, rows); err != nil {
			return err
		}
	}
	if updated < int64(rows.Len()) {
		if err := w.exec(ctx, &inserted, w.insertSQL, rows); err != nil {
			return err
		}
	}
	w.Updated += updated
	w.Inserted += inserted
	return nil
}

// exec runs a statement over rows, if there are any, and adds the rows that it wrote to count.
func (w *Mirror) exec(ctx context.Context, count *int64, statement func() string, rows *pg.Arrays) error {
	if rows.Len() == 0 {
		return nil
	}
	// A table that looks empty would be scanned once for each row, while that very statement fills it.
	pipeline := &pgconn.Batch{}
	pipeline.ExecParams("set local enable_seqscan = off", nil, nil, nil, nil)
	pipeline.ExecParams("/* replication */ "+statement(), rows.Params(), nil, pg.Binary, nil)
	pipeline.ExecParams("set local enable_seqscan = on", nil, nil, nil, nil)
	results, err := w.conn.PgConn().ExecBatch(ctx, pipeline).ReadAll()
	if err == nil {
		*count += results[1].CommandTag.RowsAffected()
	}
	return err
}

func (w *Mirror) deleteGoneSQL() string {
	m := w.mapping
	return fmt.Sprintf("delete from %s t using %s where %s", m.Target.From(), incoming(m.KeyFields()), w.sameKey(m.Target.Identical))
}

func (w *Mirror) deleteSurplusSQL() string {
	return fmt.Sprintf("delete from %s t using (%s) s where t.ctid = s.c1 and t.tableoid = s.c0", w.mapping.Target.From(), pg.Unnest([]pg.Wire{pg.OID, pg.TID}))
}

func (w *Mirror) updateSQL() string {
	assignments := schema.Each(w.updatable(), func(f schema.Field) string { return f.TargetName() + " = " + given(f) })
	return fmt.Sprintf("update %s t set %s from %s where %s", w.mapping.Target.From(), strings.Join(assignments, ", "), incoming(w.mapping.Fields), w.changed())
}

func (w *Mirror) insertSQL() string {
	return w.insertInto(w.columns()) + " select * from " + incoming(w.mapping.Fields) + " where " + w.absent()
}

func (w *Mirror) insertInto(columns []string) string {
	return fmt.Sprintf("insert into %s (%s) overriding system value", w.mapping.Target.Name.SQL(), strings.Join(columns, ", "))
}

func (w *Mirror) columns() []string { return schema.Each(w.mapping.Fields, schema.Field.TargetName) }

// updatable includes a key column whose equal values can be spelled differently.
func (w *Mirror) updatable() []schema.Field {
	var fields []schema.Field
	for i, field := range w.mapping.Fields {
		if i >= len(w.mapping.Key) || !field.Target.Exact() {
			fields = append(fields, field)
		}
	}
	return fields
}

// changed matches a target row t to its incoming row s, if they differ.
func (w *Mirror) changed() string {
	return w.sameKey(w.mapping.Target.Equal) + " and " + differ(w.updatable())
}

// differ holds if rows t and s differ in any of the fields. Where = is not exact, images are compared: json has
// no =, and = would miss a change from 1.0 to 1.00. They come last, as building them costs more than the rest.
func differ(fields []schema.Field) string {
	var terms []string
	var inexact []schema.Field
	for _, f := range fields {
		if f.Target.Exact() {
			terms = append(terms, f.Stored()+" is distinct from "+given(f))
		} else {
			inexact = append(inexact, f)
		}
	}
	return fmt.Sprintf("(%s)", strings.Join(append(terms, fmt.Sprintf("not record_image_eq(row(%s), row(%s))",
		strings.Join(schema.Each(inexact, schema.Field.Stored), ", "), strings.Join(schema.Each(inexact, given), ", "))), " or "))
}

// absent holds for an incoming row s that the target lacks. Without a key, only such rows come.
func (w *Mirror) absent() string {
	if len(w.mapping.Key) == 0 {
		return "true"
	}
	return fmt.Sprintf("not exists (select from %s t where %s)", w.mapping.Target.From(), w.sameKey(w.mapping.Target.Equal))
}

func (w *Mirror) sameKey(equal func(column schema.Column, left, right string) string) string {
	return strings.Join(schema.Each(w.mapping.KeyFields(), func(f schema.Field) string { return equal(f.Target, f.Stored(), given(f)) }), " and ")
}

// incoming turns the parameters into rows s that have the target's column names and types.
func incoming(fields []schema.Field) string {
	columns := make([]string, len(fields))
	for i, field := range fields {
		columns[i] = fmt.Sprintf("c%d::%s as %s", i, field.Target.Type, field.TargetName())
	}
	return fmt.Sprintf("(select %s from (%s) wire) s", strings.Join(columns, ", "), pg.Unnest(schema.Wires(fields)))
}

func given(f schema.Field) string { return "s." + f.TargetName() }
