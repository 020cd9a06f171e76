package schema

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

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
	return conn.Tx(ctx, func() error {
		if err := conn.Run(ctx, "set transaction read only; set local constraint_exclusion = on"); err != nil {
			return err
		}
		if err := conn.ForUserSQL(ctx); err != nil {
			return err
		}
		// A row of the table's type, of which the planner knows nothing.
		probe := probe{conn, s.named("", "(select (null::"+s.Raw.Name.SQL()+").* offset 0) r")}
		if err := s.vetWhere(ctx, probe); err != nil {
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

func (s *Shape) vetWhere(ctx context.Context, p probe) error {
	if s.Spec.Where == "" {
		return nil
	}
	oid, err := p.conn.DescribeExpression(ctx, s.Spec.Where, p.from)
	if err == nil && oid != pgtype.BoolOID {
		err = fmt.Errorf("%q is not true or false", s.Spec.Where)
	}
	if err == nil {
		s.Layout.FilterShifts, err = p.shifts(ctx, s.Spec.Where)
	}
	return err
}

func (s *Shape) vetMask(ctx context.Context, p probe, placed *Placed) error {
	oid, err := p.conn.DescribeExpression(ctx, placed.Mask, p.from)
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
	alike := p.conn.Try(ctx, func() error {
		_, err := p.conn.Describe(ctx, fmt.Sprintf("select coalesce(%s::%s, %s) from %s", pg.Ident(column.Name), column.Bare, pg.Expression(placed.Mask), p.from))
		return err
	}) == nil
	switch {
	case alike && !column.isCharacters():
		placed.MaskType = column.Base
	case alike || !builtIn(oid):
		placed.MaskType = textType
	default:
		t := &placed.MaskType
		err = p.conn.QueryRow(ctx, "select oid, -1, format_type(oid, -1), format_type(oid, -1), case when typlen = -1 then typelem else 0 end, typsend::text from pg_type where oid = $1",
			oid).Scan(&t.OID, &t.Modifier, &t.Full, &t.Bare, &t.Element, &t.Send)
	}
	return err
}

// probe asks the planner about expressions over the rows of from.
type probe struct {
	conn *pg.Conn
	from string
}

// The parser turns these into constants.
var clockLiteral = regexp.MustCompile(`(?i)'\s*(now|today|tomorrow|yesterday)\b`)

// shifts reports whether an expression depends on more than its row. It fails for one that is volatile.
func (p probe) shifts(ctx context.Context, sql string) (bool, error) {
	// The planner drops an output that nothing uses, unless it is volatile.
	plan, err := p.conn.Explain(ctx, fmt.Sprintf("select from (select num_nulls(%s) from %s offset 0) unused", pg.Expression(sql), p.from))
	if err != nil {
		return false, err
	}
	if slices.ContainsFunc(plan, func(line string) bool { return strings.HasPrefix(line, "Output: num_nulls(") }) {
		return false, fmt.Errorf("%q is volatile, so no two reads would agree. Leave out functions like random(), and declare your own IMMUTABLE or STABLE", sql)
	}
	// It sees that a condition contradicts itself only if that has no subquery, and only immutable functions.
	plan, err = p.conn.Explain(ctx, fmt.Sprintf("select from %s where num_nulls(%s) = 0 and num_nulls(%[2]s) <> 0", p.from, pg.Expression(sql)))
	return !slices.Contains(plan, "One-Time Filter: false") || clockLiteral.MatchString(sql), err
}
