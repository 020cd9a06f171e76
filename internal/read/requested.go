package read

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/schema"
	"terraform-provider-replication/internal/spec"
)

// A request is for a few rows, and its keys are held in memory.
const maxRequestBytes = 64 << 20

// RequestError says that a request is at fault, so that making it again would not help.
type RequestError struct{ Err error }

func (e *RequestError) Error() string { return e.Err.Error() }
func (e *RequestError) Unwrap() error { return e.Err }

// Requested selects the rows with the given keys, and those that meet any of the conditions at either end.
// The conditions are SQL over the target's columns. target is in a transaction.
func Requested(ctx context.Context, tx *Tx, target *pg.Conn, m *schema.Mapping, keys, conditions []string) (Selection, error) {
	if len(m.Key) == 0 {
		return Selection{}, &RequestError{errors.New("it has no key, so its rows cannot be named. Sync the whole table")}
	}
	wires := slices.Repeat([]pg.Wire{pg.Text}, len(m.Key))
	values := pg.NewArrays(wires...)
	for _, key := range keys {
		texts, err := spec.ParseKey(key, len(m.Key))
		if err != nil {
			return Selection{}, &RequestError{fmt.Errorf("the key is %s, and %w", m.Key, err)}
		}
		row := make([][]byte, len(texts))
		for i, text := range texts {
			row[i] = []byte(text)
		}
		values.Add(row...)
	}
	typed := givenKeys(m.Key, wires)
	if err := tx.Each(ctx, "select count(k) from ("+typed+") k", values.Params(), func([][]byte) error { return nil }); err != nil {
		return Selection{}, atFault(err, "a key does not fit "+m.Key.String(), "Give the key's values as the table has them")
	}
	if len(conditions) > 0 {
		if err := matching(ctx, tx.Conn, target, m, conditions, values); err != nil {
			return Selection{}, atFault(err, "the condition cannot be used", "Write it over the target table's columns, or sync the whole table")
		}
	}
	return Selection{Keys: typed, Params: values.Params()}, nil
}

func matching(ctx context.Context, source, target *pg.Conn, m *schema.Mapping, conditions []string, keys *pg.Arrays) error {
	fields := m.Fields
	if m.Shadows {
		fields = m.Payload()
	}
	// Conditions see only what is replicated, so they can learn nothing else about the source.
	query := func(from string, value func(schema.Field) string) string {
		return fmt.Sprintf("select /* replication */ %s from (select %s from %s) %s where (%s\n)",
			strings.Join(schema.Each(fields[:len(m.Key)], func(f schema.Field) string { return f.TargetName() + "::text" }), ", "),
			strings.Join(schema.Each(fields, func(f schema.Field) string { return value(f) + " as " + f.TargetName() }), ", "),
			from, pg.Ident(m.Spec.Target.Table), strings.Join(conditions, "\n) or ("))
	}
	add := func(key [][]byte) error {
		if keys.Add(key[:len(m.Key)]...); keys.Bytes() > maxRequestBytes {
			return &RequestError{fmt.Errorf("the condition matches more than %d MB of keys. Ask for a full sync", maxRequestBytes>>20)}
		}
		return nil
	}
	if err := source.Each(ctx, query(m.Source.From()+" s", func(f schema.Field) string { return "s." + f.SourceName() }), nil, add); err != nil || m.Shadows {
		return err
	}
	// The target's matches are the rows that may have gone, or may no longer match.
	if err := target.Run(ctx, "savepoint matching; set local transaction_read_only = on"); err != nil {
		return err
	}
	if err := target.Each(ctx, query(m.CurrentRows(schema.Stamp{}), schema.Field.Stored), nil, add); err != nil {
		return err
	}
	return target.Run(ctx, "rollback to matching; release matching")
}

func atFault(err error, cause, remedy string) error {
	if pg.Rejected(err) {
		return &RequestError{fmt.Errorf("%s: %w. %s", cause, err, remedy)}
	}
	return err
}
