//go:build unix

package main

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"terraform-provider-replication/internal/dev/rig"
)

// goal is a bound on a figure. The zero value is none.
type goal struct{ atLeast, atMost float64 }

type figure struct {
	name, unit string
	goal
	values []float64
}

func (b *bench) record(name, unit string, g goal, value float64) {
	i := slices.IndexFunc(b.figures, func(f *figure) bool { return f.name == name })
	if i < 0 {
		i, b.figures = len(b.figures), append(b.figures, &figure{name: name, unit: unit, goal: g})
	}
	b.figures[i].values = append(b.figures[i].values, value)
}

// faster records how many times faster we were than a peer in the same round.
func (b *bench) faster(name string, atLeast float64, ours, peer time.Duration) {
	fmt.Printf("  %s: %.2fs against %.2fs\n", name, ours.Seconds(), peer.Seconds())
	b.record(name, "x", goal{atLeast: atLeast}, peer.Seconds()/ours.Seconds())
}

// slower records our time as a multiple of another in the same round.
func (b *bench) slower(name string, atMost float64, ours, other time.Duration) {
	fmt.Printf("  %s: %.2fs against %.2fs\n", name, ours.Seconds(), other.Seconds())
	b.record(name, "x", goal{atMost: atMost}, ours.Seconds()/other.Seconds())
}

// memory records the peak of a command's largest process.
func (b *bench) memory(name string, result rig.Result) {
	usage, _ := result.State.SysUsage().(*syscall.Rusage)
	megabytes := float64(usage.Maxrss) / 1e3
	if runtime.GOOS == "darwin" {
		megabytes /= 1e3
	}
	b.record("Memory, "+name, " MB", goal{atMost: 256}, megabytes)
}

// timed settles the servers, then times work.
func (b *bench) timed(work func()) time.Duration {
	b.settle()
	started := time.Now()
	work()
	return time.Since(started)
}

// inTurn starts each round with another contender, so that none always finds the caches warm.
func inTurn(round int, contenders ...func()) {
	for i := range contenders {
		contenders[(round+i)%len(contenders)]()
	}
}

// print gives a table of all figures, and a chart of those that say how many times faster we were.
func (b *bench) print() {
	var chart strings.Builder
	fmt.Println("\n| Work | Median | Range | Target |\n|---|---|---|---|")
	for _, f := range b.figures {
		slices.Sort(f.values)
		n := len(f.values)
		median, target := (f.values[(n-1)/2]+f.values[n/2])/2, ""
		if f.atLeast > 0 {
			target = fmt.Sprintf("at least %.3g%s", f.atLeast, f.unit)
		} else if f.atMost > 0 {
			target = fmt.Sprintf("at most %.3g%s", f.atMost, f.unit)
		}
		if median < f.atLeast || f.atMost > 0 && median > f.atMost {
			target += ": **missed**"
		}
		fmt.Printf("| %s | %.3g%s | %.3g to %.3g | %s |\n", f.name, median, f.unit, f.values[0], f.values[n-1], target)
		if f.unit == "x" && f.atLeast > 0 {
			fmt.Fprintf(&chart, "%-72s %5.1fx %s\n", strings.ReplaceAll(f.name, "`", ""), median, strings.Repeat("█", min(int(4*median+0.5), 48)))
		}
	}
	fmt.Printf("\n```\n%s```\n", chart.String())
}
