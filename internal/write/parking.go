package write

import (
	"context"
	"fmt"
	"slices"
	"strings"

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
	// own lists the target's columns that the source lacks. A changed row keeps their values.
	own []string
}

const (
	parkedNew     = "pg_temp.replication_new"
	parkedChanged = "pg_temp.replication_changed"
)

func (w *Mirror) canClash() bool {
	restricting := 0
	for _, index := range w.mapping.Target.Indexes {
		if index.Restricts {
			restricting++
		}
	}
	// A partition may have indexes of its own.
	return restricting > min(len(w.mapping.Key), 1) || w.mapping.Target.Kind == schema.Partitioned
}

func (w *Mirror) upsertOrPark(ctx context.Context, rows *pg.Arrays) error {
	if rows.Len() == 0 || !w.canClash() {
		return w.upsert(ctx, rows)
	}
	if w.parking == nil {
		if err := w.conn.Run(ctx, "savepoint batch"); err != nil {
			return err
		}
		err := w.upsert(ctx, rows)
		if err == nil {
			return w.conn.Run(ctx, "release batch")
		}
		if code := pg.Code(err); code != pgerrcode.UniqueViolation && code != pgerrcode.ExclusionViolation {
			return err
		}
		if err := w.openParking(ctx); err != nil {
			return err
		}
	}
	var parked int64
	if err := w.exec(ctx, &parked, w.parkNewSQL, rows); err != nil || len(w.mapping.Key) == 0 {
		return err
	}
	return w.exec(ctx, &parked, w.parkChangedSQL, rows)
}

func (w *Mirror) openParking(ctx context.Context) error {
	w.parking = &parking{}
	replicated := w.columns()
	for _, column := range w.mapping.Target.Columns {
		if name := pg.Ident(column.Name); !column.Generated && !slices.Contains(replicated, name) {
			w.parking.own = append(w.parking.own, name)
		}
	}
	create := func(name string, columns []string) string {
		return fmt.Sprintf("; create temp table %s as select %s from %s with no data", name, strings.Join(columns, ", "), w.mapping.Target.From())
	}
	return w.conn.Run(ctx, "rollback to batch; release batch"+create(parkedNew, replicated)+create(parkedChanged, append(replicated, w.parking.own...)))
}

func (w *Mirror) parkNewSQL() string {
	return fmt.Sprintf("insert into %s select * from %s where %s", parkedNew, incoming(w.mapping.Fields), w.absent())
}

func (w *Mirror) parkChangedSQL() string {
	returned := schema.Each(w.mapping.Fields, given)
	for _, name := range w.parking.own {
		returned = append(returned, "t."+name)
	}
	return fmt.Sprintf("with taken as (delete from %s t using %s where %s returning %s) insert into %s table taken",
		w.mapping.Target.From(), incoming(w.mapping.Fields), w.changed(), strings.Join(returned, ", "), parkedChanged)
}

func (w *Mirror) unpark(ctx context.Context) error {
	if w.parking == nil {
		return nil
	}
	// A comparison sees parked rows as missing, and nominates them a second time.
	distinct := ""
	if len(w.mapping.Key) > 0 {
		distinct = "distinct on (" + w.mapping.Key.SQL() + ")"
	}
	results, err := w.conn.PgConn().Exec(ctx, fmt.Sprintf("%s table %s; %s select %s * from %s s where %s; drop table %[2]s, %[5]s",
		w.insertInto(append(w.columns(), w.parking.own...)), parkedChanged, w.insertInto(w.columns()), distinct, parkedNew, w.absent())).ReadAll()
	if err != nil {
		return err
	}
	w.Updated += results[0].CommandTag.RowsAffected()
	w.Inserted += results[1].CommandTag.RowsAffected()
	w.parking = nil
	return nil
}
