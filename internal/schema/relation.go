// Package schema owns introspection, the DDL of target tables and the differences between two ends.
// It imports spec and pg.
package schema

import (
	"slices"

	"terraform-provider-replication/internal/pg"
)

// Kind is pg_class.relkind.
type Kind string

// The kinds that hold rows.
const (
	Table            Kind = "r"
	Partitioned      Kind = "p"
	View             Kind = "v"
	MaterializedView Kind = "m"
	Foreign          Kind = "f"
)

// Relation is a table or view as the connected role sees it.
type Relation struct {
	Name     pg.Name
	Database string
	// Role is the connected role, quoted.
	Role string
	// UTF8 says that stored text has the bytes that it has on the wire.
	UTF8 bool

	OID  uint32
	Kind Kind
	// Usable is about the schema, the other privileges about the relation.
	Owned, Usable, Readable, Writable bool
	RowSecurity                       bool
	// Child says that it is a partition or inherits, so a parent's statements write it too.
	Child, Partition bool
	Columns          []Column
	Indexes          []Index
	// Parts holds the relation itself and, if it is partitioned, everything below it.
	Parts []Part
	// Types holds the types that are not built in, and their ingredients.
	Types map[uint32]*Type

	// shaped is a subquery that applies a definition's SQL to the rows.
	shaped string
}

// Column is a column with its type resolved through any domains.
type Column struct {
	Name   string
	Number int16
	// Type is the declared type as SQL.
	Type    string
	TypeOID uint32
	Base

	NotNull, HasDefault, Generated, AlwaysIdentity bool
	// Collation is SQL, and empty for the type's own.
	Collation      string
	LooseCollation bool
	// Version changes with any DDL on the column.
	Version string
}

// Base is a type that is not a domain.
type Base struct {
	OID      uint32
	Modifier int32
	// Full has the modifier and Bare does not.
	Full, Bare string
	// Element is set for an array.
	Element uint32
	// Send is the function that gives the binary form, or "-".
	Send string
}

// Index is an index on a relation.
type Index struct {
	Name    string
	Primary bool
	// Restricts says that it can reject a row, Unique that its columns identify one,
	// and Complete that it is valid and covers all rows.
	Restricts, Unique, Complete bool
	// Columns holds 0 for an expression.
	Columns []int16
	// WhereNull is the column of a valid unique index's predicate, if that is "column is null".
	WhereNull int16
}

// Part is a relation or one of its partitions.
type Part struct {
	OID, Parent uint32
	Name        pg.Name
	Kind        Kind
	// File changes with TRUNCATE or a rewrite, Version with any DDL.
	File     uint32
	Version  string
	Unlogged bool
	// Pages and Rows are the planner's estimates.
	Pages, Rows int64
	// Triggered says that a write fires a foreign key or an ordinary trigger.
	Triggered  bool
	References []uint32
}

// From spells the relation for FROM, UPDATE or LOCK, leaving out tables that inherit from it.
func (r *Relation) From() string {
	switch {
	case r.shaped != "":
		return r.shaped
	case r.Kind == Partitioned:
		return r.Name.SQL()
	}
	return "only " + r.Name.SQL()
}

// RunsUserSQL reports whether reading From needs pg.Conn.ForUserSQL.
func (r *Relation) RunsUserSQL() bool { return r.shaped != "" }

// IsTable reports whether it is an ordinary or partitioned table with all of its rows on this server.
func (r *Relation) IsTable() bool { return r.Stored() && r.Kind != MaterializedView }

// Stored reports whether its rows have a place and a writer's id: ctid and xmin.
func (r *Relation) Stored() bool {
	return !slices.ContainsFunc(r.Parts, func(p Part) bool { return p.Kind == View || p.Kind == Foreign })
}

// Leaves returns the parts that hold rows.
func (r *Relation) Leaves() []Part {
	return slices.DeleteFunc(slices.Clone(r.Parts), func(p Part) bool { return p.Kind == Partitioned })
}

// LeafOIDs identifies Leaves.
func (r *Relation) LeafOIDs() (oids []uint32) {
	for _, leaf := range r.Leaves() {
		oids = append(oids, leaf.OID)
	}
	return oids
}

// Rows estimates the number of rows, and is 0 if the server has no idea.
func (r *Relation) Rows() (rows int64) {
	for _, leaf := range r.Leaves() {
		rows += leaf.Rows
	}
	return rows
}

// Column finds a column by name, or returns nil.
func (r *Relation) Column(name string) *Column {
	return r.find(func(c Column) bool { return c.Name == name })
}

func (r *Relation) numbered(number int16) *Column {
	return r.find(func(c Column) bool { return c.Number == number })
}

func (r *Relation) find(match func(Column) bool) *Column {
	if i := slices.IndexFunc(r.Columns, match); i >= 0 {
		return &r.Columns[i]
	}
	return nil
}

// Leads reports whether an index starts with the column.
func (r *Relation) Leads(column *Column) bool {
	return slices.ContainsFunc(r.Indexes, func(i Index) bool { return i.Complete && i.Columns[0] == column.Number })
}

// Triggered reports whether writing it fires a foreign key or an ordinary trigger.
func (r *Relation) Triggered() bool {
	return slices.ContainsFunc(r.Parts, func(p Part) bool { return p.Triggered })
}

// References reports whether it has a foreign key into other.
func (r *Relation) References(other *Relation) bool {
	return slices.ContainsFunc(r.Parts, func(p Part) bool { return slices.Contains(p.References, other.OID) })
}
