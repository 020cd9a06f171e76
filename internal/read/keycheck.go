package read

import (
	"bytes"
	"fmt"
	"slices"

	"terraform-provider-replication/internal/schema"
)

// KeyCheck watches rows in key order for a key that the source does not itself keep unique and not null.
// Writing such rows would let one overwrite another unnoticed.
type KeyCheck struct {
	mapping *schema.Mapping
	last    [][]byte
}

// NewKeyCheck returns nil, which checks nothing, where no check is needed.
func NewKeyCheck(m *schema.Mapping) *KeyCheck {
	if len(m.Key) == 0 || m.KeyProven() {
		return nil
	}
	return &KeyCheck{mapping: m}
}

// Next checks a row that starts with the key's fields.
func (c *KeyCheck) Next(row [][]byte) error {
	if c == nil {
		return nil
	}
	key := row[:len(c.mapping.Key)]
	if slices.ContainsFunc(key, func(value []byte) bool { return value == nil }) || slices.EqualFunc(key, c.last, bytes.Equal) {
		return BadKey(c.mapping.Key)
	}
	c.last = slices.Grow(c.last[:0], len(key))[:len(key)]
	for i, value := range key {
		c.last[i] = append(c.last[i][:0], value...)
	}
	return nil
}

// BadKey says that a key does not identify rows.
func BadKey(key schema.Key) error {
	return fmt.Errorf("the key %s is NULL or repeated in some rows. Mend those rows, or set key_columns to columns that identify every row", key)
}
