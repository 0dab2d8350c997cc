// Package telemetry reports Warren's queues to Prometheus, and traces jobs with
// OpenTelemetry. Only a program that imports it links those libraries.
package telemetry

import (
	"cmp"
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/warren-queue/warren/jobs"
)

// scrapeTimeout is within the 10 s that Prometheus waits by default.
const scrapeTimeout = 8 * time.Second

// NewCollector returns a collector of every queue's counts and activity. It
// reads them from the database at each scrape, in the same time however many
// jobs there are. They cover all processes, so register it in only one.
func NewCollector(client *jobs.Client) prometheus.Collector { return collector{client} }

type collector struct{ client *jobs.Client }

// queue is what a scrape knows of one queue.
type queue struct {
	jobs.QueueStats
	jobs.Activity
}

type metric struct {
	desc  *prometheus.Desc
	typ   prometheus.ValueType
	value func(queue) float64
}

func gauge(name, help string, value func(queue) float64) metric {
	return metric{prometheus.NewDesc(name, help, []string{"queue"}, nil), prometheus.GaugeValue, value}
}

func counter(name, help string, value func(queue) float64) metric {
	m := gauge(name, help, value)
	m.typ = prometheus.CounterValue
	return m
}

var (
	jobsByState = prometheus.NewDesc("warren_jobs", "Jobs in each state.", []string{"queue", "state"}, nil)

	metrics = []metric{
		gauge("warren_oldest_ready_seconds", "How long the oldest ready job has waited; 0 if there is none.", oldestReady),
		gauge("warren_consumers", "Live workers and manual consumers.", func(q queue) float64 { return float64(q.Consumers) }),
		gauge("warren_unserved_jobs", "Ready jobs of kinds that no live consumer takes.", func(q queue) float64 { return float64(q.Unserved) }),
		gauge("warren_paused", "1 if the queue is paused, else 0.", paused),
		counter("warren_enqueued_total", "Jobs enqueued.", func(q queue) float64 { return float64(q.Enqueued) }),
		counter("warren_started_total", "Attempts started.", func(q queue) float64 { return float64(q.Started) }),
		counter("warren_done_total", "Jobs that succeeded.", func(q queue) float64 { return float64(q.Done) }),
		counter("warren_failed_total", "Attempts that failed, and jobs that expired.", func(q queue) float64 { return float64(q.Failed) }),
		counter("warren_wait_seconds_total", "Time from due to claimed, summed over the attempts started.", func(q queue) float64 { return q.WaitSeconds }),
	}
)

func oldestReady(q queue) float64 {
	if q.OldestReady.IsZero() {
		return 0
	}
	return max(time.Since(q.OldestReady).Seconds(), 0)
}

func paused(q queue) float64 {
	if q.Paused {
		return 1
	}
	return 0
}

func (collector) Describe(out chan<- *prometheus.Desc) {
	out <- jobsByState
	for _, m := range metrics {
		out <- m.desc
	}
}

func (c collector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	queues, statsErr := c.client.Stats(ctx)
	totals, totalsErr := c.client.Totals(ctx)
	if err := cmp.Or(statsErr, totalsErr); err != nil {
		out <- prometheus.NewInvalidMetric(jobsByState, err) // fails the scrape: zeros would look like empty queues
		return
	}
	for _, q := range queues {
		for _, state := range jobs.States() {
			out <- prometheus.MustNewConstMetric(jobsByState, prometheus.GaugeValue, float64(q.Counts[state]), q.Name, state.String())
		}
		for _, m := range metrics {
			out <- prometheus.MustNewConstMetric(m.desc, m.typ, m.value(queue{q, totals[q.Name]}), q.Name)
		}
	}
}
