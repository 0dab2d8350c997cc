package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/warren-queue/warren/internal/rules"
	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/worker"
)

// shop is the demo's imaginary application.
type shop struct {
	client *jobs.Client
	say    func(format string, args ...any)
	told   sync.Map // the kinds of event that have been narrated
	orders int
}

type shopOrder struct {
	Number int    `json:"order"`
	Email  string `json:"email"`
	Cents  int    `json:"cents"`
}

var (
	orderJob     = jobs.Define[shopOrder]("order", jobs.Attempts(3))
	thumbnailJob = jobs.Define[string]("thumbnail", jobs.Queue("thumbnails"))
	reportJob    = jobs.Define[string]("report", jobs.Queue("reports"))
)

const shopExchange = "shop"

// open declares the shop's routing and schedules, and enqueues its first work.
func (s *shop) open(ctx context.Context) error {
	c := s.client
	var month jobs.Batch
	sales, stock := reportJob.Add(&month, "monthly sales"), reportJob.Add(&month, "monthly stock")
	reportJob.Add(&month, "monthly summary", jobs.AfterSteps(sales, stock))
	_, err := c.EnqueueBatch(ctx, &month)
	return errors.Join(err,
		c.DeclareExchange(ctx, shopExchange, jobs.Topic),
		c.Bind(ctx, shopExchange, "payments", "order.placed"),
		c.Bind(ctx, shopExchange, "emails", "order.*"),
		c.Bind(ctx, shopExchange, "refunds", "order.returned"), // which no worker takes
		c.DeclareQueue(ctx, "thumbnails", jobs.Concurrency(3)),
		reportJob.Schedule(ctx, c, "sales", jobs.Cron{Spec: "@every 20s", Overlap: jobs.OverlapSkip}, "sales so far today"),
		reportJob.Schedule(ctx, c, "stocktake", jobs.Cron{Spec: "30 2 * * *", Zone: "Europe/Paris"}, "nightly stock"),
		s.upload(ctx),
	)
}

func (s *shop) upload(ctx context.Context) error {
	photos := make([]string, 800+rand.N(400))
	for i := range photos {
		photos[i] = fmt.Sprintf("catalogue/%06d.jpg", rand.N(1_000_000))
	}
	_, err := thumbnailJob.EnqueueMany(ctx, s.client, photos)
	return err
}

// trade places orders in waves, and uploads photos now and then, until ctx ends.
func (s *shop) trade(ctx context.Context) error {
	const tick, ticksPerUpload = 100 * time.Millisecond, 3000
	ticks := 0
	return every(ctx, tick, func() (err error) {
		if ticks++; ticks%ticksPerUpload == 0 {
			err = s.upload(ctx)
		} else if busy := 0.6 + 0.4*math.Cos(float64(ticks)/700); rand.Float64() < busy {
			err = s.order(ctx)
		}
		if errors.Is(err, jobs.ErrNotFound) || errors.Is(err, jobs.ErrUnroutable) || errors.Is(err, jobs.ErrQueueFull) {
			s.tell("refused", "%v", err) // the visitor has tried something on the dashboard
			return nil
		}
		return err
	})
}

func (s *shop) order(ctx context.Context) error {
	s.orders++
	order, key := shopOrder{Number: 1000 + s.orders, Email: fmt.Sprintf("customer%d@example.com", rand.N(500)), Cents: 500 + rand.N(20_000)}, "order.placed"
	if s.orders%100 == 10 {
		key = "order.returned"
	}
	receipts, err := orderJob.Publish(ctx, s.client, shopExchange, key, order, jobs.Header("content-type", "application/json"))
	if err == nil {
		s.tell("enqueued", "order %d, published as %s, became a job in %d queues", order.Number, key, len(receipts))
	}
	return err
}

func (s *shop) workers() []*worker.Worker {
	config := worker.Config{Name: "orders", Grace: time.Millisecond, Logger: slog.New(slog.DiscardHandler), Middleware: []worker.Middleware{s.narrate}}
	orders := worker.New(s.client, config)
	worker.Handle(orders, orderJob, chargeOrder, worker.Queue("payments"))
	worker.Handle(orders, orderJob, emailOrder, worker.Queue("emails"))

	config.Name, config.Concurrency = "back office", 6
	office := worker.New(s.client, config)
	worker.Handle(office, reportJob, writeReport)
	worker.Handle(office, thumbnailJob, func(ctx context.Context, _ *jobs.Job[string]) error { return toil(ctx, 500*time.Millisecond) })
	return []*worker.Worker{orders, office}
}

// toil stands for work that takes about d.
func toil(ctx context.Context, d time.Duration) error { return sleep(ctx, d/2+rand.N(d)) }

func chargeOrder(ctx context.Context, job *jobs.Job[shopOrder]) error {
	if err := toil(ctx, 300*time.Millisecond); err != nil {
		return err
	}
	switch order := job.Args; {
	case order.Number%40 == 5 && time.Since(job.CreatedAt) < 5*time.Second: // so that retrying it by hand works
		return jobs.Reject(fmt.Errorf("card declined for order %d: insufficient funds", order.Number))
	case rand.N(4) == 0 && order.Number > 1020:
		return fmt.Errorf("POST https://pay.example.com/charges/%d: status 503", order.Number)
	}
	return worker.SetResult(ctx, map[string]int{"charged_cents": job.Args.Cents})
}

func emailOrder(ctx context.Context, job *jobs.Job[shopOrder]) error {
	if err := toil(ctx, 200*time.Millisecond); err != nil {
		return err
	}
	switch order := job.Args; {
	case order.Number%150 == 30:
		return jobs.Reject(fmt.Errorf("mailbox %s does not exist", order.Email))
	case order.Number%12 == 6 && job.Attempt == 1:
		return fmt.Errorf("send to %s: connection reset by peer", order.Email)
	}
	return nil
}

func writeReport(ctx context.Context, job *jobs.Job[string]) error {
	const pages = 12
	for page := 1; page <= pages; page++ {
		if err := toil(ctx, time.Second); err != nil {
			return err
		}
		if err := worker.Progress(ctx, float64(page)/pages, fmt.Sprintf("page %d of %d", page, pages)); err != nil {
			return err
		}
	}
	return worker.SetResult(ctx, job.Args+".pdf")
}

// narrate tells of the first job that meets each fate.
func (s *shop) narrate(next worker.Handler) worker.Handler {
	return func(ctx context.Context, job *jobs.Info) error {
		err := next(ctx, job)
		_, rejected := errors.AsType[rules.RejectError](err)
		switch {
		case ctx.Err() != nil:
		case err == nil && job.Attempt == 1:
			s.tell("done", "job %d in %s", job.ID, job.Queue)
		case err == nil:
			s.tell("retried", "job %d in %s succeeded on attempt %d", job.ID, job.Queue, job.Attempt)
		case rejected || job.Attempt == job.Policy.Attempts:
			s.tell("dead", "job %d in %s is dead-lettered: %v", job.ID, job.Queue, err)
		default:
			s.tell("failed", "job %d in %s will be retried: %v", job.ID, job.Queue, err)
		}
		return err
	}
}

func (s *shop) tell(event, format string, args ...any) {
	if _, told := s.told.LoadOrStore(event, true); !told {
		s.say("  %-9s %s", event, fmt.Sprintf(format, args...))
	}
}
