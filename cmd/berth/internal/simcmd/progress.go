package simcmd

import (
	"fmt"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// A run shows nothing until it has proved long. Without a terminal, as in CI, it then writes a line now and again.
const (
	barAfter  = 500 * time.Millisecond
	lineEvery = 10 * time.Second
	barSteps  = 1000
)

// progress tells of a long run on standard error.
type progress struct {
	doing    string
	terminal bool
	since    time.Time
	bar      *progressbar.ProgressBar
}

func newProgress(doing string) *progress {
	return &progress{doing: doing, terminal: term.IsTerminal(int(os.Stderr.Fd())), since: time.Now()}
}

func (p *progress) show(done float64) {
	// Tasks may run on after the last object, so it is never quite full.
	done = min(done, 0.99)
	switch waited := time.Since(p.since); {
	case p.bar != nil:
		_ = p.bar.Set(int(done * barSteps))
	case p.terminal && waited > barAfter:
		p.bar = progressbar.NewOptions(barSteps,
			progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetDescription(p.doing), progressbar.OptionThrottle(100*time.Millisecond))
	case waited > lineEvery:
		fmt.Fprintf(os.Stderr, "%s: %.0f%%\n", p.doing, 100*done)
		p.since = time.Now()
	}
}

func (p *progress) clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}
