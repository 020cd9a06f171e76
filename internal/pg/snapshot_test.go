package pg_test

import (
	"testing"

	"pgregory.net/rapid"

	"terraform-provider-replication/internal/pg"
)

func TestCoversAgreesWithSees(t *testing.T) {
	snapshot := rapid.Custom(func(t *rapid.T) pg.Snapshot {
		s := pg.Snapshot{Xmin: rapid.Uint64Range(1, 5).Draw(t, "xmin")}
		s.Xmax = s.Xmin + rapid.Uint64Range(1, 5).Draw(t, "span")
		// The server's xmax follows the newest transaction that has ended.
		for xid := s.Xmin; xid < s.Xmax-1; xid++ {
			if rapid.Bool().Draw(t, "running") {
				s.Running = append(s.Running, xid)
			}
		}
		return s
	})
	rapid.Check(t, func(t *rapid.T) {
		a, b := snapshot.Draw(t, "a"), snapshot.Draw(t, "b")
		parsed, err := pg.ParseSnapshot(a.String())
		want := true
		for xid := range uint64(12) {
			want = want && (a.Sees(xid) || !b.Sees(xid))
		}
		if err != nil || parsed.Covers(b) != want {
			t.Fatalf("%s covers %s: want %t (%v)", a, b, want, err)
		}
	})
}

func TestWidenFindsTheEpochAcrossAWraparound(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		xmax := rapid.Int64Range(1<<32-1000, 1<<32+1000).Draw(t, "xmax")
		xid := uint64(xmax + int64(rapid.Int32().Draw(t, "distance")))
		if got := (pg.Snapshot{Xmax: uint64(xmax)}).Widen(uint32(xid)); got != xid {
			t.Fatalf("got %d, want %d", got, xid)
		}
	})
}
