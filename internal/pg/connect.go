package pg

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/semaphore"
)

const (
	defaultConnections = 10
	// One operation may need two connections to its source and one to its target, and those can be one database.
	minConnections = 3
	connectTimeout = 10 * time.Second
)

// The parser's own message quotes its input, which may hold a password.
var errBadURL = errors.New(`its URL cannot be read. Write it as postgres://user:password@host:5432/dbname or as "host=... dbname=...", ` +
	`percent-encode any of @ / ? # % in the password, and check that the files it names exist`)

func (c Config) parse() (*pgx.ConnConfig, error) {
	config, err := pgx.ParseConfig(strings.TrimSpace(c.URL))
	// An unencoded password can spill into the host or database, which errors quote.
	if err != nil || strings.Contains(config.Host+config.Database, "@") {
		return nil, errBadURL
	}
	// Another scheme's URL reads as one keyword, which would leave us on the default server.
	for name := range config.RuntimeParams {
		if strings.ContainsAny(name, ":/@") {
			return nil, errBadURL
		}
	}
	if c.Password != "" {
		config.Password = c.Password
	}
	return config, nil
}

func (c Config) poolConfig() (*pgxpool.Config, error) {
	plain, err := c.parse()
	if err != nil {
		return nil, err
	}
	config, err := pgxpool.ParseConfig(strings.TrimSpace(c.URL))
	if err != nil {
		return nil, errBadURL
	}
	if plain.RuntimeParams["pool_max_conns"] == "" {
		config.MaxConns = defaultConnections
	}
	if config.MaxConns < minConnections {
		return nil, fmt.Errorf("pool_max_conns is %d. Raise it to at least %d", config.MaxConns, minConnections)
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = connectTimeout
	}
	if config.ConnConfig.RuntimeParams["application_name"] == "" {
		config.ConnConfig.RuntimeParams["application_name"] = "terraform-provider-replication"
	}
	config.PingTimeout = config.ConnConfig.ConnectTimeout
	// A server that vanished without a word must not hold a worker for the system's default of minutes.
	config.ConnConfig.DialFunc = (&net.Dialer{
		Timeout:         config.ConnConfig.ConnectTimeout,
		KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 10 * time.Second, Interval: 5 * time.Second, Count: 3},
	}).DialContext
	return config, nil
}

// refresh picks up a rotated password file.
func (c Config) refresh(next *pgx.ConnConfig) error {
	fresh, err := c.parse()
	if err == nil {
		next.Password = fresh.Password
	}
	return err
}

func (c Config) open(name string) (db *database, err error) {
	config, err := c.poolConfig()
	if err != nil {
		return nil, err
	}
	db = &database{name: name, permits: semaphore.NewWeighted(int64(config.MaxConns))}
	db.watchdog = &watchdog{config: config.ConnConfig.Copy(), refresh: c.refresh, lines: map[*line]bool{}}
	config.BeforeConnect = func(_ context.Context, next *pgx.ConnConfig) error {
		tap(&next.Config)
		return c.refresh(next)
	}
	config.AfterConnect = db.startSession
	if db.pool, err = pgxpool.NewWithConfig(context.Background(), config); err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	db.stopWatchdog = stop
	go db.watchdog.run(ctx)
	return db, nil
}

// Walsender opens a logical replication connection. The caller holds a lease for it.
func (d *Databases) Walsender(ctx context.Context, name string) (*pgconn.PgConn, error) {
	config, err := d.configs[name].poolConfig()
	if err != nil {
		return nil, err
	}
	config.ConnConfig.RuntimeParams["replication"] = "database"
	ctx, cancel := context.WithTimeout(ctx, 2*config.ConnConfig.ConnectTimeout)
	defer cancel()
	conn, err := pgconn.ConnectConfig(ctx, &config.ConnConfig.Config)
	if err == nil {
		if err = conn.Exec(ctx, sessionSQL).Close(); err != nil {
			_ = conn.Close(ctx)
		}
	}
	return conn, err
}

func connectError(name string, err error) error {
	if unfit, ok := errors.AsType[unfitError](err); ok {
		return fmt.Errorf("cannot use database %q: %w", name, unfit)
	}
	remedy := "Check its URL, and that the server is running and reachable"
	switch Code(err) {
	case pgerrcode.InvalidPassword:
		remedy = "Correct the user or password in the provider's databases, in " + EnvVar(name) + " or in the password file"
	case pgerrcode.InvalidAuthorizationSpecification:
		remedy = "Check that the role exists and that pg_hba.conf admits it"
	case pgerrcode.InvalidCatalogName:
		remedy = "Create the database, or correct its name in the URL"
	case pgerrcode.TooManyConnections:
		remedy = "Raise the server's connection limit, or lower pool_max_conns in the URL"
	}
	// The driver lists every attempt, with and without TLS. The server's own word says it best.
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok {
		err = answer
	}
	failure := fmt.Errorf("cannot connect to database %q: %w. %s", name, err, remedy)
	if pgerrcode.IsInvalidAuthorizationSpecification(Code(err)) {
		return failure
	}
	return &UnreachableError{Database: name, Err: failure}
}

// UnreachableError says that a database is down, absent or out of reach. Wrong credentials are another matter.
type UnreachableError struct {
	Database string
	Err      error
}

func (e *UnreachableError) Error() string { return e.Err.Error() }
func (e *UnreachableError) Unwrap() error { return e.Err }

// Unreachable reports whether err is an UnreachableError.
func Unreachable(err error) bool {
	_, ok := errors.AsType[*UnreachableError](err)
	return ok
}
