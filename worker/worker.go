// Package worker runs jobs.
//
// A [Worker] is a pool: it claims jobs under leases, calls the handler for
// each, and acks or retries by what that returns.
//
//	w := worker.New(client, worker.Config{})
//	worker.Handle(w, welcome, func(ctx context.Context, job *jobs.Job[Email]) error {
//		return send(ctx, job.Args.To)
//	})
//	err := w.Run(ctx)
//
// [Consume] gives the same deliveries to code that acks them itself. Any number
// of either may share a queue, in one process or many.
package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/warren-queue/warren/internal/engine"
	"github.com/warren-queue/warren/jobs"
)

// The causes with which a handler's context ends, besides jobs.ErrCancelled. See context.Cause.
var (
	// ErrShutdown means that the grace period is over. During a shutdown a
	// handler may also return it early, to give its job back with the attempt refunded.
	ErrShutdown = engine.ErrShutdown
	// ErrTimeout means that the job ran past its timeout.
	ErrTimeout = errors.New("the job timed out")
	// ErrLeaseLost means that the job was taken from this worker, which can no longer change it.
	ErrLeaseLost = engine.ErrLeaseLost
)

// Worker is a pool of goroutines that run jobs.
type Worker struct {
	client *jobs.Client
	config Config

	mu     sync.Mutex
	routes []route
	abort  context.CancelFunc // set while it runs
}

// New returns a worker with no handlers. Run reports any mistake in config.
func New(client *jobs.Client, config Config) *Worker { return &Worker{client: client, config: config} }

// Run works until ctx ends, and then stops gracefully and returns nil: it gives
// back the jobs that have not started, and waits Config.Grace for those that
// have. Any still running are then interrupted, and are ready again with the
// attempt refunded. A handler's context has the values of ctx, but outlives it.
//
// Run outlasts a database that is locked, full or unreachable. It fails only if
// it cannot start, or if the database is closed or upgraded under it.
func (w *Worker) Run(ctx context.Context) error {
	_, err := w.run(ctx, false)
	return err
}

// Summary counts what became of the attempts that a worker made.
type Summary struct {
	Done, Retried, Dead, Cancelled int64
}

// Drain is Run for a batch: it also stops once nothing that it can run is
// ready, running or waiting to retry. So that the batch ends, the default
// number of attempts is 3.
func (w *Worker) Drain(ctx context.Context) (Summary, error) { return w.run(ctx, true) }

// Abort stops a running worker as if its context and its grace period had both ended.
func (w *Worker) Abort() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.abort != nil {
		w.abort()
	}
}

func (w *Worker) run(ctx context.Context, drain bool) (Summary, error) {
	aborted, abort := context.WithCancel(context.Background())
	defer abort()
	w.mu.Lock()
	if w.abort != nil {
		w.mu.Unlock()
		return Summary{}, errors.New("the worker is running already")
	}
	w.abort = abort
	w.mu.Unlock()
	defer func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.abort = nil
	}()

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(aborted, stop)()
	p, err := w.start(ctx, drain)
	if err != nil {
		if ctx.Err() != nil && !errors.Is(err, jobs.ErrInvalid) {
			return Summary{}, nil
		}
		return Summary{}, fmt.Errorf("start the worker: %w", err)
	}
	err = w.supervise(ctx, p, drain)
	grace, cancel := context.WithTimeout(aborted, cmp.Or(w.config.Grace, defaultGrace))
	defer cancel()
	err = errors.Join(err, p.shutDown(grace, aborted))
	return p.summary(), err
}

func (w *Worker) start(ctx context.Context, drain bool) (*pool, error) {
	config, err := w.config.consumerConfig(ctx, w.client)
	if err != nil {
		return nil, err
	}
	var fallback jobs.Policy
	if drain {
		fallback.Attempts = 3
	}
	p := &pool{client: w.client, logger: config.Logger, slots: make([]slot, config.Slots), failed: make(chan error, 1)}
	if p.handlers, config.Subscriptions, err = plan(w.routes, w.config.Middleware, fallback); err != nil {
		return nil, err
	}
	share(&config)
	config.Settled = p.settled
	for {
		err = w.declare(ctx)
		if err == nil {
			p.consumer, err = engine.For(w.client.Store()).Consume(ctx, config)
		}
		if !errors.Is(err, jobs.ErrBusy) || ctx.Err() != nil {
			break
		}
		p.logger.Warn("waiting for the database to start the worker", "error", err)
	}
	if err != nil {
		return nil, err
	}
	p.start()
	return p, nil
}

func (w *Worker) declare(ctx context.Context) error {
	for _, r := range w.routes {
		for _, declare := range r.declarations {
			if err := declare(ctx, w.client, r.queue); err != nil {
				return err
			}
		}
	}
	return nil
}

// redeclare restores what was auto-deleted while the worker was taken for dead.
// It reports false if it should be tried again.
func (w *Worker) redeclare(ctx context.Context, logger *slog.Logger) bool {
	err := w.declare(ctx)
	if errors.Is(err, jobs.ErrConflict) || errors.Is(err, jobs.ErrInvalid) {
		logger.Error("cannot declare the worker's queues and bindings again", "error", err)
	} else if err != nil {
		return false // the engine logs a database that fails
	}
	return true
}

const (
	// windDown is how long a handler has to return once its context has ended.
	windDown = 2 * time.Second
	// leavePatience is how long a worker that stops waits for the database to take its last acks.
	leavePatience = 5 * time.Second
)

// supervise watches the pool until it should stop.
func (w *Worker) supervise(ctx context.Context, p *pool, drain bool) error {
	var declaredFor int64
	inspect := time.NewTicker(windDown / 4)
	defer inspect.Stop()
	var drained <-chan time.Time
	for {
		if drain {
			drained = time.After(10 * time.Millisecond)
		}
		select {
		case <-ctx.Done():
			return nil
		case err := <-p.failed:
			return err
		case <-inspect.C:
			p.inspect()
			if revivals := p.consumer.Revivals(); revivals != declaredFor && w.redeclare(ctx, p.logger) {
				declaredFor = revivals
			}
		case <-drained:
			if idle, _ := p.consumer.Idle(ctx); idle { // the engine logs a database that fails
				return nil
			}
		}
	}
}

// shutDown stops claims, waits for the handlers until grace ends, and then interrupts them.
func (p *pool) shutDown(grace, aborted context.Context) error {
	p.stopping.Store(true)
	p.consumer.Stop()
	if !p.wait(grace) {
		p.consumer.Interrupt()
		patience := windDown
		if aborted.Err() != nil {
			patience = windDown / 8
		}
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		if !p.wait(ctx) {
			p.logger.Warn("some handlers ignored the shutdown; their jobs are given back while they still run")
		}
	}
	// Acks that are waiting for a lock get what is left of the grace period too.
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	timer := time.AfterFunc(leavePatience, func() { context.AfterFunc(grace, cancel) })
	defer timer.Stop()
	defer context.AfterFunc(aborted, func() { timer.Reset(windDown / 2) })()
	if err := p.consumer.Close(ctx); err != nil {
		return fmt.Errorf("stop the worker: the jobs that it holds return when its lease ends: %w", err)
	}
	return nil
}
