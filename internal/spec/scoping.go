package spec

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"terraform-provider-replication/internal/pg"
)

// Scoping is the attributes of a policy that choose rows along foreign keys.
type Scoping struct {
	Parameters Parameters `json:"parameters,omitempty"`
	// Restrictions is in order of table.
	Restrictions      []Restriction `json:"restrictions,omitempty"`
	IgnoreForeignKeys []ForeignKey  `json:"ignore_foreign_keys,omitempty"`
	References        []Reference   `json:"references,omitempty"`
}

// OnLeave is what becomes of a target row that no longer passes a restriction.
type OnLeave string

// The choices. Deleting is the zero value.
const (
	Delete   OnLeave = ""
	SendLast OnLeave = "send_last"
)

// ParseOnLeave reads the on_leave attribute.
func ParseOnLeave(text string) (OnLeave, error) {
	return defaultOr("value of on_leave", text, "delete", SendLast)
}

// Restriction chooses a table's rows by one of Where and KeysQuery, which are SQL.
type Restriction struct {
	Table     pg.Name `json:"table"`
	Where     string  `json:"where,omitempty"`
	KeysQuery string  `json:"keys_query,omitempty"`
	OnLeave   OnLeave `json:"on_leave,omitempty"`
}

// Reference is a foreign key that the schema lacks.
type Reference struct {
	Table   pg.Name  `json:"table"`
	Columns []string `json:"columns"`
	Parent  pg.Name  `json:"parent"`
	// ParentColumns is empty for the parent's key.
	ParentColumns []string `json:"parent_columns,omitempty"`
}

// ForeignKey names foreign keys, by a table and its columns or by a constraint, whose table is optional.
type ForeignKey struct {
	Table pg.Name `json:"table"`
	// Columns is as SpellColumns gives it.
	Columns    string `json:"columns,omitempty"`
	Constraint string `json:"constraint,omitempty"`
}

// SpellColumns lists names for people.
func SpellColumns(names []string) string {
	spelled := make([]string, len(names))
	for i, name := range names {
		spelled[i] = pg.Spell(name)
	}
	return "(" + strings.Join(spelled, ", ") + ")"
}

func (k ForeignKey) String() string {
	switch {
	case k.Columns != "":
		return k.Table.String() + k.Columns
	case k.Table.Table != "":
		return k.Table.String() + "." + pg.Spell(k.Constraint)
	}
	return pg.Spell(k.Constraint)
}

var (
	withColumns = regexp.MustCompile(`(?s)^((?:"[^"]*"|[^"(])+)\((.*)\)\s*$`)
	lastPart    = regexp.MustCompile(`(?s)^((?:"[^"]*"|[^"])+)\.((?:"[^"]*"|[^".])+)$`)
	listItem    = regexp.MustCompile(`(?:"[^"]*"|[^,"])+`)
)

// ParseForeignKey reads table(column, ...), table.constraint or constraint.
func ParseForeignKey(text string) (k ForeignKey, err error) {
	if match := withColumns.FindStringSubmatch(text); match != nil {
		names := listItem.FindAllString(match[2], -1)
		for i := 0; i < len(names) && err == nil; i++ {
			names[i], err = pg.ParseIdent(names[i])
		}
		if k.Columns = SpellColumns(names); err == nil {
			k.Table, err = pg.ParseName(match[1])
		}
	} else if match := lastPart.FindStringSubmatch(text); match != nil {
		if k.Table, err = pg.ParseName(match[1]); err == nil {
			k.Constraint, err = pg.ParseIdent(match[2])
		}
	} else {
		k.Constraint, err = pg.ParseIdent(text)
	}
	if err != nil || k.Columns == "()" {
		return ForeignKey{}, fmt.Errorf("%q is not a foreign key. Write its table and columns, like store(manager_id), or its constraint's name", text)
	}
	return k, nil
}

// SortRestrictions puts restrictions in their stored order.
func SortRestrictions(restrictions []Restriction) {
	slices.SortFunc(restrictions, func(a, b Restriction) int { return cmp.Compare(a.Table.String(), b.Table.String()) })
}

func (s Scoping) validateScoping() error {
	if len(s.Restrictions) == 0 && len(s.IgnoreForeignKeys)+len(s.References) > 0 {
		return errors.New("ignore_foreign_keys and references say how far restrictions reach, and there are none. Remove them, or add one")
	}
	for _, r := range s.Restrictions {
		if (r.Where == "") == (r.KeysQuery == "") {
			return fmt.Errorf("%s: a restriction needs either where or keys_query. Set one of them", r.Table)
		}
		if _, _, err := s.Parameters.Expand(r.Where + r.KeysQuery); err != nil {
			return fmt.Errorf("%s: %w", r.Table, err)
		}
	}
	for _, r := range s.References {
		if len(r.ParentColumns) > 0 && len(r.ParentColumns) != len(r.Columns) {
			return fmt.Errorf("%s: its reference has %d columns and %d parent_columns. Give as many of each", r.Table, len(r.Columns), len(r.ParentColumns))
		}
	}
	return nil
}
