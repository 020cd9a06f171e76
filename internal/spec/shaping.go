package spec

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"terraform-provider-replication/internal/pg"
)

// SchemaChange is what a run does when the source's columns have changed.
type SchemaChange string

// The choices. Following is the zero value.
const (
	Follow SchemaChange = ""
	Stop   SchemaChange = "stop"
)

// ParseSchemaChange reads the on_schema_change attribute.
func ParseSchemaChange(text string) (SchemaChange, error) {
	return defaultOr("value of on_schema_change", text, "follow", Stop)
}

// Shaping is the attributes that choose rows and columns. Columns go by their names on the source.
type Shaping struct {
	// Where, and the values of Masks, are SQL.
	Where          string            `json:"where,omitempty"`
	Columns        []string          `json:"columns,omitempty"`
	ExcludeColumns []string          `json:"exclude_columns,omitempty"`
	RenameColumns  map[string]string `json:"rename_columns,omitempty"`
	Masks          map[string]string `json:"masks,omitempty"`
	OnSchemaChange SchemaChange      `json:"on_schema_change,omitempty"`
}

// ParseSQL reads an attribute that is SQL, without the semicolon that people end it with.
func ParseSQL(text string) (string, error) {
	if text = strings.TrimRight(strings.TrimSpace(text), "; \t\r\n"); text == "" {
		return "", errors.New("it is empty. Write it in SQL, or remove it")
	}
	return text, nil
}

var leadingWhere = regexp.MustCompile(`(?i)^\s*where\b`)

// ParseCondition is ParseSQL for a condition, which people may begin with WHERE.
func ParseCondition(text string) (string, error) {
	return ParseSQL(leadingWhere.ReplaceAllString(text, ""))
}

// ColumnList is an attribute that names columns.
type ColumnList struct {
	Attribute string
	Names     []string
	// Replicated says that it makes no sense for a column that is left out.
	Replicated bool
}

// ColumnLists returns every attribute that names columns.
func (t Table) ColumnLists() []ColumnList {
	var split []string
	if t.PartitionColumn != "" {
		split = []string{t.PartitionColumn}
	}
	return []ColumnList{
		{"key_columns", t.KeyColumns, true}, {"partition_column", split, false},
		{"columns", t.Columns, false}, {"exclude_columns", t.ExcludeColumns, false},
		{"rename_columns", slices.Sorted(maps.Keys(t.RenameColumns)), true}, {"masks", slices.Sorted(maps.Keys(t.Masks)), true},
		{"update_columns", t.UpdateColumns, true}, {"preserve_columns", t.PreserveColumns, true}, {"track_columns", t.TrackColumns, true},
	}
}

// Mentions reports whether the definition may refer to a column. For SQL it errs towards true.
func (t Table) Mentions(column string) bool {
	sql := strings.ToLower(fmt.Sprint(t.Where, t.Cursor, slices.Collect(maps.Values(t.Masks))))
	return strings.Contains(sql, strings.ToLower(column)) ||
		slices.ContainsFunc(t.ColumnLists(), func(list ColumnList) bool { return slices.Contains(list.Names, column) })
}

// Hides reports whether a column that goes by these names is left out.
func (s Shaping) Hides(names ...string) bool {
	in := func(list []string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(list, name) })
	}
	return in(s.ExcludeColumns) || len(s.Columns) > 0 && !in(s.Columns)
}

func (t Table) validateShaping() error {
	if len(t.Columns) > 0 && len(t.ExcludeColumns) > 0 {
		return errors.New("columns and exclude_columns are both set. Remove one")
	}
	for _, list := range t.ColumnLists() {
		for i, name := range list.Names {
			if slices.Contains(list.Names[:i], name) {
				return fmt.Errorf("%s names %s twice. Name each column once", list.Attribute, pg.Spell(name))
			}
			if list.Replicated && t.Hides(name) {
				return fmt.Errorf("%s names %s, which is not replicated. Replicate the column, or do not name it", list.Attribute, pg.Spell(name))
			}
		}
	}
	for _, name := range t.KeyColumns {
		if t.Masks[name] != "" {
			return fmt.Errorf("masks names key column %s, and a row is found by its key. Remove the mask, or choose other key_columns", pg.Spell(name))
		}
	}
	return nil
}

// Warnings says what an edit from old to t will do that may not be meant.
func (t Table) Warnings(old Table) (warnings []string) {
	switch {
	case t.Where == old.Where || t.Where == "":
	case t.Mode == Mirror:
		warnings = append(warnings, "Target rows that do not meet the new where will be deleted.")
	case t.Mode == SoftDelete || t.Mode == History:
		warnings = append(warnings, "Target rows that do not meet the new where will count as deleted, and their values will stay.")
	default:
		warnings = append(warnings, fmt.Sprintf("Mode %q keeps the target rows that do not meet the new where.", t.Mode))
	}
	masked := slices.ContainsFunc(slices.Collect(maps.Keys(t.Masks)), func(name string) bool { return t.Masks[name] != old.Masks[name] && !old.Hides(name) })
	hidden := len(t.Columns) > 0 && len(old.Columns) == 0 ||
		slices.ContainsFunc(slices.Concat(t.ExcludeColumns, old.Columns), func(name string) bool { return t.Hides(name) && !old.Hides(name) })
	switch {
	case t.Mode != Mirror && (masked || hidden):
		warnings = append(warnings, fmt.Sprintf("Rows that mode %q keeps from the past will still hold unmasked or excluded values. To be rid of them, choose another target_table and drop this one.", t.Mode))
	case hidden:
		warnings = append(warnings, "The columns that are now left out will be dropped from the target, or emptied if the provider did not create it.")
	}
	if t.Retention != 0 && (old.Retention == 0 || t.Retention < old.Retention) {
		warnings = append(warnings, "Versions or snapshots older than "+FormatDuration(t.Retention)+" will be deleted.")
	}
	return warnings
}
