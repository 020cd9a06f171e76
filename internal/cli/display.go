package cli

import (
	"io"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/progress"
)

const (
	// Work that is over sooner shows no bar.
	barDelay    = 300 * time.Millisecond
	logInterval = 2 * time.Second
)

// display is standard error: log lines, and below them progress bars if it is a terminal.
type display struct {
	out io.Writer

	mu   sync.Mutex
	bars *mpb.Progress
}

func newDisplay(out io.Writer) *display { return &display{out: out} }

func isTerminal(out io.Writer) bool {
	file, ok := out.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func (d *display) Write(line []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.bars != nil {
		return d.bars.Write(line)
	}
	return d.out.Write(line)
}

// clear ends the bars, whose tasks are all done.
func (d *display) clear() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.bars != nil {
		d.bars.Wait()
		d.bars = nil
	}
}

var logLines = progress.Lines(logInterval, func(line string) { slog.Info(line) })

// start is a progress.Reporter.
func (d *display) start(label string, total int64) progress.Task {
	if !isTerminal(d.out) {
		return logLines(label, total)
	}
	var bar *mpb.Bar
	return progress.Watch(barDelay, total, func(meter *progress.Meter) {
		if bar == nil {
			bar = d.add(pg.Printable(label), func(decor.Statistics) string { return meter.String() })
		}
		// The total is an estimate, and a bar that reached it would end.
		rows, total := meter.Read()
		bar.SetTotal(max(total, rows+1), false)
		bar.SetCurrent(min(rows, total))
	}, func() {
		if bar != nil {
			bar.Abort(true)
		}
	})
}

func (d *display) add(label string, describe decor.DecorFunc) *mpb.Bar {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.bars == nil {
		d.bars = mpb.New(mpb.WithOutput(d.out))
	}
	return d.bars.AddBar(0, mpb.BarWidth(24), mpb.PrependDecorators(decor.Name(label)), mpb.AppendDecorators(decor.Any(describe)))
}
