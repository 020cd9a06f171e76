// Package capture says which rows may have changed, by each method, and owns what methods put on a source.
// It imports read and the packages below it, and knows nothing of how rows are written.
package capture

import (
	"time"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/read"
	"terraform-provider-replication/internal/schema"
)

// Subject is a table as the catalog defines it and as the source now has it.
type Subject struct {
	catalog.Table
	Source *schema.Relation
	Key    schema.Key
	// Shape is nil until the definition has been applied to Source.
	Shape *schema.Shape
	// Content is the signature of the table's mapping.
	Content string
}

// Depth is how far the two ends must be compared.
type Depth int

// The depths.
const (
	None Depth = iota
	Keys
	Content
)

// Nomination is the work that brings a table to a snapshot: write the selected rows, then compare.
type Nomination struct {
	Selection read.Selection
	Compare   Depth
	// Reason says why a comparison is needed where the method would not normally make one.
	Reason string
	// Next is the position once the work is done.
	Next catalog.Position
	// Recorded says that Selection names every key that changed.
	Recorded bool
	// Logged says that ReadLogs has changes for the table, and Gap that others before them are lost.
	Logged, Gap bool
	// Failure stops this table alone.
	Failure error

	queued, unacknowledged bool
}

// Idle reports whether there is nothing to do.
func (n *Nomination) Idle() bool {
	return n.Selection.Empty() && n.Compare == None && !n.Logged && !n.Gap
}

// Took notes how long the work was, which sets the time of a cursor's next recheck.
func (n *Nomination) Took(d time.Duration) {
	if n.Next.Cursor != nil && n.Compare != None {
		n.Next.Cursor.RecheckTook = d
	}
}
