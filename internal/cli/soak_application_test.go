package cli_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgerrcode"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/pgtest"
)

// application writes a table for each method. Only an outage of its own server may fail it.
type application struct {
	t        *testing.T
	database string
	server   atomic.Pointer[pgtest.Server]
	// outages is odd during one. values never gives a number twice, even after a failover.
	outages, values, committed atomic.Int64
	quiet                      sync.RWMutex
	stop                       func()
}

func startApplication(t *testing.T, source *pgtest.DB) *application {
	t.Helper()
	a := &application{t: t, database: source.Name}
	a.server.Store(source.Server)
	for _, method := range soakMethods {
		source.Exec("create table t_" + method + " (id int primary key, v bigint not null, n int)")
	}
	ctx, cancel := context.WithCancel(t.Context())
	var writers sync.WaitGroup
	a.stop = func() { cancel(); writers.Wait() }
	t.Cleanup(a.stop)
	for i := range 3 {
		writers.Go(func() { a.write(ctx, i) })
	}
	return a
}

func (a *application) outage(during func()) {
	a.outages.Add(1)
	defer a.outages.Add(1)
	during()
}

func (a *application) connect() *pgtest.DB {
	return a.server.Load().Connect(a.t, "postgres", a.database)
}

// write keeps to keys of its own, so that no two writers wait for each other.
func (a *application) write(ctx context.Context, writer int) {
	random, db := rand.New(rand.NewPCG(pgtest.Seed(), uint64(writer+1))), a.connect()
	for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		key := func() int { return writer*1000 + random.IntN(100) }
		change := []string{
			fmt.Sprintf("insert into $t (id, v) select g, $v from generate_series(%d, %[1]d + 3) g on conflict (id) do update set v = excluded.v", key()),
			fmt.Sprintf("update $t set v = $v where id between %d and %[1]d + 2", key()),
			fmt.Sprintf("update $t set id = %d, v = $v where id = %d and not exists (select from $t where id = %[1]d)", key(), key()),
			fmt.Sprintf("delete from $t where id between %d and %[1]d + 1", key()),
		}[random.IntN(4)]
		steps, value := []string{"begin"}, fmt.Sprint(a.values.Add(1))
		for _, method := range soakMethods {
			steps = append(steps, "savepoint s", strings.NewReplacer("$t", "t_"+method, "$v", value).Replace(change))
		}
		end := []string{"commit", "commit", "commit", "select pg_sleep(0.1); commit", "rollback"}[random.IntN(5)]
		a.quiet.RLock()
		before := a.outages.Load()
		err := db.Try(strings.Join(append(steps, end), "; "))
		a.quiet.RUnlock()
		after := a.outages.Load()
		switch {
		case err == nil && end != "rollback":
			a.committed.Add(1)
		case err != nil && before%2 == 0 && before == after && db.Server == a.server.Load() && pg.Code(err) != "" && !pgerrcode.IsOperatorIntervention(pg.Code(err)):
			a.t.Errorf("an application's write failed: %v", err)
			return
		}
		if err != nil {
			db.Close()
			db = a.connect()
		}
	}
}

// alter gives up rather than hold up the writers, as a careful migration does.
func (a *application) alter(random *rand.Rand) {
	table, column := "t_"+soakMethods[random.IntN(len(soakMethods))], fmt.Sprint("c", random.IntN(3))
	statement := []string{
		"alter table $t add if not exists " + column + " text",
		"alter table $t drop if exists " + column,
		"alter table $t alter n type bigint using n::bigint + 0",
		"vacuum full $t",
		"reindex table $t",
		"truncate $t",
		"alter table $t disable trigger all; delete from $t where id % 10 = 0; alter table $t enable trigger all",
	}[random.IntN(7)]
	db := a.connect()
	defer db.Close()
	db.Exec("set lock_timeout = '500ms'")
	if err := db.Try(strings.ReplaceAll(statement, "$t", table)); !pg.Blocked(err) {
		pgtest.Must(a.t, err)
	}
}
