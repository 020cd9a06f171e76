package spec

import (
	"cmp"
	"fmt"
	"strings"

	"terraform-provider-replication/internal/pg"
)

// InitialSync is who makes a table's first load.
type InitialSync string

// Apply loads the table itself, or leaves that to a worker.
const (
	Wait       InitialSync = "wait"
	Background InitialSync = "background"
)

// InitialSyncs lists what the initial_sync attribute takes.
var InitialSyncs = []InitialSync{Wait, Background}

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
	policy, target, err := parseIn(text, "table", "public.orders", pg.ParseName)
	return TableID{Policy: policy, Target: target}, err
}

// ParseInitialSync reads the initial_sync attribute.
func ParseInitialSync(text string) (InitialSync, error) {
	return oneOf("value of initial_sync", text, InitialSyncs)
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
