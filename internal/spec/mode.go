package spec

import (
	"errors"
	"fmt"
	"time"
)

// Mode is how changes are written.
type Mode string

// The modes.
const (
	Mirror     Mode = "mirror"
	Upsert     Mode = "upsert"
	InsertOnly Mode = "insert_only"
	SoftDelete Mode = "soft_delete"
	Append     Mode = "append"
	History    Mode = "history"
	Snapshot   Mode = "snapshot"
)

// Modes lists what the mode attribute takes.
var Modes = []Mode{Mirror, Upsert, InsertOnly, SoftDelete, Append, History, Snapshot}

// ParseMode reads the mode attribute.
func ParseMode(text string) (Mode, error) { return oneOf("mode", text, Modes) }

// CarriesDeletes reports whether a row that the source deletes stops being one of the target's current rows.
func (m Mode) CarriesDeletes() bool { return m != Upsert && m != InsertOnly && m != Append }

// Overwrites reports whether a changed row replaces the one that the target has.
func (m Mode) Overwrites() bool { return m == Mirror || m == Upsert || m == SoftDelete }

// Versions reports whether the target can hold a key more than once.
func (m Mode) Versions() bool { return m == Append || m == History || m == Snapshot }

// CheckChange fails if a target table that was written in mode m cannot go on in another.
func (m Mode) CheckChange(to Mode) error {
	const remedy = "Choose another target_table"
	switch {
	case m == to:
		return nil
	case m.Versions() || m == SoftDelete:
		return fmt.Errorf("mode %q would discard the record that mode %q has kept. %s", to, m, remedy)
	case to == Mirror:
		return fmt.Errorf("mode %q would delete the rows that mode %q has kept. %s, or use mode %q", to, m, remedy, SoftDelete)
	case to == Snapshot:
		return fmt.Errorf("mode %q needs a partitioned table, and so would discard the one of mode %q. %s", to, m, remedy)
	}
	return nil
}

// ExistingRows is what to do with a target table that has rows which we did not write.
type ExistingRows string

// The choices. Refusing is the zero value.
const (
	Refuse    ExistingRows = ""
	Reconcile ExistingRows = "reconcile"
	Keep      ExistingRows = "keep"
)

// ParseExistingRows reads the existing_rows attribute.
func ParseExistingRows(text string) (ExistingRows, error) {
	return defaultOr("value of existing_rows", text, "refuse", Reconcile, Keep)
}

// Writing is the attributes that adjust a mode. Columns go by their names on the source.
type Writing struct {
	UpdateColumns   []string `json:"update_columns,omitempty"`
	PreserveColumns []string `json:"preserve_columns,omitempty"`
	// UpdateWhere is SQL over rows source and target.
	UpdateWhere  string        `json:"update_where,omitempty"`
	TrackColumns []string      `json:"track_columns,omitempty"`
	Retention    time.Duration `json:"retention,omitempty"`
	ExistingRows ExistingRows  `json:"existing_rows,omitempty"`
	CopyIndexes  bool          `json:"copy_indexes,omitempty"`
	TwoWay       bool          `json:"two_way,omitempty"`
	Conflict     Conflict      `json:"conflict,omitempty"`
}

// Conflict is whose version stays when both ends have changed a row.
type Conflict string

// The choices. The source's is the zero value.
const (
	SourceWins Conflict = ""
	TargetWins Conflict = "target_wins"
)

// ParseConflict reads the conflict attribute.
func ParseConflict(text string) (Conflict, error) {
	return defaultOr("value of conflict", text, "source_wins", TargetWins)
}

// LimitsUpdates reports whether a row may differ from the source's after its update.
func (w Writing) LimitsUpdates() bool {
	return len(w.UpdateColumns)+len(w.PreserveColumns) > 0 || w.UpdateWhere != ""
}

// Logs reports whether the table takes each change from the WAL, and not the rows as they now are.
func (t Table) Logs() bool { return t.Method == CDC && t.Mode == Append }

func (t Table) validateWriting() error {
	switch {
	case len(t.UpdateColumns) > 0 && len(t.PreserveColumns) > 0:
		return errors.New("update_columns and preserve_columns are both set. Remove one")
	case t.LimitsUpdates() && !t.Mode.Overwrites():
		return fmt.Errorf("mode %q overwrites no row. Remove update_columns, preserve_columns and update_where, or use mode %q", t.Mode, Upsert)
	case len(t.TrackColumns) > 0 && t.Mode != History:
		return fmt.Errorf("track_columns says what opens a version, and mode %q has none. Remove it, or use mode %q", t.Mode, History)
	case t.Retention != 0 && t.Mode != History && t.Mode != Snapshot:
		return fmt.Errorf("retention is for modes %q and %q, not %q. Remove it", History, Snapshot, t.Mode)
	case t.ExistingRows == Keep && t.Mode.CarriesDeletes() && t.Mode != Snapshot:
		return fmt.Errorf(`existing_rows = "keep" cannot hold in mode %q, which removes rows that the source lacks. Use %q, or mode %q`, t.Mode, Reconcile, Upsert)
	case t.ExistingRows == Reconcile && (t.Mode == Snapshot || t.Mode == Append):
		return fmt.Errorf(`existing_rows = "reconcile" cannot hold in mode %q, which only adds rows. Use %q`, t.Mode, Keep)
	case t.Mode == Snapshot && t.Method != Auto && t.Method != FullTable:
		return fmt.Errorf("mode %q copies every row, so method %q would find changes for nothing. Remove method", Snapshot, t.Method)
	case t.Conflict != SourceWins && !t.TwoWay:
		return errors.New("conflict is for a table whose edits come back. Remove it, or set two_way = true")
	case t.TwoWay && (t.Mode != Mirror || t.LimitsUpdates() || len(t.Masks)+len(t.Columns)+len(t.ExcludeColumns) > 0):
		return fmt.Errorf("two_way needs the same whole rows at both ends. Use mode %q, with no masks, column selection or limit on updates", Mirror)
	case t.Logs() && (t.Where != "" || len(t.Masks) > 0):
		return fmt.Errorf("method %q with mode %q takes rows from the WAL, where no SQL can be applied. Remove where and masks, or use another method", CDC, Append)
	}
	return nil
}

// CheckPolicy fails if the table cannot be in a policy.
func (t Table) CheckPolicy(p Policy) error {
	switch {
	case p.Directory != "" && (t.UpdateWhere != "" || t.CopyIndexes):
		return errors.New("a bundle holds no SQL, and update_where and copy_indexes would need some. Remove them")
	case p.Directory != "" && t.Logs():
		return fmt.Errorf("a bundle holds rows as each run finds them, and method %q with mode %q takes every change. Use another method", CDC, Append)
	case t.Mode == Snapshot && p.Schedule == Continuous:
		return fmt.Errorf("mode %q copies the whole table in each run, and schedule %q never pauses. Put the table in a policy with a duration or cron", Snapshot, Continuous)
	}
	return nil
}
