package pg

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Snapshot says which transactions a read could see.
type Snapshot struct {
	Xmin    uint64   `json:"xmin"`
	Xmax    uint64   `json:"xmax"`
	Running []uint64 `json:"running,omitempty"`
}

// ParseSnapshot reads the text form of pg_snapshot.
func ParseSnapshot(text string) (Snapshot, error) {
	var xids []uint64
	for field := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ':' || r == ',' }) {
		xid, err := strconv.ParseUint(field, 10, 64)
		if err != nil {
			return Snapshot{}, fmt.Errorf("snapshot %q: %w", text, err)
		}
		xids = append(xids, xid)
	}
	if len(xids) < 2 {
		return Snapshot{}, fmt.Errorf("snapshot %q is cut short", text)
	}
	return Snapshot{Xmin: xids[0], Xmax: xids[1], Running: xids[2:]}, nil
}

func (s Snapshot) String() string {
	running := make([]string, len(s.Running))
	for i, xid := range s.Running {
		running[i] = strconv.FormatUint(xid, 10)
	}
	return fmt.Sprintf("%d:%d:%s", s.Xmin, s.Xmax, strings.Join(running, ","))
}

// Sees reports whether a top-level transaction had ended when the snapshot was taken.
func (s Snapshot) Sees(xid uint64) bool { return xid < s.Xmax && !slices.Contains(s.Running, xid) }

// Covers reports whether s sees everything that other sees.
func (s Snapshot) Covers(other Snapshot) bool {
	return other.Xmax <= s.Xmax && !slices.ContainsFunc(s.Running, other.Sees)
}

// Widen gives a 32-bit transaction id the epoch that puts it nearest the snapshot.
func (s Snapshot) Widen(xid uint32) uint64 {
	return uint64(int64(s.Xmax) + int64(int32(xid-uint32(s.Xmax))))
}

// WrittenSince is a predicate for rows of alias whose writer's id is not below xid.
// pg_visible_in_snapshot would be tighter, but it misjudges subtransactions.
func WrittenSince(alias string, xid uint64) string {
	return fmt.Sprintf("age(%s.xmin) between 0 and (select age('%d'::xid))", alias, uint32(xid))
}
