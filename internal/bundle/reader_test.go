package bundle

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/schema"
	"terraform-provider-replication/internal/spec"
)

func textTable(typeName string) Table {
	text := schema.Base{OID: 25, Full: "text", Bare: "text"}
	return Table{Name: pg.Name{Schema: "public", Table: "t"}, Mode: spec.Mirror, TextKeys: []bool{true}, Outline: schema.Outline{
		Key: []string{"id"}, Columns: []schema.OutlineColumn{{Name: "id", Number: 1, Type: typeName, TypeOID: 25, Base: text}},
	}}
}

func build(tb testing.TB, t Table, values ...[]byte) []byte {
	tb.Helper()
	w, err := Create(tb.TempDir(), Header{Stream: "00000000-0000-0000-0000-000000000000", Name: "p", Sequence: 1})
	if err != nil {
		tb.Fatal(err)
	}
	rows := pg.NewArrays(pg.Text)
	for _, value := range values {
		rows.Add(value)
	}
	err = errors.Join(w.Table(t), w.Rows(KindRows, rows))
	_, closeErr := w.Close()
	path, publishErr := w.Publish()
	content, readErr := os.ReadFile(path)
	if err := errors.Join(err, closeErr, publishErr, readErr); err != nil {
		tb.Fatal(err)
	}
	return content
}

// open reads a bundle as an import does, and returns its values.
func open(content []byte) (values int, size int, err error) {
	r, err := NewReader(bytes.NewReader(content), int64(len(content)))
	if err == nil {
		_, _, err = r.Verify()
	}
	if err != nil {
		return 0, 0, err
	}
	err = r.Each(func(kind Kind, _ *Table, rows *pg.Arrays) error {
		if kind != KindTable {
			for _, row := range rows.All() {
				values, size = values+1, size+len(row[0])
			}
		}
		return nil
	})
	return values, size, err
}

// reseal gives edited content a right checksum, as someone who meant the edit would.
func reseal(content []byte) []byte {
	body := bytes.Clone(content[:max(len(content)-sha256.Size, 0)])
	sum := sha256.Sum256(body)
	return append(body, sum[:]...)
}

func TestEveryCutAndEveryAlteredByteIsRefused(t *testing.T) {
	content := build(t, textTable("text"), []byte("a"), nil, []byte{})
	if values, size, err := open(content); values != 3 || size != 1 || err != nil {
		t.Fatal(values, size, err)
	}
	for i := range content {
		altered := bytes.Clone(content)
		altered[i] ^= 0x10
		for _, bad := range [][]byte{content[:i], altered} {
			if values, _, err := open(bad); err == nil || values > 0 {
				t.Fatalf("at byte %d: %d values and error %v", i, values, err)
			}
		}
	}
}

func TestRowsThatPackWellAreNoBomb(t *testing.T) {
	if _, size, err := open(build(t, textTable("text"), make([]byte, 20<<20))); size != 20<<20 || err != nil {
		t.Fatal(size, err)
	}
}

func TestABombIsRefusedBeforeItIsUnpacked(t *testing.T) {
	content, packed := build(t, textTable("text")), encoder.EncodeAll(make([]byte, 60<<20), nil)
	for stated, phrase := range map[int]string{60 << 20: "past the limits", 1 << 31: "past the limits", 100: "stated length"} {
		frame := []byte{byte(KindRows)}
		for _, length := range []int{stated, len(packed), len(packed)} {
			frame = binary.BigEndian.AppendUint32(frame, uint32(length))
		}
		bomb := reseal(bytes.Join([][]byte{content[:len(content)-sha256.Size], frame, packed, make([]byte, sha256.Size)}, nil))
		if _, _, err := open(bomb); err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("a bomb that states %d bytes gives %v", stated, err)
		}
	}
}

func TestATypeIsOnlyAName(t *testing.T) {
	for name, fine := range map[string]bool{
		"timestamp(3) with time zone[]": true, "interval day to second(2)": true, `"My ""s"."x); y"`: true, "numeric(5,-2)": true, "public.geometry(Point,4326)": true,
		"text); drop table t; --": false, "text default f()": false, "text check (f())": false, `"a"; "b"`: false, "": false,
	} {
		if _, _, err := open(build(t, textTable(name))); (err == nil) != fine {
			t.Errorf("%s gives %v", name, err)
		}
	}
}

func FuzzReader(f *testing.F) {
	f.Add(build(f, textTable("text"), []byte("a"), nil), []byte(`{"name":{"schema":"s","table":"t"},"mode":"mirror","outline":{"columns":[{"name":"a","type":"text"}]}}`), []byte{0, 0, 0, 1, 0, 0, 0, 1, 'a'})
	start := build(f, textTable("text"))
	f.Fuzz(func(t *testing.T, content, table, rows []byte) {
		// Mutations of packed bytes seldom unpack, so the second file is packed after them.
		var framed bytes.Buffer
		w := &Writer{out: bufio.NewWriter(&framed)}
		_ = errors.Join(w.frame(KindTable, table, maxTextFrame), w.frame(KindRows, rows, maxRowsFrame), w.out.Flush())
		for _, file := range [][]byte{content, slices.Concat(start[:len(start)-sha256.Size], framed.Bytes(), make([]byte, sha256.Size))} {
			if values, size, _ := open(reseal(file)); 4*values+size > len(file)*maxExpansion {
				t.Fatalf("%d bytes gave %d values of %d bytes", len(file), values, size)
			}
		}
	})
}
