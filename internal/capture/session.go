package capture

import (
	"context"
	"fmt"
	"slices"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/read"
	"terraform-provider-replication/internal/spec"
)

// Purpose is what a session is for.
type Purpose int

// The purposes.
const (
	// Scheduled runs trust a cursor until its recheck is due.
	Scheduled Purpose = iota
	// Explicit runs must miss nothing.
	Explicit
	// Looking changes nothing on the source.
	Looking
	// Loading holds no policy lock, so it leaves the policy's slot alone.
	Loading
)

// Session is one reading of a policy's source: Open, take a snapshot, Nominate, commit, Acknowledge.
type Session struct {
	lease   *pg.Lease
	conn    *pg.Conn
	second  *pg.Conn
	policy  catalog.Policy
	purpose Purpose

	cursors  map[int64]cursorReading
	slot     slot
	snapshot pg.Snapshot
	// walEnd is past every commit that the snapshot sees.
	walEnd uint64

	// Stream, if set, saves reading the slot for as long as it is whole.
	Stream *Stream
}

// Open reads what must be known before the snapshot. The lease must have a second connection to the source.
func Open(ctx context.Context, lease *pg.Lease, conn *pg.Conn, policy catalog.Policy, tables []catalog.Table, purpose Purpose) (*Session, error) {
	s := &Session{lease: lease, conn: conn, policy: policy, purpose: purpose}
	if slices.ContainsFunc(tables, func(t catalog.Table) bool { return t.Method == spec.CDC }) {
		if err := s.openSlot(ctx); err != nil {
			return nil, err
		}
	}
	return s, s.readCursors(ctx, tables)
}

// side returns a connection to the source that is outside the snapshot, and so may write.
func (s *Session) side(ctx context.Context) (conn *pg.Conn, err error) {
	if s.second == nil {
		s.second, err = s.lease.Connect(ctx, s.conn.Database)
	}
	return s.second, err
}

// Nominate decides each table's work in a snapshot.
func (s *Session) Nominate(ctx context.Context, tx *read.Tx, subjects []Subject) ([]Nomination, error) {
	s.snapshot = tx.Snapshot
	records := make([]record, len(subjects))
	err := readRecords(subjects, records, spec.Trigger, func(some []Subject) ([]record, error) { return readTriggers(ctx, tx.Conn, some) })
	if err == nil {
		err = readRecords(subjects, records, spec.CDC, func(some []Subject) ([]record, error) { return s.readWAL(ctx, tx, some) })
	}
	if err == nil {
		err = readRecords(subjects, records, spec.ModifiedAt, func(some []Subject) ([]record, error) { return readWatermarks(ctx, tx.Conn, some) })
	}
	if err != nil {
		return nil, fmt.Errorf("reading changes on database %q: %w", tx.Database, err)
	}
	nominations := make([]Nomination, len(subjects))
	for i, subject := range subjects {
		n := &nominations[i]
		n.Next = catalog.Position{Snapshot: tx.Snapshot, Server: tx.Server.Server, Content: subject.Content, Leaves: subject.Source.LeafOIDs()}
		trusted := subject.Position != nil && distrust(subject, tx) == ""
		switch {
		case subject.Method.UsesCursor():
			s.followCursor(n, subject, records[i], trusted)
		case subject.Method == spec.Trigger || subject.Method == spec.CDC:
			if err := n.followRecord(ctx, tx, subject, records[i], trusted); err != nil {
				return nil, err
			}
		case trusted && subject.Method == spec.KeyBatch:
			n.keyBatch(subject, "")
		}
		if subject.Position == nil {
			continue
		}
		if subject.Spec.Logs() && s.purpose != Looking {
			n.log(records[i])
		}
		// Without stored rows there is no xmin to go by.
		if !trusted || subject.Method == spec.FullTable || n.Compare == Keys && !subject.Source.Stored() {
			n.CompareContent(distrust(subject, tx))
		}
	}
	return nominations, nil
}

// CompareContent replaces the work with the comparison that rests on no assumption.
func (n *Nomination) CompareContent(reason string) {
	n.Selection, n.Compare, n.Reason, n.Recorded = read.Selection{}, Content, reason, false
}

// CompareKeys adds the search for rows that one end lacks.
func (n *Nomination) CompareKeys() { n.Compare = max(n.Compare, Keys) }

// distrust says why a position's snapshot proves nothing about the target, or is empty.
func distrust(s Subject, tx *read.Tx) string {
	switch old := s.Position; {
	case old.Content == "":
		return "its position was reset"
	case old.Content != s.Content:
		return "its columns, types or target table changed"
	case old.Server.Incarnation != tx.Incarnation:
		return "the source restarted or failed over"
	case tx.Snapshot.Xmax-old.Snapshot.Xmin >= maxXidGap:
		return "its position is too old"
	}
	return ""
}

// Rotating the queue rewrites catalog rows, so runs that come often let it fill a little first.
const scheduledRotation = 256 << 10

// Acknowledge lets the source forget what the target has committed, once the snapshot has ended.
// waiting lists the policy's tables that took no part and should still find their changes in the slot.
func (s *Session) Acknowledge(ctx context.Context, subjects []Subject, done []Nomination, waiting []catalog.Table) error {
	var consumers []string
	for i, n := range done {
		if n.queued && (n.unacknowledged || !n.Idle() || s.purpose == Explicit) {
			consumers = append(consumers, subjects[i].Consumer())
		}
	}
	if len(consumers) > 0 {
		rotateAbove := int64(0)
		if s.purpose == Scheduled {
			rotateAbove = scheduledRotation
		}
		if err := acknowledgeQueue(ctx, s.conn, consumers, s.snapshot, rotateAbove); err != nil {
			return fmt.Errorf("pruning the queue on database %q: %w", s.conn.Database, err)
		}
	}
	return s.advanceSlot(ctx, s.Reached(done, waiting))
}

// Reached is the place in the WAL before which no table needs the slot, or 0.
func (s *Session) Reached(done []Nomination, waiting []catalog.Table) uint64 {
	var slots []uint64
	for _, n := range done {
		if n.Next.Slot != 0 {
			slots = append(slots, n.Next.Slot)
		}
	}
	if len(slots) == 0 || !s.slot.Usable || s.purpose == Loading {
		return 0
	}
	for _, t := range waiting {
		switch {
		case t.Spec.Logs() && !t.Ready:
			return 0
		case t.Method == spec.CDC && t.Position != nil && t.Position.Slot >= s.slot.Confirmed:
			slots = append(slots, t.Position.Slot)
		}
	}
	return slices.Min(slots)
}
