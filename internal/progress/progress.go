// Package progress is how long work tells a person or a log how far it is. It imports nothing of ours.
package progress

import (
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
)

// Task is one step of work, counted in rows.
type Task interface {
	// Add may be called from many goroutines.
	Add(rows int64)
	// Expect replaces the estimate of the total.
	Expect(total int64)
	Done()
}

// Reporter starts a task. total is an estimate, or 0 when there is none.
type Reporter func(label string, total int64) Task

// Lines reports each task by a line of text at every interval, so quick tasks say nothing.
func Lines(interval time.Duration, emit func(line string)) Reporter {
	return func(label string, total int64) Task {
		return Watch(interval, total, func(m *Meter) { emit(label + ": " + m.String()) }, func() {})
	}
}

// Meter is a task that keeps count.
type Meter struct {
	started       time.Time
	rows, total   atomic.Int64
	stop, stopped chan struct{}
}

// Watch starts a task that calls tick at every interval, and end when it is done.
func Watch(interval time.Duration, total int64, tick func(*Meter), end func()) *Meter {
	m := &Meter{started: time.Now(), stop: make(chan struct{}), stopped: make(chan struct{})}
	m.Expect(total)
	go func() {
		defer close(m.stopped)
		defer end()
		for {
			select {
			case <-m.stop:
				return
			case <-time.After(interval):
				tick(m)
			}
		}
	}()
	return m
}

// Add implements Task.
func (m *Meter) Add(rows int64) { m.rows.Add(rows) }

// Expect implements Task.
func (m *Meter) Expect(total int64) { m.total.Store(total) }

// Done implements Task.
func (m *Meter) Done() {
	close(m.stop)
	<-m.stopped
}

// Read returns the rows done and expected.
func (m *Meter) Read() (rows, total int64) { return m.rows.Load(), m.total.Load() }

func (m *Meter) String() string {
	return Describe(m.rows.Load(), m.total.Load(), time.Since(m.started))
}

// Describe words the rows done, their rate and the time left.
func Describe(rows, total int64, elapsed time.Duration) string {
	if rows == 0 {
		return elapsed.Round(time.Second).String() + " so far"
	}
	rate := float64(rows) / elapsed.Seconds()
	speed := " rows, " + humanize.Comma(int64(rate)) + " rows/s"
	if total <= rows {
		return humanize.Comma(rows) + speed
	}
	left := time.Duration(float64(total-rows) / rate * float64(time.Second))
	return humanize.Comma(rows) + " of about " + humanize.Comma(total) + speed + ", " + left.Round(time.Second).String() + " left"
}
