package capture

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/schema"
)

// refuseTrigger returns why the trigger method cannot serve a table, or nil.
func refuseTrigger(ctx context.Context, conn *pg.Conn, s Subject) (refusal, err error) {
	if refusal := needOwnedTable(s.Source); refusal != nil {
		return refusal, nil
	}
	return refuseQueue(ctx, conn)
}

// refuseQueue returns why no table of the database can have the trigger method, or nil.
func refuseQueue(ctx context.Context, conn *pg.Conn) (refusal, err error) {
	if refusal, err := conn.CheckOwnSchema(ctx); refusal != nil || err != nil {
		return refusal, err
	}
	var owner *string
	err = conn.QueryRow(ctx, `select (select relowner::regrole::text from pg_class
		where relname = 'consumers' and relnamespace = to_regnamespace('replication') and not pg_has_role(relowner, 'usage'))`).Scan(&owner)
	switch {
	case err != nil:
		return nil, err
	case owner != nil:
		return fmt.Errorf("the queue on database %q belongs to role %s. Run there: GRANT %[2]s TO %s", conn.Database, *owner, conn.Role()), nil
	}
	return RefusePublished(ctx, conn)
}

// RefusePublished returns why our tables would do harm in the database, or nil.
func RefusePublished(ctx context.Context, conn *pg.Conn) (refusal, err error) {
	var name *string
	if err := conn.QueryRow(ctx, "select min(pubname::text) from pg_publication where puballtables").Scan(&name); err != nil || name == nil {
		return nil, err
	}
	return fmt.Errorf("publication %s on database %q is FOR ALL TABLES, so it would send our tables to subscribers and halt them. Make it list its tables",
		pg.Spell(*name), conn.Database), nil
}

func needOwnedTable(r *schema.Relation) error {
	switch {
	case !r.IsTable():
		return errors.New("it is a view or has foreign rows, and only a table's writes can be captured")
	case !r.Owned:
		return fmt.Errorf("role %s does not own it on database %q. Connect as its owner, or grant the owning role to %[1]s", r.Role, r.Database)
	}
	return nil
}

// triggerState is what a source has for one table of the trigger method.
type triggerState struct {
	recorder
	function function
	found    installed
}

//go:embed trigger_perrow.sql
var perRowSQL string

func inspectTriggers(ctx context.Context, conn *pg.Conn, subjects []Subject) ([]triggerState, error) {
	states := make([]triggerState, len(subjects))
	names, relations := make([]string, len(subjects)), make([]uint32, len(subjects))
	for i, s := range subjects {
		relations[i] = s.Source.OID
	}
	rows, _ := conn.Query(ctx, perRowSQL, relations)
	perRow, err := pgx.CollectRows(rows, pgx.RowTo[bool])
	if err != nil {
		return nil, err
	}
	for i, s := range subjects {
		r := newRecorder(s)
		r.PerRow = perRow[i] || s.Source.Child || s.Source.Kind == schema.Partitioned
		states[i] = triggerState{recorder: r, function: r.function()}
		names[i] = states[i].function.name
	}
	found, err := inspectFunctions(ctx, conn, names, relations)
	for i := range found {
		states[i].found = found[i]
	}
	return states, err
}

func (t triggerState) fault() string { return t.function.fault("capture", t.found) }

func installTrigger(ctx context.Context, conn *pg.Conn, policy catalog.Policy, s Subject) error {
	return conn.DDL(ctx, func() error {
		if err := conn.LockOwnSchema(ctx); err != nil {
			return err
		}
		if err := ensureQueue(ctx, conn); err != nil {
			return err
		}
		states, err := inspectTriggers(ctx, conn, []Subject{s})
		if err != nil {
			return err
		}
		state := states[0]
		_, err = conn.Exec(ctx, `insert into replication.consumers as c (consumer, capture, max_backlog, label) values ($1, $2, $3, $4)
			on conflict (consumer) do update set capture = $2, max_backlog = $3,
				acknowledged = case when c.capture = $2 then c.acknowledged else excluded.acknowledged end`,
			s.Consumer(), state.ID, policy.Spec.MaxBacklog, policy.Spec.ID().String()+"/"+s.Spec.Target.String())
		// Only a change of key leaves a function unused, and looking for one costs as much as there are tables.
		if err == nil && s.Position != nil {
			err = sweepQueue(ctx, conn)
		} else if err == nil {
			err = capQueue(ctx, conn)
		}
		if err == nil {
			err = shareQueue(ctx, conn, policy.Spec.ReaderRoles, nil)
		}
		if err != nil || state.fault() == "" {
			return err
		}
		// The table's lock comes last, to be held for the shortest time. It also waits out every
		// writer that began before the triggers.
		if err := conn.LockSource(ctx, s.Source.From(), "share row exclusive"); err != nil {
			return err
		}
		return state.function.install(ctx, conn, state.found)
	})
}

func removeTrigger(ctx context.Context, conn *pg.Conn, t catalog.Table) error {
	if ours, err := ownsQueue(ctx, conn); err != nil || !ours {
		return err
	}
	return conn.DDL(ctx, func() error {
		if err := conn.LockOwnSchema(ctx); err != nil {
			return err
		}
		if err := ensureQueue(ctx, conn); err != nil {
			return err
		}
		if _, err := conn.Exec(ctx, "delete from replication.consumers where consumer = $1", t.Consumer()); err != nil {
			return err
		}
		return sweepQueue(ctx, conn)
	})
}

//go:embed trigger_backlog.sql
var backlogSQL string

// backlog is what the queue holds for one table.
type backlog struct {
	// Acknowledged is empty if the table is not registered with this recorder.
	Acknowledged                  string
	Unacknowledged, Keys, Unknown bool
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
	// Read while we hold the queue's tables, which is when nothing can empty them unannounced.
	var gate int64
	if err := conn.QueryRow(ctx, "select last_value from replication.queue_gate").Scan(&gate); err != nil {
		return nil, err
	}
	for i, s := range subjects {
		records[i].gate = gate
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
