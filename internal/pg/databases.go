// Package pg owns connections, identifiers, row transport and DDL under lock_timeout.
// It imports nothing else of ours.
package pg

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/semaphore"
)

const envPrefix = "REPLICATION_DATABASE_"

// Config says how to reach one database.
type Config struct {
	URL string
	// Password overrides the one in URL or the password file.
	Password string
}

// Databases holds the named databases of a process. Each connects on first use.
type Databases struct {
	// Impatient has a database that took long to fail do so at once for a while, so that a plan of many tables waits once.
	Impatient bool
	configs   map[string]Config

	mu   sync.Mutex
	open map[string]*database
}

type database struct {
	name string
	pool *pgxpool.Pool
	// permits caps connections. The pool's own cap would hand them out one at a time,
	// and two operations that each hold half of what they need would wait for ever.
	permits *semaphore.Weighted

	watchdog     *watchdog
	stopWatchdog func()
	// sessionsPooled says that a pooler in front of it has been found to be in session mode.
	sessionsPooled atomic.Bool

	impatient bool
	down      atomic.Pointer[outage]
}

type outage struct {
	err   error
	until time.Time
}

func (db *database) acquire(ctx context.Context) (*pgxpool.Conn, error) {
	started := time.Now()
	if down := db.down.Load(); down != nil && started.Before(down.until) {
		return nil, down.err
	}
	conn, err := db.pool.Acquire(ctx)
	switch {
	case err == nil:
		return conn, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	}
	if err = connectError(db.name, err); db.impatient && time.Since(started) >= time.Second {
		db.down.Store(&outage{err, time.Now().Add(30 * time.Second)})
	}
	return nil, err
}

// NewDatabases combines the environment's databases with explicit ones, which win.
func NewDatabases(explicit map[string]Config) *Databases {
	d := &Databases{configs: map[string]Config{}, open: map[string]*database{}}
	for _, entry := range os.Environ() {
		key, url, _ := strings.Cut(entry, "=")
		if name, ok := strings.CutPrefix(key, envPrefix); ok && url != "" {
			d.configs[FoldDatabase(name)] = Config{URL: url}
		}
	}
	for name, config := range explicit {
		name = FoldDatabase(name)
		if config.URL == "" {
			config.URL = d.configs[name].URL
		}
		d.configs[name] = config
	}
	return d
}

// FoldDatabase returns the one spelling of a database name. It has to survive being
// part of an environment variable's name, so case and "-" or "_" make no difference.
func FoldDatabase(name string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), "-", "_")
}

// EnvVar names the environment variable that defines a database.
func EnvVar(name string) string { return envPrefix + strings.ToUpper(name) }

// Names lists the defined databases in order.
func (d *Databases) Names() []string { return slices.Sorted(maps.Keys(d.configs)) }

// Check fails if no database is defined, suggesting the usual names, or if a definition is malformed. It connects to nothing.
func (d *Databases) Check(source, target string) error {
	if len(d.configs) == 0 {
		return fmt.Errorf("no database is defined. Set %s and %s to their URLs", EnvVar(source), EnvVar(target))
	}
	for _, name := range d.Names() {
		if _, err := d.database(name); err != nil {
			return err
		}
	}
	return nil
}

// Pool returns a database's pool, for a library that takes its own connections, and the cap on it.
// The caller holds a lease for as many as the library will use.
func (d *Databases) Pool(name string) (pool *pgxpool.Pool, size int, err error) {
	db, err := d.database(name)
	if err != nil {
		return nil, 0, err
	}
	return db.pool, int(db.pool.Stat().MaxConns()), nil
}

// Close ends every connection. Leases must have been released.
func (d *Databases) Close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, db := range d.open {
		db.pool.Close()
		db.stopWatchdog()
	}
	clear(d.open)
}

func (d *Databases) database(name string) (*database, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if db, ok := d.open[name]; ok {
		return db, nil
	}
	config := d.configs[name]
	if config.URL == "" {
		return nil, fmt.Errorf("database %q is not defined. Set %s to its URL, or add it to the provider's databases", name, EnvVar(name))
	}
	db, err := config.open(name)
	if err != nil {
		return nil, fmt.Errorf("database %q: %w", name, err)
	}
	db.impatient, d.open[name] = d.Impatient, db
	return db, nil
}
