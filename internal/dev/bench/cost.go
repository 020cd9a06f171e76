//go:build unix

package main

import (
	"runtime"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"terraform-provider-replication/internal/pgtest"
)

// cost is the time that work took, and the CPU time that it used in each place. client is the binary and Terraform.
type cost struct {
	time.Duration
	source, target, client time.Duration
}

func (c cost) plus(other cost) cost {
	return cost{c.Duration + other.Duration, c.source + other.source, c.target + other.target, c.client + other.client}
}

// timed settles the servers, then measures work.
func (b *bench) timed(work func()) cost {
	b.settle()
	return b.measure(work)
}

func (b *bench) measure(work func()) cost {
	source, target, client, started := b.serverCPU(b.Source), b.serverCPU(b.Target), b.clientCPU(), time.Now()
	work()
	return cost{time.Since(started), b.serverCPU(b.Source) - source, b.serverCPU(b.Target) - target, b.clientCPU() - client}
}

// clientCPU leaves out the servers, which are no children of ours.
func (b *bench) clientCPU() time.Duration {
	var usage syscall.Rusage
	pgtest.Must(b, syscall.Getrusage(syscall.RUSAGE_CHILDREN, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// serverCPU is that of all its processes, past and present. It is zero except on Linux.
func (b *bench) serverCPU(server *pgtest.Server) time.Duration {
	const tick = 10 * time.Millisecond
	if runtime.GOOS != "linux" {
		return 0
	}
	postmaster, err := server.PID()
	pgtest.Must(b, err)
	for {
		processes, _ := procfs.AllProcs()
		ended := func() int {
			process, _ := procfs.NewProc(postmaster)
			stat, _ := process.Stat()
			return stat.CUTime + stat.CSTime
		}
		before, living := ended(), 0
		for _, process := range processes {
			if stat, err := process.Stat(); err == nil && stat.PPID == postmaster {
				living += int(stat.UTime + stat.STime)
			}
		}
		// A process that ends meanwhile would count twice or not at all.
		if before == ended() {
			return time.Duration(before+living) * tick
		}
	}
}
