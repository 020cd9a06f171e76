package schema

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"terraform-provider-replication/internal/spec"
)

// Sign digests the facts on which a position rests.
func Sign(facts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", facts))
	return hex.EncodeToString(sum[:12])
}

// Signature changes when rows that no one wrote may still differ between the ends:
// another table, other columns or SQL, renamed enum labels, a truncated target.
func (m *Mapping) Signature() string {
	facts := []string{fmt.Sprint(m.Source.OID, m.Target.OID, len(m.Key), m.Layout.Log), string(m.Spec.Mode), m.Filter, m.Scope.Lingers, m.Spec.UpdateWhere, m.Layout.Types}
	for _, f := range m.Fields {
		facts = append(facts, f.Placed.Type, f.Placed.Mask, f.Target.Type, fmt.Sprint(f.Source.Number, f.Target.Number, f.Follows))
	}
	for _, c := range m.Raw.Columns {
		// A virtual column's expression changes without a rewrite, and SQL may read any column.
		if c.Generated || m.Source.RunsUserSQL() && m.Spec.Mentions(c.Name) {
			facts = append(facts, c.Version)
		}
	}
	if m.Spec.Mode != spec.Snapshot {
		for _, leaf := range m.Target.Leaves() {
			facts = append(facts, fmt.Sprint(leaf.OID, leaf.File))
		}
	}
	return Sign(facts...)
}

// Stamp changes with any DDL on the relation or its partitions. That includes what changes
// rows without telling a trigger or the WAL decoder: TRUNCATE, a rewrite, ATTACH, DETACH, INHERIT.
func (r *Relation) Stamp() string {
	var facts []string
	for _, part := range r.Parts {
		facts = append(facts, fmt.Sprint(part.OID, part.File), part.Version)
	}
	for _, column := range r.Columns {
		facts = append(facts, column.Version)
	}
	return Sign(facts...)
}
