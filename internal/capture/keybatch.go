package capture

import (
	"fmt"
	"slices"
	"strings"

	"terraform-provider-replication/internal/pg"
)

// A row's xmin has 32 bits, so ages mean nothing across a longer gap.
const maxXidGap = 1<<31 - 1<<24

// keyBatch nominates the rows written since the position, and has keys compared to find deletes.
// It needs no record of changes, so it is also what mends a gap in one.
func (n *Nomination) keyBatch(s Subject, reason string) {
	n.Selection.Where, n.Compare, n.Reason = writtenSince(s), Keys, reason
}

func writtenSince(s Subject) string {
	terms := []string{pg.WrittenSince("s", s.Position.Snapshot.Xmin)}
	for _, leaf := range s.Source.LeafOIDs() {
		if !slices.Contains(s.Position.Leaves, leaf) {
			terms = append(terms, fmt.Sprintf("s.tableoid = %d", leaf))
		}
	}
	return "(" + strings.Join(terms, " or ") + ")"
}

// Recent is a predicate for source rows, alias s, that may have changed since the table's position.
func Recent(s Subject) string {
	if s.Source.Stored() && !s.Layout.Shifts() && !s.Layout.MasksShift {
		return writtenSince(s)
	}
	// Any row of a view, or under SQL that reads the clock, may have, but a truncated target is no such change.
	return fmt.Sprint(s.Content == s.Position.Content)
}
