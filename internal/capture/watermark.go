package capture

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/schema"
	"terraform-provider-replication/internal/spec"
)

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
