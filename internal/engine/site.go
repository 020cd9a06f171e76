package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"terraform-provider-replication/internal/batch"
	"terraform-provider-replication/internal/bundle"
	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/install"
	"terraform-provider-replication/internal/load"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/schema"
	"terraform-provider-replication/internal/spec"
	"terraform-provider-replication/internal/twoway"
	"terraform-provider-replication/internal/write"
)

func (in importer) openSite(ctx context.Context, conn *pg.Conn, stream catalog.Stream, tables []bundle.Table) (*install.Site, error) {
	site, err := install.OpenSite(ctx, conn, stream)
	for i := 0; i < len(tables) && err == nil; i++ {
		err = site.CheckOwner(ctx, tables[i].Name, in.newStream)
	}
	return site, err
}

// receiveRows applies a bundle to a site, with the stream's position, in one transaction.
func (in importer) receiveRows(ctx context.Context, conn *pg.Conn, r *bundle.Reader, stream catalog.Stream, tables []bundle.Table) (written catalog.Counts, err error) {
	c := catalog.Catalog{Conn: conn}
	if err := c.Install(ctx); err != nil {
		return written, err
	}
	site, err := in.openSite(ctx, conn, stream, tables)
	if err != nil {
		return written, err
	}
	for _, t := range tables {
		if err := site.AddLabels(ctx, t); err != nil {
			return written, fmt.Errorf("%s: %w", t.Name, err)
		}
	}
	task := in.Progress(r.File(r.Sequence), 0)
	defer task.Done()
	var arrivals []*arrival
	err = conn.SteadyTx(ctx, func() error {
		if err := errors.Join(conn.Run(ctx, pg.OwnLock), c.SaveStream(ctx, stream)); err != nil {
			return err
		}
		var current *arrival
		err := r.Each(func(kind bundle.Kind, t *bundle.Table, rows *pg.Arrays) (err error) {
			if kind != bundle.KindTable {
				task.Add(int64(rows.Len()))
				return named(t.Name, current.take(ctx, kind, rows))
			}
			if err := current.finish(ctx); err != nil {
				return err
			}
			current, err = arrive(ctx, conn, site, r.Header, *t)
			arrivals = append(arrivals, current)
			return named(t.Name, err)
		})
		if err != nil {
			return err
		}
		return current.finish(ctx)
	})
	if err != nil {
		return written, err
	}
	for _, a := range arrivals {
		written.Add(a.writer.Counts)
		if err := write.Expire(ctx, conn, a.Mapping, r.At); err != nil {
			slog.WarnContext(ctx, "rows past their retention are still there", "table", a.String(), "error", err)
		}
	}
	return written, nil
}

func named(table pg.Name, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", table, err)
}

// arrival is one table of a bundle on its way into a site.
type arrival struct {
	install.Received
	conn   *pg.Conn
	table  bundle.Table
	writer *write.Writer
	// places has the bundle's column for each field.
	places []int
}

func arrive(ctx context.Context, conn *pg.Conn, site *install.Site, h bundle.Header, t bundle.Table) (a *arrival, err error) {
	a = &arrival{conn: conn, table: t}
	if a.Received, err = site.Receive(ctx, t); err != nil {
		return nil, err
	}
	// What held up the table's DDL for only a moment must not cut its writes short.
	if err := conn.Run(ctx, "set local lock_timeout = '1min'"); err != nil {
		return nil, err
	}
	m := a.Mapping
	a.places = m.Adapt(t.Outline)
	if a.Stamp.At, a.Stamp.Run = a.Stamp.At.Add(time.Microsecond), max(a.Stamp.Run+1, h.Sequence); h.At.After(a.Stamp.At) {
		a.Stamp.At = h.At
	}
	fresh, err := m.Target.Empty(ctx, conn)
	if err != nil {
		return nil, err
	}
	fresh = fresh && t.Whole
	switch {
	case t.Mode == spec.Snapshot:
		staging := *m.Target
		staging.Name, staging.Kind = load.Staging(t.Name), schema.Table
		m, fresh, err = &schema.Mapping{Shape: m.Shape, Target: &staging, Fields: m.Fields}, true, a.load().Stage(ctx)
	case t.Writing.TwoWay:
		err = twoway.Acknowledge(ctx, conn, m.Target.OID, h.Acknowledged)
	}
	if err == nil && (!fresh || t.Writing.TwoWay) {
		err = a.buildKey(ctx)
	}
	if a.writer = write.New(conn, m, a.Stamp); err != nil || !t.Whole {
		return a, err
	}
	a.writer.Fresh = fresh
	return a, a.writer.BeginWhole(ctx)
}

func (a *arrival) load() load.Load {
	return load.Load{Target: a.conn, Mapping: a.Mapping, Stamp: a.Stamp}
}

func (a *arrival) buildKey(ctx context.Context) (err error) {
	if m := a.Mapping; a.Made && !m.HasKey() {
		if err = a.conn.Run(ctx, load.KeySQL(m)); err == nil {
			m.Target, err = schema.Require(ctx, a.conn, m.Target.Name)
		}
	}
	return err
}

func (a *arrival) take(ctx context.Context, kind bundle.Kind, rows *pg.Arrays) (err error) {
	b := batch.New(a.Mapping)
	if kind == bundle.KindRows {
		rows = rows.Pick(a.places)
		b.Rows = rows
	} else if b.Gone, err = a.keys(ctx, rows); err != nil {
		return err
	} else {
		rows = b.Gone
	}
	if a.table.Whole && kind != bundle.KindGone {
		if err := a.writer.Keep(ctx, rows); err != nil || kind == bundle.KindKept {
			return err
		}
	}
	return a.writer.Write(ctx, b)
}

// keys turns those of a bundle, of which some columns may be text, into the fields' wire types.
func (a *arrival) keys(ctx context.Context, given *pg.Arrays) (*pg.Arrays, error) {
	wires, carried := schema.Wires(a.Mapping.KeyFields()), a.table.KeyWires()
	if slices.Equal(wires, carried) {
		return given, nil
	}
	keys, casts := pg.NewArrays(wires...), make([]string, len(wires))
	for i, wire := range wires {
		casts[i] = fmt.Sprintf("c%d::%s::%s", i, a.Mapping.Fields[i].Source.Full, wire.SQL)
	}
	return keys, a.conn.Each(ctx, fmt.Sprintf("select %s from (%s) k", strings.Join(casts, ", "), pg.Unnest(carried)), given.Params(), func(key [][]byte) error {
		keys.Add(key...)
		return nil
	})
}

// finish does nothing for nil.
func (a *arrival) finish(ctx context.Context) error {
	if a == nil {
		return nil
	}
	return named(a.Name, a.end(ctx))
}

func (a *arrival) end(ctx context.Context) error {
	if a.table.Whole {
		if err := a.writer.EndWhole(ctx); err != nil {
			return err
		}
	}
	if err := a.writer.Finish(ctx); err != nil {
		return err
	}
	if err := a.buildKey(ctx); err != nil {
		return err
	}
	if a.table.Mode == spec.Snapshot {
		if err := a.load().Attach(ctx); err != nil {
			return err
		}
	}
	return catalog.Catalog{Conn: a.conn}.SaveImported(ctx, a.Imported)
}
