package telemetry_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/store"
	"github.com/warren-queue/warren/store/sqlite"
	"github.com/warren-queue/warren/telemetry"
	"github.com/warren-queue/warren/worker"
)

var welcome = jobs.Define[string]("welcome")

func ExampleNewCollector() {
	db, closeDB := exampleDB()
	defer closeDB()
	client := jobs.NewClient(db)
	_, err := welcome.Enqueue(context.Background(), client, "ada@example.com")
	check(err)

	registry := prometheus.NewRegistry()
	registry.MustRegister(telemetry.NewCollector(client))
	metrics := promhttp.HandlerFor(registry, promhttp.HandlerOpts{})

	scrape := httptest.NewRecorder()
	metrics.ServeHTTP(scrape, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for line := range strings.Lines(scrape.Body.String()) {
		if strings.Contains(line, `state="ready"`) {
			fmt.Print(line)
		}
	}
	// Output: warren_jobs{queue="welcome",state="ready"} 1
}

func Example_tracing() {
	ctx := context.Background()
	db, closeDB := exampleDB()
	defer closeDB()
	spans := tracetest.NewSpanRecorder()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))

	client := jobs.NewClient(db, telemetry.TraceEnqueues(provider))
	w := worker.New(client, worker.Config{Middleware: []worker.Middleware{telemetry.TraceRuns(provider)}})

	worker.Handle(w, welcome, func(context.Context, *jobs.Job[string]) error { return nil })
	_, err := welcome.Enqueue(ctx, client, "ada@example.com")
	check(err)
	_, err = w.Drain(ctx)
	check(err)

	send, run := spans.Ended()[0], spans.Ended()[1]
	fmt.Printf("%q links to %q: %v\n", run.Name(), send.Name(), run.Links()[0].SpanContext.SpanID() == send.SpanContext().SpanID())
	// Output: "process welcome" links to "send welcome": true
}

func exampleDB() (store.Store, func()) {
	dir, err := os.MkdirTemp("", "example")
	check(err)
	db, err := sqlite.Open(context.Background(), filepath.Join(dir, "warren.db"))
	check(err)
	return db, func() { check(db.Close()); check(os.RemoveAll(dir)) }
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
