package bundle

import (
	"bufio"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"github.com/klauspost/compress/zstd"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/pg"
)

var encoder, _ = zstd.NewWriter(nil, zstd.WithEncoderCRC(false), zstd.WithEncoderConcurrency(1))

// Writer writes a bundle under a hidden name. The caller closes it, commits its link, and then publishes it,
// so that no file is ever seen whose sequence could be used again.
type Writer struct {
	Header
	directory   string
	file        *os.File
	out         *bufio.Writer
	sum         hash.Hash
	raw, packed []byte
}

// Prepare makes a directory for bundles.
func Prepare(directory string) error { return explain(os.MkdirAll(directory, 0o750)) }

func explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot write a bundle: %w. Make its directory one that this process can write, with room to spare", err)
}

func hidden(directory, name string) string { return filepath.Join(directory, "."+name+".partial") }

// Resume publishes the last bundle if its writer was killed after the commit, and returns the highest sequence
// that the directory has. One above last shows that the catalog has gone back in time.
func Resume(directory string, h Header, last catalog.Link) (highest int64, err error) {
	if err := os.Rename(hidden(directory, h.File(last.Sequence)), filepath.Join(directory, h.File(last.Sequence))); err != nil && !errors.Is(err, os.ErrNotExist) {
		return 0, explain(err)
	}
	entries, err := os.ReadDir(directory)
	for _, entry := range entries {
		if number, ok := strings.CutPrefix(strings.TrimSuffix(entry.Name(), Suffix), h.Chain()); ok {
			sequence, _ := strconv.ParseInt(number, 10, 64)
			highest = max(highest, sequence)
		}
	}
	return highest, explain(err)
}

// Create starts a bundle, in place of any that was never committed.
func Create(directory string, h Header) (*Writer, error) {
	file, err := os.OpenFile(hidden(directory, h.File(h.Sequence)), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o640)
	if err != nil {
		return nil, explain(err)
	}
	w := &Writer{Header: h, directory: directory, file: file, sum: sha256.New()}
	w.out = bufio.NewWriter(io.MultiWriter(file, w.sum))
	_, _ = w.out.Write(binary.BigEndian.AppendUint16([]byte(magic), version)) // a failure shows at the flush
	text, err := json.Marshal(h)
	if err == nil {
		err = w.frame(kindHeader, text, maxTextFrame)
	}
	return w, err
}

// Table starts a table.
func (w *Writer) Table(t Table) error {
	text, err := json.Marshal(t)
	if err != nil {
		return err
	}
	return w.frame(KindTable, text, maxTextFrame)
}

// Rows adds rows or keys to the last table.
func (w *Writer) Rows(kind Kind, rows *pg.Arrays) error {
	if rows.Len() == 0 {
		return nil
	}
	w.raw = binary.BigEndian.AppendUint32(w.raw[:0], uint32(rows.Len()))
	for _, body := range rows.Bodies() {
		w.raw = append(w.raw, body...)
	}
	if half := rows.Len() / 2; len(w.raw) > maxRowsFrame && half > 0 {
		return errors.Join(w.Rows(kind, rows.Only(func(n int) bool { return n < half })), w.Rows(kind, rows.Only(func(n int) bool { return n >= half })))
	}
	return w.frame(kind, w.raw, maxRowsFrame)
}

func (w *Writer) frame(kind Kind, raw []byte, limit int) error {
	if len(raw) > limit {
		return fmt.Errorf("a row or description of %d bytes is past a bundle's limit of %d MB. Exclude its large column", len(raw), limit>>20)
	}
	w.packed = encoder.EncodeAll(raw, append(w.packed[:0], make([]byte, frameHeader)...))
	packed := len(w.packed) - frameHeader
	stored := max(packed, len(raw)/maxExpansion+1)
	w.packed = append(w.packed, make([]byte, stored-packed)...)
	w.packed[0] = byte(kind)
	for i, length := range []int{len(raw), packed, stored} {
		binary.BigEndian.PutUint32(w.packed[1+4*i:], uint32(length))
	}
	_, err := w.out.Write(w.packed)
	return explain(err)
}

// Close makes the file durable, and returns the link to commit.
func (w *Writer) Close() (catalog.Link, error) {
	err := w.out.Flush()
	sum := w.sum.Sum(nil)
	if err == nil {
		_, err = w.file.Write(sum)
	}
	err = errors.Join(err, w.file.Sync(), w.file.Close(), syncDirectory(w.directory))
	return catalog.Link{Sequence: w.Sequence, Hash: hex.EncodeToString(sum), At: w.At}, explain(err)
}

func syncDirectory(path string) error {
	// Windows cannot, and its file system does not need it.
	if runtime.GOOS == "windows" {
		return nil
	}
	directory, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(directory.Sync(), directory.Close())
}

// Publish gives the file its name, and returns its path.
func (w *Writer) Publish() (string, error) {
	path := filepath.Join(w.directory, w.File(w.Sequence))
	// Another process may have resumed it already.
	if err := os.Rename(w.file.Name(), path); err != nil && !errors.Is(err, os.ErrNotExist) {
		return "", explain(err)
	}
	return path, nil
}

// Discard removes a file that was never closed. One that was may have been committed, even if the commit seemed to fail.
func (w *Writer) Discard() {
	if w != nil && w.file.Close() == nil {
		_ = os.Remove(w.file.Name())
	}
}
