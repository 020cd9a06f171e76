package pg

import (
	"context"

	"github.com/jackc/pgx/v5/pgconn"
)

// Stream starts a query whose parameters and results are binary. It is planned afresh.
func (c *Conn) Stream(ctx context.Context, sql string, params [][]byte) *pgconn.ResultReader {
	return c.PgConn().ExecParams(ctx, sql, params, nil, Binary, Binary)
}

// Each calls fn with the raw values of each row of Stream. They are valid during the call.
// If fn fails the connection is closed, which is quicker than reading the rest.
func (c *Conn) Each(ctx context.Context, sql string, params [][]byte, fn func(values [][]byte) error) error {
	rows := c.Stream(ctx, sql, params)
	for rows.NextRow() {
		if err := fn(rows.Values()); err != nil {
			c.Abandon(rows)
			return err
		}
	}
	_, err := rows.Close()
	return c.withhold(err)
}

// Abandon gives up a Stream, and with it the connection.
func (c *Conn) Abandon(rows *pgconn.ResultReader) {
	_ = c.PgConn().Conn().Close()
	_, _ = rows.Close()
}
