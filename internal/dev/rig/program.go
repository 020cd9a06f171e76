//go:build unix

package rig

import (
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
)

// Program is a pgtest.T for code that is not a test.
type Program struct {
	mu       sync.Mutex
	cleanups []func()
	exiting  atomic.Bool
}

// Main runs a program and exits, cleaning up after its end, a failure or a signal.
func Main(run func(*Program) (exitCode int)) {
	p := &Program{}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() { p.Fatalf("%v", <-signals) }()
	p.exit(run(p))
}

// Helper implements pgtest.T.
func (p *Program) Helper() {}

// Fatalf implements pgtest.T.
func (p *Program) Fatalf(format string, args ...any) {
	fmt.Fprintf(os.Stderr, format+"\n", args...)
	p.exit(1)
}

// Cleanup implements pgtest.T.
func (p *Program) Cleanup(cleanup func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cleanups = append(p.cleanups, cleanup)
}

func (p *Program) exit(code int) {
	if p.exiting.Swap(true) {
		runtime.Goexit() // the first to exit cleans up
	}
	p.cleanUp()
	os.Exit(code)
}

// cleanUp lets a cleanup fail or add another, as a test's may.
func (p *Program) cleanUp() {
	for {
		p.mu.Lock()
		last := len(p.cleanups) - 1
		if last < 0 {
			p.mu.Unlock()
			return
		}
		cleanup := p.cleanups[last]
		p.cleanups = p.cleanups[:last]
		p.mu.Unlock()
		var running sync.WaitGroup
		running.Go(cleanup)
		running.Wait()
	}
}
