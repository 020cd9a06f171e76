package pg

import (
	"encoding/binary"
	"fmt"
	"iter"
	"strings"
)

// Binary asks for, or declares, binary format for every value.
var Binary = []int16{1}

// Wire is a type that has the same binary form on the way out of a server and into an array.
type Wire struct {
	OID uint32
	// SQL names the type, without a type modifier.
	SQL string
}

// Common wire types.
var (
	Text = Wire{25, "text"}
	Int8 = Wire{20, "int8"}
	OID  = Wire{26, "oid"}
	TID  = Wire{27, "tid"}
)

const (
	arrayHeader = 20
	nullLength  = 0xFFFFFFFF
)

// Arrays holds rows as one binary array per column, ready to be the parameters of a statement.
// Values are copied as the server sent them and never decoded.
type Arrays struct {
	types   []Wire
	columns [][]byte
	rows    int
	bytes   int
}

// NewArrays returns an empty set of rows.
func NewArrays(types ...Wire) *Arrays {
	a := &Arrays{types: types, columns: make([][]byte, len(types))}
	for i := range a.columns {
		a.columns[i] = make([]byte, arrayHeader)
	}
	return a
}

// Add appends a row. A nil value is NULL.
func (a *Arrays) Add(values ...[]byte) {
	for i, value := range values {
		length := uint32(len(value))
		if value == nil {
			length = nullLength
		}
		a.columns[i] = append(binary.BigEndian.AppendUint32(a.columns[i], length), value...)
		a.bytes += 4 + len(value)
	}
	a.rows++
}

// Take moves the rows of other, whose types are the same, to the end.
func (a *Arrays) Take(other *Arrays) {
	for i, column := range other.columns {
		a.columns[i] = append(a.columns[i], column[arrayHeader:]...)
	}
	a.rows, a.bytes = a.rows+other.rows, a.bytes+other.bytes
	other.Reset()
}

// Len counts the rows.
func (a *Arrays) Len() int { return a.rows }

// Bytes is the size of the rows.
func (a *Arrays) Bytes() int { return a.bytes }

// Reset empties the rows and keeps their memory.
func (a *Arrays) Reset() {
	for i := range a.columns {
		a.columns[i] = a.columns[i][:arrayHeader]
	}
	a.rows, a.bytes = 0, 0
}

// Params returns the arrays in binary format.
func (a *Arrays) Params() [][]byte {
	for i, column := range a.columns {
		// Dimensions, "may hold NULL", element type, length, lower bound.
		for j, word := range [...]uint32{1, 1, a.types[i].OID, uint32(a.rows), 1} {
			binary.BigEndian.PutUint32(column[4*j:], word)
		}
	}
	return a.columns
}

// Columns is a view of some of the columns, valid until rows are added.
func (a *Arrays) Columns(from, to int) *Arrays {
	return &Arrays{types: a.types[from:to], columns: a.columns[from:to], rows: a.rows}
}

// Unnest is a query that turns the parameters back into rows, with columns c0, c1 and so on.
// In a select list the arrays unroll in step, where in FROM each would be stored first.
func Unnest(types []Wire) string {
	columns := make([]string, len(types))
	for i, t := range types {
		columns[i] = fmt.Sprintf("unnest($%d::%s[]) as c%d", i+1, t.SQL, i)
	}
	return "select " + strings.Join(columns, ", ")
}

// Int64 decodes a binary bigint.
func Int64(value []byte) int64 { return int64(binary.BigEndian.Uint64(value)) }

// Pick is Columns for any of them, in any order.
func (a *Arrays) Pick(places []int) *Arrays {
	view := &Arrays{rows: a.rows}
	for _, i := range places {
		view.types, view.columns = append(view.types, a.types[i]), append(view.columns, a.columns[i])
	}
	return view
}

// All yields each row, which is valid until the next.
func (a *Arrays) All() iter.Seq2[int, [][]byte] {
	return func(yield func(int, [][]byte) bool) {
		rest, row := a.Bodies(), make([][]byte, len(a.columns))
		for n := range a.rows {
			for i := range row {
				row[i], rest[i], _ = nextValue(rest[i])
			}
			if !yield(n, row) {
				return
			}
		}
	}
}

func nextValue(body []byte) (value, rest []byte, ok bool) {
	if len(body) < 4 {
		return nil, nil, false
	}
	length, rest := binary.BigEndian.Uint32(body), body[4:]
	switch {
	case length == nullLength:
		return nil, rest, true
	case uint64(length) > uint64(len(rest)):
		return nil, nil, false
	}
	return rest[:length:length], rest[length:], true
}

// Only returns the rows that pass a test of their number.
func (a *Arrays) Only(test func(n int) bool) *Arrays {
	some := NewArrays(a.types...)
	for n, row := range a.All() {
		if test(n) {
			some.Add(row...)
		}
	}
	return some
}

// Bodies returns each column's values, each after its length.
func (a *Arrays) Bodies() [][]byte {
	bodies := make([][]byte, len(a.columns))
	for i, column := range a.columns {
		bodies[i] = column[arrayHeader:]
	}
	return bodies
}

// Fill replaces the rows by those of Bodies, given end to end. It reports whether they were well-formed.
func (a *Arrays) Fill(rows int, bodies []byte) bool {
	a.Reset()
	for i := range a.columns {
		rest, ok := bodies, true
		for n := 0; n < rows && ok; n++ {
			_, rest, ok = nextValue(rest)
		}
		if !ok {
			a.Reset()
			return false
		}
		a.columns[i], bodies = append(a.columns[i], bodies[:len(bodies)-len(rest)]...), rest
		a.bytes += len(a.columns[i]) - arrayHeader
	}
	a.rows = rows
	return len(bodies) == 0
}

// Int8Value encodes a binary bigint.
func Int8Value(n int64) []byte { return binary.BigEndian.AppendUint64(nil, uint64(n)) }
