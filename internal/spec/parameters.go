package spec

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"terraform-provider-replication/internal/pg"
)

// Parameters are the values that @name stands for in SQL.
type Parameters map[string]string

var parameterName = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)

// ParseParameterName returns the one spelling of a key of parameters.
func ParseParameterName(text string) (string, error) {
	name := strings.ToLower(strings.TrimPrefix(strings.TrimSpace(text), "@"))
	if !parameterName.MatchString(name) {
		return "", fmt.Errorf(`%q is not a parameter name. Use letters, digits and "_"`, text)
	}
	return name, nil
}

// In order: an escape string, a string, a quoted name, a line comment, the start of a block comment or of a
// dollar quote, a name, and a parameter with the operator character before it.
var sqlLexeme = regexp.MustCompile(`(?s)[eE]'(?:[^'\\]|\\.|'')*'|'[^']*'|"[^"]*"|--[^\n\r]*|/\*|\$(?:[\pL_][\pL\d_]*)?\$|[\w\x{80}-\x{10FFFF}][\w$\x{80}-\x{10FFFF}]*|[<@^]?@[A-Za-z_]\w*`)

// Expand replaces each @name outside strings, quoted names and comments by its value as a quoted literal.
// used lists the names, each once.
func (p Parameters) Expand(sql string) (expanded string, used []string, err error) {
	if !strings.Contains(sql, "@") {
		return sql, nil, nil
	}
	var out strings.Builder
	for {
		span := sqlLexeme.FindStringIndex(sql)
		if span == nil {
			return out.String() + sql, used, nil
		}
		lexeme, end := sql[span[0]:span[1]], span[1]
		switch {
		case lexeme == "/*":
			end += commentLength(sql[end:])
		case lexeme[0] == '$':
			body, _, _ := strings.Cut(sql[end:], lexeme)
			end = min(end+len(body)+len(lexeme), len(sql))
		case strings.ContainsRune("<@^", rune(lexeme[0])):
			at := strings.LastIndexByte(lexeme, '@')
			name := strings.ToLower(lexeme[at+1:])
			if value, ok := p[name]; ok {
				out.WriteString(sql[:span[0]+at] + " " + pg.Literal(value) + " ")
				if sql = sql[end:]; !slices.Contains(used, name) {
					used = append(used, name)
				}
				continue
			}
			// After another operator character the @ is part of an operator, such as <@.
			if at == 0 {
				return "", nil, fmt.Errorf("%s is not one of the policy's parameters %q. Add it, or put a space after an @ that is an operator", lexeme, slices.Sorted(maps.Keys(p)))
			}
		}
		out.WriteString(sql[:end])
		sql = sql[end:]
	}
}

// commentLength measures the rest of a block comment, which may hold others.
func commentLength(rest string) (i int) {
	for depth := 1; depth > 0 && i < len(rest); i++ {
		if strings.HasPrefix(rest[i:], "/*") {
			depth, i = depth+1, i+1
		} else if strings.HasPrefix(rest[i:], "*/") {
			depth, i = depth-1, i+1
		}
	}
	return i
}

// Apply returns a table with the parameters in its SQL replaced, and the names of those that it uses, in order.
func (p Parameters) Apply(t Table) (expanded Table, used []string, err error) {
	expand := func(sql string) string {
		text, names, failure := p.Expand(sql)
		if used = append(used, names...); err == nil {
			err = failure
		}
		return text
	}
	t.Where, t.UpdateWhere, t.Cursor, t.Masks = expand(t.Where), expand(t.UpdateWhere), expand(t.Cursor), maps.Clone(t.Masks)
	for column, mask := range t.Masks {
		t.Masks[column] = expand(mask)
	}
	slices.Sort(used)
	return t, slices.Compact(used), err
}
