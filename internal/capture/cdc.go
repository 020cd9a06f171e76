package capture

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/read"
	"terraform-provider-replication/internal/schema"
)

// readWAL reads each table's record from the policy's slot, without consuming it.
func (s *Session) readWAL(ctx context.Context, tx *read.Tx, subjects []Subject) ([]record, error) {
	states, err := inspectPublication(ctx, tx.Conn, slotName(s.policy), subjects...)
	if err != nil {
		return nil, err
	}
	records := make([]record, len(subjects))
	decoder := newDecoder(tx.Snapshot)
	sets := make([]*keySet, len(subjects))
	from := uint64(math.MaxUint64)
	for i, subject := range subjects {
		r := &records[i]
		r.signature, r.slot = schema.Sign(subject.Source.Stamp(), states[i].Version), s.slot.Confirmed
		r.fault = cmp.Or(states[i].fault(subject), s.slot.fault())
		switch old := subject.Position; {
		case old == nil || r.fault != "":
		case s.slot.Confirmed > old.Slot:
			r.lost = "the slot is new, or went on without this table"
		case s.purpose == Loading:
			r.vague = "its load was resumed"
		default:
			sets[i], from = decoder.watch(subject), min(from, old.Slot)
		}
	}
	if s.purpose == Loading || !s.slot.Usable || tx.Standby || !states[0].Sound {
		return records, nil
	}
	conn, err := s.side(ctx)
	if err != nil {
		return nil, err
	}
	end, err := flushWAL(ctx, conn)
	if err != nil || end <= s.slot.Confirmed {
		return records, err
	}
	s.walEnd = end
	// A stretch that the server cannot decode would hold the slot for ever. It is skipped like any other loss.
	skipped := ""
	if !s.Stream.replay(ctx, tx.Incarnation, decoder, from, end) {
		err = s.peek(ctx, "data", true, func(values [][]byte) error { return decoder.message(values[0]) })
	}
	switch {
	case err == nil:
		end = max(decoder.reached(end), s.slot.Confirmed)
	case pg.Code(err) != "" && !conn.IsClosed():
		skipped = "the slot could not be read: " + err.Error()
	default:
		return nil, err
	}
	for i, set := range sets {
		records[i].slot, records[i].lost = end, cmp.Or(records[i].lost, skipped)
		switch {
		case set == nil:
		case subjects[i].Spec.Logs() && s.purpose != Looking:
			records[i].logged = len(set.keys) > 0 || set.vague != ""
		default:
			records[i].changes, records[i].vague = set.selection(), set.vague
		}
	}
	return records, nil
}

// peek reads columns of the slot's changes up to walEnd. A walsender would be the
// obvious way, but it sends once for each message and is several times slower with a backlog.
func (s *Session) peek(ctx context.Context, columns string, binary bool, each func([][]byte) error) error {
	conn := s.second
	return whenSlotFree(ctx, func() error {
		return conn.TxWith(ctx, "set local logical_decoding_work_mem = '256MB'", func() error {
			return conn.Each(ctx, fmt.Sprintf(`select /* replication */ %s from pg_logical_slot_peek_binary_changes('%s', '0/0'::pg_lsn + %d, null,
				'proto_version', '1', 'publication_names', '%[2]s', 'binary', '%[4]t')`, columns, slotName(s.policy), s.walEnd, binary), nil, each)
		})
	})
}

// flushWAL returns a place in the WAL that is on disk and past every commit so far.
// An asynchronous commit is visible before it can be decoded.
func flushWAL(ctx context.Context, conn *pg.Conn) (uint64, error) {
	const places = "select (pg_current_wal_insert_lsn() - '0/0')::int8, (pg_current_wal_flush_lsn() - '0/0')::int8"
	var inserted, flushed uint64
	if err := conn.QueryRow(ctx, places).Scan(&inserted, &flushed); err != nil || flushed >= inserted {
		return flushed, err
	}
	if err := conn.Run(ctx, "set local synchronous_commit = local; select pg_logical_emit_message(true, 'replication', '')"); err != nil {
		return 0, err
	}
	err := conn.QueryRow(ctx, places).Scan(&inserted, &flushed)
	return flushed, err
}
