package pg

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

const maxIdentifier = 63

// Name is a schema-qualified name as the server stores it.
type Name struct {
	Schema string `json:"schema"`
	Table  string `json:"table"`
}

// Ident quotes an identifier. Every identifier in our SQL passes through it.
func Ident(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// Literal quotes a value for statements that take no parameters.
func Literal(value string) string {
	return "E'" + strings.NewReplacer(`'`, `''`, `\`, `\\`).Replace(value) + "'"
}

// SQL spells the name for a statement.
func (n Name) SQL() string { return Ident(n.Schema) + "." + Ident(n.Table) }

// String spells the name for people and ids, quoting only where ParseName needs it.
func (n Name) String() string { return Spell(n.Schema) + "." + Spell(n.Table) }

var (
	bare = regexp.MustCompile(`^[a-z_][a-z0-9_$]*$`)
	// Wider than SQL in taking a leading digit or a hyphen, which can mean nothing else in a name.
	part = regexp.MustCompile(`^\s*(?:"((?:[^"\x00]|"")+)"|([-\w$\x{80}-\x{10FFFF}]+))\s*`)
)

// Spell quotes an identifier only where ParseIdent needs it.
func Spell(name string) string {
	if bare.MatchString(name) {
		return name
	}
	return Ident(name)
}

// ParseName reads a table name in SQL spelling. Without a schema it is in public.
func ParseName(text string) (Name, error) {
	parts, err := parseParts(text)
	switch {
	case err != nil:
		return Name{}, fmt.Errorf(`%q is not a table name: %w. Write orders, sales.orders or "Sales"."Order Lines"`, text, err)
	case len(parts) == 1:
		return Name{"public", parts[0]}, nil
	case len(parts) == 2:
		return Name{parts[0], parts[1]}, nil
	}
	return Name{}, fmt.Errorf("%q has more than two parts. Write schema.table: the policy names the database", text)
}

// ParseIdent reads a column name in SQL spelling.
func ParseIdent(text string) (string, error) {
	parts, err := parseParts(text)
	if err == nil && len(parts) > 1 {
		err = errors.New("it holds a dot")
	}
	if err != nil {
		return "", fmt.Errorf(`%q is not a column name: %w. Write order_id or "Order Id", one column to a string`, text, err)
	}
	return parts[0], nil
}

func parseParts(text string) ([]string, error) {
	var parts []string
	for rest := strings.TrimSpace(text); ; {
		match := part.FindStringSubmatch(rest)
		if match == nil {
			return nil, errors.New("a name is missing, or its quotes are not a pair of double quotes")
		}
		name := strings.ReplaceAll(match[1], `""`, `"`) + strings.Map(foldASCII, match[2])
		if len(name) > maxIdentifier {
			return nil, fmt.Errorf("a name is longer than %d bytes", maxIdentifier)
		}
		parts = append(parts, name)
		if rest = rest[len(match[0]):]; rest == "" {
			return parts, nil
		}
		var dot bool
		if rest, dot = strings.CutPrefix(rest, "."); !dot {
			return nil, errors.New("a name with spaces or punctuation needs double quotes")
		}
	}
}

// Suffixed appends to a name, which it shortens if the server would otherwise cut the suffix.
func Suffixed(name, suffix string) string {
	return strings.ToValidUTF8(name[:min(len(name), maxIdentifier-len(suffix))], "") + suffix
}

// The server folds only ASCII letters.
func foldASCII(r rune) rune {
	if r < unicode.MaxASCII {
		return unicode.ToLower(r)
	}
	return r
}

// Printable escapes control characters, so that a name or value cannot steer a terminal or forge a line.
func Printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}
