package worker

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/warren-queue/warren/internal/engine"
	"github.com/warren-queue/warren/internal/rules"
	"github.com/warren-queue/warren/jobs"
)

// Config sets up a Worker. The zero Config works.
type Config struct {
	// Concurrency is how many handlers run at once. The default is 16. With
	// several queues, no one of them takes every slot.
	Concurrency int
	// Prefetch is the most jobs that the worker holds unacked, up to 65,535. The
	// default is Concurrency; a smaller one caps Concurrency. A larger one is
	// faster for short jobs, and less fair to other workers.
	Prefetch int
	// MaxBytes stops claims while the payloads held add up to this much, or for
	// one of several queues to over half of it. The default is 128 MiB.
	MaxBytes int
	// Lease is how long the worker may be silent before others take its jobs.
	// The default is 30 s, and the least is 100 ms. It does not limit how long
	// a job runs, and a worker that dies is noticed much sooner.
	Lease time.Duration
	// Grace is how long a shutdown waits for running handlers before it ends
	// their contexts. The default is 30 s.
	Grace time.Duration
	// Name labels the worker in the dashboard.
	Name string
	// Logger is told of failures only. The default is slog.Default().
	Logger *slog.Logger
	// Middleware wraps every handler, the first outermost.
	Middleware []Middleware
}

const (
	defaultConcurrency = 16
	defaultMaxBytes    = 128 << 20
	defaultLease       = 30 * time.Second
	defaultGrace       = 30 * time.Second
	shortestLease      = 100 * time.Millisecond
)

// consumerConfig checks the settings that a pool and a manual consumer share, and fills in their defaults.
func (c Config) consumerConfig(ctx context.Context, client *jobs.Client) (engine.ConsumerConfig, error) {
	concurrency := cmp.Or(c.Concurrency, defaultConcurrency)
	config := engine.ConsumerConfig{
		Name: c.Name, Prefetch: cmp.Or(c.Prefetch, concurrency), MaxBytes: cmp.Or(c.MaxBytes, defaultMaxBytes),
		Lease: cmp.Or(c.Lease, defaultLease), Logger: cmp.Or(c.Logger, slog.Default()), Base: context.WithoutCancel(ctx),
	}
	config.Slots = min(concurrency, config.Prefetch)
	err := errors.Join(rules.NotNegative("concurrency", c.Concurrency), rules.NotNegative("prefetch", c.Prefetch), rules.NotNegative("the limit in bytes", c.MaxBytes),
		rules.NotNegative("the lease", c.Lease), rules.NotNegative("the grace period", c.Grace), rules.CheckKey("worker name", c.Name))
	switch {
	case err != nil:
	case client == nil:
		err = rules.Invalid("the client is nil")
	case config.Prefetch > rules.MaxPrefetch:
		err = rules.Invalid("concurrency and prefetch can be at most %d, not %d", rules.MaxPrefetch, config.Prefetch)
	case config.Lease < shortestLease:
		err = rules.Invalid("the lease is %v, and must be at least %v", config.Lease, shortestLease)
	}
	return config, err
}

// share fills in each queue's part of the slots and prefetch. Among several
// queues each leaves at least one of both, so that a hung queue stops no other.
func share(config *engine.ConsumerConfig) {
	slots, prefetch := config.Slots, config.Prefetch
	if len(config.Subscriptions) > 1 {
		slots, prefetch = max(slots-1, min(slots, 1)), max(prefetch-1, 1)
	}
	for i := range config.Subscriptions {
		s := &config.Subscriptions[i]
		s.Slots = min(cmp.Or(s.Slots, slots), slots)
		if s.Prefetch == 0 && config.Slots > 0 {
			s.Prefetch = config.Prefetch * s.Slots / config.Slots
		}
		s.Prefetch = min(cmp.Or(s.Prefetch, prefetch), prefetch)
		s.Slots = min(s.Slots, s.Prefetch)
	}
}
