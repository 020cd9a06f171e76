package pg

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
)

// Writes go in pieces, so that a slow link shows its progress.
const writePiece = 256 << 10

var errStalled = errors.New("the connection has stalled: nothing moves on it, and the server is not working on its statement. Check the network and any proxy. On a very slow link, raise connect_timeout in the URL")

// watchdog cuts a database's stalled connections. A proxy or a frozen server answers keepalives, and no
// timeout suits every statement, so it asks the server over a new connection whether a silent one is being worked on.
type watchdog struct {
	config *pgx.ConnConfig
	// refresh updates a copy of config before it is used.
	refresh func(*pgx.ConnConfig) error

	mu    sync.Mutex
	lines map[*line]bool
	// abandoned has the backends of connections that were cut. They hold their locks until they are ended.
	abandoned []backend
}

// backend names a server process.
type backend struct {
	pid int32
	// started is empty where the session has switched to a role that may not see what it does.
	started string
	// standby is when its server started, if that is a standby. One address may lead to several of those.
	standby string
}

// line is the traffic of one connection.
type line struct {
	net.Conn
	backend
	reads, writes, moves atomic.Int64
	// feeding says that the server has nothing to answer yet, because it waits for rows that we wait for too.
	feeding, cut atomic.Bool

	// The watchdog's own.
	seen   int64
	doubts int
}

func (l *line) during(calls *atomic.Int64, call func([]byte) (int, error), data []byte) (int, error) {
	calls.Add(1)
	n, err := call(data)
	calls.Add(-1)
	if l.moves.Add(1); err != nil && l.cut.Load() {
		err = errStalled
	}
	return n, err
}

func (l *line) Write(data []byte) (n int, err error) {
	for piece := range slices.Chunk(data, writePiece) {
		wrote, err := l.during(&l.writes, l.Conn.Write, piece)
		if n += wrote; err != nil {
			return n, err
		}
	}
	return n, nil
}

// awaited counts only the reads that someone waits for. The driver also reads ahead on idle connections.
type awaited struct {
	io.Reader
	line *line
}

func (a awaited) Read(data []byte) (int, error) {
	return a.line.during(&a.line.reads, a.Reader.Read, data)
}

const lineKey = "line"

// tap prepares the configuration of one connection for watch.
func tap(config *pgconn.Config) {
	var latest *line
	dial := config.DialFunc
	// Below TLS, since the driver must see that to bind the password exchange to it.
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		latest = &line{Conn: conn}
		return latest, nil
	}
	config.BuildFrontend = func(r io.Reader, w io.Writer) *pgproto3.Frontend { return pgproto3.NewFrontend(awaited{r, latest}, w) }
	config.AfterConnect = func(_ context.Context, conn *pgconn.PgConn) error {
		conn.CustomData()[lineKey] = latest
		return nil
	}
}

func lineOf(conn *pgx.Conn) *line { return conn.PgConn().CustomData()[lineKey].(*line) }

func (w *watchdog) watch(conn *pgx.Conn, b backend) {
	l, closed := lineOf(conn), conn.PgConn().CleanupDone()
	l.backend = b
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lines[l] = true
	go func() {
		<-closed
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.lines, l)
	}()
}

func (w *watchdog) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(w.config.ConnectTimeout):
			w.check(ctx)
		}
	}
}

// check cuts a line that is found stalled twice running, since an answer may have been on its way the first time.
func (w *watchdog) check(ctx context.Context) {
	w.mu.Lock()
	silent := slices.Collect(maps.Keys(w.lines))
	w.mu.Unlock()
	silent = slices.DeleteFunc(silent, func(l *line) bool {
		moves := l.moves.Load()
		if moves != l.seen || l.writes.Load() == 0 && (l.reads.Load() == 0 || l.feeding.Load()) {
			l.seen, l.doubts = moves, 0
			return true
		}
		return false
	})
	if len(silent)+len(w.abandoned) == 0 {
		return
	}
	conn, err := w.connect(ctx)
	if err == nil {
		defer conn.Close(ctx)
	} else if Code(err) != "" {
		return // a server that refuses us is alive
	}
	ctx, cancel := context.WithTimeout(ctx, w.config.ConnectTimeout)
	defer cancel()
	for _, l := range silent {
		if l.doubts++; conn != nil && !l.idle(ctx, conn) {
			l.doubts = 0
		}
		if l.doubts >= 2 && l.moves.Load() == l.seen {
			l.cut.Store(true)
			_ = l.Close()
			w.abandoned = append(w.abandoned, l.backend)
		}
	}
	w.abandoned = slices.DeleteFunc(w.abandoned, func(b backend) bool { return conn != nil && b.end(ctx, conn) })
}

func (w *watchdog) connect(ctx context.Context) (*pgx.Conn, error) {
	config := w.config.Copy()
	config.DefaultQueryExecMode = pgx.QueryExecModeExec
	if err := w.refresh(config); err != nil {
		return nil, err
	}
	return pgx.ConnectConfig(ctx, config)
}

const backendSQL = "from pg_catalog.pg_stat_activity where pid = $1::int4 and backend_start = nullif($2, '')::timestamptz"

// idle reports whether the backend is known to be gone, or to be waiting for us.
func (b backend) idle(ctx context.Context, conn *pgx.Conn) (idle bool) {
	err := conn.QueryRow(ctx, fmt.Sprintf(`select coalesce((select wait_event_type is not distinct from 'Client' %s),
		nullif($3, '')::timestamptz = pg_catalog.pg_postmaster_start_time(), true)`, backendSQL), b.pid, b.started, b.standby).Scan(&idle)
	return err == nil && idle && b.started != ""
}

// end reports whether the server has had its say.
func (b backend) end(ctx context.Context, conn *pgx.Conn) bool {
	_, err := conn.Exec(ctx, "select pg_catalog.pg_terminate_backend(pid) "+backendSQL, b.pid, b.started)
	return err == nil || Code(err) != ""
}
