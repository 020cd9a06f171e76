package bundle

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"terraform-provider-replication/internal/catalog"
)

// File is a bundle on disk, of which only the header has been read.
type File struct {
	Header
	Path string
}

// With opens the file for the length of a call.
func (f *File) With(fn func(*Reader) error) error {
	file, err := os.Open(f.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	reader, err := NewReader(file, info.Size())
	if err == nil {
		f.Header = reader.Header
		err = fn(reader)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", filepath.Base(f.Path), err)
	}
	return nil
}

// Find returns a file, or a folder's bundles, by chain and in order. unreadable has an error for each that has no header.
func Find(path string) (chains [][]File, unreadable []error, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, nil, fmt.Errorf("%w. Name a bundle, or a folder of them", err)
	}
	paths := []string{path}
	if info.IsDir() {
		entries, err := os.ReadDir(path)
		if err != nil {
			return nil, nil, err
		}
		paths = nil
		for _, entry := range entries {
			// Removable media may change a name's case, and add hidden files.
			if name := entry.Name(); strings.HasSuffix(strings.ToLower(name), Suffix) && !strings.HasPrefix(name, ".") {
				paths = append(paths, filepath.Join(path, name))
			}
		}
	}
	for _, path := range paths {
		f := File{Path: path}
		if err := f.With(func(*Reader) error { return nil }); err != nil {
			unreadable = append(unreadable, err)
			continue
		}
		i := slices.IndexFunc(chains, func(chain []File) bool { return chain[0].Stream == f.Stream && chain[0].Return == f.Return })
		if i < 0 {
			i, chains = len(chains), append(chains, nil)
		}
		chains[i] = append(chains[i], f)
	}
	for _, chain := range chains {
		slices.SortStableFunc(chain, func(a, b File) int { return cmp.Compare(a.Sequence, b.Sequence) })
	}
	return chains, unreadable, nil
}

// Standing is how a bundle relates to the last that was imported.
type Standing int

// The standings.
const (
	Duplicate Standing = iota
	Next
	// Early bundles wait for one that has not come.
	Early
)

// Standing takes a baseline that is later by the clock as next even if its sequence is not, which is so after its writer was restored from a backup.
func (h Header) Standing(last catalog.Link) Standing {
	switch {
	case h.Baseline && (h.Sequence > last.Sequence || h.At.After(last.At)):
		return Next
	case h.Sequence <= last.Sequence:
		return Duplicate
	case h.Sequence == last.Sequence+1:
		return Next
	}
	return Early
}

var errForked = errors.New("it does not continue the bundles that were imported, as when its writer was restored from a backup. Export a baseline with --full")

// Follows fails if a bundle that is not early belongs to another history than the last. link is its own.
func (h Header) Follows(last, link catalog.Link) error {
	next := h.Standing(last) == Next
	if next && !h.Baseline && h.Previous != last.Hash || !next && (h.Sequence == last.Sequence && link.Hash != last.Hash || h.At.After(last.At)) {
		return errForked
	}
	return nil
}
