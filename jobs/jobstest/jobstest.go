// Package jobstest tests code that enqueues or handles jobs.
//
// It runs the real engine on a temporary SQLite file, under a clock that skips
// delays, backoff, rate limits and schedules, so that no test sleeps.
//
//	q := jobstest.New(t)
//	signUp(ctx, q.Client, "ada@example.com")
//	jobstest.ExpectEnqueued(q, welcome, Email{To: "ada@example.com"})
//
//	w := worker.New(q.Client, worker.Config{})
//	worker.Handle(w, welcome, sendWelcome)
//	q.Run(w)
//	q.ExpectCounts(jobs.Counts{jobs.Done: 1})
//
// Handlers still see the real clock: their sleeps and timeouts take real time,
// and a time given to jobs.At should come from [Queue.Now].
package jobstest

import (
	"context"
	"database/sql"
	"path/filepath"
	"time"

	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/store/sqlite"
)

// TB is the part of testing.TB that this package uses.
type TB interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
	TempDir() string
}

// Queue is an empty database for one test. It holds any number of named queues.
// Its methods fail the test on an error, so call them from the test's goroutine.
type Queue struct {
	// Client is for the code under test, and for its workers.
	Client *jobs.Client

	t        TB
	db       *skippingStore
	maxSkips int
}

// New returns a Queue that is removed when the test ends.
func New(t TB, interceptors ...jobs.Interceptor) *Queue {
	t.Helper()
	q := &Queue{t: t, maxSkips: 10_000}
	db, err := sqlite.Open(context.Background(), filepath.Join(t.TempDir(), "warren.db"))
	q.check(err)
	t.Cleanup(func() { q.check(db.Close()) })
	q.db = &skippingStore{DB: db, committed: make(chan struct{}, 1)}
	q.Client = jobs.NewClient(q.db, interceptors...)
	return q
}

// SQL returns a pool on the same file, for the application's tables, jobs.InTx and worker.AckIn.
func (q *Queue) SQL() *sql.DB { return q.db.SQL() }

// Now returns the time on the queue's clock, which is ahead of the real one by all that was skipped.
func (q *Queue) Now() time.Time { return q.db.now().Time() }

func (q *Queue) check(err error) {
	q.t.Helper()
	if err != nil {
		q.t.Fatalf("jobstest: %v", err)
	}
}
