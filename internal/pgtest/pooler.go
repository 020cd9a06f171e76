//go:build unix

package pgtest

import (
	"fmt"
	"os/exec"
	"path/filepath"
)

// Pooled starts a PgBouncer with a pool mode in front of the database, and returns a session through it.
func (db *DB) Pooled(t T, mode string) *DB {
	t.Helper()
	program, err := exec.LookPath("pgbouncer")
	Must(t, err)
	front := *db.Server
	front.Port, err = freePort()
	Must(t, err)
	path := filepath.Join(front.dir, fmt.Sprint("pgbouncer", front.Port))
	Must(t, front.put(path+".users", fmt.Appendf(nil, "%q %q\n", db.Role, Password)))
	Must(t, front.put(path+".ini", fmt.Appendf(nil, `[databases]
* = host=127.0.0.1 port=%d
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = scram-sha-256
auth_file = %s.users
pool_mode = %s
ignore_startup_parameters = bytea_output, extra_float_digits, intervalstyle
`, db.Server.Port, front.Port, path, mode)))
	pooler := front.command(program, path+".ini")
	Must(t, pooler.Start())
	t.Cleanup(func() {
		_ = pooler.Process.Kill()
		_ = pooler.Wait()
	})
	pooled := front.Connect(t, db.Role, db.Name)
	Eventually(t, "PgBouncer answers", func() bool { return pooled.Try("select") == nil })
	return pooled
}
