package engine

import (
	"errors"
	"fmt"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/twoway"
)

// Report is the outcome of a run.
type Report struct {
	Policy  string        `json:"policy"`
	Seconds float64       `json:"seconds"`
	Tables  []TableReport `json:"tables"`
	// Bundle is the path of the one that it wrote, if any.
	Bundle string `json:"bundle,omitempty"`
	twoway.Outcome
}

// TableReport is one table's part in a run.
type TableReport struct {
	Table string `json:"table"`
	// State is StateReady if the table was brought up to date.
	State State `json:"state"`
	catalog.Counts
	// Compared says why the table was compared, where its method would not normally do so.
	Compared string `json:"compared,omitempty"`
	Error    string `json:"error,omitempty"`
}

// Err joins the failures of the tables.
func (r Report) Err() error {
	var errs []error
	for _, t := range r.Tables {
		if t.State == StateFailed {
			errs = append(errs, fmt.Errorf("%s: %s", t.Table, t.Error))
		}
	}
	return errors.Join(errs...)
}

// Written totals the rows that the run wrote.
func (r Report) Written() (total catalog.Counts) {
	for _, t := range r.Tables {
		total.Add(t.Counts)
	}
	return total
}

// Waiting lists the tables that the run left alone because they are paused or loading.
func (r Report) Waiting() (tables []string) {
	for _, t := range r.Tables {
		if t.State == StatePaused || t.State == StateLoading {
			tables = append(tables, t.Table)
		}
	}
	return tables
}
