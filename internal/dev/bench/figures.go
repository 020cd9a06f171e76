//go:build unix

package main

import (
	"cmp"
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
	// chart says that it is how many times faster we were than a peer.
	chart   bool
	samples []sample
}

// sample is one round's value, and what our part of it cost if that was measured.
type sample struct {
	value float64
	ours  cost
}

func (b *bench) add(f figure, s sample) {
	i := slices.IndexFunc(b.figures, func(other *figure) bool { return other.name == f.name })
	if i < 0 {
		i, b.figures = len(b.figures), append(b.figures, &f)
	}
	b.figures[i].samples = append(b.figures[i].samples, s)
	fmt.Printf("%s %s: %.3g%s %s\n", time.Now().Format(time.TimeOnly), f.name, s.value, f.unit, s.profile())
}

func (b *bench) record(name, unit string, g goal, value float64) {
	b.add(figure{name: name, unit: unit, goal: g}, sample{value: value})
}

// faster records how many times faster we were than a peer in the same round.
func (b *bench) faster(name string, atLeast float64, ours, peer cost) {
	b.add(figure{name: name, unit: "x", goal: goal{atLeast: atLeast}, chart: atLeast > 0}, sample{peer.Seconds() / ours.Seconds(), ours})
}

// slower records our time as a multiple of another in the same round.
func (b *bench) slower(name string, atMost float64, ours, other cost) {
	b.add(figure{name: name, unit: "x", goal: goal{atMost: atMost}}, sample{ours.Seconds() / other.Seconds(), ours})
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

// inTurn starts each round with another contender, so that none always finds the caches warm.
func inTurn(round int, contenders ...func()) {
	for i := range contenders {
		contenders[(round+i)%len(contenders)]()
	}
}

func (s sample) profile() string {
	if c := s.ours; c.Duration > 0 {
		return fmt.Sprintf("| %.2f | %.2f, %.2f, %.2f", c.Seconds(), c.source.Seconds(), c.target.Seconds(), c.client.Seconds())
	}
	return "| |"
}

func (g goal) judge(value float64, unit string) (text string) {
	if g.atLeast > 0 {
		text = fmt.Sprintf("at least %.3g%s", g.atLeast, unit)
	} else if g.atMost > 0 {
		text = fmt.Sprintf("at most %.3g%s", g.atMost, unit)
	}
	if value < g.atLeast || g.atMost > 0 && value > g.atMost {
		text += ": **missed**"
	}
	return text
}

// print gives a table of all figures, each with the cost of its median round, and the chart.
func (b *bench) print() {
	var chart strings.Builder
	fmt.Println("\n| Work | Median | Range | Target | Seconds | CPU seconds: source, target, ours |\n|---|---|---|---|---|---|")
	for _, f := range b.figures {
		all := slices.SortedFunc(slices.Values(f.samples), func(a, b sample) int { return cmp.Compare(a.value, b.value) })
		n := len(all)
		median := (all[(n-1)/2].value + all[n/2].value) / 2
		fmt.Printf("| %s | %.3g%s | %.3g to %.3g | %s %s |\n", f.name, median, f.unit, all[0].value, all[n-1].value, f.judge(median, f.unit), all[n/2].profile())
		if f.chart {
			fmt.Fprintf(&chart, "%-66s %5.1fx %s\n", strings.ReplaceAll(f.name, "`", ""), median, strings.Repeat("█", min(int(4*median+0.5), 40)))
		}
	}
	fmt.Printf("\n```\n%s```\n", chart.String())
}
