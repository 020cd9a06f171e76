package capture

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/read"
	"terraform-provider-replication/internal/schema"
	"terraform-provider-replication/internal/spec"
)

// cursor is the value that the three cursor methods follow.
type cursor struct {
	sql string
	// column is nil for an expression.
	column *schema.Column
	schema.Base
}

// describeCursor learns a cursor's type without running it.
func describeCursor(ctx context.Context, conn *pg.Conn, table catalog.Table, source *schema.Relation) (cursor, error) {
	t := table.Spec
	// A lone name is a column even if it is a keyword too, like user.
	if name, err := pg.ParseIdent(t.Cursor); err == nil {
		if column := table.Layout.Find(source, name); column != nil {
			return cursor{sql: "s." + pg.Ident(column.Name), column: column, Base: column.Base}, nil
		}
	}
	c := cursor{sql: pg.Expression(t.Cursor)}
	var err error
	if c.OID, err = conn.DescribeExpression(ctx, t.Cursor, source.From()+" s"); err != nil {
		return c, fmt.Errorf("cursor %q is not a column or an expression over its columns: %w. Use one of %s, and name a function's schema", t.Cursor, err, schema.Key(source.Columns))
	}
	return c, conn.QueryRow(ctx, "select format_type($1, null)", c.OID).Scan(&c.Full)
}

func (c cursor) check(method spec.Method, text string) error {
	if method == spec.AutoIncrement && !c.IsInteger() {
		return fmt.Errorf("cursor %q is %s. Choose an integer that grows with each insert, or for a time use method %q", text, c.Full, spec.ModifiedAt)
	}
	if !c.IsInteger() && !c.IsTime() {
		return fmt.Errorf("cursor %q is %s. Choose a timestamp, date or integer", text, c.Full)
	}
	return nil
}

func refuseCursor(ctx context.Context, conn *pg.Conn, s Subject) (refusal, err error) {
	if s.Spec.InstallWatermark {
		return refuseWatermark(ctx, conn, s)
	}
	s.Spec = s.Shape.Spec
	c, err := describeCursor(ctx, conn, s.Table, s.Source)
	if err != nil {
		return err, nil
	}
	return c.check(s.Method, s.Spec.Cursor), nil
}

// CursorWarning says that each run will scan the whole table for want of an index, or is empty.
func CursorWarning(ctx context.Context, conn *pg.Conn, s Subject) (string, error) {
	if !s.Method.UsesCursor() || s.Spec.InstallWatermark || !s.Source.Stored() {
		return "", nil
	}
	s.Spec = s.Shape.Spec
	c, err := describeCursor(ctx, conn, s.Table, s.Source)
	if err != nil {
		return "", err
	}
	// The planner knows best whether an index matches an expression: without one it has to sort.
	var plan []string
	err = conn.TxWith(ctx, "set transaction read only; set local enable_sort = off", func() error {
		rows, _ := conn.Query(ctx, fmt.Sprintf("explain (costs off) select from %s s order by %s limit 1", s.Source.From(), c.sql), pgx.QueryExecModeExec)
		plan, err = pgx.CollectRows(rows, pgx.RowTo[string])
		return err
	})
	if err != nil || !slices.ContainsFunc(plan, func(line string) bool { return strings.HasSuffix(line, "->  Sort") }) {
		return "", err
	}
	return fmt.Sprintf("cursor %q has no index on database %q, so every run scans the table. Run there: CREATE INDEX CONCURRENTLY ON %s ((%s))",
		s.Spec.Cursor, conn.Database, s.Source.Name, s.Spec.Cursor), nil
}

// candidateSQL selects the value that the cursor could advance to. Values that lie ahead
// of the clock or the sequence are passed over: they would hide the rows that follow.
func (c cursor) candidateSQL(t spec.Table, source *schema.Relation) string {
	limit, margin := "now()", ""
	switch {
	case t.InstallWatermark:
		// Our trigger stamps by this clock. The margin covers a column that rounds.
		return "select (clock_timestamp() - interval '1 second')::text"
	case c.IsInteger():
		limit = "9223372036854775807"
		if c.column != nil {
			limit = fmt.Sprintf(`coalesce((select pg_sequence_last_value(q.objid) from pg_depend q join pg_class k on k.oid = q.objid
				where q.classid = 1259 and q.refclassid = 1259 and q.refobjid = %d and q.refobjsubid = %d
					and case when k.relkind = 'S' and k.relpersistence = 'p' then has_sequence_privilege(k.oid, 'select, usage') end limit 1), %s)`,
				source.OID, c.column.Number, limit)
		}
	case c.OID == pgtype.TimestampOID:
		// Wall time repeats when daylight saving ends.
		margin = " - interval '1 hour'"
	}
	return fmt.Sprintf("select (max(%s)%s)::text from %s s where %[1]s <= %[4]s", c.sql, margin, source.From(), limit)
}

// cursorReading is a cursor just before a snapshot.
type cursorReading struct {
	cursor
	candidate string
	// open lists the transactions that were open after the candidate was read.
	open []string
	err  error
}

func (s *Session) readCursors(ctx context.Context, tables []catalog.Table) error {
	tables = slices.DeleteFunc(slices.Clone(tables), func(t catalog.Table) bool { return !t.Method.UsesCursor() })
	if len(tables) == 0 {
		return nil
	}
	names := make([]pg.Name, len(tables))
	for i, t := range tables {
		names[i] = t.Spec.Source
	}
	sources, err := schema.Inspect(ctx, s.conn, names...)
	if err != nil {
		return err
	}
	s.cursors = map[int64]cursorReading{}
	for i, t := range tables {
		reading := cursorReading{err: read.ErrStale}
		if sources[i] != nil {
			t.Spec, _, _ = s.policy.Spec.Parameters.Apply(t.Spec) // a failure is the binding's to report
			reading.err = s.readCandidate(ctx, t, sources[i], &reading)
		}
		s.cursors[t.ID] = reading
	}
	// A transaction may have taken its time or number without yet having an id, so snapshots do not
	// show it. Every transaction holds a lock on its virtual id, and any role may see those.
	rows, _ := s.conn.Query(ctx, `select distinct virtualtransaction from pg_locks l where pid is distinct from pg_backend_pid()`)
	open, err := pgx.CollectRows(rows, pgx.RowTo[string])
	for id, reading := range s.cursors {
		reading.open = open
		s.cursors[id] = reading
	}
	return err
}

func (s *Session) readCandidate(ctx context.Context, t catalog.Table, source *schema.Relation, reading *cursorReading) error {
	err := s.conn.TxWith(ctx, "set transaction read only; "+pg.ShortLocks, func() (err error) {
		if reading.cursor, err = describeCursor(ctx, s.conn, t, source); err != nil {
			return err
		}
		if err := reading.check(t.Method, t.Spec.Cursor); err != nil {
			return err
		}
		var candidate pgtype.Text
		err = s.conn.QueryRow(ctx, reading.candidateSQL(t.Spec, source), pgx.QueryExecModeExec).Scan(&candidate)
		reading.candidate = candidate.String
		return err
	})
	if pg.Blocked(err) {
		return &read.PinError{Relation: source, Err: err}
	}
	return err
}

// advance returns the cursor as it stands once a snapshot taken after the reading has been read.
func (r cursorReading) advance(c catalog.Cursor) catalog.Cursor {
	c.Holders = slices.DeleteFunc(slices.Clone(c.Holders), func(holder string) bool { return !slices.Contains(r.open, holder) })
	if len(c.Holders) > 0 {
		return c
	}
	c.Safe = cmp.Or(c.Candidate, c.Safe)
	c.Candidate, c.Holders = r.candidate, r.open
	if len(c.Holders) == 0 {
		c.Safe, c.Candidate = cmp.Or(c.Candidate, c.Safe), ""
	}
	return c
}

func (s *Session) followCursor(n *Nomination, subject Subject, watermark record, trusted bool) {
	reading := s.cursors[subject.ID]
	if n.Failure = reading.err; n.Failure != nil {
		return
	}
	n.Next.Capture = schema.Sign(subject.Source.Stamp(), reading.sql, reading.Full, watermark.signature)
	now, old := n.Next.Server.At, subject.Position
	var last catalog.Cursor
	known := trusted && old.Cursor != nil && old.Capture == n.Next.Capture
	if known {
		last = *old.Cursor
	}
	next := reading.advance(last)
	next.Xmin, n.Next.Cursor = n.Next.Snapshot.Xmin, &next

	// Under a restriction a delete that waited for a recheck could leave a row without its parent.
	if known && watermark.fault == "" && s.purpose == Scheduled && !subject.Layout.Reach.Restricted && !subject.Spec.Recheck.Due(now.Sub(last.RecheckedAt), last.RecheckTook) {
		// The target is known to be whole only as of the last recheck.
		n.Next.Snapshot = old.Snapshot
		n.Selection.Where = reading.since(last, subject.Source)
		return
	}
	next.RecheckedAt = now
	if trusted {
		n.keyBatch(subject, watermark.fault)
	}
}

// since is a predicate for the rows that a cursor nominates. Ties and NULLs are looked at
// every time, and xmin then drops those that an earlier run has read.
func (c cursor) since(last catalog.Cursor, source *schema.Relation) string {
	terms := []string{"true"}
	if last.Safe != "" {
		terms = append(terms, fmt.Sprintf("(%s >= %s or %[1]s is null)", c.sql, pg.Literal(last.Safe)))
	}
	if source.Stored() {
		terms = append(terms, pg.WrittenSince("s", last.Xmin))
	}
	return strings.Join(terms, " and ")
}
