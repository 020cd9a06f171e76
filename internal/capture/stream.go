package capture

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/pg"
)

const (
	// Past this the changes are a backlog, which the slot's SQL functions read faster.
	streamBytes = 32 << 20
	// The copy of the slot is never advanced, so it is replaced before it holds much WAL.
	streamLife     = 2 * time.Minute
	streamPatience = time.Second
)

// Stream holds a policy's latest WAL messages as a walsender sends them. Reading the slot starts from its
// restart point each time, which takes too long for a run every few milliseconds.
//
// It reads a temporary copy of the slot. So it is only a cache: the slot stays free for others and keeps every change.
type Stream struct {
	incarnation string
	cancel      context.CancelFunc
	ended       chan struct{}
	moved       chan struct{}

	mu sync.Mutex
	// It has every transaction that committed between from and to.
	from, to uint64
	// relations has the last description of each table from before the transactions.
	relations    map[uint32][]byte
	transactions []transaction
	bytes        int
}

type transaction struct {
	end      uint64
	messages [][]byte
}

// OpenStream starts a stream, and calls release when it has ended. incarnation is the source's.
func OpenStream(ctx context.Context, dbs *pg.Databases, policy catalog.Policy, incarnation string, release func()) (*Stream, error) {
	conn, err := dbs.Walsender(ctx, policy.Spec.Source)
	if err != nil {
		release()
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, streamLife)
	s := &Stream{incarnation: incarnation, cancel: cancel, ended: make(chan struct{}), moved: make(chan struct{}, 1), relations: map[uint32][]byte{}}
	err = s.start(ctx, conn, slotName(policy))
	go func(started bool) {
		// Receiving under a context that can be cancelled would allocate for each message.
		stop := context.AfterFunc(ctx, func() { _ = conn.Conn().Close() })
		if started {
			_ = s.receive(conn) // whatever ends it, runs go back to the slot
		}
		stop()
		cancel()
		_ = conn.Close(context.WithoutCancel(ctx))
		release()
		close(s.ended)
	}(err == nil)
	return s, err
}

func (s *Stream) start(ctx context.Context, conn *pgconn.PgConn, slot string) error {
	temporary := slot + "_" + strings.ToLower(rand.Text()[:8])
	results, err := conn.Exec(ctx, fmt.Sprintf("select lsn from pg_copy_logical_replication_slot('%s', '%s', true)", slot, temporary)).ReadAll()
	if err != nil {
		return err
	}
	from, err := pglogrepl.ParseLSN(string(results[0].Rows[0][0]))
	if err != nil {
		return err
	}
	s.from, s.to = uint64(from), uint64(from)
	return pglogrepl.StartReplication(ctx, conn, temporary, from, pglogrepl.StartReplicationOptions{
		PluginArgs: []string{"proto_version '1'", "publication_names '" + slot + "'", "binary 'true'"},
	})
}

func (s *Stream) receive(conn *pgconn.PgConn) error {
	var open transaction
	for {
		received, err := conn.ReceiveMessage(context.Background())
		if err != nil {
			return err
		}
		switch message := received.(type) {
		case *pgproto3.NoticeResponse, *pgproto3.ParameterStatus:
		case *pgproto3.CopyData:
			if err := s.take(conn, message.Data, &open); err != nil {
				return err
			}
		default:
			return errors.New("the server ended the stream")
		}
	}
}

func (s *Stream) take(conn *pgconn.PgConn, data []byte, open *transaction) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	m := &message{rest: data}
	if m.byte() == pglogrepl.PrimaryKeepaliveMessageByteID {
		keepalive, err := pglogrepl.ParsePrimaryKeepaliveMessage(m.rest)
		if err != nil {
			return err
		}
		if s.reach(uint64(keepalive.ServerWALEnd)); !keepalive.ReplyRequested {
			return nil
		}
		// A client that reports a flush position can be taken for a synchronous standby, and pglogrepl always reports one.
		conn.Frontend().Send(&pgproto3.CopyData{Data: append(binary.BigEndian.AppendUint64([]byte{'r'}, uint64(keepalive.ServerWALEnd)), make([]byte, 25)...)})
		return conn.Frontend().Flush()
	}
	m.take(24) // start, end, time
	if s.bytes += len(m.rest); s.bytes > streamBytes || len(m.rest) < 5 {
		return errors.New("the stream is full")
	}
	open.messages = append(open.messages, bytes.Clone(m.rest))
	if m.byte() == 'C' {
		open.end = m.commitEnd()
		s.transactions = append(s.transactions, *open)
		s.reach(open.end)
		*open = transaction{}
	}
	return nil
}

func (s *Stream) reach(place uint64) {
	s.to = max(s.to, place)
	select {
	case s.moved <- struct{}{}:
	default:
	}
}

// Alive reports whether the stream is still receiving. It is false for nil.
func (s *Stream) Alive() bool {
	if s == nil {
		return false
	}
	select {
	case <-s.ended:
		return false
	default:
		return true
	}
}

// Close ends the stream, if there is one.
func (s *Stream) Close() {
	if s != nil {
		s.cancel()
		<-s.ended
	}
}

// hasChanges ignores the empty transactions that PostgreSQL 14 sends for other tables.
func (s *Stream) hasChanges() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.transactions, func(t transaction) bool { return len(t.messages) > 2 })
}

// replay feeds the decoder what committed between from and end. It returns false if the slot must do that.
func (s *Stream) replay(ctx context.Context, incarnation string, d *decoder, from, end uint64) bool {
	if s == nil || s.incarnation != incarnation || !s.await(ctx, end) {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.from > from {
		return false
	}
	d.lastVisible = s.from
	messages := slices.Collect(maps.Values(s.relations))
	for _, t := range s.transactions {
		messages = append(messages, t.messages...)
	}
	return !slices.ContainsFunc(messages, func(message []byte) bool { return d.message(message) != nil })
}

func (s *Stream) await(ctx context.Context, end uint64) bool {
	ctx, cancel := context.WithTimeout(ctx, streamPatience)
	defer cancel()
	for {
		s.mu.Lock()
		arrived := s.to >= end
		s.mu.Unlock()
		if arrived {
			return true
		}
		select {
		case <-s.moved:
		case <-s.ended:
			return false
		case <-ctx.Done():
			return false
		}
	}
}

// Forget drops the transactions that committed before a place, if there is a stream.
func (s *Stream) Forget(place uint64) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.from = max(s.from, min(place, s.to))
	s.transactions = slices.DeleteFunc(s.transactions, func(t transaction) bool {
		if t.end > s.from {
			return false
		}
		for _, message := range t.messages {
			if s.bytes -= len(message); message[0] == 'R' {
				s.relations[binary.BigEndian.Uint32(message[1:])] = message
			}
		}
		return true
	})
}
