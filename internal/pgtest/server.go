//go:build unix

// Package pgtest runs throwaway PostgreSQL servers on loopback, for tests, the demo and the benchmarks.
// It imports nothing of ours.
package pgtest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// Password is that of every role. Servers ask for it, since anyone on the machine can reach them.
var Password = "pw" + strings.ToLower(rand.Text())

// Server is a running PostgreSQL server whose superuser is postgres.
type Server struct {
	Port int

	bin, dir string
	owner    *syscall.Credential
	watchdog *exec.Cmd
	leash    io.Closer
}

// Options says what server to start.
type Options struct {
	// Bin is the directory of initdb. By default it is found on the PATH.
	Bin string
	// Settings are lines of postgresql.conf.
	Settings []string
}

// Fast gives up durability, which tests do not need.
var Fast = []string{"fsync = off", "full_page_writes = off", "max_connections = 400", "shared_buffers = 64MB"}

// Logical allows the cdc method and prepared transactions.
var Logical = []string{"wal_level = logical", "max_slot_wal_keep_size = 20GB", "max_replication_slots = 64", "max_prepared_transactions = 32"}

// Start makes a new cluster and starts it. It ends with Close, or when this process does.
func Start(options Options) (*Server, error) {
	return create(options, func(s *Server) error {
		passwordFile := filepath.Join(s.dir, "password")
		if err := os.WriteFile(passwordFile, []byte(Password), 0o644); err != nil {
			return err
		}
		return s.run("initdb", "-D", s.data(), "-U", "postgres", "-A", "scram-sha-256", "--pwfile", passwordFile, "-E", "UTF8", "--locale", "C", "--no-sync")
	})
}

// Clone starts a copy of the server as it is now: a standby that follows it, or else a restored backup.
func (s *Server) Clone(standby bool) (*Server, error) {
	return create(Options{Bin: s.bin}, func(clone *Server) error {
		args := []string{"-D", clone.data(), "-d", s.URL("postgres", "postgres"), "--checkpoint=fast", "--no-sync"}
		if standby {
			args = append(args, "--write-recovery-conf")
		}
		return clone.run("pg_basebackup", args...)
	})
}

func create(options Options, fill func(*Server) error) (s *Server, err error) {
	s = &Server{bin: options.Bin}
	if s.bin == "" {
		initdb, err := exec.LookPath("initdb")
		if err != nil {
			return nil, errors.New("initdb is not on the PATH. Use the make targets, which find or install PostgreSQL")
		}
		if initdb, err = filepath.EvalSymlinks(initdb); err != nil {
			return nil, err
		}
		s.bin = filepath.Dir(initdb)
	}
	if err := s.makeDir(); err != nil {
		return nil, err
	}
	if err = fill(s); err == nil {
		err = s.configure(options.Settings)
	}
	if err == nil {
		err = s.Start()
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Server) makeDir() (err error) {
	if s.dir, err = os.MkdirTemp("", "replication-pg-"); err != nil {
		return err
	}
	// PostgreSQL refuses to run as root.
	if os.Geteuid() == 0 {
		nobody, err := user.Lookup("nobody")
		if err != nil {
			return err
		}
		uid, _ := strconv.Atoi(nobody.Uid)
		gid, _ := strconv.Atoi(nobody.Gid)
		s.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
		if err := os.Chown(s.dir, uid, gid); err != nil {
			return err
		}
	}
	// The pipe closes however this process ends, and the shell then clears up.
	s.watchdog = s.command("/bin/sh", "-c", `read -r _; "$0" stop -D "$1/data" -m immediate; rm -rf "$1"`, s.Tool("pg_ctl"), s.dir)
	if s.leash, err = s.watchdog.StdinPipe(); err != nil {
		return err
	}
	return s.watchdog.Start()
}

func (s *Server) configure(settings []string) (err error) {
	if s.Port, err = freePort(); err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(s.data(), "postgresql.conf"), os.O_APPEND|os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(file, "listen_addresses = '127.0.0.1'\nunix_socket_directories = ''\nport = %d\n%s\n", s.Port, strings.Join(settings, "\n"))
	return errors.Join(err, file.Close())
}

// freePort stays below the ports that the system hands out, so that no connection takes it while its server is down.
func freePort() (port int, err error) {
	for range 100 {
		port = 10000 + mathrand.IntN(22000)
		var listener net.Listener
		if listener, err = new(net.ListenConfig).Listen(context.Background(), "tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			return port, listener.Close()
		}
	}
	return 0, err
}

// put writes a file that only the server may read.
func (s *Server) put(path string, content []byte) error {
	if err := os.WriteFile(path, content, 0o600); err != nil || s.owner == nil {
		return err
	}
	return os.Chown(path, int(s.owner.Uid), int(s.owner.Gid))
}

// Secure restarts the server with TLS.
func (s *Server) Secure(certificate, key []byte) error {
	return errors.Join(s.Crash(), s.put(filepath.Join(s.data(), "server.crt"), certificate), s.put(filepath.Join(s.data(), "server.key"), key),
		s.configure([]string{"ssl = on"}), s.Start())
}

func (s *Server) data() string { return filepath.Join(s.dir, "data") }

// Dir is a directory that the server may write.
func (s *Server) Dir() string { return s.dir }

// PID is the id of its first process.
func (s *Server) PID() (pid int, err error) {
	text, err := os.ReadFile(filepath.Join(s.data(), "postmaster.pid"))
	if err == nil {
		_, err = fmt.Sscan(string(text), &pid)
	}
	return pid, err
}

// Tool is the path of one of the server's programs, such as psql.
func (s *Server) Tool(name string) string { return filepath.Join(s.bin, name) }

func (s *Server) command(path string, args ...string) *exec.Cmd {
	command := exec.CommandContext(context.Background(), path, args...)
	command.Dir = "/"
	command.Env = []string{"PATH=/usr/bin:/bin", "LC_ALL=C"}
	// Its own process group keeps Ctrl-C from reaching it.
	command.SysProcAttr = &syscall.SysProcAttr{Credential: s.owner, Setpgid: true}
	return command
}

func (s *Server) run(tool string, args ...string) error {
	output, err := s.command(s.Tool(tool), args...).CombinedOutput()
	if err != nil {
		return fmt.Errorf("%s: %w\n%s\n%s", tool, err, output, s.Log())
	}
	return nil
}

// Log is what the server has logged.
func (s *Server) Log() string {
	log, _ := os.ReadFile(filepath.Join(s.dir, "log"))
	return string(log)
}

// Start starts a server that was stopped.
func (s *Server) Start() error {
	return s.run("pg_ctl", "start", "-w", "-D", s.data(), "-l", filepath.Join(s.dir, "log"))
}

// Crash stops the server without a checkpoint.
func (s *Server) Crash() error {
	return s.run("pg_ctl", "stop", "-w", "-D", s.data(), "-m", "immediate")
}

// Promote turns a standby into a primary.
func (s *Server) Promote() error { return s.run("pg_ctl", "promote", "-w", "-D", s.data()) }

// Close stops the server and deletes its files.
func (s *Server) Close() {
	_ = s.leash.Close()
	_ = s.watchdog.Wait()
}

// URL reaches a database as a role.
func (s *Server) URL(role, database string) string {
	return fmt.Sprintf("postgres://%s:%s@127.0.0.1:%d/%s?sslmode=disable", role, Password, s.Port, database)
}
