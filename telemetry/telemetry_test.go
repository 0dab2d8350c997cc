package telemetry_test

import (
	"context"
	"errors"
	"log/slog"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/warren-queue/warren/internal/testdb"
	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/telemetry"
	"github.com/warren-queue/warren/worker"
)

func TestMain(m *testing.M) { testdb.Main(m) }

var mail = jobs.Define[string]("mail", jobs.Attempts(1))

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// drain runs jobs that do what their payload says.
func drain(t *testing.T, client *jobs.Client, middleware ...worker.Middleware) {
	w := worker.New(client, worker.Config{Concurrency: 1, Logger: slog.New(slog.DiscardHandler), Middleware: middleware})
	worker.Handle(w, mail, func(ctx context.Context, job *jobs.Job[string]) error {
		trace.SpanFromContext(ctx).AddEvent(job.Args)
		switch job.Args {
		case "fail":
			return errors.New("no \xff luck")
		case "snooze":
			return jobs.Snooze(time.Hour)
		case "panic":
			panic("oops")
		}
		return nil
	})
	_, err := w.Drain(t.Context())
	must(t, err)
}

func TestMetricsCoverOtherProcesses(t *testing.T) {
	testdb.Each(t, func(t *testing.T, address string) {
		db := testdb.Open(t, address)
		other := jobs.NewClient(db)
		_, err := mail.EnqueueMany(t.Context(), other, []string{"ok", "ok", "fail"})
		drain(t, other)
		_, lateErr := mail.Enqueue(t.Context(), other, "ok")
		must(t, err, lateErr, other.PauseQueue(t.Context(), "mail"), other.DeclareQueue(t.Context(), "a\"b\n"), db.Close())

		collector := telemetry.NewCollector(testdb.Client(t, address))
		registry := prometheus.NewPedanticRegistry()
		must(t, registry.Register(collector))
		families, err := registry.Gather()
		must(t, err)
		got := map[string]float64{}
		for _, family := range families {
			for _, m := range family.GetMetric() {
				name := family.GetName()
				for _, label := range m.GetLabel() {
					name += " " + label.GetValue()
				}
				got[name] = m.GetGauge().GetValue() + m.GetCounter().GetValue()
			}
		}
		for name, want := range map[string]float64{
			"warren_jobs mail ready": 1, "warren_jobs mail done": 2, "warren_jobs mail dead": 1, "warren_jobs a\"b\n ready": 0,
			"warren_enqueued_total mail": 4, "warren_started_total mail": 3, "warren_done_total mail": 2, "warren_failed_total mail": 1,
			"warren_paused mail": 1, "warren_consumers mail": 0, "warren_unserved_jobs mail": 1, "warren_oldest_ready_seconds a\"b\n": 0,
		} {
			if value, ok := got[name]; !ok || value != want {
				t.Errorf("%q is %v (present: %v), want %v", name, value, ok, want)
			}
		}
		if got["warren_oldest_ready_seconds mail"] <= 0 {
			t.Error("the ready job has no age")
		}
		if problems, err := testutil.CollectAndLint(collector); err != nil || len(problems) > 0 {
			t.Error(problems, err)
		}

		broken := prometheus.NewRegistry()
		broken.MustRegister(telemetry.NewCollector(other))
		if _, err := broken.Gather(); err == nil {
			t.Error("a scrape of a closed database succeeded")
		}
	})
}

func TestEachRunLinksToItsEnqueue(t *testing.T) {
	testdb.Each(t, func(t *testing.T, address string) {
		spans := tracetest.NewSpanRecorder()
		provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))
		ctx, request := provider.Tracer("test").Start(t.Context(), "request")
		producer := jobs.NewClient(testdb.Open(t, address), telemetry.TraceEnqueues(provider))
		_, err := mail.EnqueueMany(ctx, producer, []string{"ok", "fail", "snooze", "panic"})
		must(t, err)
		drain(t, testdb.Client(t, address), telemetry.TraceRuns(provider))

		ended := spans.Ended()
		send := ended[0]
		if len(ended) != 5 || send.Name() != "send mail" || !send.Parent().Equal(request.SpanContext()) {
			t.Fatalf("there are %d spans, and the first is %q under %v", len(ended), send.Name(), send.Parent())
		}
		want := map[string]sdktrace.Status{
			"fail": {Code: codes.Error, Description: "no \uFFFD luck"}, "panic": {Code: codes.Error, Description: "the handler panicked"},
		}
		for _, run := range ended[1:] {
			job := run.Events()[0].Name
			if len(run.Links()) != 1 || run.Links()[0].SpanContext.SpanID() != send.SpanContext().SpanID() || run.Parent().IsValid() {
				t.Errorf("%s: the links are %v and the parent is %v", job, run.Links(), run.Parent())
			}
			if run.Name() != "process mail" || run.Status() != want[job] {
				t.Errorf("%s: the span is %q, with the status %v", job, run.Name(), run.Status())
			}
		}

		_, err = mail.Publish(ctx, producer, "missing", "key", "ok")
		if failed := spans.Ended()[5]; err == nil || failed.Name() != "send missing" || failed.Status().Code != codes.Error {
			t.Errorf("a publish that gave %v has the span %q, with the status %v", err, failed.Name(), failed.Status())
		}
	})
}

func TestAJobWithNoTraceHasNoHeaderAndNoLink(t *testing.T) {
	client := jobs.NewClient(testdb.Open(t, testdb.SQLite(t)), telemetry.TraceEnqueues(noop.NewTracerProvider()))
	receipt, err := mail.Enqueue(t.Context(), client, "ok")
	_, garbledErr := mail.Enqueue(t.Context(), client, "ok", jobs.Header("traceparent", "garbled"))
	job, getErr := client.Get(t.Context(), receipt.ID)
	if must(t, err, garbledErr, getErr); len(job.Headers) > 0 {
		t.Errorf("the job has the headers %v", job.Headers)
	}
	spans := tracetest.NewSpanRecorder()
	drain(t, client, telemetry.TraceRuns(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))))
	if runs := spans.Ended(); len(runs) != 2 || len(runs[0].Links())+len(runs[1].Links()) > 0 {
		t.Errorf("got the spans %v, want two with no links", runs)
	}
}

func TestNoOtherLibraryPackageLinksTelemetry(t *testing.T) {
	linked, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "../jobs", "../worker", "../dashboard", "../store/sqlite").Output()
	must(t, err)
	for name := range strings.Lines(string(linked)) {
		if strings.Contains(name, "prometheus") || strings.Contains(name, "opentelemetry") {
			t.Errorf("they link %s", name)
		}
	}
}
