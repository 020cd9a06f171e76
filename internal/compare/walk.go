package compare

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/read"
)

const fetchRows = 10000

// difference is a row on which the ends disagree. source or target is nil where that end lacks it,
// and otherwise holds the columns that the caller asked for. They are valid during the call.
type difference struct {
	identity       []byte
	source, target [][]byte
}

// walk merges both ends' rows of the differing buckets, in order of identity. visit may use the target's connection.
// Rows that the mode keeps after the source has deleted them are no difference.
func (c Comparison) walk(ctx context.Context, sourceColumns, targetColumns []string, keys *read.KeyCheck, visit func(difference) error) error {
	differing, err := c.narrow(ctx)
	if err != nil || differing == nil {
		return err
	}
	task := c.Progress(c.Mapping.Target.Name.String()+" mend", differing.rows)
	defer task.Done()
	query := func(s side, columns []string) string {
		content := "0"
		if !c.KeysOnly && s.keys > 0 {
			content = s.rowHash()
		}
		return fmt.Sprintf("select /* replication */ %s, %s::int8, %s from %s where %s order by 1 nulls first",
			s.identity(), content, strings.Join(columns, ", "), s.from, differing.where(s))
	}
	if !c.Mapping.Removes() && !c.ByKey {
		all := visit
		visit = func(d difference) error {
			if d.source == nil {
				return nil
			}
			return all(d)
		}
	}
	sourceSide, targetSide := c.sides()
	target := &cursor{conn: c.Target}
	var opening errgroup.Group // each end sorts before its first row, so let them do it together
	opening.Go(func() error { return target.open(ctx, query(targetSide, targetColumns)) })
	source := c.Source.Stream(ctx, query(sourceSide, sourceColumns), nil)
	err = opening.Wait()
	for err == nil && source.NextRow() {
		task.Add(1)
		row := source.Values()
		if err = keys.Next(row[2:]); err == nil {
			err = target.meet(ctx, row, visit)
		}
	}
	if err != nil {
		c.Source.Abandon(source)
		return err
	}
	// A stream that failed must not pass for a source without those rows.
	if _, err := source.Close(); err != nil {
		return c.Source.Reading(err)
	}
	if err := target.meet(ctx, nil, visit); err != nil {
		return err
	}
	return c.Target.Run(ctx, "close replication_compare")
}

// cursor reads the target a page at a time, which leaves its connection free for writing.
type cursor struct {
	conn *pg.Conn
	rows [][][]byte
	more bool
}

func (c *cursor) open(ctx context.Context, query string) error {
	if err := c.conn.Run(ctx, "set local cursor_tuple_fraction = 1; declare replication_compare no scroll cursor for "+query); err != nil {
		return c.conn.Reading(err)
	}
	return c.fetch(ctx)
}

func (c *cursor) fetch(ctx context.Context) error {
	page := c.conn.Stream(ctx, fmt.Sprintf("fetch %d from replication_compare", fetchRows), nil).Read()
	c.rows, c.more = page.Rows, len(page.Rows) == fetchRows
	return c.conn.Reading(page.Err)
}

// meet visits the target's rows that sort before a source row, then that row unless the target has it.
// A nil row stands for the source's end.
func (c *cursor) meet(ctx context.Context, source [][]byte, visit func(difference) error) error {
	for len(c.rows) > 0 || c.more {
		if len(c.rows) == 0 {
			if err := c.fetch(ctx); err != nil {
				return err
			}
			continue
		}
		target, order := c.rows[0], -1
		if source != nil {
			order = bytes.Compare(target[0], source[0])
		}
		if order > 0 {
			break
		}
		c.rows = c.rows[1:]
		if order == 0 {
			if bytes.Equal(source[1], target[1]) {
				return nil
			}
			return visit(difference{source[0], source[2:], target[2:]})
		}
		if err := visit(difference{identity: target[0], target: target[2:]}); err != nil {
			return err
		}
	}
	if source == nil {
		return nil
	}
	return visit(difference{identity: source[0], source: source[2:]})
}
