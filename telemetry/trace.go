package telemetry

import (
	"cmp"
	"context"
	"errors"
	"strconv"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/warren-queue/warren/internal/rules"
	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/worker"
)

const scope = "github.com/warren-queue/warren/telemetry"

// TraceEnqueues returns an interceptor for jobs.NewClient. It records a span for
// each enqueue or publish, and names that span in the jobs' traceparent header.
func TraceEnqueues(provider trace.TracerProvider) jobs.Interceptor {
	tracer := provider.Tracer(scope)
	return func(ctx context.Context, call jobs.Call) (map[string]string, func(error)) {
		destination := cmp.Or(call.Queue, call.Exchange)
		ctx, span := tracer.Start(ctx, "send "+destination, trace.WithSpanKind(trace.SpanKindProducer), describe("send", destination, call.Kind))
		if call.Jobs > 1 {
			span.SetAttributes(attribute.Int("messaging.batch.message_count", call.Jobs))
		}
		headers := propagation.MapCarrier{}
		propagation.TraceContext{}.Inject(ctx, headers)
		return headers, func(err error) { end(span, err) }
	}
}

// TraceRuns returns middleware for worker.Config. It records a span for each
// attempt, in a trace of its own that links to the job's enqueue: a job may run
// days later, and one call may enqueue millions.
func TraceRuns(provider trace.TracerProvider) worker.Middleware {
	tracer := provider.Tracer(scope)
	return func(next worker.Handler) worker.Handler {
		return func(ctx context.Context, job *jobs.Info) error {
			options := []trace.SpanStartOption{
				trace.WithNewRoot(), trace.WithSpanKind(trace.SpanKindConsumer), describe("process", job.Queue, job.Kind),
				trace.WithAttributes(attribute.String("messaging.message.id", strconv.FormatInt(job.ID, 10)), attribute.Int("warren.attempt", job.Attempt)),
			}
			enqueue := trace.LinkFromContext(propagation.TraceContext{}.Extract(context.Background(), propagation.MapCarrier(job.Headers)))
			if enqueue.SpanContext.IsValid() {
				options = append(options, trace.WithLinks(enqueue))
			}
			ctx, span := tracer.Start(ctx, "process "+job.Queue, options...)
			err := errPanicked // unless the handler returns
			defer func() { end(span, err) }()
			err = next(ctx, job)
			return err
		}
	}
}

var errPanicked = errors.New("the handler panicked")

// describe follows OpenTelemetry's conventions for messaging.
func describe(operation, destination, kind string) trace.SpanStartOption {
	return trace.WithAttributes(
		attribute.String("messaging.system", "warren"),
		attribute.String("messaging.operation.name", operation),
		attribute.String("messaging.operation.type", operation),
		attribute.String("messaging.destination.name", destination),
		attribute.String("warren.kind", kind),
	)
}

func end(span trace.Span, err error) {
	if _, snoozed := errors.AsType[rules.SnoozeError](err); snoozed {
		span.SetAttributes(attribute.Bool("warren.snoozed", true))
	} else if err != nil {
		span.SetStatus(codes.Error, rules.CleanError(err.Error()))
	}
	span.End()
}
