package capture

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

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

// watermarkColumn is the cursor of a definition that passed validation.
func watermarkColumn(t spec.Table) string {
	name, _ := pg.ParseIdent(t.Cursor)
	return name
}

// The name comes from names, not OIDs, so that it is found again after a dump and restore.
func watermarkName(t spec.Table) string {
	return fmt.Sprint("watermark_", objectID("watermark", 0, t.Source.SQL()+pg.Ident(watermarkColumn(t))))
}

func watermarkFunction(s Subject, column schema.Column) function {
	return function{
		name: watermarkName(s.Spec),
		on:   s.Source,
		body: fmt.Sprintf(`begin
  if %s then
    new.%s := clock_timestamp();
  end if;
  return new;
end`, stillNamed(s.Source, column), pg.Ident(column.Name)),
		// Naming the column here keeps DDL from changing its type under the function.
		triggers: []trigger{{"stamp", "before insert or update", fmt.Sprintf("for each row when (num_nulls(new.%s) >= 0)", pg.Ident(column.Name))}},
	}
}

func refuseWatermark(ctx context.Context, conn *pg.Conn, s Subject) (refusal, err error) {
	if refusal := needOwnedTable(s.Source); refusal != nil {
		return fmt.Errorf("install_watermark alters the table, but %w", refusal), nil
	}
	column := s.Source.Column(watermarkColumn(s.Spec))
	switch {
	case column == nil && s.Source.Partition:
		return errors.New("install_watermark cannot add a column to one partition. Replicate the partitioned table"), nil
	case column != nil && (column.TypeOID != pgtype.TimestamptzOID || column.Generated):
		return fmt.Errorf("install_watermark needs a plain timestamptz, and column %s is %s. Name a new column in cursor", pg.Spell(column.Name), column.Type), nil
	case column != nil && !s.Key.All(func(c schema.Column) bool { return c.Name != column.Name }):
		return fmt.Errorf("install_watermark would overwrite key column %s. Name a new column in cursor", pg.Spell(column.Name)), nil
	}
	return conn.CheckOwnSchema(ctx)
}

// WithWatermark returns the source as it will be once the table's watermark is installed.
func WithWatermark(t spec.Table, source *schema.Relation) *schema.Relation {
	if !t.InstallWatermark || source.Column(watermarkColumn(t)) != nil {
		return source
	}
	planned := *source
	planned.Columns = append(slices.Clone(source.Columns), schema.TimeColumn(watermarkColumn(t)))
	return &planned
}

func readWatermarks(ctx context.Context, conn *pg.Conn, subjects []Subject) ([]record, error) {
	records := make([]record, len(subjects))
	names, relations := make([]string, len(subjects)), make([]uint32, len(subjects))
	for i, s := range subjects {
		names[i], relations[i] = watermarkName(s.Spec), s.Source.OID
	}
	found, err := inspectFunctions(ctx, conn, names, relations)
	if err != nil {
		return nil, err
	}
	for i, s := range subjects {
		if !s.Spec.InstallWatermark {
			continue
		}
		column := s.Source.Column(watermarkColumn(s.Spec))
		if column == nil {
			records[i].fault = "the watermark column is missing"
			continue
		}
		records[i] = record{signature: found[i].Version, fault: watermarkFunction(s, *column).fault("watermark", found[i])}
		if records[i].fault == "" && !s.Source.Leads(column) {
			records[i].fault = "the watermark index is missing"
		}
	}
	return records, nil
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
	if err := conn.DDL(ctx, func() error { return addWatermark(ctx, conn, s) }); err != nil {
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
	if err := conn.LockOwnSchema(ctx); err != nil {
		return err
	}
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
		if err := conn.DDL(ctx, func() error { return leaveWatermark(ctx, conn, name, t.Consumer()) }); err != nil {
			return err
		}
		if err := conn.Unlock(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

func leaveWatermark(ctx context.Context, conn *pg.Conn, name, consumer string) error {
	if err := conn.LockOwnSchema(ctx); err != nil {
		return err
	}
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
		where g.tgfoid = to_regprocedure($1) and g.tgparentid = 0`, "replication."+name+"()").Scan(&note.Table.Schema, &note.Table.Table, &note.Column)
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
