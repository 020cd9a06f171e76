package schema

import (
	"fmt"
	"slices"
	"strings"

	"terraform-provider-replication/internal/pg"
)

// Key is the columns that identify a row. It is empty for a table without one.
type Key []Column

// Key resolves the named columns or, given none, the primary key or else a not-null unique index.
func (r *Relation) Key(names []string) (Key, error) {
	var key Key
	for _, name := range names {
		column, err := r.Need("key_columns", name)
		if err != nil {
			return nil, err
		}
		key = append(key, *column)
	}
	if len(key) > 0 {
		return key, nil
	}
	for _, index := range r.Indexes {
		if !index.Unique {
			continue
		}
		key = nil
		for _, number := range index.Columns {
			key = append(key, *r.numbered(number))
		}
		if key.NotNull() {
			return key, nil
		}
	}
	return nil, nil
}

// Need finds the column that an attribute names.
func (r *Relation) Need(attribute, name string) (*Column, error) {
	if column := r.Column(name); column != nil {
		return column, nil
	}
	return nil, fmt.Errorf("%s names %s, which is not a column on database %q. Use one of %s", attribute, pg.Spell(name), r.Database, Key(r.Columns))
}

// NotNull reports whether no column can hold NULL.
func (k Key) NotNull() bool { return k.All(func(c Column) bool { return c.NotNull }) }

// All reports whether every column passes test.
func (k Key) All(test func(Column) bool) bool {
	return !slices.ContainsFunc(k, func(c Column) bool { return !test(c) })
}

func (k Key) has(name string) bool {
	return slices.ContainsFunc(k, func(c Column) bool { return c.Name == name })
}

// Join applies spell to each column and joins the results.
func (k Key) Join(separator string, spell func(i int, c Column) string) string {
	parts := make([]string, len(k))
	for i, column := range k {
		parts[i] = spell(i, column)
	}
	return strings.Join(parts, separator)
}

// SQL lists the columns for a statement.
func (k Key) SQL() string {
	return k.Join(", ", func(_ int, c Column) string { return pg.Ident(c.Name) })
}

func (k Key) String() string {
	return "(" + k.Join(", ", func(_ int, c Column) string { return pg.Spell(c.Name) }) + ")"
}

// UniqueOn reports whether an index proves that no two rows share the key, whose columns are found by name.
func (r *Relation) UniqueOn(key Key) bool {
	return slices.ContainsFunc(r.Indexes, func(index Index) bool {
		return index.Unique && !slices.ContainsFunc(index.Columns, func(number int16) bool {
			return !key.has(r.numbered(number).Name)
		})
	})
}

// Equal is a condition that column, spelled as left, equals the value right, in a form that can use an index.
func (r *Relation) Equal(column Column, left, right string) string {
	operator := "="
	if t := r.Types[column.OID]; t != nil && t.Equals != "" {
		operator = t.Equals
	}
	if column.OID != column.TypeOID {
		left += "::" + column.Bare // a domain over an enum has no = of its own
	}
	return fmt.Sprintf("%s %s %s::%s", left, operator, right, column.Bare)
}

// Identical is Equal that also tells apart equal values that are spelled differently.
func (r *Relation) Identical(column Column, left, right string) string {
	condition := r.Equal(column, left, right)
	if column.Exact() {
		return condition
	}
	return fmt.Sprintf(`%s and concat(%s) collate "C" = concat(%s::%s) collate "C"`, condition, left, right, column.Full)
}
