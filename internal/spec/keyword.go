package spec

import (
	"fmt"
	"slices"
	"strings"
)

// word folds a keyword as people type it: Full-Table, "key batch".
func word(text string) string {
	return strings.Join(strings.Fields(strings.ReplaceAll(strings.ToLower(text), "-", " ")), "_")
}

func oneOf[T ~string](what, text string, allowed []T) (T, error) {
	if value := T(word(text)); slices.Contains(allowed, value) {
		return value, nil
	}
	return "", fmt.Errorf("%q is not a %s. Use one of %q", text, what, allowed)
}

// defaultOr is oneOf for an attribute whose default is stored as the zero value.
func defaultOr[T ~string](what, text string, allowed ...T) (T, error) {
	value, err := oneOf(what, text, allowed)
	if value == allowed[0] {
		value = ""
	}
	return value, err
}
