package compare

import (
	"context"
	"fmt"
	"strings"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/read"
	"terraform-provider-replication/internal/schema"
)

const (
	maxListed = 100
	// Bounds the memory for keys that a record of changes has yet to deliver.
	maxPending = 1 << 20
)

// Findings is how a target differs from its source.
type Findings struct {
	// Missing rows are on the source alone, Extra rows on the target alone.
	Missing   int64 `json:"missing"`
	Extra     int64 `json:"extra"`
	Different int64 `json:"different"`
	// InFlight counts rows that the source has changed since the last sync. They are no fault.
	InFlight int64 `json:"in_flight"`
	// Rows lists the first of the faults.
	Rows []Finding `json:"rows"`
}

// Finding is one faulty row.
type Finding struct {
	Problem string `json:"problem"`
	// Key holds the key's values, or for a table without one the start of the row.
	Key string `json:"key"`
}

// Faults counts the rows that differ for no good reason.
func (f Findings) Faults() int64 { return f.Missing + f.Extra + f.Different }

// Flight says how to recognise a row that differs only because it has yet to be replicated.
type Flight struct {
	// Recent is a predicate for source rows, alias s, that may have been written since the last sync.
	Recent string
	// SavedBy is not below the id of any transaction in which we wrote the target.
	SavedBy uint32
	// Recorded says that Pending names every key that has changed since the position.
	Recorded bool
	Pending  read.Selection
	// Edited, for a two-way table, has the keys whose edits have yet to go back.
	Edited *pg.Arrays
}

// Verify compares content and changes nothing.
//
// A row is in flight if its change is pending. Where changes leave no record, that is a row on the source that was
// written since the last sync, or a row on the target alone that the last sync saw and left there.
// A target row that someone wrote after the last sync is never in flight.
func (c Comparison) Verify(ctx context.Context, flight Flight) (Findings, error) {
	// update_where decides which rows may differ, and only the writer can ask it.
	c.KeysOnly = c.Mapping.Spec.UpdateWhere != ""
	pending, err := c.pending(ctx, flight)
	if err != nil {
		return Findings{}, err
	}
	foreign := pg.WrittenSince("t", uint64(flight.SavedBy)+1)
	var edited map[string]bool
	if flight.Edited != nil {
		if edited, _, err = c.identify(ctx, flight.Edited); err != nil {
			return Findings{}, err
		}
		foreign = "false"
	}
	source, target := c.sides()
	found := Findings{Rows: []Finding{}}
	err = c.walk(ctx, []string{source.label(), flight.Recent}, []string{target.label(), foreign}, nil, func(d difference) error {
		excused := pending[string(d.identity)] || pending == nil && (d.source == nil || d.source[1][0] == 1)
		excused = excused && (d.target == nil || d.target[1][0] == 0) || edited[string(d.identity)]
		count, problem, row := &found.Different, "different", d.source
		switch {
		case d.target == nil:
			count, problem = &found.Missing, "missing"
		case d.source == nil:
			count, problem, row = &found.Extra, "extra", d.target
		}
		if excused {
			found.InFlight++
			return nil
		}
		if *count++; len(found.Rows) < maxListed {
			found.Rows = append(found.Rows, Finding{Problem: problem, Key: string(row[0])})
		}
		return nil
	})
	return found, err
}

func (s side) label() string {
	if s.keys == 0 {
		return "left(row(" + strings.Join(schema.Each(s.fields, s.value), ", ") + ")::text, 100)"
	}
	return "row(" + strings.Join(schema.Each(s.fields[:s.keys], s.value), ", ") + ")::text"
}

// pending returns the identities of the nominated keys, or nil if they are not all known.
func (c Comparison) pending(ctx context.Context, flight Flight) (map[string]bool, error) {
	if !flight.Recorded {
		return nil, nil
	}
	pending := map[string]bool{}
	if flight.Pending.Empty() {
		return pending, nil
	}
	key := c.Mapping.KeyFields()
	values := make([]string, len(key))
	for i, field := range key {
		values[i] = field.Sent(fmt.Sprintf("k.c%d", i))
	}
	query := fmt.Sprintf("select distinct %s from (%s) k limit %d", identity(key, values), flight.Pending.Keys, maxPending)
	err := c.Source.Each(ctx, query, flight.Pending.Params, func(row [][]byte) error {
		pending[string(row[0])] = true
		return nil
	})
	if len(pending) == maxPending {
		pending = nil
	}
	return pending, c.Source.Reading(err)
}
