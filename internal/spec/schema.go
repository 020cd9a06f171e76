package spec

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"terraform-provider-replication/internal/pg"
)

// Schema stands for the tables of a source schema that match its patterns.
type Schema struct {
	Source string `json:"source"`
	Target string `json:"target"`
	Method Method `json:"method"`
	Mode   Mode   `json:"mode"`
	Patterns
}

// Patterns chooses tables by name.
type Patterns struct {
	// Include is empty for all.
	Include []Pattern `json:"include,omitempty"`
	Exclude []Pattern `json:"exclude,omitempty"`
}

// Pattern is a table's name in double quotes, or else one in lower case in which * is any text and ? any character.
type Pattern string

// ParsePattern returns the one spelling of a pattern.
func ParsePattern(text string) (Pattern, error) {
	clean := strings.TrimSpace(text)
	switch {
	case strings.HasPrefix(clean, `"`):
		name, err := pg.ParseIdent(clean)
		return Pattern(pg.Ident(name)), err
	case clean == "" || strings.ContainsAny(clean, `.%,^[]()|\`):
		return "", fmt.Errorf(`%q is not a pattern. Write one table's name without its schema, with * for any text, like "audit_*". Put a name with punctuation in double quotes`, text)
	}
	return Pattern(strings.ToLower(clean)), nil
}

// Matches reports whether a table has the pattern. Without quotes, case makes no difference.
func (p Pattern) Matches(table string) bool {
	if strings.HasPrefix(string(p), `"`) {
		return string(p) == pg.Ident(table)
	}
	if !strings.ContainsAny(string(p), "*?") {
		return strings.EqualFold(string(p), table)
	}
	return regexp.MustCompile("(?is)^" + strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(string(p))) + "$").MatchString(table)
}

// Choose reports whether a table is included and not excluded.
func (p Patterns) Choose(table string) bool {
	matches := func(pattern Pattern) bool { return pattern.Matches(table) }
	return (len(p.Include) == 0 || slices.ContainsFunc(p.Include, matches)) && !slices.ContainsFunc(p.Exclude, matches)
}

// Table is the definition of one of the schema's tables.
func (s Schema) Table(name string) Table {
	return Table{Source: pg.Name{Schema: s.Source, Table: name}, Target: pg.Name{Schema: s.Target, Table: name}, Method: s.Method, Mode: s.Mode, InitialSync: Wait}
}

// Validate checks what can be checked without a database.
func (s Schema) Validate() error {
	err := s.Table("").validate()
	if s.Method.UsesCursor() {
		err = fmt.Errorf("method %q needs each table's cursor. Use another, or a replication_table for each", s.Method)
	}
	if err != nil {
		return fmt.Errorf("schema %s: %w", pg.Spell(s.Source), err)
	}
	return nil
}

// SchemaID finds a schema: its policy, and its name on the target.
type SchemaID struct {
	Policy PolicyID
	Target string
}

func (id SchemaID) String() string { return id.Policy.String() + "/" + pg.Spell(id.Target) }

// ParseSchemaName reads a schema's name in SQL spelling.
func ParseSchemaName(text string) (string, error) {
	name, err := pg.ParseIdent(text)
	if err != nil {
		return "", fmt.Errorf(`%q is not a schema name. Write sales or "Sales Data"`, text)
	}
	return name, nil
}

// ParseSchemaID reads <database>/<policy>/<target schema>.
func ParseSchemaID(text string) (SchemaID, error) {
	policy, target, err := parseIn(text, "schema", "public", ParseSchemaName)
	return SchemaID{Policy: policy, Target: target}, err
}
