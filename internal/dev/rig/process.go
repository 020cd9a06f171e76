//go:build unix

package rig

import (
	"errors"
	"os/exec"
	"strings"
	"sync"
	"syscall"

	"terraform-provider-replication/internal/pgtest"
)

// Process is a command that has been started, in a process group of its own.
type Process struct {
	t              pgtest.T
	command        *exec.Cmd
	stdout, stderr output
	ended          chan struct{}
	err            error
}

type output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(data)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// Start starts a command, which is killed at clean-up if it is still running.
func (r *Rig) Start(program string, args ...string) *Process {
	r.t.Helper()
	p := &Process{t: r.t, command: r.Command(program, args...), ended: make(chan struct{})}
	p.command.Stdout, p.command.Stderr, p.command.SysProcAttr = &p.stdout, &p.stderr, &syscall.SysProcAttr{Setpgid: true}
	pgtest.Must(r.t, p.command.Start())
	go func() {
		defer close(p.ended)
		p.err = p.command.Wait()
	}()
	r.t.Cleanup(func() {
		p.Signal(syscall.SIGKILL)
		<-p.ended
	})
	return p
}

// Signal signals the process and its children, as a terminal does.
func (p *Process) Signal(signal syscall.Signal) {
	if !p.Ended() {
		_ = syscall.Kill(-p.command.Process.Pid, signal)
	}
}

// Ended reports whether it has exited.
func (p *Process) Ended() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// Stdout is what it has printed so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr is what it has logged so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// Wait waits for its end.
func (p *Process) Wait() Result {
	p.t.Helper()
	<-p.ended
	if _, exited := errors.AsType[*exec.ExitError](p.err); !exited {
		pgtest.Must(p.t, p.err)
	}
	return Result{Stdout: p.Stdout(), Stderr: p.Stderr(), Code: p.command.ProcessState.ExitCode(), State: p.command.ProcessState}
}
