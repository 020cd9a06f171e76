//go:build unix

package rig

import (
	"fmt"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
)

// Program is a pgtest.T for code that is not a test.
type Program struct {
	mu       sync.Mutex
	cleanups []func()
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
	p.mu.Lock() // never released: the first to exit cleans up
	for _, cleanup := range slices.Backward(p.cleanups) {
		cleanup()
	}
	os.Exit(code)
}
