// Package jobs enqueues jobs, and lets operators look at them and act on them.
// Package worker runs them.
//
// Define a kind of job once, and enqueue it through a [Client]:
//
//	var welcome = jobs.Define[Email]("welcome", jobs.Attempts(5))
//
//	db, err := sqlite.Open(ctx, "warren.db")
//	client := jobs.NewClient(db)
//	receipt, err := welcome.Enqueue(ctx, client, Email{To: "ada@example.com"})
//
// When an enqueue succeeds, the job is on disk. When it fails, the job was not
// stored, unless the error is [ErrOutcomeUnknown]. Every job runs at least
// once, so handlers should be safe to repeat.
//
// # A job's life
//
// A job is [Scheduled] until it is due, [Blocked] while a key or another job
// holds it back, then [Ready] and [Running]. A handler's nil makes it [Done].
// An error has it retried, by default for 20 attempts with a backoff from 1 s
// to 1 h, and it is then [Dead]; [Reject] and [Snooze] cut that short or put
// it off. Done and [Cancelled] jobs are kept for 24 h, and dead ones until
// someone acts.
//
// # Enqueueing
//
// [Kind.EnqueueMany] stores many jobs of one kind, and a [Batch] any mix, all
// or none. An [Option] given to [Define] is the kind's default, and one given
// to a call is for its jobs: [Queue], [Priority], [In], [At], [Header],
// [Attempts], [Backoff], [Timeout]. With [InTx] a job commits or rolls back
// with the application's own writes. [Kind.Publish] routes a job through an
// exchange to every queue that is bound to it.
//
// # Deciding when jobs run
//
// All of these hold across processes and restarts.
//
//   - [Kind.Schedule] enqueues a job at each tick of a [Cron].
//   - [Unique] drops duplicates, and [Debounce] runs only the last of a burst.
//   - [OrderKey] runs the jobs that share a key one at a time, in order.
//   - [Client.DeclareQueue] limits a queue's [Concurrency], its [Rate], and the [KeyConcurrency] of each [LimitKey].
//   - [After] and [AfterSteps] run a job after others, whose results [Parents] reads.
//
// # Watching and operating
//
// [Result] waits for what a handler stored. [Client.Get] returns a job's
// [Record], and [Client.Why] says what holds it back. [Client.List],
// [Client.Page] and [Client.Count] take a [Filter], and [Client.Stats] sums up
// every queue. [Client.Retry], [Client.Cancel] and [Client.Delete] act on ids,
// and [Client.RetryAll] and its like on a filter.
//
// Bad input, such as a payload over [MaxPayload], is refused with [ErrInvalid]
// and stores nothing. Package jobstest helps to test code that uses this one.
package jobs
