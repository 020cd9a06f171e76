package write

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"terraform-provider-replication/internal/batch"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/schema"
)

// What a comparison adds to a change log comes after the WAL's changes, at these distances.
const (
	gapRow       = 1
	removedRows  = 2
	comparedRows = 3
)

// changeLog is the changes that a writer has yet to write.
type changeLog struct {
	pending *batch.Log
	// keys holds those of the pending changes. One statement cannot take a kept value from a row that it adds.
	keys   map[string]struct{}
	keeps  bool
	gapped bool
}

func (w *Writer) stampFor(op schema.Operation) schema.Stamp {
	stamp := w.Stamp
	if stamp.LSN += comparedRows; op == schema.OpDelete {
		stamp.LSN = w.Stamp.LSN + removedRows
	}
	return stamp
}

// logRemoval adds a row with only its key for each row t that meets where. more continues the FROM list.
func (w *Writer) logRemoval(op schema.Operation, stamp schema.Stamp, more, where string) string {
	columns, marks := w.m.Stamped(stamp, op)
	return fmt.Sprintf("%s select %s from %s t%s where %s", w.insertInto(slices.Delete(columns, len(w.m.Key), len(w.m.Fields))),
		list(append(schema.Each(w.m.KeyFields(), schema.Field.Stored), marks...)), w.m.Target.From(), more, where)
}

// Gap records that changes are missing from the log at this point.
func (w *Writer) Gap(ctx context.Context) error { return w.explain(w.noteGap(ctx)) }

// noteGap precedes any row that does not come from the WAL, since such a row stands for changes that were missed.
func (w *Writer) noteGap(ctx context.Context) error {
	if !w.m.Spec.Logs() || w.log.gapped {
		return nil
	}
	w.log.gapped = true
	columns, marks := w.m.Stamped(schema.Stamp{Run: w.Stamp.Run, LSN: w.Stamp.LSN + gapRow}, schema.OpGap)
	return w.conn.Run(ctx, fmt.Sprintf("%s values (%s)", w.insertInto(columns[len(w.m.Fields):]), list(marks)))
}

// Change is a batch.ChangeSink. Flush must follow the last call.
func (w *Writer) Change(ctx context.Context, c *batch.Change) error {
	if w.log.pending == nil {
		w.log.pending, w.log.keys = batch.NewLog(w.m), map[string]struct{}{}
	}
	// A change's own place is not in the order of commits, and the rows of one COPY share theirs.
	w.Stamp.LSN = max(w.Stamp.LSN+1, c.LSN)
	c.LSN = w.Stamp.LSN
	needsPending := c.Op == schema.OpTruncate
	if c.Kept != nil {
		_, needsPending = w.log.keys[string(bytes.Join(c.OldKey, []byte{0}))]
	}
	if needsPending || w.log.pending.Full() {
		if err := w.Flush(ctx); err != nil {
			return err
		}
	}
	switch c.Op {
	case schema.OpTruncate:
		tag, err := w.conn.PgConn().Exec(ctx, w.logRemoval(c.Op, w.Stamp, "", w.m.Current(w.Stamp))).ReadAll()
		if err == nil {
			w.Deleted += tag[0].CommandTag.RowsAffected()
		}
		return w.explain(err)
	case schema.OpDelete:
		w.Deleted++
	case schema.OpUpdate:
		w.Updated++
	default:
		w.Inserted++
	}
	// A delete has no values to take, and comes right before the insert of a row whose key changed.
	if c.Op != schema.OpDelete {
		w.log.keys[string(bytes.Join(c.Values[:len(w.m.Key)], []byte{0}))] = struct{}{}
	}
	w.log.keeps = w.log.keeps || c.Kept != nil
	w.log.pending.Append(c)
	return nil
}

// Flush writes the pending changes.
func (w *Writer) Flush(ctx context.Context) error {
	if w.log.pending == nil {
		return nil
	}
	var written int64
	err := w.exec(ctx, &written, w.logSQL(), w.log.pending.Arrays)
	w.log.pending.Reset()
	clear(w.log.keys)
	w.log.keeps = false
	return w.explain(err)
}

func (w *Writer) logSQL() string {
	fields, keys := len(w.m.Fields), len(w.m.Key)
	op, place, kept := fields+keys, fields+keys+1, fields+keys+2
	values, oldKey := make([]string, fields), make([]string, keys)
	for i, f := range w.m.Fields {
		if values[i] = parsed(f, i); w.log.keeps {
			values[i] = fmt.Sprintf("case when substr(s.c%d, %d, 1) = '1' then %s else %s end", kept, i+1, f.Stored(), values[i])
		}
		if i < keys {
			oldKey[i] = w.m.Target.Equal(f.Target, f.Stored(), parsed(f, fields+i))
		}
	}
	from := "(" + pg.Unnest(w.log.pending.Wires) + ") s"
	if w.log.keeps {
		from += " left join lateral " + w.latest(fmt.Sprintf("s.c%d is not null and %s and t.%s in %s", kept, strings.Join(oldKey, " and "), schema.Op, schema.LiveOps)) + " on true"
	}
	columns := append(schema.Each(w.m.Fields, schema.Field.TargetName), schema.RunID, schema.Op, schema.LSN)
	return fmt.Sprintf("%s select %s, %d, s.c%d, '0/0'::pg_lsn + s.c%d::numeric from %s", w.insertInto(columns), list(values), w.Stamp.Run, op, place, from)
}

// parsed reads column i of the changes. The two types whose text differs from what a cast gives go by way of their own.
func parsed(f schema.Field, i int) string {
	value := fmt.Sprintf("s.c%d", i)
	if f.Source.OID == pgtype.Float4OID || f.Source.OID == pgtype.BoolOID {
		value += "::" + f.Source.Bare
	}
	return value + "::" + f.Target.Type
}
