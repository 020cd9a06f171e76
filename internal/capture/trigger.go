package capture

import (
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
		states[i].recorder = newRecorder(s)
		names[i], relations[i] = states[i].name(), s.Source.OID
	}
	var perRow []bool
	var found []installed
	batch := &pgx.Batch{}
	batch.Queue(perRowSQL, relations).Query(pg.Into(&perRow, pgx.RowTo[bool]))
	batch.Queue(functionSQL, names, relations).Query(pg.Into(&found, pgx.RowToStructByPos[installed]))
	if err := conn.SendBatch(ctx, batch).Close(); err != nil {
		return nil, err
	}
	for i, s := range subjects {
		states[i].PerRow = perRow[i] || s.Source.Child || s.Source.Kind == schema.Partitioned
		states[i].function, states[i].found = states[i].recorder.function(), found[i]
	}
	return states, nil
}

func (t triggerState) fault() string { return t.function.fault("capture", t.found) }

func installTrigger(ctx context.Context, conn *pg.Conn, policy catalog.Policy, s Subject) error {
	return conn.OwnDDL(ctx, func() error {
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
			err = sweepQueue(ctx, conn, 0)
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
	return conn.OwnDDL(ctx, func() error {
		if err := ensureQueue(ctx, conn); err != nil {
			return err
		}
		var left int64
		err := conn.QueryRow(ctx, "delete from replication.consumers where consumer = $1 returning capture", t.Consumer()).Scan(&left)
		if err != nil && !errors.Is(err, pgx.ErrNoRows) {
			return err
		}
		return sweepQueue(ctx, conn, left)
	})
}
