package jobs_test

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/worker"
)

func TestEnqueueStoresWhatItWasGiven(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		kind := jobs.Define[map[string]string]("mail", jobs.Queue("out"), jobs.Header("from", "kind"), jobs.Header("team", "a"), jobs.Attempts(5))
		receipt, err := kind.Enqueue(f.ctx, f.Client, map[string]string{"to": "<b>&"}, jobs.Header("from", "call"), jobs.Priority(-3), jobs.Timeout(time.Minute))
		f.ok(err)
		job, err := f.other.Get(f.ctx, receipt.ID)
		f.ok(err)
		if job.Queue != "out" || receipt.Queue != "out" || job.Kind != "mail" || job.State != jobs.Ready || job.Priority != -3 || job.Attempt != 0 ||
			string(job.Payload) != `{"to":"<b>&"}` || job.Policy != (jobs.Policy{Timeout: time.Minute}) || job.CreatedAt.IsZero() ||
			!maps.Equal(job.Headers, map[string]string{"from": "call", "team": "a"}) {
			t.Fatalf("stored %+v", job)
		}
		receipt, err = kind.Enqueue(f.ctx, f.Client, nil)
		if f.ok(err); f.get(receipt.ID).Headers["from"] != "kind" {
			t.Fatal("one call's header changed the kind")
		}
	})
}

func TestEnqueueManyIsAllOrNothing(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		values := jobs.Define[any]("value")
		_, err := values.EnqueueMany(f.ctx, f.Client, []any{1, 2, func() {}})
		f.refused(err, "element 2")
		receipts, err := values.EnqueueMany(f.ctx, f.Client, nil)
		if f.ok(err); len(receipts) != 0 || f.count() != 0 {
			t.Fatalf("stored %d jobs with receipts %v", f.count(), receipts)
		}
		numbers := make([]any, 73) // more than one statement of each size
		for i := range numbers {
			numbers[i] = i
		}
		receipts, err = values.EnqueueMany(f.ctx, f.Client, numbers)
		f.ok(err)
		f.wantCount(jobs.Ready, len(numbers))
		for i, job := range f.list(jobs.Filter{}) {
			if job.ID != receipts[i].ID || string(job.Payload) != strconv.Itoa(i) {
				t.Fatalf("element %d is job %d with %s", i, job.ID, job.Payload)
			}
		}
	})
}

func TestConcurrentCallersGetTheirOwnAnswers(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		receipts, errs := make([]jobs.Receipt, 64), make([]error, 64)
		var callers sync.WaitGroup
		for i := range receipts {
			var options []jobs.Option
			if i%8 == 0 {
				options = append(options, jobs.After(1<<40))
			}
			callers.Go(func() { receipts[i], errs[i] = chore.Enqueue(f.ctx, f.either(i), strconv.Itoa(i), options...) })
		}
		callers.Wait()
		for i, receipt := range receipts {
			if i%8 == 0 {
				f.fails(errs[i], jobs.ErrNotFound)
			} else if f.ok(errs[i]); string(f.get(receipt.ID).Payload) != strconv.Itoa(i) {
				t.Fatalf("caller %d got another's receipt", i)
			}
		}
		f.wantCount(jobs.Ready, 56)
	})
}

// roundTrip enqueues args and returns the stored payload and what a handler is given.
func roundTrip[T any](f *fixture, kind jobs.Kind[T], args T) (payload string, received T) {
	f.t.Helper()
	receipt, err := kind.Enqueue(f.ctx, f.Client, args, jobs.Attempts(1))
	f.ok(err)
	w := worker.New(f.other, worker.Config{})
	worker.Handle(w, kind, func(_ context.Context, job *jobs.Job[T]) error {
		received = job.Args
		return nil
	})
	_, err = w.Drain(f.ctx)
	f.ok(err)
	f.wantState(jobs.Done, receipt.ID)
	return string(f.get(receipt.ID).Payload), received
}

// hexCodec reuses its buffer, as a frugal codec might.
type hexCodec struct{ buffer []byte }

func (c *hexCodec) Encode(n int64) ([]byte, error) {
	if n < 0 {
		return nil, strconv.ErrRange
	}
	c.buffer = strconv.AppendInt(c.buffer[:0], n, 16)
	return c.buffer, nil
}

func (*hexCodec) Decode(payload []byte) (int64, error) {
	return strconv.ParseInt(string(payload), 16, 64)
}

func TestArgumentsArriveUnchanged(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		for _, raw := range []string{"", "not \"JSON\"\n", "\x00\xff\x1b[2J"} {
			payload, text := roundTrip(f, chore, raw)
			stored, data := roundTrip(f, jobs.Define[[]byte]("bytes"), []byte(raw))
			wantSlice(t, "raw arguments", []string{payload, text, stored, string(data)}, raw, raw, raw, raw)
		}
		const big = 9007199254740993
		payload, typed := roundTrip(f, jobs.Define[struct{ N int64 }]("typed"), struct{ N int64 }{big})
		_, loose := roundTrip(f, jobs.Define[map[string]any]("loose"), map[string]any{"N": int64(big)})
		if payload != `{"N":9007199254740993}` || typed.N != big || loose["N"] != json.Number("9007199254740993") {
			t.Fatalf("digits changed: %s, %v, %v", payload, typed, loose)
		}
		if payload, n := roundTrip(f, jobs.Define[int64]("hex").WithCodec(&hexCodec{}), 255); payload != "ff" || n != 255 {
			t.Fatalf("the codec stored %q and gave %d", payload, n)
		}
	})
}

func TestCallersMayReuseTheirBuffers(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		hex := jobs.Define[int64]("hex").WithCodec(&hexCodec{})
		_, err := hex.Enqueue(f.ctx, f.Client, -1)
		f.fails(err, strconv.ErrRange)
		_, err = hex.EnqueueMany(f.ctx, f.Client, []int64{10, 11})
		f.ok(err)
		var batch jobs.Batch
		buffer := []byte{0}
		for _, buffer[0] = range []byte("cd") {
			jobs.Define[[]byte]("bytes").Add(&batch, buffer)
		}
		_, err = f.EnqueueBatch(f.ctx, &batch)
		f.ok(err)
		wantSlice(t, "payloads", payloads(f.list(jobs.Filter{})), "a", "b", "c", "d")
	})
}

func TestHigherPriorityRunsFirstThenOldest(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		f.add("last", jobs.Priority(-jobs.MaxPriority))
		f.add("third")
		f.add("second", jobs.Priority(1))
		f.add("fourth")
		f.add("first", jobs.Priority(jobs.MaxPriority))
		wantSlice(t, "order", f.drainInTurn(), "first", "second", "third", "fourth", "last")
	})
}

func TestDelayedJobsStartWhenDue(t *testing.T) {
	inFakeTime(t, func(t *testing.T, f *fixture) {
		start, far := time.Now(), time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)
		f.add("", jobs.In(7*time.Second))
		f.add("", jobs.At(start.Add(3*time.Second).In(time.FixedZone("east", 14*3600))))
		f.wantState(jobs.Ready, f.add("", jobs.At(start.Add(-time.Hour))))
		never := f.add("", jobs.At(far))
		f.restart(time.Second)
		wantSlice(t, "starts", f.startsWithin(10*time.Second), 0, 2*time.Second, 6*time.Second)
		if job := f.get(never); job.State != jobs.Scheduled || !job.RunAt.Equal(far) {
			t.Fatalf("the job for year 9999 is %s for %v", job.State, job.RunAt)
		}
	})
}

func TestEndedContextStoresNothing(t *testing.T) {
	eachFixture(t, func(_ *testing.T, f *fixture) {
		ctx, cancel := context.WithCancel(f.ctx)
		cancel()
		_, err := chore.Enqueue(ctx, f.Client, "")
		f.fails(err, context.Canceled)
		f.wantCount(jobs.Ready, 0)
	})
}

func TestInterceptorAddsHeadersAndLearnsTheOutcome(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		var calls []jobs.Call
		var outcome error
		client := jobs.NewClient(f.Store(), func(_ context.Context, call jobs.Call) (map[string]string, func(error)) {
			calls = append(calls, call)
			return map[string]string{"trace": "t", "own": "lost"}, func(err error) { outcome = err }
		})
		receipts, err := chore.EnqueueMany(f.ctx, client, []string{"a", "b"}, jobs.Header("own", "kept"))
		f.ok(errors.Join(err, outcome))
		wantSlice(t, "calls", calls, jobs.Call{Queue: "chore", Kind: "chore", Jobs: 2})
		if headers := f.get(receipts[1].ID).Headers; !maps.Equal(headers, map[string]string{"trace": "t", "own": "kept"}) {
			t.Fatalf("headers are %v", headers)
		}
		_, err = chore.Enqueue(f.ctx, client, "", jobs.After(1<<40))
		f.fails(err, jobs.ErrNotFound)
		f.fails(outcome, jobs.ErrNotFound)
	})
}

// A write can outlast the call that gave up on it, so it must not read the caller's buffer.
func TestRawPayloadIsCopied(t *testing.T) {
	buffer := []byte("first")
	payload, err := jobs.Define[[]byte]("raw").Encode(buffer)
	if copy(buffer, "later"); err != nil || string(payload) != "first" {
		t.Errorf("the payload is %q, %v", payload, err)
	}
}
