package schema

import (
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"
)

// Type is a type that a column is made of.
type Type struct {
	OID uint32
	// Name is SQL. Two servers have the same type when they have the same name.
	Name, Schema string
	// Bare is pg_type.typname.
	Bare      string
	Kind      typeKind
	Send      string
	Extension string
	// Of is a domain's base, an array's element, a range's subtype or a multirange's range.
	Of         uint32
	OfSQL      string
	Modifier   int32
	NotNull    bool
	Multirange string
	Labels     []string
	Fields     []Attribute
	Checks     []string
	// Equals is the equality operator of an extension's type, as SQL.
	Equals string
}

// Attribute is a field of a composite type.
type Attribute struct {
	Name    string
	Type    string
	TypeOID uint32
}

type typeKind string

const (
	array      typeKind = "a"
	composite  typeKind = "c"
	domain     typeKind = "d"
	enum       typeKind = "e"
	rangeType  typeKind = "r"
	multirange typeKind = "m"
)

// Types below this OID are compiled into the server, and have the same OID on all.
const firstLocalOID = 10000

func builtIn(oid uint32) bool { return oid < firstLocalOID }

func (t *Type) parts() []uint32 {
	parts := []uint32{t.Of}
	for _, field := range t.Fields {
		parts = append(parts, field.TypeOID)
	}
	return parts
}

// usedTypes lists the types that some of its columns need and no server has by itself, ingredients first.
func (r *Relation) usedTypes(columns []Column) []*Type {
	var used []*Type
	var visit func(uint32)
	visit = func(oid uint32) {
		t := r.Types[oid]
		if builtIn(oid) || slices.Contains(used, t) {
			return
		}
		for _, part := range t.parts() {
			visit(part)
		}
		used = append(used, t)
	}
	for _, column := range columns {
		visit(column.TypeOID)
	}
	return used
}

// The binary form of these is missing, or is an OID that means something else on another server.
func serverBound(name, send string) bool {
	name = strings.TrimSuffix(name, "[]")
	return send == "-" || name == "aclitem" || name == "refcursor" || strings.HasPrefix(name, "reg") && !strings.Contains(name, ".")
}

// portable reports whether another server with a type of the same name reads its binary form.
func (r *Relation) portable(oid uint32) bool {
	t := r.Types[oid]
	if t == nil {
		return true
	}
	// Two versions of an extension need not agree on the binary form.
	return !serverBound(t.Name, t.Send) && t.Extension == "" && !slices.ContainsFunc(t.parts(), func(part uint32) bool { return !r.portable(part) })
}

// IsInteger reports whether the type is smallint, integer or bigint.
func (b Base) IsInteger() bool { return integerDigits[b.OID] > 0 }

// IsTime reports whether the type is a date or a timestamp.
func (b Base) IsTime() bool {
	return b.OID == pgtype.DateOID || b.OID == pgtype.TimestampOID || b.OID == pgtype.TimestamptzOID
}

func (b Base) isText() bool { return b.OID == pgtype.TextOID || b.OID == pgtype.VarcharOID }

func (b Base) isCharacters() bool { return b.isText() || b.OID == pgtype.BPCharOID }

// Like reports whether values of two types can be compared as they are.
func (b Base) Like(other Base) bool {
	return b.OID == other.OID || b.IsInteger() && other.IsInteger() || b.isCharacters() && other.isCharacters()
}

// column is a nullable column of the type.
func (b Base) column(name string) Column {
	return Column{Name: name, Type: b.Full, TypeOID: b.OID, Base: b}
}

func plain(oid uint32, name, send string) Base {
	return Base{OID: oid, Modifier: -1, Full: name, Bare: name, Send: send}
}

var (
	textType   = plain(pgtype.TextOID, "text", "textsend")
	bigintType = plain(pgtype.Int8OID, "bigint", "int8send")
	lsnType    = plain(3220, "pg_lsn", "pg_lsn_send")
	timeType   = plain(pgtype.TimestamptzOID, "timestamp with time zone", "timestamptz_send")
)

// TimeColumn is a nullable timestamptz column.
func TimeColumn(name string) Column { return timeType.column(name) }

// Short reports whether every value has a short text form.
func (b Base) Short() bool { return b.IsInteger() || b.IsTime() || b.OID == pgtype.UUIDOID }

// SpelledAlike reports whether a value has the same text form under any session settings.
func (b Base) SpelledAlike() bool { return b.IsInteger() || b.isText() || b.OID == pgtype.UUIDOID }

// Exact reports whether equal values are identical. That fails for 1.0 and 1.00, or citext.
func (c Column) Exact() bool {
	return c.Short() || c.isText() && !c.LooseCollation || c.OID == pgtype.ByteaOID || c.OID == pgtype.BoolOID
}

var integerDigits = map[uint32]int32{pgtype.Int2OID: 5, pgtype.Int4OID: 10, pgtype.Int8OID: 19}

// holds reports whether every value of from fits in to without loss.
func holds(to, from Base) bool {
	if to.isText() && to.Modifier < 0 {
		return true
	}
	if !builtIn(to.OID) || !builtIn(from.OID) {
		return to.Bare == from.Bare && (to.Modifier < 0 || to.Modifier == from.Modifier)
	}
	if to.Element != 0 && from.Element != 0 {
		return holds(Base{OID: to.Element, Modifier: to.Modifier}, Base{OID: from.Element, Modifier: from.Modifier})
	}
	switch {
	case to.OID == from.OID:
		return modifierHolds(to.OID, to.Modifier, from.Modifier)
	case from.IsInteger() && to.OID == pgtype.NumericOID:
		whole, scale := numericDigits(to.Modifier)
		return to.Modifier < 0 || whole >= integerDigits[from.OID] && scale >= 0
	case from.IsInteger():
		return integerDigits[to.OID] > integerDigits[from.OID]
	}
	return from.OID == pgtype.Float4OID && to.OID == pgtype.Float8OID
}

func modifierHolds(oid uint32, to, from int32) bool {
	if to < 0 || to == from {
		return true
	}
	switch oid {
	case pgtype.NumericOID:
		toWhole, toScale := numericDigits(to)
		fromWhole, fromScale := numericDigits(from)
		return from >= 0 && toWhole >= fromWhole && toScale >= fromScale
	case pgtype.TimestampOID, pgtype.TimestamptzOID, pgtype.TimeOID, pgtype.TimetzOID:
		const finest = 6
		return to == finest || from >= 0 && to > from
	case pgtype.VarcharOID, pgtype.BPCharOID, pgtype.VarbitOID:
		return from >= 0 && to > from
	}
	return false
}

// numericDigits unpacks a numeric's modifier into digits before and after the point.
func numericDigits(modifier int32) (whole, scale int32) {
	modifier -= 4
	scale = (modifier&0x7ff ^ 1024) - 1024
	return modifier>>16 - scale, scale
}
