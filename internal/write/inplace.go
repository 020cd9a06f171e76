package write

import (
	"context"
	"fmt"
	"slices"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/schema"
	"terraform-provider-replication/internal/spec"
)

// inPlace is the modes that have one row for each key: mirror, upsert, insert_only and soft_delete.
// It also mends the latest snapshot.
func (w *Writer) inPlace() mode {
	table, fields := w.m.Target.From(), w.changeable(func(f schema.Field) bool { return f.Follows })
	match, changed := w.current(), differ(fields)+w.updateWhere()
	m := mode{retire: func(from, where string) string {
		return fmt.Sprintf("delete from %s t using %s where %s", table, from, where)
	}}
	var revive []string
	if w.m.Spec.Mode == spec.SoftDelete {
		match, revive = w.sameKey(w.m.Target.Equal), []string{schema.DeletedAt + " = null"}
		m.retire = w.marking(schema.DeletedAt)
	}
	// An identity column that is GENERATED ALWAYS can be inserted, and not updated.
	if fixed := slices.DeleteFunc(slices.Clone(fields), func(f schema.Field) bool { return !f.Target.AlwaysIdentity }); len(fixed) > 0 && !w.Direct {
		m.changes = append(m.changes, w.takeOut(match+" and "+differ(fixed)+w.updateWhere(), w.insertInto(w.wholeRow())))
	}
	if len(fields) > 0 {
		m.changes = append(m.changes, w.update(fields, match+" and "+changed, revive...))
		m.vacate = w.takeOut(match+" and "+changed, "insert into "+parkedChanged)
	}
	if revive != nil {
		m.changes = append(m.changes, w.update(nil, match+" and t."+schema.DeletedAt+" is not null", revive...))
	}
	m.absent = w.lacks(match)
	return m
}

// marking retires rows by setting a column to the run's time.
func (w *Writer) marking(column string) func(from, where string) string {
	return func(from, where string) string {
		return fmt.Sprintf("update %s t set %s = %s from %s where %s", w.m.Target.From(), column, w.Stamp.Time(), from, where)
	}
}

// updateWhere also offers the rows under the names that they have in INSERT ON CONFLICT.
func (w *Writer) updateWhere() string {
	if w.m.Spec.UpdateWhere == "" {
		return ""
	}
	rows := "(select s.*) source, (select t.*) target, (select s.*) excluded"
	if name := w.m.Target.Name.Table; !slices.Contains([]string{"source", "target", "excluded"}, name) {
		rows += ", (select t.*) " + pg.Ident(name)
	}
	return fmt.Sprintf(" and (select %s from %s)", pg.Expression(w.m.Spec.UpdateWhere), rows)
}

// CheckUpdateWhere fails if update_where is not a condition over the two rows. conn is in a transaction.
func CheckUpdateWhere(ctx context.Context, conn *pg.Conn, m *schema.Mapping) error {
	if m.Spec.UpdateWhere == "" {
		return nil
	}
	columns := schema.Each(m.Fields, schema.Field.TargetName)
	_, err := conn.Describe(ctx, fmt.Sprintf("select from %s t, (select %s from %[1]s) s where true%[3]s", m.Target.From(), list(columns), New(conn, m, schema.Stamp{}).updateWhere()))
	if err != nil {
		return fmt.Errorf("update_where cannot be used on database %q: %w. Write it over the target's column names, like source.changed_at > target.changed_at", conn.Database, err)
	}
	return nil
}

// wholeRow lists the target's columns that take a value.
func (w *Writer) wholeRow() (columns []string) {
	for _, column := range w.m.Target.Columns {
		if !column.Generated {
			columns = append(columns, pg.Ident(column.Name))
		}
	}
	return columns
}

// takeOut deletes rows, and hands them to an INSERT as an update would have left them.
func (w *Writer) takeOut(where, insert string) string {
	values := w.wholeRow()
	for i, name := range values {
		switch {
		case slices.ContainsFunc(w.m.Fields, func(f schema.Field) bool { return f.TargetName() == name && (f.Follows || f.Placed.Unfilled) }):
			values[i] = "s." + name
		case w.m.Spec.Mode == spec.SoftDelete && name == pg.Ident(schema.DeletedAt):
			values[i] = "null::timestamptz"
		default:
			values[i] = "t." + name
		}
	}
	return fmt.Sprintf("with taken as (delete from %s t using %s where %s returning %s) %s table taken", w.m.Target.From(), incoming(w.m.Fields), where, list(values), insert)
}
