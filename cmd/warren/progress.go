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

	uncounted bool // what is set only turns the spinner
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
		options := []progressbar.Option{
			progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetDescription(p.label), progressbar.OptionSetWidth(24),
			progressbar.OptionThrottle(100 * time.Millisecond), progressbar.OptionSetSpinnerChangeInterval(0), progressbar.OptionClearOnFinish(),
		}
		if !p.uncounted {
			options = append(options, progressbar.OptionShowCount(), progressbar.OptionShowTotalBytes(total > 0))
		}
		p.bar = progressbar.NewOptions64(total, options...)
	}
	_ = p.bar.Set64(done) // the work matters, and the bar does not
}

// clear takes the bar off the screen. It returns at the next set.
func (p *progress) clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}

// follow keeps the bar at what measure reports, for as long as work runs.
func (p *progress) follow(measure func() int64, work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	var tick <-chan time.Time
	if p.visible {
		tick = time.Tick(200 * time.Millisecond)
	}
	defer p.clear()
	for {
		select {
		case err := <-done:
			return err
		case <-tick:
			p.set(measure())
		}
	}
}

// spin shows that work of an unknown length goes on.
func (a *app) spin(label string, work func() error) error {
	p := a.progress(label, 0)
	p.uncounted = true
	return p.follow(func() int64 { return time.Since(p.started).Milliseconds() }, work)
}
