package capture

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"strings"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/pg"
)

const (
	queueVersionTable = "queue_version"
	gateClosed        = -1
)

//go:embed migrations/*.sql
var embedded embed.FS

var queueMigrations, _ = fs.Sub(embedded, "migrations")

const dropQueueSQL = `drop table if exists replication.queue_0, replication.queue_1, replication.queue_2,
		replication.consumers, replication.queue_version cascade;
	drop sequence if exists replication.queue_slot, replication.queue_gate, replication.queue_cap;
	drop function if exists replication.queue_emptied(), replication.prune_queue(bigint)`

// queueWhole reports whether every part of the queue is there.
func queueWhole(ctx context.Context, conn *pg.Conn) (whole bool, err error) {
	err = conn.QueryRow(ctx, `select count(*) = 10 and exists (
			select from pg_proc where proname = 'prune_queue' and pronamespace = to_regnamespace('replication'))
		from pg_class where relnamespace = to_regnamespace('replication') and relpersistence = 'p' and relname = any (
			'{queue,queue_sizes,queue_0,queue_1,queue_2,queue_slot,queue_gate,queue_cap,queue_version,consumers}')`).Scan(&whole)
	return whole, err
}

// ownsQueue lets a table of another method need no privilege on a queue that someone else has.
func ownsQueue(ctx context.Context, conn *pg.Conn) (ours bool, err error) {
	err = conn.QueryRow(ctx, `select exists (select from pg_class where relnamespace = to_regnamespace('replication')
			and relname = any('{queue_0,queue_1,queue_2,queue_gate,queue_version,consumers}') and pg_has_role(relowner, 'usage'))
		and not current_setting('transaction_read_only')::bool`).Scan(&ours)
	return ours, err
}

// ensureQueue creates the queue, anew if part of it is gone, inside OwnDDL.
func ensureQueue(ctx context.Context, conn *pg.Conn) error {
	_, current, err := conn.Version(ctx, queueVersionTable, queueMigrations)
	if err != nil {
		return err
	}
	whole, err := queueWhole(ctx, conn)
	if err == nil && !whole {
		err = conn.Run(ctx, dropQueueSQL)
	}
	if err == nil && (!whole || !current) {
		err = conn.Migrate(ctx, queueVersionTable, queueMigrations)
	}
	if err != nil || whole {
		return err
	}
	// Triggers that outlived the old queue have been recording nothing.
	return conn.Run(ctx, `select setval('replication.queue_gate', pg_current_xact_id()::text::int8)
		where exists (select from pg_proc where pronamespace = to_regnamespace('replication') and proname like 'capture\_%')`)
}

// sweepQueue drops the functions that no consumer needs and, after the last of them, the queue.
// left is the capture that has just lost a consumer, or 0. Knowing it saves looking at every table's. It runs inside OwnDDL.
func sweepQueue(ctx context.Context, conn *pg.Conn, left int64) error {
	var used bool
	var unused []string
	err := conn.QueryRow(ctx, `select used, case when used and $1::int8 <> 0
			then array(select 'capture_' || $1 where not exists (select from replication.consumers where capture = $1))
			else array(select proname::text from pg_proc where pronamespace = to_regnamespace('replication') and proname ~ '^capture_\d+$'
				except select 'capture_' || capture from replication.consumers) end
		from (select exists (select from replication.consumers)) q (used)`, left).Scan(&used, &unused)
	if err != nil {
		return err
	}
	for _, name := range unused {
		if err := dropFunction(ctx, conn, name); err != nil {
			return err
		}
	}
	if used {
		return capQueue(ctx, conn)
	}
	if err := conn.Run(ctx, dropQueueSQL); err != nil {
		return err
	}
	return conn.DropOwnSchema(ctx)
}

// capQueue applies max_backlog. Policies share the queue, and the smallest cap holds.
func capQueue(ctx context.Context, conn *pg.Conn) error {
	return conn.Run(ctx, "select setval('replication.queue_cap', min(max_backlog)) from replication.consumers")
}

func shareQueue(ctx context.Context, conn *pg.Conn, roles, former []string) error {
	if len(roles)+len(former) == 0 {
		return nil
	}
	return conn.Share(ctx, []string{"select on replication.consumers, replication.queue_sizes, replication.queue_gate"}, roles, former)
}

// Configure applies a policy's max_backlog and reader_roles to the queue, if it has tables there.
func Configure(ctx context.Context, conn *pg.Conn, policy catalog.Policy, formerReaders []string) error {
	if ours, err := ownsQueue(ctx, conn); err != nil || !ours {
		return err
	}
	if whole, err := queueWhole(ctx, conn); err != nil || !whole {
		return err
	}
	return conn.OwnDDL(ctx, func() error {
		tag, err := conn.Exec(ctx, "update replication.consumers set max_backlog = $2 where starts_with(consumer, $1)", policy.UID, policy.Spec.MaxBacklog)
		if err != nil || tag.RowsAffected() == 0 {
			return err
		}
		if err := shareQueue(ctx, conn, policy.Spec.ReaderRoles, formerReaders); err != nil {
			return err
		}
		return capQueue(ctx, conn)
	})
}

// acknowledgeQueue tells the source which entries have reached the target, then prunes.
func acknowledgeQueue(ctx context.Context, conn *pg.Conn, consumers []string, snapshot pg.Snapshot, rotateAbove int64) error {
	names := make([]string, len(consumers))
	for i, consumer := range consumers {
		names[i] = pg.Literal(consumer)
	}
	// A lost acknowledgement only delays pruning, so it need not wait for the disk.
	// A synchronous standby must not keep the pruner's locks held.
	return conn.Run(ctx, fmt.Sprintf(`begin; set local synchronous_commit = off;
		update replication.consumers set acknowledged = '%s' where consumer in (%s); commit;
		set local synchronous_commit = local; select replication.prune_queue(%d)`, snapshot, strings.Join(names, ", "), rotateAbove))
}
