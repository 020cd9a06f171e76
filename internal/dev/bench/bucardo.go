//go:build unix

package main

import (
	"fmt"
	"os/exec"
	"strings"

	"terraform-provider-replication/internal/pgtest"
)

// bucardo is the peer that uses triggers.
type bucardo struct {
	source, target *pgtest.DB
	kick, stop     func()
}

// bucardo returns nil unless the program is installed, and the servers have PL/Perl for it.
func (b *bench) bucardo() *bucardo {
	admin := b.Source.Connect(b, "postgres", "postgres")
	if _, err := exec.LookPath("bucardo"); err != nil || admin.Text("select count(*) from pg_available_extensions where name = 'plperlu'") == "0" {
		return nil
	}
	peer := &bucardo{source: b.source()}
	r := b.plainCopy(peer.source)
	peer.target = r.target
	admin.Exec("create role bucardo superuser login password '" + pgtest.Password + "'")
	admin.Exec("create database bucardo owner bucardo")
	r.Env = append(r.Env, "PGPASSWORD="+pgtest.Password)
	r.Write(".bucardorc", fmt.Sprintf("dbhost = 127.0.0.1\ndbport = %d\ndbuser = bucardo\ndbname = bucardo\ndbpass = %s\npiddir = %s\nlogdest = %[3]s\n", b.Source.Port, pgtest.Password, r.Dir))
	run := func(args ...string) { r.Must("bucardo", args...) }
	run("install", "--batch")
	for name, db := range map[string]*pgtest.DB{"a": peer.source, "b": peer.target} {
		run("add", "db", name, "dbname="+db.Name, "host=127.0.0.1", fmt.Sprint("port=", db.Server.Port), "user=postgres", "pass="+pgtest.Password)
	}
	run("set", "piddir="+r.Dir, "reason_file="+r.Dir+"/reason", "warning_file="+r.Dir+"/warnings")
	run("add", "sync", "s", "dbs=a:source,b:target", "tables=public.t", "autokick=0")
	run("start")
	peer.kick, peer.stop = func() { run("kick", "s", "0") }, func() { r.Run("bucardo", "stop") }
	b.Cleanup(peer.stop)
	pgtest.Eventually(b, "Bucardo answers", func() bool { return strings.Contains(r.Run("bucardo", "kick", "s", "5").Stdout, "DONE") })
	return peer
}
