//go:build unix

package main

import (
	"fmt"
	"strings"
	"time"

	"terraform-provider-replication/internal/pgtest"
)

// subscription is the peer: built-in logical replication.
type subscription struct {
	source, target *pgtest.DB
	shape          shape
}

// subscribe returns a subscription that is not yet running.
func (b *bench) subscribe(source *pgtest.DB, of shape, binary bool) subscription {
	s := subscription{source, b.Target.Database(b), of}
	source.Exec("create publication " + s.target.Name + " for table " + strings.Join(of.tables(), ", "))
	s.target.Exec(of.create)
	s.target.Exec(fmt.Sprintf("create subscription %s connection '%s' publication %[1]s with (enabled = false, binary = %[3]t)", s.target.Name, b.reach(source, of), binary))
	return s
}

// runUntil times the subscription from its worker's start, which leaves out the launcher's delay, until done is true.
func (b *bench) runUntil(s subscription, done string) cost {
	b.settle()
	s.target.Exec("alter subscription " + s.target.Name + " enable")
	// It may have started a moment before we saw it.
	var age string
	pgtest.Eventually(b, "the subscription's worker runs", func() bool {
		age = s.target.Text("select extract(epoch from clock_timestamp() - min(backend_start)) || 's' from pg_stat_subscription join pg_stat_activity using (pid)")
		return age != ""
	})
	early, err := time.ParseDuration(age)
	pgtest.Must(b, err)
	took := b.measure(func() {
		for started := time.Now(); s.target.Text(done) != "t"; time.Sleep(20 * time.Millisecond) {
			if time.Since(started) > 10*time.Minute {
				b.Fatalf("the subscription is stuck:\n%s", b.Target.Log())
			}
		}
	})
	s.target.Exec("alter subscription " + s.target.Name + " disable")
	s.target.Await("select count(pid) from pg_stat_subscription where subname = current_database()", "0")
	return took.plus(cost{Duration: early})
}

func (b *bench) load(s subscription) cost {
	return b.runUntil(s, "select bool_and(srsubstate in ('s', 'r')) from pg_subscription_rel")
}

// drain times the subscription until the source's last commit has arrived.
func (b *bench) drain(s subscription) cost {
	return b.runUntil(s, s.shape.mark(s.source))
}

func (b *bench) unsubscribe(s subscription, checksum string) {
	s.target.WantChecksum("t", checksum)
	s.target.Exec("drop subscription " + s.target.Name)
	s.source.Exec("drop publication " + s.target.Name)
	b.drop(s.target)
}
