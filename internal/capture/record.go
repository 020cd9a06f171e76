package capture

import (
	"cmp"
	"context"
	"slices"

	"terraform-provider-replication/internal/read"
	"terraform-provider-replication/internal/spec"
)

// record is what a log of changes, the queue or the WAL, has for one table.
type record struct {
	signature string
	// fault says why changes are not being recorded, which an apply mends.
	fault string
	// lost says why changes went unrecorded, perhaps in transactions that are still open.
	lost string
	// vague says why changes does not name all that were recorded.
	vague   string
	changes read.Selection
	// logged says that the WAL has changes of a table that logs them.
	logged bool

	gate                   int64
	queued, unacknowledged bool
	slot                   uint64
}

func (n *Nomination) followRecord(ctx context.Context, tx *read.Tx, s Subject, r record, trusted bool) (err error) {
	n.Next.Capture, n.Next.Gate, n.Next.Slot, n.queued = r.signature, r.gate, r.slot, r.queued
	n.unacknowledged = r.unacknowledged
	// A standby's snapshots omit running transactions, so they cannot pick entries.
	if tx.Standby {
		r.fault = "the source is a standby"
	}
	// A transaction that went unrecorded may commit after this snapshot, so one pass is not enough:
	// passes go on until a position has seen all such transactions end.
	gap := cmp.Or(r.fault, r.lost)
	if gap != "" || s.Position == nil && r.gate != 0 {
		if n.Next.Unrecorded, err = tx.NextXid(ctx); err != nil {
			return err
		}
	}
	if !trusted {
		if s.Position != nil && n.Next.Unrecorded == 0 && s.Position.Unrecorded > tx.Snapshot.Xmin {
			n.Next.Unrecorded, err = tx.NextXid(ctx)
		}
		return err
	}
	switch old := s.Position; {
	case gap != "":
		n.keyBatch(s, gap)
	case old.Snapshot.Xmin < old.Unrecorded:
		n.Next.Unrecorded = old.Unrecorded
		n.keyBatch(s, "transactions that were not recorded may have committed since the last sync")
	case old.Capture != r.signature:
		n.keyBatch(s, "the table or its capture was altered")
	case r.vague != "":
		n.keyBatch(s, r.vague)
	default:
		n.Selection, n.Recorded = r.changes, true
	}
	return nil
}

func readRecords(subjects []Subject, records []record, method spec.Method, read func([]Subject) ([]record, error)) error {
	some := slices.DeleteFunc(slices.Clone(subjects), func(s Subject) bool { return s.Method != method })
	if len(some) == 0 {
		return nil
	}
	found, err := read(some)
	if err != nil {
		return err
	}
	for i, subject := range subjects {
		if subject.Method == method {
			records[i], found = found[0], found[1:]
		}
	}
	return nil
}
