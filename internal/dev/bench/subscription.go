//go:build unix

package main

import (
	"fmt"
	"time"

	"terraform-provider-replication/internal/pgtest"
)

// subscription is the peer: built-in logical replication of table t.
type subscription struct{ source, target *pgtest.DB }

// subscribe returns a subscription that is not yet running.
func (b *bench) subscribe(source *pgtest.DB, binary bool) subscription {
	s := subscription{source, b.Target.Database(b)}
	source.Exec("create publication " + s.target.Name + " for table t")
	s.target.Exec(createTable)
	s.target.Exec(fmt.Sprintf("create subscription %s connection '%s' publication %[1]s with (enabled = false, binary = %[3]t)", s.target.Name, source.URL(), binary))
	return s
}

// runUntil times the subscription from its worker's start, which leaves out the launcher's delay, until done is true.
func (b *bench) runUntil(s subscription, done string) time.Duration {
	b.settle()
	const workers = "select count(pid) > 0 from pg_stat_subscription where subname = current_database()"
	s.target.Exec("alter subscription " + s.target.Name + " enable")
	s.target.Await(workers, "t")
	started := time.Now()
	for s.target.Text(done) != "t" {
		time.Sleep(20 * time.Millisecond)
	}
	took := time.Since(started)
	s.target.Exec("alter subscription " + s.target.Name + " disable")
	s.target.Await(workers, "f")
	return took
}

func (b *bench) load(s subscription) time.Duration {
	return b.runUntil(s, "select bool_and(srsubstate in ('s', 'r')) from pg_subscription_rel")
}

// drain times the subscription until the source's last commit has arrived.
func (b *bench) drain(s subscription) time.Duration {
	mark := s.source.Text("update t set account = account + 1 where id = 1 returning account")
	return b.runUntil(s, "select account = "+mark+" from t where id = 1")
}

func (b *bench) unsubscribe(s subscription, checksum string) {
	s.target.WantChecksum("t", checksum)
	s.target.Exec("drop subscription " + s.target.Name)
	s.source.Exec("drop publication " + s.target.Name)
	b.drop(s.target)
}
