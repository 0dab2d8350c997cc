package main

import (
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
)

// progress is a bar on standard error. It shows only on a terminal, and only once the work has proved slow.
type progress struct {
	label   string
	total   int64
	started time.Time
	visible bool
	bar     *progressbar.ProgressBar
}

// progress starts a bar for total things, or a running count if total is not positive.
func (a *app) progress(label string, total int64) *progress {
	return &progress{label: label, total: total, started: time.Now(), visible: isTerminal(os.Stderr)}
}

// set says how many things are done.
func (p *progress) set(done int64) {
	if !p.visible || time.Since(p.started) < 200*time.Millisecond {
		return
	}
	if p.bar == nil {
		total := p.total
		if total <= 0 {
			total = -1
		}
		p.bar = progressbar.NewOptions64(total, progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetDescription(p.label),
			progressbar.OptionShowCount(), progressbar.OptionSetWidth(24), progressbar.OptionThrottle(100*time.Millisecond),
			progressbar.OptionSetSpinnerChangeInterval(0), progressbar.OptionClearOnFinish())
	}
	_ = p.bar.Set64(done) // the work matters, and the bar does not
}

// clear takes the bar off the screen. It returns at the next set.
func (p *progress) clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}
