package pg

import (
	"context"
	_ "embed"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
)

const oldestServer = 140000

//go:embed session.sql
var sessionSQL string

// startSession leaves nothing on the server until it knows that the session is ours alone.
func (db *database) startSession(ctx context.Context, conn *pgx.Conn) error {
	ctx, cancel := context.WithTimeout(ctx, 3*conn.Config().ConnectTimeout)
	defer cancel()
	var version int
	var littleEndian bool
	var b backend
	// One message, which any pooler can pass on.
	results, err := conn.PgConn().Exec(ctx, `select pg_catalog.current_setting('server_version_num'), pg_catalog.hashtextextended('replication', 0) = -8559237337294703990,
		pg_catalog.pg_backend_pid()`).ReadAll()
	if err == nil {
		row := results[0].Rows[0]
		_, err = fmt.Sscan(fmt.Sprintf("%s %s %s", row[0], row[1], row[2]), &version, &littleEndian, &b.pid)
	}
	switch {
	case err != nil:
		return err
	case version < oldestServer:
		return unfitError{fmt.Errorf("it runs PostgreSQL %s. Use version 14 or later", conn.PgConn().ParameterStatus("server_version"))}
	case !littleEndian:
		return unfitError{errors.New("it hashes values differently from other servers, so its tables cannot be compared. Use a little-endian server")}
	case uint32(b.pid) != conn.PgConn().PID() && !db.sessionsPooled.Load():
		if err := db.checkPooler(ctx, conn); err != nil {
			return err
		}
	}
	results, err = conn.PgConn().Exec(ctx, sessionSQL+`; select backend_start, case when pg_is_in_recovery() then pg_postmaster_start_time() end
		from pg_stat_get_activity(pg_backend_pid())`).ReadAll()
	if err == nil {
		b.started, b.standby = string(results[1].Rows[0][0]), string(results[1].Rows[0][1])
		db.watchdog.watch(conn, b)
	}
	return err
}

// unfitError says that a server answers and cannot be used.
type unfitError struct{ error }

// checkPooler refuses a pooler that shares server sessions between clients: then two clients see one process, or one sees two.
func (db *database) checkPooler(ctx context.Context, conn *pgx.Conn) error {
	other, err := db.watchdog.connect(ctx)
	if err != nil {
		return err
	}
	defer other.Close(ctx)
	seen := map[*pgx.Conn]string{}
	for range 4 {
		for _, client := range []*pgx.Conn{conn, conn, other, conn, other, other} {
			results, err := client.PgConn().Exec(ctx, "select pg_catalog.pg_backend_pid()").ReadAll()
			if err != nil {
				return err
			}
			pid, before := string(results[0].Rows[0][0]), seen[client]
			if seen[client] = pid; before != "" && before != pid || seen[conn] == seen[other] {
				return unfitError{errors.New("it is behind a pooler in transaction mode, which would hand our locks and settings to other clients. Use the server's own address, or a pool in session mode")}
			}
		}
	}
	db.sessionsPooled.Store(true)
	return nil
}
