package dashboard

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/warren-queue/warren/internal/human"
	"github.com/warren-queue/warren/jobs"
)

// span is a stretch of time that the charts can show, a bar for each step.
type span struct {
	Name, Label  string
	length, step time.Duration
}

var spans = []span{
	{"15m", "15 minutes", 15 * time.Minute, time.Minute},
	{"1h", "Hour", time.Hour, time.Minute},
	{"1d", "Day", 24 * time.Hour, 20 * time.Minute},
}

func (s span) start(now time.Time) time.Time { return now.Truncate(s.step).Add(s.step - s.length) }

type charts struct {
	Span   span
	Spans  []span
	Charts []chart
}

// chart is drawn 100 high, with each bar 10 wide.
type chart struct {
	Title, Tone   string
	Figure, Gloss string
	Top           string // the value at the top edge
	Width         int
	Path          string
	Tips          string // each bar's time and value, separated by "|"
}

// charts draws a queue's history, or that of all queues for "".
func (v *visit) charts(queue string, backlog int64) (charts, error) {
	chosen := spans[1]
	if name := v.Param("range"); name != "" {
		i := slices.IndexFunc(spans, func(s span) bool { return s.Name == name })
		if i < 0 {
			return charts{}, invalid("unknown range %.64q: use 15m, 1h or 1d", name)
		}
		chosen = spans[i]
	}
	history, err := v.client.History(v.ctx, chosen.start(v.now), queue)
	minutes := history[queue]
	if v.Param("range") == "" && len(minutes) > 0 && !minutes[0].Minute.Before(spans[0].start(v.now)) {
		chosen = spans[0] // all that there is fits the closest view
	}
	return charts{Span: chosen, Spans: spans, Charts: chosen.draw(chosen.bars(minutes, backlog, v.now), backlog, v.now)}, err
}

// bar sums the minutes of one step, and has their highest backlog.
type bar struct {
	backlog, done, failed, started, waited float64
	seen                                   bool
}

func (b *bar) add(other bar) {
	b.backlog, b.seen = max(b.backlog, other.backlog), true
	b.done, b.failed = b.done+other.done, b.failed+other.failed
	b.started, b.waited = b.started+other.started, b.waited+other.waited
}

func (b bar) wait() float64 { return b.waited / max(b.started, 1) }

func (s span) bars(minutes []jobs.Activity, backlog int64, now time.Time) []bar {
	bars, start := make([]bar, s.length/s.step), s.start(now)
	for _, m := range minutes {
		i := min(max(int(m.Minute.Sub(start)/s.step), 0), len(bars)-1) // the database's clock may differ from ours
		bars[i].add(bar{backlog: float64(m.Backlog), done: float64(m.Done), failed: float64(m.Failed),
			started: float64(m.Started), waited: m.WaitSeconds})
	}
	bars[len(bars)-1].add(bar{backlog: float64(backlog)})
	// Nothing is recorded while no process runs. The backlog was then at least the lower of its neighbours.
	last := -1
	for i := range bars {
		if !bars[i].seen {
			continue
		}
		for gap := last + 1; last >= 0 && gap < i; gap++ {
			bars[gap].backlog = min(bars[last].backlog, bars[i].backlog)
		}
		last = i
	}
	return bars
}

func (s span) draw(bars []bar, backlog int64, now time.Time) []chart {
	var all bar
	for _, b := range bars {
		all.add(b)
	}
	all.backlog = float64(backlog)
	count := func(n float64) string { return humanize.Comma(int64(n)) }
	wait := func(n float64) string { return human.Roughly(time.Duration(n * float64(time.Second))) }
	plot := func(title, tone, gloss string, value func(bar) float64, format func(float64) string) chart {
		var top float64
		for _, b := range bars {
			top = max(top, value(b))
		}
		var path strings.Builder
		tips := make([]string, len(bars))
		for i, b := range bars {
			if n := value(b); n > 0 {
				fmt.Fprintf(&path, "M%d 100v-%dh8V100z", 10*i+1, int(math.Ceil(100*n/top)))
			}
			tips[i] = s.start(now).Add(time.Duration(i)*s.step).UTC().Format("15:04 UTC: ") + format(value(b))
		}
		return chart{Title: title, Tone: tone, Figure: format(value(all)), Gloss: gloss, Top: format(top),
			Width: 10 * len(bars), Path: path.String(), Tips: strings.Join(tips, "|")}
	}
	return []chart{
		plot("Backlog", "ready", "ready or blocked now", func(b bar) float64 { return b.backlog }, count),
		plot("Throughput", "done", "jobs done", func(b bar) float64 { return b.done }, count),
		plot("Failures", "dead", "attempts failed", func(b bar) float64 { return b.failed }, count),
		plot("Wait", "scheduled", "on average", bar.wait, wait),
	}
}
