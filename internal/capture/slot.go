package capture

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/pg"
)

// Creating a slot waits for every transaction that has written, in any database of the server.
const slotPatience = "30s"

// slotName names both a policy's slot and its publication.
func slotName(p catalog.Policy) string { return "replication_" + strings.ReplaceAll(p.UID, "-", "") }

// slot is a policy's logical replication slot.
type slot struct {
	Exists bool
	// Usable is false once the server has given up the slot's WAL.
	Usable bool
	// Confirmed is the place in the WAL before which commits can no longer be read.
	Confirmed uint64
}

func (s slot) fault() string {
	if s.Usable {
		return ""
	}
	return "the slot is missing or has lost its WAL"
}

func inspectSlot(ctx context.Context, conn *pg.Conn, name string) (slot, error) {
	rows, _ := conn.Query(ctx, `select true, restart_lsn is not null and confirmed_flush_lsn is not null and wal_status <> 'lost',
			coalesce(confirmed_flush_lsn - '0/0', 0)::int8
		from pg_replication_slots where slot_name = $1 and database = current_database()`, name)
	found, err := pgx.CollectOneRow(rows, pgx.RowToStructByPos[slot])
	if errors.Is(err, pgx.ErrNoRows) {
		err = nil
	}
	return found, err
}

// ensureSlot makes a usable slot, after its publication exists and under the lock of their name.
func ensureSlot(ctx context.Context, conn *pg.Conn, name string) error {
	found, err := inspectSlot(ctx, conn, name)
	if err != nil || found.Usable {
		return err
	}
	if err := dropSlot(ctx, conn, name); err != nil {
		return err
	}
	err = conn.Run(ctx, fmt.Sprintf("set local statement_timeout = '%s'; select pg_create_logical_replication_slot('%s', 'pgoutput')", slotPatience, name))
	if pg.Code(err) == pgerrcode.QueryCanceled {
		return fmt.Errorf("a new slot must wait for all writing transactions on the server, and one outlasted %s. End it (see pg_stat_activity and pg_prepared_xacts), or try again later", slotPatience)
	}
	return err
}

func dropSlot(ctx context.Context, conn *pg.Conn, name string) error {
	return whenSlotFree(ctx, func() error {
		_, err := conn.Exec(ctx, "select pg_drop_replication_slot(slot_name) from pg_replication_slots where slot_name = $1 and database = current_database()", name)
		return err
	})
}

// whenSlotFree outwaits the session of a killed process, which holds the slot until the server notices.
func whenSlotFree(ctx context.Context, use func() error) error {
	return pg.Retry(ctx, 100*time.Millisecond, 30*time.Second, func(err error) bool { return pg.Code(err) == pgerrcode.ObjectInUse }, use)
}

// openSlot reads the slot's place, which must be known from before the snapshot. A run replaces a lost slot.
func (s *Session) openSlot(ctx context.Context) (err error) {
	name := slotName(s.policy)
	if s.slot, err = inspectSlot(ctx, s.conn, name); err != nil || s.slot.Usable || s.purpose > Explicit {
		return err
	}
	if published, err := publicationExists(ctx, s.conn, name); err != nil || !published {
		return err
	}
	if err := s.conn.Lock(ctx, name); err != nil {
		return err
	}
	// Without a slot the run scans its tables, and the plan shows why.
	if err := ensureSlot(ctx, s.conn, name); err != nil {
		slog.WarnContext(ctx, "cannot replace the lost slot", "policy", s.policy.Spec.ID(), "error", err)
	}
	if err := s.conn.Unlock(ctx, name); err != nil {
		return err
	}
	s.slot, err = inspectSlot(ctx, s.conn, name)
	return err
}

func (s *Session) advanceSlot(ctx context.Context, to uint64) error {
	if to <= s.slot.Confirmed {
		return nil
	}
	if _, err := s.conn.Exec(ctx, "select pg_replication_slot_advance($1, '0/0'::pg_lsn + $2::int8::numeric)", slotName(s.policy), to); err != nil {
		return fmt.Errorf("advancing the slot on database %q: %w", s.conn.Database, err)
	}
	return nil
}

// RetainedWAL is the bytes of WAL that the policy's slot keeps on the source, or nil without a slot.
func RetainedWAL(ctx context.Context, conn *pg.Conn, p catalog.Policy) (bytes *int64, err error) {
	err = conn.QueryRow(ctx, `select (select (pg_current_wal_lsn() - restart_lsn)::int8 from pg_replication_slots
		where slot_name = $1 and not pg_is_in_recovery())`, slotName(p)).Scan(&bytes)
	return bytes, err
}
