package spec

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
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

// InitialSync is who makes a table's first load.
type InitialSync string

// Apply loads the table itself, or leaves that to a worker.
const (
	Wait       InitialSync = "wait"
	Background InitialSync = "background"
)

// InitialSyncs lists what the initial_sync attribute takes.
var InitialSyncs = []InitialSync{Wait, Background}

// Recheck is how often a cursor method also looks for what its cursor cannot see:
// one of the words below, or a duration.
type Recheck string

// The words that recheck takes.
const (
	RecheckAuto   Recheck = ""
	RecheckAlways Recheck = "always"
	RecheckNever  Recheck = "never"
)

// The connections that one read uses unless told, and the most that it may ask for.
const (
	DefaultParallelism = 4
	MaxParallelism     = 64
)

// Table is one replicated table.
type Table struct {
	Source pg.Name `json:"source"`
	Target pg.Name `json:"target"`
	Method Method  `json:"method"`
	Mode   Mode    `json:"mode"`
	// KeyColumns is empty to use the primary key, else a not-null unique index.
	KeyColumns []string `json:"key_columns,omitempty"`
	// Cursor is SQL: a column or an expression.
	Cursor           string  `json:"cursor,omitempty"`
	InstallWatermark bool    `json:"install_watermark,omitempty"`
	Recheck          Recheck `json:"recheck,omitempty"`
	// Parallelism is 0 to choose by the table's size.
	Parallelism         int         `json:"parallelism,omitempty"`
	PartitionColumn     string      `json:"partition_column,omitempty"`
	InitialSync         InitialSync `json:"initial_sync"`
	Paused              bool        `json:"paused,omitempty"`
	DropTargetOnDestroy bool        `json:"drop_target_on_destroy,omitempty"`
	Shaping
	Writing
}

// TableID finds a table: its policy, and its name on the target.
type TableID struct {
	Policy PolicyID
	Target pg.Name
}

func (id TableID) String() string { return id.Policy.String() + "/" + id.Target.String() }

// ParseTableID reads <database>/<policy>/<target table>.
func ParseTableID(text string) (TableID, error) {
	parts := strings.SplitN(text, "/", 3)
	if len(parts) < 3 {
		return TableID{}, fmt.Errorf("%q is not a table id. Write <database>/<policy>/<target table>, like target/shop/public.orders", text)
	}
	policy, err := ParsePolicyID(parts[0] + "/" + parts[1])
	if err != nil {
		return TableID{}, err
	}
	target, err := pg.ParseName(parts[2])
	return TableID{Policy: policy, Target: target}, err
}

// ParseMethod reads the method attribute.
func ParseMethod(text string) (Method, error) { return oneOf("method", text, Methods) }

// ParseInitialSync reads the initial_sync attribute.
func ParseInitialSync(text string) (InitialSync, error) {
	return oneOf("value of initial_sync", text, InitialSyncs)
}

func oneOf[T ~string](what, text string, allowed []T) (T, error) {
	if value := T(word(text)); slices.Contains(allowed, value) {
		return value, nil
	}
	return "", fmt.Errorf("%q is not a %s. Use one of %q", text, what, allowed)
}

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

// Validate checks what can be checked without a database.
func (t Table) Validate() error {
	if err := t.validate(); err != nil {
		return fmt.Errorf("%s: %w", t.Source, err)
	}
	return nil
}

func (t Table) validate() error {
	for _, name := range []pg.Name{t.Source, t.Target} {
		if name.Schema == pg.OwnSchema || name.Schema == "information_schema" || strings.HasPrefix(name.Schema, "pg_") {
			return fmt.Errorf("schema %s is reserved. Use a table in another schema", pg.Spell(name.Schema))
		}
	}
	return cmp.Or(t.validateShaping(), t.validateWriting(), t.validateCursor())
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
