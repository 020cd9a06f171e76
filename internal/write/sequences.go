package write

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/schema"
)

// sequence gives values to a replicated column of the target. It is kept ahead of them, so that the copy can take inserts.
type sequence struct {
	Field           int
	Name            string
	Rising, Allowed bool
}

func findSequences(ctx context.Context, conn *pg.Conn, m *schema.Mapping) ([]sequence, error) {
	numbers := make([]int16, len(m.Fields))
	for i, f := range m.Fields {
		if f.Target.HasDefault && f.Target.IsInteger() {
			numbers[i] = f.Target.Number
		}
	}
	if slices.Max(numbers) == 0 {
		return []sequence{}, nil
	}
	// A default may use a sequence that the column does not own.
	rows, _ := conn.Query(ctx, `select f.n - 1, q.seqrelid::regclass::text, q.seqincrement > 0,
			has_sequence_privilege(q.seqrelid, 'update') and has_sequence_privilege(q.seqrelid, 'select')
		from unnest($2::int2[]) with ordinality f (number, n), lateral (
			select objid from pg_depend where refclassid = 1259 and refobjid = $1 and refobjsubid = f.number and classid = 1259 and deptype = 'i'
			union select d.refobjid from pg_attrdef a join pg_depend d on d.classid = 'pg_attrdef'::regclass and d.objid = a.oid and d.refclassid = 1259
			where a.adrelid = $1 and a.adnum = f.number) used
		join pg_sequence q on q.seqrelid = used.objid where f.number > 0`, m.Target.OID, numbers)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[sequence])
}

// CheckSequences fails if the role could not move the target's sequences.
func CheckSequences(ctx context.Context, conn *pg.Conn, m *schema.Mapping) error {
	sequences, err := findSequences(ctx, conn, m)
	for _, q := range sequences {
		if !q.Allowed {
			return fmt.Errorf("role %s may not move sequence %s on database %q past the copied values. Run there: GRANT SELECT, UPDATE ON SEQUENCE %[2]s TO %[1]s", conn.Role(), q.Name, conn.Database)
		}
	}
	return err
}

// advanceSQL moves the sequence to the furthest of values, a query of one column, unless it is already past that.
func (q sequence) advanceSQL(values string) string {
	furthest, beyond := "max", ">="
	if !q.Rising {
		furthest, beyond = "min", "<="
	}
	return fmt.Sprintf(`select setval(q.seqrelid, least(greatest(v, q.seqmin), q.seqmax))
		from (select %s(v) from (%s) r (v)) r (v), pg_sequence q, %s place where q.seqrelid = %s::regclass and v %s place.last_value`,
		furthest, values, q.Name, pg.Literal(q.Name), beyond)
}

func (w *Writer) advanceSequences(ctx context.Context, rows *pg.Arrays) (err error) {
	if w.sequences == nil {
		if w.sequences, err = findSequences(ctx, w.conn, w.m); err != nil {
			return err
		}
	}
	for _, q := range w.sequences {
		if _, err := w.conn.Stream(ctx, q.advanceSQL(pg.Unnest([]pg.Wire{w.m.Fields[q.Field].Wire})), rows.Columns(q.Field, q.Field+1).Params()).Close(); err != nil {
			return err
		}
	}
	return nil
}

// AdvanceSequences moves the target's sequences past all of its rows, after a load.
func AdvanceSequences(ctx context.Context, conn *pg.Conn, m *schema.Mapping) error {
	sequences, err := findSequences(ctx, conn, m)
	for _, q := range sequences {
		if err == nil {
			err = conn.Run(ctx, q.advanceSQL("select "+m.Fields[q.Field].TargetName()+" from "+m.Target.From()))
		}
	}
	return err
}
