//go:build unix

package pgtest

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// T is the part of testing.TB that helpers need, so that the benchmarks can use them too.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// Must fails t on an error.
func Must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// Eventually waits for a condition, and fails t if a minute does not bring it.
func Eventually(t T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// DB is one session in a database. A statement that fails ends the test.
type DB struct {
	Server     *Server
	Name, Role string

	t    T
	conn *pgconn.PgConn
}

var serial atomic.Int64

// Database creates a database, with options for CREATE DATABASE, and connects as the superuser.
func (s *Server) Database(t T, options ...string) *DB {
	t.Helper()
	name := fmt.Sprint("db", serial.Add(1))
	admin := s.Connect(t, "postgres", "postgres")
	admin.Exec("create database " + name + " " + strings.Join(options, " "))
	admin.Close()
	return s.Connect(t, "postgres", name)
}

// Connect opens a session on first use.
func (s *Server) Connect(t T, role, database string) *DB {
	db := &DB{Server: s, Name: database, Role: role, t: t}
	t.Cleanup(db.Close)
	return db
}

// Session opens another session like this one.
func (db *DB) Session() *DB { return db.Server.Connect(db.t, db.Role, db.Name) }

// NewRole creates a role that may only log in, and returns a session of it.
func (db *DB) NewRole() *DB {
	db.t.Helper()
	role := fmt.Sprint("role", serial.Add(1))
	db.Exec(fmt.Sprintf("create role %s login password '%s'", role, Password))
	return db.Server.Connect(db.t, role, db.Name)
}

// URL reaches the database as the session's role.
func (db *DB) URL() string { return db.Server.URL(db.Role, db.Name) }

// Close ends the session. Using it again opens a new one.
func (db *DB) Close() {
	if db.conn != nil {
		_ = db.conn.Close(context.Background())
		db.conn = nil
	}
}

func (db *DB) run(sql string) (results []*pgconn.Result, err error) {
	if db.conn == nil || db.conn.IsClosed() {
		if db.conn, err = pgconn.Connect(context.Background(), db.URL()+"&timezone=UTC&datestyle=iso&client_encoding=UTF8&bytea_output=hex&extra_float_digits=3&intervalstyle=postgres"); err != nil {
			return nil, err
		}
	}
	return db.conn.Exec(context.Background(), sql).ReadAll()
}

// Try runs statements and returns their error.
func (db *DB) Try(sql string) error {
	_, err := db.run(sql)
	return err
}

// Exec runs statements.
func (db *DB) Exec(sql string) {
	db.t.Helper()
	db.Text(sql)
}

// Text returns the last statement's result: values joined by commas, rows by spaces, NULL as nothing.
func (db *DB) Text(sql string) string {
	db.t.Helper()
	results, err := db.run(sql)
	if err != nil {
		db.t.Fatalf("%s: %v", sql, err)
	}
	if len(results) == 0 {
		return ""
	}
	var rows []string
	for _, row := range results[len(results)-1].Rows {
		rows = append(rows, string(bytes.Join(row, []byte(","))))
	}
	return strings.Join(rows, " ")
}

// Want fails unless Text is want.
func (db *DB) Want(sql, want string) {
	db.t.Helper()
	if got := db.Text(sql); got != want {
		db.t.Fatalf("%s\n got: %s\nwant: %s", sql, got, want)
	}
}

// Await waits until Text is want.
func (db *DB) Await(sql, want string) {
	db.t.Helper()
	Eventually(db.t, sql+" gives "+want, func() bool { return db.Text(sql) == want })
}

// Checksum digests a table's rows by their text, a way that the product does not use.
func (db *DB) Checksum(table string) string {
	db.t.Helper()
	return db.Text(checksumSQL(table))
}

func checksumSQL(table string) string {
	return "select count(*), sum(hashtextextended(whole_row::text collate \"C\", 0)) from (select * from " + table + ") whole_row"
}

// WantChecksum fails unless Checksum is want.
func (db *DB) WantChecksum(table, want string) {
	db.t.Helper()
	db.Want(checksumSQL(table), want)
}

// WantEqual fails unless each table has the same rows as on source.
func (db *DB) WantEqual(source *DB, tables ...string) {
	db.t.Helper()
	for _, table := range tables {
		if got, want := db.Checksum(table), source.Checksum(table); got != want {
			sample := "select left(whole_row::text, 80) from (select * from " + table + ") whole_row order by 1 limit 20"
			db.t.Fatalf("%s differs\n got: %s: %s\nwant: %s: %s", table, got, db.Text(sample), want, source.Text(sample))
		}
	}
}

// WantNothingOfOurs fails if the provider has left anything in the database.
func (db *DB) WantNothingOfOurs() {
	db.t.Helper()
	db.Want(`select nspname from pg_namespace where nspname = 'replication'
		union all select tgname from pg_trigger where tgname like 'replication%'
		union all select relname from pg_class where relname like 'replication%'
		union all select pubname from pg_publication where pubname like 'replication%'
		union all select slot_name from pg_replication_slots where database = current_database() and slot_name like 'replication%'`, "")
}

// Script runs a file through psql.
func (db *DB) Script(path string) {
	db.t.Helper()
	output, err := exec.CommandContext(context.Background(), db.Server.Tool("psql"), "-Xq", "-v", "ON_ERROR_STOP=1", "-f", path, db.URL()).CombinedOutput()
	if err != nil {
		db.t.Fatalf("%s: %v\n%s", path, err, output)
	}
}
