// Package compare finds the rows in which two ends differ without moving the rest: the fallbacks and verify.
// It imports read, batch and the packages below them.
package compare

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/schema"
)

// side spells one end of a comparison. Equal rows give equal results on both.
type side struct {
	from   string
	utf8   bool
	fields []schema.Field
	keys   int
	// value spells a field in its wire type.
	value func(schema.Field) string
}

func (c Comparison) sides() (source, target side) {
	m, fields := c.Mapping, c.Mapping.Compared()
	current := m.CurrentRows(c.Stamp)
	if c.Except != "" {
		current = fmt.Sprintf("(select * from %s where not %s) t", current, c.Except)
	}
	return side{m.Source.From() + " s", m.Source.UTF8, fields, len(m.Key), schema.Field.Read},
		side{current, m.Target.UTF8, fields, len(m.Key), schema.Field.Held}
}

func send(f schema.Field, value string) string {
	if f.Wire == pg.Text {
		return "textsend(" + value + ")"
	}
	return f.Target.Send + "(" + value + ")"
}

func record(values []string) string { return "record_send(row(" + strings.Join(values, ", ") + "))" }

// These types hash all of a value. Others hash 1.0 like 1.00, or fold 64 bits into 32.
var hashedWhole = []uint32{pgtype.Int2OID, pgtype.Int4OID, pgtype.DateOID, pgtype.UUIDOID, pgtype.ByteaOID}

// hashable spells a field so that its hash depends on its exact value and on nothing about the server.
func (s side) hashable(f schema.Field) string {
	value := s.value(f)
	switch {
	case slices.Contains(hashedWhole, f.Wire.OID):
		return value
	case f.Wire.OID == pgtype.BoolOID:
		return value + "::int4"
	case s.utf8 && (f.Wire == pg.Text || f.Wire.OID == pgtype.VarcharOID):
		return value + `::text collate "C"`
	}
	return send(f, value)
}

func hash(seed string, values ...string) string {
	return "hash_record_extended(row(" + strings.Join(values, ", ") + "), " + seed + ")"
}

func (s side) integerKey() bool { return s.keys == 1 && s.fields[0].Target.IsInteger() }

// keyHash seeds each column's hash with the one before, so that sums notice keys that trade parts.
func (s side) keyHash() string {
	if s.integerKey() {
		return "coalesce(hashint8extended(" + s.value(s.fields[0]) + ", 0), 0)"
	}
	chain := "0"
	for _, field := range s.fields[:s.keys] {
		chain = hash(chain, s.hashable(field))
	}
	return chain
}

// rowHash is seeded by the key. A record's hash is linear in its columns' hashes, so without
// a seed a sum would not notice rows that trade a value.
func (s side) rowHash() string {
	if s.keys == 0 {
		return hash("0", record(schema.Each(s.fields, s.value)))
	}
	return hash(s.keyHash(), schema.Each(s.fields, s.hashable)...)
}

// bucket keeps runs of integer keys together, which keeps the aggregate's hash table in cache.
func (s side) bucket(buckets int) string {
	switch {
	case s.keys == 0:
		return fmt.Sprintf("(%s & %d)", s.rowHash(), buckets-1)
	case s.integerKey():
		return fmt.Sprintf("(coalesce(hashint8(%s::int8 >> 5), 0) & %d)::int8", s.value(s.fields[0]), buckets-1)
	}
	return fmt.Sprintf("(%s & %d)", s.keyHash(), buckets-1)
}

// identity is bytes that name a row and sort alike on both ends and in Go, whatever the collations.
func (s side) identity() string {
	if s.keys == 0 {
		return "int8send(" + s.rowHash() + ")"
	}
	return identity(s.fields[:s.keys], schema.Each(s.fields[:s.keys], s.value))
}

func identity(key []schema.Field, values []string) string {
	if len(key) == 1 {
		return send(key[0], values[0])
	}
	return record(values)
}

// summarySQL selects each bucket's number, row count and sum of hashes.
func (s side) summarySQL(rowHash string, buckets int, where string) string {
	bucket, grouping := "r.b", " group by 1"
	inner := ", " + s.bucket(buckets) + " as b"
	switch {
	case buckets == 1:
		bucket, inner, grouping = "0::int8", "", ""
	case s.keys == 0:
		bucket, inner = fmt.Sprint("r.h & ", buckets-1), ""
	}
	// OFFSET 0 has a row hashed once. It also hides the key from the planner, which would expect a group for each row and sort the table on disk.
	return fmt.Sprintf(`select /* replication */ %s, count(*), coalesce((sum(r.h) %% 4611686018427387904)::int8, 0)
		from (select %s as h%s from %s where %s offset 0) r%s`, bucket, rowHash, inner, s.from, where, grouping)
}
