package pg

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// Conn is a connection with our session settings.
type Conn struct {
	*pgx.Conn
	// Database is the name that the user gave it.
	Database string

	locked, discreet bool
}

// Run executes statements that take no parameters, in one round trip.
func (c *Conn) Run(ctx context.Context, sql string) error {
	return c.PgConn().Exec(ctx, sql).Close()
}

// Tx runs fn in a transaction, which commits if fn succeeds.
func (c *Conn) Tx(ctx context.Context, fn func() error) error {
	return c.between(ctx, "begin", "commit", fn)
}

// TxWith is Tx that starts with some statements, in the same round trip.
func (c *Conn) TxWith(ctx context.Context, setUp string, fn func() error) error {
	return c.between(ctx, "begin; "+setUp, "commit", fn)
}

// between is not pgx.BeginTxFunc, which closes the connection if its first or last statements fail.
func (c *Conn) between(ctx context.Context, begin, commit string, fn func() error) error {
	err := c.Run(ctx, begin)
	if err == nil {
		err = fn()
	}
	if err == nil && c.PgConn().TxStatus() == 'E' {
		err = pgx.ErrTxCommitRollback
	}
	if err == nil {
		err = c.Run(ctx, commit)
	}
	if err != nil {
		c.Rollback(ctx)
	}
	return err
}

// SteadyTx is Tx in one snapshot, so that writing a row which another has changed meanwhile fails.
func (c *Conn) SteadyTx(ctx context.Context, fn func() error) error {
	return c.between(ctx, "begin isolation level repeatable read", "commit", fn)
}

// Rollback ends an open transaction, by closing the connection if nothing else works.
func (c *Conn) Rollback(ctx context.Context) {
	if c.IsClosed() || c.PgConn().TxStatus() == 'I' {
		return
	}
	if c.Run(ctx, "rollback") != nil {
		_ = c.Close(ctx)
	}
}

// Role is the name of the connected role, quoted for use in a remedy.
func (c *Conn) Role() string { return Ident(c.Config().User) }

// HoldsUTF8 reports whether stored text has the same bytes as text on the wire.
func (c *Conn) HoldsUTF8() bool {
	return c.PgConn().ParameterStatus("server_encoding") == c.PgConn().ParameterStatus("client_encoding")
}

// Into has a query of a batch set rows.
func Into[T any](rows *[]T, scan pgx.RowToFunc[T]) func(pgx.Rows) error {
	return func(found pgx.Rows) (err error) {
		*rows, err = pgx.CollectRows(found, scan)
		return err
	}
}
