package engine

import (
	"context"
	"strings"

	"terraform-provider-replication/internal/batch"
	"terraform-provider-replication/internal/capture"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/read"
	"terraform-provider-replication/internal/schema"
	"terraform-provider-replication/internal/scope"
	"terraform-provider-replication/internal/spec"
)

// track evaluates the restrictions that reach a table, and nominates the rows that they have moved since its position.
func (p *pass) track(ctx context.Context, it *item) error {
	if it.Spec.Mode == spec.Snapshot {
		return nil
	}
	for i, watch := range it.Watches {
		now, err := p.read(ctx, watch)
		if err != nil {
			return err
		}
		digest, last := now.Digest(), ""
		if it.Next.Members = append(it.Next.Members, digest); it.Position != nil && i < len(it.Position.Members) {
			last = it.Position.Members[i]
		}
		if now != nil && digest != last {
			p.recorded[digest] = now
		}
		if it.Position == nil || it.Compare == capture.Content || now != nil && digest == last {
			continue
		}
		before, err := p.Catalog.Members(ctx, p.Policy, last)
		switch {
		case err != nil:
			return err
		case before != nil && now != nil:
			it.movers = append(it.movers, watch.Movers(before, now))
		// Where a row stays after leaving, its key does not show that it changed before it came back.
		case it.Mapping.Removes() && it.Shape.Scope.Lingers == "":
			it.CompareKeys()
		default:
			it.CompareContent("")
		}
	}
	return nil
}

func (p *pass) read(ctx context.Context, watch scope.Watch) (members scope.Members, err error) {
	members, known := p.members[watch.Members]
	if !known {
		members, err = watch.Read(ctx, p.tx)
		p.members[watch.Members] = members
	}
	return members, err
}

// leave deals with keys that the target has and that no longer belong.
func (p *pass) leave(ctx context.Context, it *item, keys *pg.Arrays) error {
	m, writer := it.Mapping, it.writer
	if keys.Len() == 0 {
		return nil
	}
	if m.Scope.Lingers == "" {
		return writer.Remove(ctx, keys)
	}
	leaving, left, strangers, err := writer.SplitDeparted(ctx, keys)
	if err == nil {
		err = writer.Remove(ctx, strangers)
	}
	if err != nil {
		return err
	}
	err = p.tx.Rows(ctx, m.Lingering(), read.ByKeys(m, leaving), p.Progress, func(ctx context.Context, b *batch.Batch) error {
		if err := writer.Depart(ctx, b.Rows); err != nil {
			return err
		}
		return writer.Write(ctx, b)
	})
	if err != nil {
		return err
	}
	// A row that has had its final state gets nothing more but a real delete.
	return p.tx.Rows(ctx, m.AllKeys(), read.ByKeys(m, left), p.Progress, func(ctx context.Context, b *batch.Batch) error {
		if m.Removes() {
			if err := writer.Return(ctx, b.Gone); err != nil {
				return err
			}
		}
		return writer.Remove(ctx, b.Gone)
	})
}

// evictOrphans removes the departed rows that would break one of the target's foreign keys: nothing keeps
// their parents there, and a final state may name one that never came.
func (p *pass) evictOrphans(ctx context.Context) error {
	var lingering []*item
	busy := false
	for i := range p.items {
		it := &p.items[i]
		if busy = busy || !it.Idle(); it.Shape.Scope.Lingers != "" && it.Spec.Mode == spec.Mirror && it.Target.Triggered() {
			lingering = append(lingering, it)
		}
	}
	if !busy || len(lingering) == 0 {
		return nil
	}
	conditions, err := p.foreignKeys(ctx, lingering)
	for again := true; again && err == nil; {
		again = false
		for _, it := range lingering {
			if conditions[it] == nil {
				continue
			}
			if it.writer == nil {
				err = p.open(ctx, it)
			}
			var evicted bool
			if err == nil {
				evicted, err = it.writer.Evict(ctx, "("+strings.Join(conditions[it], " and ")+")")
			}
			if err != nil {
				return &tableError{it.ID, err}
			}
			again, it.written = again || evicted, it.writer.Counts
		}
	}
	return err
}

// foreignKeys returns, for each table, the conditions that its foreign keys on the target put on row t.
func (p *pass) foreignKeys(ctx context.Context, items []*item) (map[*item][]string, error) {
	edges, err := scope.ForeignKeys(ctx, p.Target)
	if err != nil {
		return nil, err
	}
	conditions := map[*item][]string{}
	for _, it := range items {
		for _, e := range edges {
			if e.Child.OID != it.Target.OID {
				continue
			}
			parent, err := schema.Require(ctx, p.Target, e.Parent.Name)
			if err != nil {
				return nil, err
			}
			conditions[it] = append(conditions[it], e.Holds(it.Target, parent, "t", parent.From()))
		}
	}
	return conditions, nil
}
