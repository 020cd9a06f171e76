package read

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/schema"
	"terraform-provider-replication/internal/spec"
)

const maxParts = 4096

// Parallelism is the most connections that a read of the table may use.
func Parallelism(t spec.Table) int { return cmp.Or(t.Parallelism, spec.DefaultParallelism) }

// CheckSplit fails if the table's parallelism or partition_column cannot be honoured.
func CheckSplit(t spec.Table, r *schema.Relation) error {
	if t.PartitionColumn == "" {
		if t.Parallelism > 1 && !r.Stored() {
			return fmt.Errorf("parallelism cannot split a view or foreign table by itself. Set partition_column to one of %s", schema.Key(r.Columns))
		}
		return nil
	}
	column, err := r.Need("partition_column", t.PartitionColumn)
	if err == nil && !column.IsInteger() && !column.IsTime() && column.OID != pgtype.TimeOID {
		err = fmt.Errorf("partition_column %s is %s. Choose an integer, date or time column", pg.Spell(column.Name), column.Type)
	}
	return err
}

// Split divides a pinned relation into parts of about partBytes that together hold every row, now and later.
func (tx *Tx) Split(ctx context.Context, t spec.Table, r *schema.Relation, partBytes int64) ([]catalog.Bounds, error) {
	if err := CheckSplit(t, r); err != nil {
		return nil, err
	}
	var size, pages int64
	err := tx.QueryRow(ctx, `select coalesce(sum(pg_table_size(oid)), 0)::int8, coalesce(max(pg_relation_size(oid)), 0) / current_setting('block_size')::int
		from unnest($1::oid[]) oid`, r.LeafOIDs()).Scan(&size, &pages)
	if err != nil {
		return nil, err
	}
	parts := min(max(size/partBytes+1, int64(t.Parallelism)), maxParts)
	if t.PartitionColumn != "" {
		// More parts than readers even out a skewed column.
		return tx.splitByColumn(ctx, r, r.Column(t.PartitionColumn), max(parts, 2*int64(Parallelism(t))))
	}
	var cuts []string
	if parts = min(parts, pages); r.Stored() {
		for i := int64(1); i < parts; i++ {
			cuts = append(cuts, fmt.Sprintf("(%d,0)", pages*i/parts))
		}
	}
	return between("ctid", cuts), nil
}

func (tx *Tx) splitByColumn(ctx context.Context, r *schema.Relation, column *schema.Column, parts int64) ([]catalog.Bounds, error) {
	value := "s." + pg.Ident(column.Name) + "::" + column.Bare
	cut, finite := "low + (high - low) * share::float8", "true"
	switch {
	case column.IsInteger():
		cut = "(low + (high::numeric - low) * share)::int8"
	case column.OID == pgtype.DateOID:
		cut = "low + ((high - low) * share)::int"
	}
	if column.IsTime() {
		finite = "isfinite(" + value + ")"
	}
	rows, _ := tx.Query(ctx, fmt.Sprintf(`select cut::text from (
			select distinct %s as cut
			from (select min(%s) low, max(%[2]s) high from %s s where %s) extent,
				(select i::numeric / %d as share from generate_series(1, %[5]d - 1) i) shares
			where low < high) cuts
		order by cuts.cut`, cut, value, r.From(), finite, parts), pgx.QueryExecModeExec)
	cuts, err := pgx.CollectRows(rows, pgx.RowTo[string])
	return between(column.Name, cuts), tx.Reading(err)
}

func between(column string, cuts []string) []catalog.Bounds {
	parts := make([]catalog.Bounds, len(cuts)+1)
	for i, cut := range cuts {
		parts[i].Column, parts[i].High = column, cut
		parts[i+1].Column, parts[i+1].Low = column, cut
	}
	return parts
}

// Within is a predicate for the rows of alias s in a part.
func Within(b catalog.Bounds) string {
	column := "s." + pg.Ident(b.Column)
	terms := []string{"true"}
	if b.Low != "" {
		terms = append(terms, column+" >= "+pg.Literal(b.Low))
	}
	if b.High != "" {
		below := column + " < " + pg.Literal(b.High)
		if b.Low == "" && b.Column != "ctid" {
			below = "(" + below + " or " + column + " is null)"
		}
		terms = append(terms, below)
	}
	return strings.Join(terms, " and ")
}
