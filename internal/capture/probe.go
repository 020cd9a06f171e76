package capture

import (
	"context"

	"terraform-provider-replication/internal/pg"
)

// Probe tells cheaply whether a run would find anything since the last one.
type Probe struct {
	seen, probed pg.Snapshot
	consumers    []string
	stream       *Stream
	// Blind says that some table has no record to look at, so any commit on the server may have changed it.
	Blind bool
	// Decodes says that some table is read from the WAL.
	Decodes bool
}

// Probe follows a commit of the nominations.
func (s *Session) Probe(subjects []Subject, done []Nomination) *Probe {
	p := &Probe{seen: s.snapshot, probed: s.snapshot, stream: s.Stream}
	for i, n := range done {
		switch {
		case !n.Recorded:
			p.Blind = true
		case n.queued:
			p.consumers = append(p.consumers, subjects[i].Consumer())
		default:
			p.Decodes = true
		}
	}
	return p
}

// Changed may err towards true. It misses only what DDL did.
func (p *Probe) Changed(ctx context.Context, conn *pg.Conn) (changed bool, err error) {
	if p.Decodes && p.stream.Alive() && p.stream.hasChanges() {
		return true, nil
	}
	var text string
	if err := conn.QueryRow(ctx, "select pg_current_snapshot()::text").Scan(&text); err != nil {
		return true, err
	}
	now, err := pg.ParseSnapshot(text)
	if err != nil || p.probed.Covers(now) {
		return err != nil, err
	}
	if p.Blind || p.Decodes && !p.stream.Alive() {
		return true, nil
	}
	if len(p.consumers) > 0 {
		err = conn.QueryRow(ctx, `select (select last_value < 0 from replication.queue_gate) or exists (select from replication.consumers c, lateral (
				select from replication.queue q where q.capture in (c.capture, -c.capture)
					and q.xid >= pg_snapshot_xmin($2::text::pg_snapshot) and not pg_visible_in_snapshot(q.xid, $2::text::pg_snapshot) limit 1) q
			where c.consumer = any($1))`, p.consumers, p.seen.String()).Scan(&changed)
	}
	if !changed {
		p.probed = now
	}
	return changed || err != nil, err
}
