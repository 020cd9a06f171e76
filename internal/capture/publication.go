package capture

import (
	"context"
	_ "embed"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/schema"
)

const publishOptions = "(publish = 'insert, update, delete, truncate', publish_via_partition_root = false)"

//go:embed publication.sql
var publicationSQL string

// published is how a policy's publication holds one table.
type published struct {
	// Sound says that the publication exists with our options.
	Sound, Listed, Filtered bool
	Version                 string
	Identities              []identity
}

// identity is what the WAL says about a deleted or updated row of one table.
type identity struct {
	Table                        string
	Partitioned, Full, Generated bool
	Columns                      []string
}

func inspectPublication(ctx context.Context, conn *pg.Conn, name string, subjects ...Subject) ([]published, error) {
	relations := make([]uint32, len(subjects))
	for i, s := range subjects {
		relations[i] = s.Source.OID
	}
	rows, _ := conn.Query(ctx, publicationSQL, name, relations)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[published])
}

// refuse returns why publishing the table would fail the application's writes or hide keys, or nil.
func (p published) refuse(s Subject) error {
	for _, id := range p.Identities {
		covers := s.Key.All(func(c schema.Column) bool { return slices.Contains(id.Columns, c.Name) })
		switch {
		case id.Partitioned && !covers:
			return fmt.Errorf("a new partition of %s would have no replica identity, and its updates would fail. Give it a primary key on %s that is not deferrable", id.Table, s.Key)
		case !id.Partitioned && id.Full && id.Generated:
			return fmt.Errorf("%s has REPLICA IDENTITY FULL and a generated column, which fails updates on PostgreSQL 18 once it is published. Run there: ALTER TABLE %[1]s REPLICA IDENTITY DEFAULT", id.Table)
		case !id.Full && !covers:
			return fmt.Errorf("the replica identity of %s does not cover the key %s. Make that a primary key that is not deferrable, or run there: ALTER TABLE %[1]s REPLICA IDENTITY FULL", id.Table, s.Key)
		}
	}
	for _, leaf := range s.Source.Leaves() {
		if leaf.Unlogged {
			return fmt.Errorf("%s is unlogged, so its changes are not in the WAL. Run there: ALTER TABLE %[1]s SET LOGGED", leaf.Name)
		}
	}
	for _, c := range s.Key {
		if c.Generated || c.Element != 0 || c.Send == "-" {
			return fmt.Errorf("key column %s is generated, an array or without a binary form. Set key_columns to other columns", pg.Spell(c.Name))
		}
	}
	for _, p := range s.Layout.Columns {
		if c := s.Source.Column(p.Name); s.Spec.Logs() && p.Target != "" && c != nil && c.Generated {
			return fmt.Errorf("column %s is generated, so the WAL lacks its values for a change log. Add it to exclude_columns", pg.Spell(c.Name))
		}
	}
	return nil
}

func (p published) fault(s Subject) string {
	switch {
	case p.refuse(s) != nil:
		return "the table's replica identity or key no longer suits the WAL"
	case !p.Sound:
		return "the publication is missing or altered"
	case !p.Listed || p.Filtered:
		return "the table is missing from the publication, or filtered in it"
	}
	return ""
}

// Protect unpublishes a table whose replica identity is gone, since the server fails its updates until then.
func (s *Session) Protect(ctx context.Context, sources []*schema.Relation) error {
	if !s.slot.Exists || s.purpose > Explicit {
		return nil
	}
	var subjects []Subject
	for _, source := range sources {
		if source != nil {
			subjects = append(subjects, Subject{Source: source})
		}
	}
	name := slotName(s.policy)
	found, err := inspectPublication(ctx, s.conn, name, subjects...)
	for i, state := range found {
		harmful := slices.ContainsFunc(state.Identities, func(id identity) bool {
			return !id.Partitioned && (id.Full && id.Generated || !id.Full && len(id.Columns) == 0)
		})
		if err != nil || !state.Listed || !harmful {
			continue
		}
		var side *pg.Conn
		if side, err = s.side(ctx); err == nil {
			err = side.DDL(ctx, func() error { return unpublish(ctx, side, name, subjects[i].Source.Name.SQL()) })
		}
	}
	return err
}
