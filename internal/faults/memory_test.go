package faults

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/warren-queue/warren/internal/testdb"
	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/worker"
)

func allocatedMiB(f func()) float64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return float64(after.TotalAlloc-before.TotalAlloc) / mib
}

// Bytes allocated stand in for time: a refusal that copies its input has also taken long.
func TestLimitsRefuseQuicklyUnderAMemoryCap(t *testing.T) {
	if !isolated(t) {
		return
	}
	ctx, client := t.Context(), testdb.Client(t, testdb.SQLite(t))
	must(client.DeclareExchange(ctx, "events", jobs.Topic))
	enqueue(t, client, "running")
	running := testdb.Next(t, testdb.Consume(t, client, worker.ConsumeConfig{})).Context()
	hugeBytes := make([]byte, 128*mib)
	huge, ids, patterns := strings.Repeat("x", len(hugeBytes)), make([]int64, jobs.MaxParents+1), make([]string, 10*jobs.MaxBindings)
	for i := range ids {
		ids[i] = int64(i + 1)
	}
	for i := range patterns {
		patterns[i] = fmt.Sprint(i)
	}
	with := func(option func() jobs.Option) func() error {
		return func() error { return errorOf(task.Enqueue(ctx, client, "", option())) }
	}
	withText := func(option func(string) jobs.Option) func() error {
		return with(func() jobs.Option { return option(huge) })
	}
	capMemory(t, 512*mib)

	for name, refuse := range map[string]func() error{
		"payload of text":  func() error { return errorOf(task.Enqueue(ctx, client, huge)) },
		"payload of bytes": func() error { return errorOf(jobs.Define[[]byte]("raw").Enqueue(ctx, client, hugeBytes)) },
		"many payloads":    func() error { return errorOf(task.EnqueueMany(ctx, client, slices.Repeat([]string{huge}, 100))) },
		"result":           func() error { return worker.SetResult(running, huge) },
		"checkpoint":       func() error { return worker.SaveCheckpoint(running, huge) },
		"header name":      with(func() jobs.Option { return jobs.Header(huge, "") }),
		"header value":     with(func() jobs.Option { return jobs.Header("name", huge) }),
		"queue name":       withText(jobs.Queue),
		"unique key":       withText(jobs.Unique),
		"order key":        withText(jobs.OrderKey),
		"limit key":        withText(jobs.LimitKey),
		"kind name":        func() error { return errorOf(jobs.Define[string](huge).Enqueue(ctx, client, "")) },
		"declared queue":   func() error { return client.DeclareQueue(ctx, huge) },
		"exchange name":    func() error { return client.DeclareExchange(ctx, huge, jobs.Topic) },
		"routing key":      func() error { return errorOf(task.Publish(ctx, client, "events", huge, "")) },
		"pattern":          func() error { return client.Bind(ctx, "events", "task", huge) },
		"bindings":         func() error { return client.Bind(ctx, "events", "task", patterns...) },
		"schedule name":    func() error { return task.Schedule(ctx, client, huge, jobs.Cron{Spec: "@daily"}, "") },
		"schedule":         func() error { return task.Schedule(ctx, client, "tick", jobs.Cron{Spec: huge}, "") },
		"time zone":        func() error { return task.Schedule(ctx, client, "tick", jobs.Cron{Spec: "@daily", Zone: huge}, "") },
		"parents":          with(func() jobs.Option { return jobs.After(ids...) }),
		"dependencies": func() error {
			return errorOf(task.EnqueueMany(ctx, client, make([]string, 1000), jobs.After(ids[1:]...)))
		},
		"prefetch": func() error {
			return errorOf(worker.Consume(ctx, client, worker.ConsumeConfig{Prefetch: 1 << 30}, "task"))
		},
		"concurrency": func() error { return newWorker(client, worker.Config{Concurrency: 1 << 30}, succeed).Run(ctx) },
	} {
		var err error
		allocated := allocatedMiB(func() { err = refuse() })
		if !errors.Is(err, jobs.ErrInvalid) || len(err.Error()) > 1000 || allocated > 16 {
			t.Errorf("%s: after allocating %.0f MiB, got %.300v", name, allocated, err)
		}
	}
	if exchanges := get(client.Exchanges(ctx)); count(client) != 1 || len(exchanges) != 1 || len(exchanges[0].Bindings)+len(get(client.Schedules(ctx))) > 0 {
		t.Error("something that was refused is stored")
	}
}

func errorOf[T any](_ T, err error) error { return err }

func TestAWorkersMemoryIsBoundedInBytes(t *testing.T) {
	if !isolated(t) {
		return
	}
	client, raw := testdb.Client(t, testdb.SQLite(t)), jobs.Define[[]byte]("raw")
	const fit = 128 * mib / jobs.MaxPayload // Config.MaxBytes by default
	total, payload := size(fit+4, 100), make([]byte, jobs.MaxPayload)
	for range total {
		get(raw.Enqueue(t.Context(), client, payload))
	}

	base, turn := heapMiB(), make(chan struct{})
	w := worker.New(client, worker.Config{Concurrency: 1000, Prefetch: 1000})
	worker.Handle(w, raw, func(_ context.Context, job *jobs.Job[[]byte]) error {
		select {
		case <-turn:
		case <-t.Context().Done():
		}
		if len(job.Args) != jobs.MaxPayload {
			t.Errorf("the payload has %d bytes", len(job.Args))
		}
		return nil
	})
	testdb.Background(t, w.Run)
	highest := 0.0
	for done := range total {
		awaitCount(t, client, done, jobs.Done)
		awaitCount(t, client, min(fit, total-done), jobs.Running)
		highest = max(highest, heapMiB()-base)
		turn <- struct{}{}
	}
	if t.Logf("with %d MiB of payloads, the heap grew by at most %.0f MiB", 16*total, highest); highest > 128+2*16 {
		t.Error("the worker holds more than its limit")
	}
}
