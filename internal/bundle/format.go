// Package bundle owns the files by which rows reach a site that has no connection, and by which its edits return.
// It imports catalog, schema, spec and pg.
//
// A file is a magic string, a version, frames, and the SHA-256 of all that. A frame is a kind, its length
// unpacked, packed and stored, and zstd data padded to the stored length. The first frame is the header.
package bundle

import (
	"errors"
	"fmt"
	"regexp"
	"time"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/schema"
	"terraform-provider-replication/internal/spec"
)

const (
	magic   = "PGBUNDLE"
	version = 1

	// Suffix ends a bundle's name.
	Suffix = ".bundle"

	// The most that one frame unpacks to: a batch of rows, or a description.
	maxRowsFrame = 64 << 20
	maxTextFrame = 1 << 20
	// No frame unpacks to more than this many times its stored length, so the work of a file follows its size.
	maxExpansion = 200
	maxTables    = 10_000
	frameHeader  = 13
)

// Kind is what a frame holds.
type Kind byte

// The kinds. Rows, Gone, Kept and Edits belong to the last Table.
const (
	kindHeader Kind = 'H'
	KindTable  Kind = 'T'
	KindRows   Kind = 'R'
	KindGone   Kind = 'G'
	// KindKept has keys that a whole table lacks, and whose rows the site must keep.
	KindKept  Kind = 'K'
	KindEdits Kind = 'E'
)

// Header places a bundle in its chain.
type Header struct {
	// Stream is the policy's UID, and Name its name.
	Stream string `json:"stream"`
	Name   string `json:"name"`
	// Return says that it goes from the site to the source.
	Return   bool  `json:"return,omitempty"`
	Sequence int64 `json:"sequence"`
	// Previous is the checksum of the bundle before it.
	Previous string `json:"previous"`
	// Baseline says that it needs none of those before it.
	Baseline bool      `json:"baseline,omitempty"`
	At       time.Time `json:"at"`
	// Acknowledged is the last sequence that its writer has imported from the other direction.
	Acknowledged int64 `json:"acknowledged,omitempty"`
}

var streamID = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

func (h Header) check() error {
	if name, err := spec.ParsePolicyName(h.Name); err != nil || name != h.Name || !streamID.MatchString(h.Stream) || h.Sequence < 1 || h.Sequence >= 1e12 {
		return errors.New("its header is malformed")
	}
	return nil
}

// Chain is the start of the names of a stream's files in one direction.
func (h Header) Chain() string {
	chain := h.Name + "-" + h.Stream[len(h.Stream)-8:] + "-"
	if h.Return {
		chain += "return-"
	}
	return chain
}

// File is the name of the chain's file with a sequence. Names sort in order.
func (h Header) File(sequence int64) string {
	return fmt.Sprintf("%s%012d%s", h.Chain(), sequence, Suffix)
}

// Table describes the rows that follow it. Columns go by their names on the target.
type Table struct {
	Name    pg.Name        `json:"name"`
	Outline schema.Outline `json:"outline"`
	Mode    spec.Mode      `json:"mode"`
	Writing spec.Writing   `json:"writing"`
	// Whole says that every row follows, so that those which do not are gone.
	Whole bool `json:"whole,omitempty"`
	// TextKeys says of each key column whether Gone and Kept have it as text.
	TextKeys []bool `json:"text_keys,omitempty"`
}

// Spec is the definition that a site goes by.
func (t Table) Spec() spec.Table {
	return spec.Table{Source: t.Name, Target: t.Name, Method: spec.Auto, Mode: t.Mode, KeyColumns: t.Outline.Key, Writing: t.Writing}
}

func (t Table) check() error {
	if mode, err := spec.ParseMode(string(t.Mode)); err != nil || mode != t.Mode || t.Writing.UpdateWhere != "" || t.Writing.CopyIndexes ||
		t.Writing.Retention < 0 || len(t.TextKeys) != len(t.Outline.Key) {
		return errors.New("a table's description is malformed")
	}
	if err := t.Outline.Check(); err != nil {
		return fmt.Errorf("%s: %w", t.Name, err)
	}
	return t.Spec().Validate()
}

// KeyWires lists the types in which Gone and Kept have keys.
func (t Table) KeyWires() []pg.Wire {
	wires := t.Outline.Wires()[:len(t.TextKeys)]
	for i, text := range t.TextKeys {
		if text {
			wires[i] = pg.Text
		}
	}
	return wires
}

// EditWires lists the columns of Edits: the row, its hash, which is 0 for a delete, and its bases.
func (t Table) EditWires() []pg.Wire { return append(t.Outline.Wires(), pg.Int8, pg.Text) }
