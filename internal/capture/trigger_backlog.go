package capture

import (
	"cmp"
	"context"
	_ "embed"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/schema"

	"github.com/jackc/pgx/v5"
)

//go:embed trigger_backlog.sql
var backlogSQL string

// backlog is what the queue holds for one table.
type backlog struct {
	// Acknowledged is empty if the table is not registered with this recorder.
	Acknowledged                  string
	Unacknowledged, Keys, Unknown bool
	Gate                          int64
}

// readTriggers reads the record of each table in a few round trips, however many tables there are.
func readTriggers(ctx context.Context, conn *pg.Conn, subjects []Subject) ([]record, error) {
	states, err := inspectTriggers(ctx, conn, subjects)
	if err != nil {
		return nil, err
	}
	records := make([]record, len(subjects))
	consumers, ids, snapshots := make([]string, len(subjects)), make([]int64, len(subjects)), make([]*string, len(subjects))
	for i, s := range subjects {
		records[i] = record{signature: schema.Sign(s.Source.Stamp(), states[i].found.Version), fault: states[i].fault()}
		consumers[i], ids[i] = s.Consumer(), states[i].ID
		if s.Position != nil {
			snapshots[i] = new(s.Position.Snapshot.String())
		}
	}
	whole, err := queueWhole(ctx, conn)
	if err != nil || !whole {
		for i := range records {
			records[i].fault = "the queue is missing or incomplete"
		}
		return records, err
	}
	rows, _ := conn.Query(ctx, backlogSQL, consumers, ids, snapshots)
	backlogs, err := pgx.CollectRows(rows, pgx.RowToStructByPos[backlog])
	if err != nil {
		return nil, err
	}
	for i, s := range subjects {
		records[i].gate = backlogs[i].Gate
		if err := records[i].fromBacklog(s, states[i].recorder, backlogs[i]); err != nil {
			return nil, err
		}
	}
	return records, nil
}

func (r *record) fromBacklog(s Subject, recorder recorder, b backlog) error {
	if b.Acknowledged == "" {
		r.fault = cmp.Or(r.fault, "the table is not registered with the queue")
		return nil
	}
	acknowledged, err := pg.ParseSnapshot(b.Acknowledged)
	if err != nil {
		return err
	}
	r.queued, r.unacknowledged = true, b.Unacknowledged
	switch {
	case r.gate == gateClosed:
		r.lost = "the queue is full or was emptied"
	case s.Position == nil:
	case r.gate != s.Position.Gate:
		r.lost = "the queue has lost entries"
	case !s.Position.Snapshot.Covers(acknowledged):
		r.vague = "the queue was pruned past the target's position"
	case b.Unknown:
		r.vague = "a statement changed rows whose keys were not queued"
	case b.Keys:
		r.changes.Keys = recorder.keysSince(s.Position.Snapshot)
	}
	return nil
}

// Pending counts the queued keys that each table has yet to take. It is nil where that is not known.
func Pending(ctx context.Context, conn *pg.Conn, tables []catalog.Table) ([]*int64, error) {
	consumers, snapshots := make([]string, len(tables)), make([]string, len(tables))
	for i, t := range tables {
		consumers[i], snapshots[i] = "", pg.Snapshot{Xmin: 1, Xmax: 1}.String()
		if t.Position != nil {
			consumers[i], snapshots[i] = t.Consumer(), t.Position.Snapshot.String()
		}
	}
	if whole, err := queueWhole(ctx, conn); err != nil || !whole {
		return make([]*int64, len(tables)), err
	}
	rows, _ := conn.Query(ctx, `select (
			select case when bool_or(q.capture < 0) is not true then coalesce(sum(q.keys), 0) end
			from replication.queue_sizes q
			where q.capture in (c.capture, -c.capture) and q.xid >= pg_snapshot_xmin(t.seen) and not pg_visible_in_snapshot(q.xid, t.seen)
			having c.capture is not null and (select last_value from replication.queue_gate) >= 0)
		from unnest($1::text[], $2::text[]::pg_snapshot[]) with ordinality t (consumer, seen, n)
		left join replication.consumers c using (consumer) order by n`, consumers, snapshots)
	return pgx.CollectRows(rows, pgx.RowTo[*int64])
}
