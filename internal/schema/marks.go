package schema

import (
	"fmt"
	"slices"
	"time"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/spec"
)

// The columns that modes add.
const (
	DeletedAt  = "_deleted_at"
	ValidFrom  = "_valid_from"
	ValidTo    = "_valid_to"
	RunID      = "_run_id"
	Op         = "_op"
	LSN        = "_lsn"
	SnapshotTS = "_snapshot_ts"
)

// Operation is a value of _op.
type Operation string

// The operations.
const (
	OpLoad     Operation = "load"
	OpInsert   Operation = "insert"
	OpUpdate   Operation = "update"
	OpDelete   Operation = "delete"
	OpTruncate Operation = "truncate"
	OpGap      Operation = "gap"
)

// SQL spells the operation as a value.
func (o Operation) SQL() string { return "'" + string(o) + "'::text" }

// LiveOps is the operations after which a key has a row.
const LiveOps = "('load', 'insert', 'update')"

// Stamp is what a run puts in the columns that modes add. Each part only grows.
type Stamp struct {
	At  time.Time `json:"at,omitzero"`
	Run int64     `json:"run,omitempty"`
	LSN uint64    `json:"lsn,omitempty"`
}

// Time spells At.
func (s Stamp) Time() string {
	return pg.Literal(s.At.UTC().Format("2006-01-02 15:04:05.000000Z")) + "::timestamptz"
}

// Value spells what a new row gets in one of the columns that modes add.
func (s Stamp) Value(mark string, op Operation) string {
	switch mark {
	case ValidFrom, SnapshotTS:
		return s.Time()
	case RunID:
		return fmt.Sprintf("%d::int8", s.Run)
	case Op:
		return op.SQL()
	case LSN:
		return fmt.Sprintf("'%X/%X'::pg_lsn", s.LSN>>32, uint32(s.LSN))
	}
	return "null::timestamptz"
}

func (s *Shape) marks() []Column {
	required := func(b Base, name string) Column {
		c := b.column(name)
		c.NotNull = true
		return c
	}
	switch mode := s.Spec.Mode; {
	case mode == spec.SoftDelete:
		return []Column{TimeColumn(DeletedAt)}
	case mode == spec.History:
		return []Column{required(timeType, ValidFrom), TimeColumn(ValidTo)}
	case s.Layout.Log:
		return []Column{required(bigintType, RunID), required(textType, Op), required(lsnType, LSN)}
	case mode == spec.Append:
		return []Column{required(bigintType, RunID)}
	case mode == spec.Snapshot:
		return []Column{required(timeType, SnapshotTS)}
	}
	return nil
}

// Stamped lists the target's columns that a new row is given: the fields, then the mode's own with their values.
func (m *Mapping) Stamped(stamp Stamp, op Operation) (columns, markValues []string) {
	columns = Each(m.Fields, Field.TargetName)
	for _, mark := range m.marks() {
		columns, markValues = append(columns, mark.Name), append(markValues, stamp.Value(mark.Name, op))
	}
	return columns, markValues
}

// Order lists the columns by which the rows of one key are ordered, in the modes that only add rows.
func (m *Mapping) Order() Key {
	return slices.DeleteFunc(m.marks(), func(c Column) bool { return c.Name != RunID && c.Name != LSN && c.Name != SnapshotTS })
}

// Current is a condition that target row t is one of those that stand for the source's. stamp is the latest.
func (m *Mapping) Current(stamp Stamp) string {
	switch m.Spec.Mode {
	case spec.SoftDelete:
		return "t." + DeletedAt + " is null"
	case spec.History:
		return "t." + ValidTo + " is null"
	case spec.Snapshot:
		return "t." + SnapshotTS + " = " + stamp.Time()
	case spec.Append:
		of := func(alias string) string {
			return m.Order().Join(", ", func(_ int, c Column) string { return alias + c.Name })
		}
		sameKey := m.TargetKey().Join(" and ", func(_ int, c Column) string { return m.Target.Equal(c, "n."+pg.Ident(c.Name), "t."+pg.Ident(c.Name)) })
		latest := fmt.Sprintf("not exists (select from %s n where %s and (%s) > (%s))", m.Target.From(), sameKey, of("n."), of("t."))
		if m.Layout.Log {
			return "t." + Op + " in " + LiveOps + " and " + latest
		}
		return latest
	}
	return "true"
}

// CurrentRows spells the target's current rows for FROM, as alias t.
func (m *Mapping) CurrentRows(stamp Stamp) string {
	return fmt.Sprintf("(select tableoid, ctid, xmin, * from %s t where %s) t", m.Target.From(), m.Current(stamp))
}
