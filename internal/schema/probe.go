package schema

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"terraform-provider-replication/internal/pg"
)

// Probe asks the planner about expressions over the rows of From, inside pg.Conn.ProbeTx.
type Probe struct {
	Conn *pg.Conn
	From string
}

// Condition fails unless sql is one, and reports whether it depends on more than its row.
func (p Probe) Condition(ctx context.Context, sql string) (shifts bool, err error) {
	oid, err := p.Conn.DescribeExpression(ctx, sql, p.From)
	if err == nil && oid != pgtype.BoolOID {
		err = fmt.Errorf("%q is not true or false", sql)
	}
	if err != nil {
		return false, err
	}
	return p.shifts(ctx, sql)
}

// The parser turns these into constants.
var clockLiteral = regexp.MustCompile(`(?i)'\s*(now|today|tomorrow|yesterday)\b`)

// shifts reports whether an expression depends on more than its row. It fails for one that is volatile.
func (p Probe) shifts(ctx context.Context, sql string) (bool, error) {
	// The planner drops an output that nothing uses, unless it is volatile.
	plan, err := p.Conn.Explain(ctx, fmt.Sprintf("select from (select num_nulls(%s) from %s offset 0) unused", pg.Expression(sql), p.From))
	if err != nil {
		return false, err
	}
	if slices.ContainsFunc(plan, func(line string) bool { return strings.HasPrefix(line, "Output: num_nulls(") }) {
		return false, errors.New("it calls a volatile function, which may write or differ from read to read. Leave out the likes of random(), and declare your own IMMUTABLE or STABLE")
	}
	// It sees that a condition contradicts itself only if that has no subquery, and only immutable functions.
	plan, err = p.Conn.Explain(ctx, fmt.Sprintf("select from %s where num_nulls(%s) = 0 and num_nulls(%[2]s) <> 0", p.From, pg.Expression(sql)))
	return !slices.Contains(plan, "One-Time Filter: false") || clockLiteral.MatchString(sql), err
}
