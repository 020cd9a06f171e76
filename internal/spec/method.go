package spec

import (
	"errors"
	"fmt"
	"time"

	"terraform-provider-replication/internal/pg"
)

// Method is how changes are found.
type Method string

// The methods.
const (
	Auto          Method = "auto"
	Trigger       Method = "trigger"
	CDC           Method = "cdc"
	ModifiedAt    Method = "modified_at"
	AutoIncrement Method = "auto_increment"
	AddDate       Method = "add_date"
	KeyBatch      Method = "key_batch"
	FullTable     Method = "full_table"
)

// Methods lists what the method attribute takes.
var Methods = []Method{Auto, Trigger, CDC, ModifiedAt, AutoIncrement, AddDate, KeyBatch, FullTable}

// UsesCursor reports whether the method follows a cursor.
func (m Method) UsesCursor() bool { return m == ModifiedAt || m == AutoIncrement || m == AddDate }

// Recheck is how often a cursor method also looks for what its cursor cannot see:
// one of the words below, or a duration.
type Recheck string

// The words that recheck takes.
const (
	RecheckAuto   Recheck = ""
	RecheckAlways Recheck = "always"
	RecheckNever  Recheck = "never"
)

// ParseMethod reads the method attribute.
func ParseMethod(text string) (Method, error) { return oneOf("method", text, Methods) }

// ParseRecheck reads the recheck attribute.
func ParseRecheck(text string) (Recheck, error) {
	switch r := Recheck(word(text)); r {
	case "auto":
		return RecheckAuto, nil
	case RecheckAlways, RecheckNever:
		return r, nil
	}
	d, err := ParseDuration(text)
	if err != nil {
		return "", fmt.Errorf(`%w, or use "auto", "always" or "never"`, err)
	}
	return Recheck(FormatDuration(d)), nil
}

// Due reports whether a recheck is owed, given how long ago the last one was and how long it took.
func (r Recheck) Due(since, took time.Duration) bool {
	switch r {
	case RecheckAlways:
		return true
	case RecheckNever:
		return false
	case RecheckAuto:
		return since >= min(50*took, 24*time.Hour)
	}
	every, err := ParseDuration(string(r))
	return err != nil || since >= every
}

func (t Table) validateCursor() error {
	if !t.Method.UsesCursor() {
		if t.Cursor != "" || t.InstallWatermark || t.Recheck != RecheckAuto {
			return fmt.Errorf("method %q uses no cursor, install_watermark or recheck. Remove them, or use method %q, %q or %q", t.Method, ModifiedAt, AddDate, AutoIncrement)
		}
		return nil
	}
	switch {
	case t.Cursor == "":
		return fmt.Errorf("method %q needs a cursor. Set cursor to a column or SQL expression", t.Method)
	case t.Recheck == RecheckNever && t.Mode.CarriesDeletes():
		return fmt.Errorf(`recheck = "never" would leave deleted rows in a %q table, since a cursor cannot see deletes. Use "auto" or a duration`, t.Mode)
	case !t.InstallWatermark:
		return nil
	case t.Method != ModifiedAt:
		return fmt.Errorf("install_watermark maintains a time of last change. Use it with method %q", ModifiedAt)
	}
	if _, err := pg.ParseIdent(t.Cursor); err != nil {
		return errors.New("install_watermark adds a column, so cursor cannot be an expression. Set cursor to the new column's name")
	}
	return nil
}
