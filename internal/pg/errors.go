package pg

import (
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// Code returns the SQLSTATE of a server error, or "".
func Code(err error) string {
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		return pgErr.Code
	}
	return ""
}

// Rejected reports whether the server found fault with a statement or its values, and not with its own state.
func Rejected(err error) bool {
	code := Code(err)
	return len(code) == 5 && slices.Contains([]string{"0A", "21", "22", "23", "25", "2F", "38", "3F", "42", "54", "P0"}, code[:2])
}

// Cause returns the first sentence of one of our errors, leaving out the remedy that follows it.
func Cause(message string) string {
	cause, _, _ := strings.Cut(message, ". ")
	return cause
}

// Lines words an error for a terminal, with a line for each of several that were joined.
func Lines(err error) string {
	joined, ok := err.(interface{ Unwrap() []error }) // only the outermost join makes lines
	if !ok {
		return Printable(strings.ReplaceAll(err.Error(), "\n\t", " "))
	}
	var lines []string
	for _, part := range joined.Unwrap() {
		lines = append(lines, Lines(part))
	}
	return strings.Join(lines, "\n")
}
