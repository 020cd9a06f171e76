package bundle

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/zstd"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/pg"
)

var decoder, _ = zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderMaxMemory(maxRowsFrame), zstd.WithDecoderConcurrency(1))

// DamagedError says that a file is not a whole bundle.
type DamagedError struct{ Cause error }

func (e *DamagedError) Error() string {
	return fmt.Sprintf("%v, so nothing of it was applied. Copy it again, or export a baseline with --full", e.Cause)
}

func damaged(cause string) error { return &DamagedError{errors.New(cause)} }

// Reader reads a bundle, trusting nothing in it.
type Reader struct {
	Header
	file *io.SectionReader
	// start and end enclose the frames after the header.
	start, end  int64
	raw, packed []byte
}

// NewReader reads only the header.
func NewReader(file io.ReaderAt, size int64) (*Reader, error) {
	r := &Reader{file: io.NewSectionReader(file, 0, size), start: int64(len(magic)) + 2, end: size - sha256.Size}
	lead := make([]byte, r.start)
	if _, err := r.file.ReadAt(lead, 0); err != nil || string(lead[:len(magic)]) != magic {
		return nil, damaged("it is not a bundle")
	}
	if found := binary.BigEndian.Uint16(lead[len(magic):]); found != version {
		return nil, fmt.Errorf("it has format %d, and this release knows %d. Upgrade the binary", found, version)
	}
	kind, raw, err := r.frame(&r.start, func(kind Kind) bool { return kind == kindHeader })
	if err == nil && (kind != kindHeader || json.Unmarshal(raw, &r.Header) != nil || r.check() != nil) {
		err = damaged("its header is malformed")
	}
	return r, err
}

// frame reads the frame at an offset, which it moves on. It unpacks only one that is wanted.
func (r *Reader) frame(offset *int64, wanted func(Kind) bool) (Kind, []byte, error) {
	var head [frameHeader]byte
	if _, err := r.file.ReadAt(head[:], *offset); err != nil {
		return 0, nil, damaged("it is cut short")
	}
	kind, limit := Kind(head[0]), int64(maxRowsFrame)
	if kind == kindHeader || kind == KindTable {
		limit = maxTextFrame
	}
	raw, packed, stored := int64(binary.BigEndian.Uint32(head[1:])), int64(binary.BigEndian.Uint32(head[5:])), int64(binary.BigEndian.Uint32(head[9:]))
	from := *offset + frameHeader
	switch *offset = from + stored; {
	case *offset > r.end:
		return 0, nil, damaged("it is cut short")
	case raw > limit || packed > stored || packed > limit+limit/8 || raw > stored*maxExpansion:
		return 0, nil, damaged("a frame is past the limits of the format")
	case !wanted(kind):
		return kind, nil, nil
	}
	r.packed, r.raw = slices.Grow(r.packed[:0], int(packed))[:packed], slices.Grow(r.raw[:0], int(raw))
	if _, err := r.file.ReadAt(r.packed, from); err != nil {
		return 0, nil, err
	}
	data, err := decoder.DecodeAll(r.packed, r.raw[:0:raw])
	if err != nil || int64(len(data)) != raw {
		return 0, nil, damaged("a frame does not unpack to its stated length")
	}
	return kind, data, nil
}

// Verify checks the checksum and the descriptions, and returns the bundle's link and tables.
func (r *Reader) Verify() (link catalog.Link, tables []Table, err error) {
	// Lengths are looked at first, which refuses a bomb at once however large the file.
	err = r.walk(false, func(kind Kind, t *Table, _ *pg.Arrays) error {
		if kind == KindTable {
			tables = append(tables, *t)
		}
		return nil
	})
	if err != nil {
		return link, nil, err
	}
	sum, stated := sha256.New(), make([]byte, sha256.Size)
	if _, err := io.Copy(sum, io.NewSectionReader(r.file, 0, r.end)); err != nil {
		return link, nil, err
	}
	if _, err := r.file.ReadAt(stated, r.end); err != nil || !bytes.Equal(stated, sum.Sum(nil)) {
		return link, nil, damaged("it was cut or altered: its checksum is wrong")
	}
	return catalog.Link{Sequence: r.Sequence, Hash: hex.EncodeToString(stated), At: r.At}, tables, nil
}

// Each calls fn for every frame, with its table. rows is nil for the table's own frame, and valid during the call.
func (r *Reader) Each(fn func(kind Kind, t *Table, rows *pg.Arrays) error) error {
	return r.walk(true, fn)
}

func (r *Reader) walk(withRows bool, fn func(Kind, *Table, *pg.Arrays) error) error {
	var t *Table
	var arrays map[Kind]*pg.Arrays
	names, described := map[pg.Name]bool{}, 0
	for offset := r.start; offset < r.end; {
		kind, raw, err := r.frame(&offset, func(kind Kind) bool { return withRows || kind == KindTable })
		switch rows := arrays[kind]; {
		case err != nil:
			return err
		case kind == KindTable:
			t = &Table{}
			if described += len(raw); json.Unmarshal(raw, t) != nil || names[t.Name] || len(names) == maxTables || described > maxRowsFrame/2 {
				return damaged("a table's description is malformed, repeated or one too many")
			}
			if err := t.check(); err != nil {
				return &DamagedError{err}
			}
			names[t.Name], arrays = true, r.arrays(t)
		case rows == nil:
			return damaged("a frame is out of place")
		case withRows && (len(raw) < 4 || !rows.Fill(int(binary.BigEndian.Uint32(raw)), raw[4:])):
			return damaged("a frame's rows are malformed")
		}
		if err := fn(kind, t, arrays[kind]); err != nil {
			return err
		}
	}
	return nil
}

// arrays has room for each kind of frame that may follow a table.
func (r *Reader) arrays(t *Table) map[Kind]*pg.Arrays {
	if r.Return {
		return map[Kind]*pg.Arrays{KindEdits: pg.NewArrays(t.EditWires()...)}
	}
	arrays := map[Kind]*pg.Arrays{KindRows: pg.NewArrays(t.Outline.Wires()...)}
	if len(t.Outline.Key) > 0 {
		keys := pg.NewArrays(t.KeyWires()...)
		arrays[KindGone], arrays[KindKept] = keys, keys
	}
	return arrays
}
