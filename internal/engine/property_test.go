package engine_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/pgtest"
	"terraform-provider-replication/internal/spec"
)

// writer makes random transactions on two tables, and always leaves both with the same rows.
type writer struct {
	db     *pgtest.DB
	random *rand.Rand
	name   string
	// linger makes a transaction outlast a sync.
	linger func()
}

func (w writer) statement() string {
	const keys = 60
	key, n := w.random.IntN(keys), w.random.IntN(1000)
	change := []string{
		fmt.Sprintf("insert into $t (id, n) values (%d, %d) on conflict (writer, id) do update set n = excluded.n", key, n),
		fmt.Sprintf("insert into $t (id, n) select g, %d from generate_series(%d, %[2]d + 5) g on conflict do nothing", n, key),
		fmt.Sprintf("update $t set n = n + 1 where id between %d and %[1]d + 4", key),
		fmt.Sprintf("update $t set id = %d where id = %d and not exists (select from $t where id = %[1]d)", w.random.IntN(keys), key),
		fmt.Sprintf("delete from $t where id between %d and %[1]d + 1", key),
	}[w.random.IntN(5)]
	// Writers have keys of their own, so that none waits for another's long transaction.
	return strings.ReplaceAll(change, "$t", "t_"+w.name) + "; " + strings.ReplaceAll(change, "$t", "u_"+w.name)
}

func (w writer) transaction() error {
	steps := []string{"begin"}
	for range 1 + w.random.IntN(4) {
		steps = append(steps, []string{"%s", "%s", "savepoint s; %s; release s", "savepoint s; %s; rollback to s", "savepoint s; %s"}[w.random.IntN(5)])
		steps[len(steps)-1] = fmt.Sprintf(steps[len(steps)-1], w.statement())
	}
	end := []string{"commit", "commit", "commit", "rollback"}[w.random.IntN(4)]
	if w.random.IntN(5) == 0 {
		id := pg.Literal(w.db.Name + w.name)
		steps, end = append(steps, "prepare transaction "+id), end+" prepared "+id
	}
	if err := w.db.Try(strings.Join(steps, "; ")); err != nil {
		return err
	}
	if w.random.IntN(6) == 0 {
		w.linger()
	}
	return w.db.Try(end)
}

// Whatever writers do, each sync shows one moment of the source, and the last leaves the tables equal.
func TestRandomWritersConverge(t *testing.T) {
	t.Parallel()
	seed := pgtest.Seed()
	for _, method := range spec.Methods {
		t.Run(fmt.Sprint(method, "/seed ", seed), func(t *testing.T) {
			t.Parallel()
			// Transactions that wait for a sync would stall the making of other tests' slots.
			w := privateWorld(t)
			for _, name := range []string{"t", "u"} {
				w.source.Exec("create table " + name + " (writer int, id int, n int, serial bigserial, added date default current_date, primary key (writer, id))")
				definition := table(name, method)
				switch method {
				case spec.ModifiedAt:
					definition = watermarked(name)
				case spec.AutoIncrement:
					definition.Cursor = "serial"
				case spec.AddDate:
					definition.Cursor = "added"
				}
				w.create(definition)
			}
			w.writeAndSync(seed, method)
			w.converge("t", "u")
			w.target.Want("select count(*) > 10 from t", "t")
		})
	}
}

func (w *world) writeAndSync(seed uint64, method spec.Method) {
	const writers, transactions = 3, 60
	var syncs, running atomic.Int64
	var group errgroup.Group
	running.Store(writers)
	for i := range writers {
		for _, name := range []string{"t", "u"} {
			w.source.Exec(fmt.Sprintf("create view %s_%d as select * from %[1]s where writer = %[2]d; alter view %[1]s_%[2]d alter writer set default %[2]d", name, i))
		}
		writer := writer{db: w.source.Session(), random: rand.New(rand.NewPCG(seed, uint64(i))), name: strconv.Itoa(i)}
		writer.linger = func() {
			for from := syncs.Load(); syncs.Load() < from+2 && w.t.Context().Err() == nil; {
				time.Sleep(time.Millisecond)
			}
		}
		group.Go(func() (err error) {
			defer running.Add(-1)
			for n := 0; n < transactions && err == nil; n++ {
				err = writer.transaction()
			}
			return err
		})
	}
	for ; running.Load() > 0; syncs.Add(1) {
		scheduled := syncs.Load()%3 != 0
		if scheduled {
			w.scheduled()
		} else {
			w.sync()
		}
		// Between rechecks a cursor leaves deleted rows behind.
		if !scheduled || !method.UsesCursor() {
			w.target.Want("(select writer, id, n from t except select writer, id, n from u) union all (select writer, id, n from u except select writer, id, n from t)", "")
		}
	}
	pgtest.Must(w.t, group.Wait())
}
