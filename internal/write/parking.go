package write

import (
	"context"
	"fmt"

	"github.com/jackc/pgerrcode"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/schema"
)

// parking holds rows back from a target that has unique indexes besides the key's.
//
// Rows arrive with their final values and in no useful order, so one may need a value that another has yet
// to give up, and no order of updates applies a swap. From the first such clash, changed rows are taken out
// of the table and new ones kept out, until the last batch has been seen.
type parking struct {
	// vacated counts the changed rows.
	vacated int64
}

const (
	parkedNew     = "pg_temp.replication_new"
	parkedChanged = "pg_temp.replication_changed"
)

func (w *Writer) canClash() bool {
	restricting := 0
	for _, index := range w.m.Target.Indexes {
		if index.Restricts {
			restricting++
		}
	}
	// A partition may have indexes of its own.
	return restricting > min(len(w.m.Key), 1) || w.m.Target.Kind == schema.Partitioned
}

func (w *Writer) putOrPark(ctx context.Context, mode mode, rows *pg.Arrays) error {
	if w.Direct || mode.vacate == "" && len(w.m.Key) > 0 || !w.canClash() {
		return w.put(ctx, mode, rows)
	}
	if w.parking == nil {
		err := w.conn.Try(ctx, func() error { return w.put(ctx, mode, rows) })
		if code := pg.Code(err); code != pgerrcode.UniqueViolation && code != pgerrcode.ExclusionViolation {
			return err
		}
		if err := w.openParking(ctx); err != nil {
			return err
		}
	}
	var ignored int64
	if err := w.exec(ctx, &ignored, w.fillSQL(), rows); err != nil {
		return err
	}
	if err := w.exec(ctx, &w.parking.vacated, mode.vacate, rows); err != nil {
		return err
	}
	// What is left to change in place holds no value that has moved.
	for _, change := range mode.changes {
		if err := w.exec(ctx, &w.Updated, change, rows); err != nil {
			return err
		}
	}
	return w.exec(ctx, &ignored, fmt.Sprintf("insert into %s select * from %s where %s", parkedNew, incoming(w.m.Fields), mode.absent), rows)
}

func (w *Writer) openParking(ctx context.Context) error {
	w.parking = &parking{}
	create := func(name string, columns []string) string {
		return fmt.Sprintf("create temp table %s as select %s from %s with no data;", name, list(columns), w.m.Target.From())
	}
	return w.conn.Run(ctx, create(parkedNew, schema.Each(w.m.Fields, schema.Field.TargetName))+create(parkedChanged, w.wholeRow()))
}

func (w *Writer) unpark(ctx context.Context) error {
	if w.parking == nil {
		return nil
	}
	// A comparison sees parked rows as missing, and nominates them a second time.
	distinct := ""
	if len(w.m.Key) > 0 {
		distinct = "distinct on (" + w.m.TargetKey().SQL() + ")"
	}
	results, err := w.conn.PgConn().Exec(ctx, fmt.Sprintf("%s table %s; %s; drop table %[2]s, %[4]s", w.insertInto(w.wholeRow()), parkedChanged,
		w.insert(schema.OpInsert, fmt.Sprintf("(select %s * from %s) s", distinct, parkedNew), w.mode().absent), parkedNew)).ReadAll()
	if err != nil {
		return err
	}
	w.Updated += w.parking.vacated
	w.Inserted += results[0].CommandTag.RowsAffected() + results[1].CommandTag.RowsAffected() - w.parking.vacated
	w.parking = nil
	return nil
}
