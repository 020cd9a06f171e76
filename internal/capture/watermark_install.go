package capture

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/schema"
	"terraform-provider-replication/internal/spec"
)

// watermarkNote is the comment on a watermark's function: who needs it, and what to undo.
// A table would serve, but someone's FOR ALL TABLES publication would catch its rows.
type watermarkNote struct {
	Consumers []string `json:"consumers"`
	Table     pg.Name  `json:"table"`
	Column    string   `json:"column"`
	// Added says that the column is ours.
	Added bool `json:"added"`
}

func watermarkNotes(ctx context.Context, conn *pg.Conn) (map[string]watermarkNote, error) {
	rows, _ := conn.Query(ctx, `select proname::text, obj_description(oid, 'pg_proc')::json from pg_proc
		where pronamespace = to_regnamespace('replication') and proname ~ '^watermark_\d+$' and obj_description(oid, 'pg_proc') like '{%'`)
	found, err := pgx.CollectRows(rows, pgx.RowToStructByPos[struct {
		Name string
		Note watermarkNote
	}])
	notes := map[string]watermarkNote{}
	for _, row := range found {
		notes[row.Name] = row.Note
	}
	return notes, err
}

func (n watermarkNote) save(ctx context.Context, conn *pg.Conn, name string) error {
	text, err := json.Marshal(n)
	if err != nil {
		return err
	}
	return conn.Run(ctx, fmt.Sprintf("comment on function replication.%s() is %s", pg.Ident(name), pg.Literal(string(text))))
}

func installWatermark(ctx context.Context, conn *pg.Conn, s Subject) error {
	name := watermarkName(s.Spec)
	if err := conn.Lock(ctx, name); err != nil {
		return err
	}
	if err := conn.OwnDDL(ctx, func() error { return addWatermark(ctx, conn, s) }); err != nil {
		return err
	}
	// A concurrent build waits for a session that waits for the table, and the server may end either.
	if err := conn.Persist(ctx, pg.DDLPatience, func() error { return indexWatermark(ctx, conn, s.Spec, name) }); err != nil {
		return err
	}
	return conn.Unlock(ctx, name)
}

func addWatermark(ctx context.Context, conn *pg.Conn, s Subject) error {
	name, column := watermarkName(s.Spec), watermarkColumn(s.Spec)
	if err := conn.CreateOwnSchema(ctx); err != nil {
		return err
	}
	notes, err := watermarkNotes(ctx, conn)
	if err != nil {
		return err
	}
	note := notes[name]
	note.Table, note.Column = s.Spec.Source, column
	if !slices.Contains(note.Consumers, s.Consumer()) {
		note.Consumers = append(note.Consumers, s.Consumer())
	}
	if s.Source, err = schema.Require(ctx, conn, s.Spec.Source); err != nil {
		return err
	}
	if s.Source.Column(column) == nil {
		if err := conn.LockSource(ctx, s.Source.From(), "access exclusive"); err != nil {
			return err
		}
		// now() is evaluated once and kept in the catalog, so the table is not rewritten.
		if err := conn.Run(ctx, fmt.Sprintf("alter table %s add column %s timestamptz default now()", s.Source.Name.SQL(), pg.Ident(column))); err != nil {
			return err
		}
		if s.Source, err = schema.Require(ctx, conn, s.Spec.Source); err != nil {
			return err
		}
		note.Added = true
	}
	f := watermarkFunction(s, *s.Source.Column(column))
	found, err := f.inspect(ctx, conn)
	if err == nil && f.fault("watermark", found) != "" {
		if err = conn.LockSource(ctx, s.Source.From(), "share row exclusive"); err == nil {
			err = f.install(ctx, conn, found)
		}
	}
	if err != nil {
		return err
	}
	return note.save(ctx, conn, name)
}

// tidyWatermarks gives up the table's use of every watermark but the one that it is defined with.
func tidyWatermarks(ctx context.Context, conn *pg.Conn, t catalog.Table) error {
	notes, err := watermarkNotes(ctx, conn)
	if err != nil {
		return err
	}
	for name, note := range notes {
		if !slices.Contains(note.Consumers, t.Consumer()) || t.Method == spec.ModifiedAt && t.Spec.InstallWatermark && name == watermarkName(t.Spec) {
			continue
		}
		if err := conn.Lock(ctx, name); err != nil {
			return err
		}
		if err := conn.OwnDDL(ctx, func() error { return leaveWatermark(ctx, conn, name, t.Consumer()) }); err != nil {
			return err
		}
		if err := conn.Unlock(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

func leaveWatermark(ctx context.Context, conn *pg.Conn, name, consumer string) error {
	notes, err := watermarkNotes(ctx, conn)
	if err != nil {
		return err
	}
	note := notes[name]
	if note.Consumers = slices.DeleteFunc(note.Consumers, func(c string) bool { return c == consumer }); len(note.Consumers) > 0 {
		return note.save(ctx, conn, name)
	}
	// The trigger knows the table and column even after a rename.
	err = conn.QueryRow(ctx, `select n.nspname, c.relname, a.attname from pg_trigger g
		join pg_depend d on d.classid = 'pg_trigger'::regclass and d.objid = g.oid and d.refobjsubid > 0
		join pg_attribute a on a.attrelid = d.refobjid and a.attnum = d.refobjsubid
		join pg_class c on c.oid = g.tgrelid join pg_namespace n on n.oid = c.relnamespace
		where g.tgfoid = (select to_regprocedure($1)) and g.tgparentid = 0`, "replication."+name+"()").Scan(&note.Table.Schema, &note.Table.Table, &note.Column)
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return err
	}
	if err := dropFunction(ctx, conn, name); err != nil {
		return err
	}
	if err := dropWatermarkIndexes(ctx, conn, name); err != nil {
		return err
	}
	if note.Added {
		if err := conn.Run(ctx, fmt.Sprintf("alter table if exists %s drop column if exists %s", note.Table.SQL(), pg.Ident(note.Column))); err != nil {
			return err
		}
	}
	return conn.DropOwnSchema(ctx)
}
