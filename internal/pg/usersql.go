package pg

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// Where every role may create objects in public, one of theirs could stand in for a function that we call.
const userPathSQL = `select set_config('search_path', 'pg_catalog, public, pg_temp', true)
	from pg_namespace where nspname = 'public' and not has_schema_privilege('public', oid, 'create')`

// ForUserSQL readies an open transaction for SQL from a definition. Names without a schema are found in public,
// and until the lease ends errors lose the values that they quote, which that SQL may be there to hide.
func (c *Conn) ForUserSQL(ctx context.Context) error {
	c.discreet = true
	return c.Run(ctx, userPathSQL)
}

// ProbeTx runs fn in a transaction that only reads and is ready for SQL from a definition.
func (c *Conn) ProbeTx(ctx context.Context, fn func() error) error {
	c.discreet = true
	return c.TxWith(ctx, "set transaction read only; set local constraint_exclusion = on; "+userPathSQL, fn)
}

var quotedValue = regexp.MustCompile(`(?s)(".*"|: .*)`)

// Reading says where a read failed, or returns nil.
func (c *Conn) Reading(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("reading from database %q: %w", c.Database, c.withhold(err))
}

func (c *Conn) withhold(err error) error {
	// An error with a position is about the statement's own text.
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok && c.discreet && answer.Position == 0 {
		switch answer.Code[:2] {
		case "22":
			answer.Message = quotedValue.ReplaceAllString(answer.Message, " (value withheld)")
		case "P0":
			answer.Message = "a function raised an exception (text withheld)"
		}
	}
	return err
}

// Expression encloses SQL from a definition. The newline ends a trailing comment.
func Expression(sql string) string { return "(" + sql + "\n)" }

// Describe parses a query without running it, and returns the types of its columns.
func (c *Conn) Describe(ctx context.Context, query string) ([]uint32, error) {
	statement, err := c.PgConn().Prepare(ctx, "", query, nil)
	if err != nil {
		return nil, err
	}
	if len(statement.ParamOIDs) > 0 {
		return nil, errors.New("it has a placeholder such as $1")
	}
	types := make([]uint32, len(statement.Fields))
	for i, field := range statement.Fields {
		types[i] = field.DataTypeOID
	}
	return types, nil
}

// DescribeExpression returns the type of one value for each row of from.
func (c *Conn) DescribeExpression(ctx context.Context, sql, from string) (uint32, error) {
	// Brackets rule out a text that closes our parenthesis, and WHERE rules out aggregates and sets.
	types, err := c.Describe(ctx, "select "+Expression(sql)+" from "+from+" where num_nulls(array["+sql+"\n]) = 0")
	if err != nil {
		return 0, err
	}
	return types[0], nil
}

// Explain returns a query's plan, a line for each line.
func (c *Conn) Explain(ctx context.Context, query string) (plan []string, err error) {
	err = c.Each(ctx, "explain (verbose, costs off) "+query, nil, func(line [][]byte) error {
		plan = append(plan, strings.TrimSpace(string(line[0])))
		return nil
	})
	return plan, err
}

// Try runs fn in a savepoint, so that its failure leaves the open transaction usable.
func (c *Conn) Try(ctx context.Context, fn func() error) error {
	if err := c.Run(ctx, "savepoint try"); err != nil {
		return err
	}
	if err := fn(); err != nil {
		_ = c.Run(ctx, "rollback to try; release try") // if this fails, so does the next statement
		return err
	}
	return c.Run(ctx, "release try")
}
