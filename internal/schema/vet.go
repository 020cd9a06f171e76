package schema

import (
	"context"
	"fmt"
	"slices"

	"terraform-provider-replication/internal/pg"
)

// Vet checks a new definition against the source, and completes the layout with what only the source can say
// about its SQL. It reads no rows.
func (s *Shape) Vet(ctx context.Context, conn *pg.Conn) error {
	if err := s.vetLists(); err != nil {
		return err
	}
	s.Layout.FilterShifts, s.Layout.MasksShift = false, false
	if !s.Source.RunsUserSQL() {
		return nil
	}
	return conn.ProbeTx(ctx, func() error {
		// A row of the table's type, of which the planner knows nothing.
		probe := Probe{conn, s.named("", "(select (null::"+s.Raw.Name.SQL()+").* offset 0) r")}
		var err error
		if s.Spec.Where != "" {
			s.Layout.FilterShifts, err = probe.Condition(ctx, s.Spec.Where)
		}
		if err != nil {
			return fmt.Errorf("where cannot be used on database %q: %w. Write a condition over %s", conn.Database, err, Key(s.Raw.Columns))
		}
		for i, p := range s.Layout.Columns {
			if p.Mask == "" || p.Dropped {
				continue
			}
			if err := s.vetMask(ctx, probe, &s.Layout.Columns[i]); err != nil {
				return fmt.Errorf("the mask of %s cannot be used on database %q: %w. Write a SQL expression such as md5(%[1]s::text), NULL or 'hidden'", pg.Spell(p.Name), conn.Database, err)
			}
		}
		s.shapeSource()
		return nil
	})
}

func (s *Shape) vetLists() error {
	for _, list := range s.Spec.ColumnLists() {
		for _, name := range list.Names {
			if !slices.ContainsFunc(s.Layout.Columns, func(p Placed) bool { return p.in([]string{name}) }) {
				_, err := s.Raw.Need(list.Attribute, name)
				return err
			}
		}
	}
	for _, c := range s.Key {
		if s.placed(c.Name).in(slices.Concat(s.Spec.UpdateColumns, s.Spec.TrackColumns)) {
			return fmt.Errorf("key column %s is never updated, since another key is another row. Remove it from update_columns and track_columns", pg.Spell(c.Name))
		}
	}
	return nil
}

func (s *Shape) vetMask(ctx context.Context, p Probe, placed *Placed) error {
	oid, err := p.Conn.DescribeExpression(ctx, placed.Mask, p.From)
	if err != nil {
		return err
	}
	shifts, err := p.shifts(ctx, placed.Mask)
	if err != nil {
		return err
	}
	s.Layout.MasksShift = s.Layout.MasksShift || shifts

	// The column keeps its type if the mask's values can have it. Text loses its limit, as a hash is often longer.
	column := s.Raw.Column(placed.Name)
	alike := p.Conn.Try(ctx, func() error {
		_, err := p.Conn.Describe(ctx, fmt.Sprintf("select coalesce(%s::%s, %s) from %s", pg.Ident(column.Name), column.Bare, pg.Expression(placed.Mask), p.From))
		return err
	}) == nil
	switch {
	case alike && !column.isCharacters():
		placed.MaskType = column.Base
	case alike || !builtIn(oid):
		placed.MaskType = textType
	default:
		t := &placed.MaskType
		err = p.Conn.QueryRow(ctx, "select oid, -1, format_type(oid, -1), format_type(oid, -1), case when typlen = -1 then typelem else 0 end, typsend::text from pg_type where oid = $1",
			oid).Scan(&t.OID, &t.Modifier, &t.Full, &t.Bare, &t.Element, &t.Send)
	}
	return err
}
