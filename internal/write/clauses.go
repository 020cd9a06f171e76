package write

import (
	"fmt"
	"slices"
	"strings"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/schema"
	"terraform-provider-replication/internal/spec"
)

// Number is the column that Numbered adds.
const Number = `"replication n"`

// Numbered is rows s with the target's column names and types, and each row's place from 0.
func Numbered(fields []schema.Field) string {
	return fmt.Sprintf("(select *, row_number() over () - 1 as %s from %s) s", Number, incoming(fields))
}

// incoming turns the parameters into rows s that have the target's column names and types.
func incoming(fields []schema.Field) string {
	columns := make([]string, len(fields))
	for i, field := range fields {
		columns[i] = fmt.Sprintf("c%d::%s as %s", i, field.Target.Type, field.TargetName())
	}
	return fmt.Sprintf("(select %s from (%s) wire) s", list(columns), pg.Unnest(schema.Wires(fields)))
}

func list(items []string) string { return strings.Join(items, ", ") }

func (w *Writer) sameKey(equal func(column schema.Column, left, right string) string) string {
	return strings.Join(schema.Each(w.m.KeyFields(), func(f schema.Field) string { return equal(f.Target, f.Stored(), f.Given()) }), " and ")
}

// current matches an incoming row to its current row on the target.
func (w *Writer) current() string {
	return w.sameKey(w.m.Target.Equal) + " and " + w.m.Current(w.Stamp)
}

// lacks holds for an incoming row that no target row matches. Without a key, only such rows come.
func (w *Writer) lacks(match string) string {
	if len(w.m.Key) == 0 {
		return "true"
	}
	return fmt.Sprintf("not exists (select from %s t where %s)", w.m.Target.From(), match)
}

// changeable returns the fields that pass test, leaving out the key's unless equal values can be spelled differently.
func (w *Writer) changeable(test func(schema.Field) bool) (fields []schema.Field) {
	for i, field := range w.m.Fields {
		if len(w.m.Key) > 0 && (i >= len(w.m.Key) || !field.Target.Exact()) && test(field) {
			fields = append(fields, field)
		}
	}
	return fields
}

// differ holds if rows t and s differ in any of the fields. Where = is not exact, images are compared: json has
// no =, and = would miss a change from 1.0 to 1.00. They come last, as building them costs more than the rest.
func differ(fields []schema.Field) string {
	var terms []string
	var inexact []schema.Field
	for _, f := range fields {
		if f.Target.Exact() {
			terms = append(terms, f.Stored()+" is distinct from "+f.Given())
		} else {
			inexact = append(inexact, f)
		}
	}
	terms = append(terms, fmt.Sprintf("not record_image_eq(row(%s), row(%s))", list(schema.Each(inexact, schema.Field.Stored)), list(schema.Each(inexact, schema.Field.Given))))
	return "(" + strings.Join(terms, " or ") + ")"
}

// update is empty if it would set nothing. It leaves out the columns that refuse an update.
func (w *Writer) update(fields []schema.Field, where string, more ...string) string {
	fields = slices.DeleteFunc(slices.Clone(fields), func(f schema.Field) bool { return f.Target.AlwaysIdentity })
	assignments := append(schema.Each(fields, w.assign), more...)
	if len(assignments) == 0 {
		return ""
	}
	return fmt.Sprintf("update %s t set %s from %s where %s", w.m.Target.From(), list(assignments), incoming(w.m.Fields), where)
}

// Rows of about this size have values that the server compresses and stores apart.
const largeRow = 2000

// assign hands an unchanged large value back as it is stored, which spares compressing, writing and logging it again.
func (w *Writer) assign(f schema.Field) string {
	if !w.large {
		return f.TargetName() + " = " + f.Given()
	}
	return fmt.Sprintf("%s = case when pg_column_size(%s) > %d and not %s then %s else %[2]s end", f.TargetName(), f.Given(), largeRow/2, differ([]schema.Field{f}), f.Stored())
}

func (w *Writer) insertInto(columns []string) string {
	return fmt.Sprintf("insert into %s (%s) overriding system value", w.m.Target.Name.SQL(), list(columns))
}

// insert adds the rows s of from that meet where.
func (w *Writer) insert(op schema.Operation, from, where string) string {
	columns, marks := w.m.Stamped(w.stampFor(op), op)
	return fmt.Sprintf("%s select %s from %s where %s", w.insertInto(columns), list(append(schema.Each(w.m.Fields, schema.Field.Given), marks...)), from, where)
}

// fillSQL gives current rows the values of columns that are new or newly masked. That is no change of the
// source's row, so it opens no version and no limit on updates holds it back.
func (w *Writer) fillSQL() string {
	t := w.m.Spec
	if w.Fresh || w.m.Layout.Log || t.Mode.Overwrites() && !t.LimitsUpdates() || t.Mode == spec.Snapshot {
		return ""
	}
	fields := w.changeable(func(f schema.Field) bool { return f.Placed.Unfilled || w.m.Layout.Adopting && t.Mode != spec.History })
	return w.update(fields, w.current()+" and "+differ(fields))
}
