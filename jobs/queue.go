package jobs

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/warren-queue/warren/internal/engine"
	"github.com/warren-queue/warren/internal/rules"
	"github.com/warren-queue/warren/store"
)

// QueueSettings is a queue's stored settings.
type QueueSettings = store.QueueSettings

// A QueueSetting changes one setting of a queue. A zero or false value restores the default.
type QueueSetting struct{ change engine.Setting }

func setting[V comparable](name string, value V, field func(*QueueSettings) *V) QueueSetting {
	return QueueSetting{engine.Setting{Name: name, Value: fmt.Sprint(value), Apply: func(s *QueueSettings) { *field(s) = value }}}
}

// Exclusive lets only the oldest consumer take jobs. The others stand by, and one takes over when it leaves.
func Exclusive(on bool) QueueSetting {
	return setting("exclusive", on, func(s *QueueSettings) *bool { return &s.Exclusive })
}

// AutoDelete deletes the queue, with its jobs and bindings, when its last consumer leaves or dies.
func AutoDelete(on bool) QueueSetting {
	return setting("auto_delete", on, func(s *QueueSettings) *bool { return &s.AutoDelete })
}

// Transient makes enqueues return before the disk has them. Jobs survive a crash, but perhaps not a power cut.
func Transient(on bool) QueueSetting {
	return setting("transient", on, func(s *QueueSettings) *bool { return &s.Transient })
}

// Retention sets how long done and cancelled jobs are kept after they finish. The default is 24 h.
func Retention(d time.Duration) QueueSetting {
	return setting("retention", d, func(s *QueueSettings) *time.Duration { return &s.Retention })
}

// DeadRetention sets how long dead jobs are kept. The default is for ever.
func DeadRetention(d time.Duration) QueueSetting {
	return setting("dead_retention", d, func(s *QueueSettings) *time.Duration { return &s.DeadRetention })
}

// TTL makes a job dead, instead of starting it, once d has passed since it was first due.
func TTL(d time.Duration) QueueSetting {
	return setting("ttl", d, func(s *QueueSettings) *time.Duration { return &s.TTL })
}

// MaxLength refuses, with ErrQueueFull, an enqueue that would leave over n jobs scheduled, blocked or ready.
func MaxLength(n int) QueueSetting {
	return setting("max_length", n, func(s *QueueSettings) *int { return &s.MaxLength })
}

// DeadLetterExchange publishes a copy of each job that dies, under its routing
// key or else the queue's name. The copy has the headers x-death-count,
// x-death-reason, x-death-queue, x-death-time and x-death-job. The dead job stays too.
func DeadLetterExchange(name string) QueueSetting {
	return setting("dead_letter_exchange", name, func(s *QueueSettings) *string { return &s.DeadLetterExchange })
}

// Concurrency limits the queue's running jobs, over all workers.
func Concurrency(n int) QueueSetting {
	return setting("concurrency", n, func(s *QueueSettings) *int { return &s.Concurrency })
}

// KeyConcurrency limits the running jobs that share a LimitKey, over all workers.
func KeyConcurrency(n int) QueueSetting {
	return setting("key_concurrency", n, func(s *QueueSettings) *int { return &s.KeyConcurrency })
}

// Rate limits the queue to n starts in each period, evenly spaced, over all workers.
func Rate(n int, period time.Duration) QueueSetting {
	if n == 0 {
		period = 0
	}
	apply := func(s *QueueSettings) { s.Rate, s.RatePeriod = n, period }
	return QueueSetting{engine.Setting{Name: "rate", Value: fmt.Sprint(n, "/", period), Apply: apply}}
}

// DefaultAttempts is Attempts for the queue's jobs that do not set their own.
func DefaultAttempts(n int) QueueSetting {
	return setting("attempts", n, func(s *QueueSettings) *int { return &s.Attempts })
}

// DefaultBackoff is Backoff for the queue's jobs that do not set their own.
func DefaultBackoff(d time.Duration) QueueSetting {
	return setting("backoff", d, func(s *QueueSettings) *time.Duration { return &s.Backoff })
}

// DefaultMaxBackoff is MaxBackoff for the queue's jobs that do not set their own.
func DefaultMaxBackoff(d time.Duration) QueueSetting {
	return setting("max_backoff", d, func(s *QueueSettings) *time.Duration { return &s.MaxBackoff })
}

// DefaultTimeout is Timeout for the queue's jobs that do not set their own.
func DefaultTimeout(d time.Duration) QueueSetting {
	return setting("timeout", d, func(s *QueueSettings) *time.Duration { return &s.Timeout })
}

// DeclareQueue creates a queue if need be, and states settings that the program
// wants. Call it at every start: a setting is applied when its value is new to
// the code, so a restart does not undo what an operator has set since.
func (c *Client) DeclareQueue(ctx context.Context, name string, settings ...QueueSetting) error {
	return c.configure(ctx, name, settings, true)
}

// ConfigureQueue is DeclareQueue for an operator: it always applies the settings. Running workers follow them at once.
func (c *Client) ConfigureQueue(ctx context.Context, name string, settings ...QueueSetting) error {
	return c.configure(ctx, name, settings, false)
}

func (c *Client) configure(ctx context.Context, name string, settings []QueueSetting, fromCode bool) error {
	changes := make([]engine.Setting, len(settings))
	var named QueueSettings
	for i, s := range settings {
		if changes[i] = s.change; s.change.Apply == nil {
			return rules.Invalid("a zero QueueSetting sets nothing")
		}
		s.change.Apply(&named)
	}
	if err := cmp.Or(rules.CheckName("queue name", name), rules.CheckQueue(named)); err != nil {
		return err
	}
	return c.engine.Configure(ctx, name, changes, fromCode)
}

// PauseQueue stops workers from claiming a queue's jobs. Those that they hold finish, and enqueues go on.
func (c *Client) PauseQueue(ctx context.Context, name string) error { return c.pause(ctx, name, true) }

// ResumeQueue undoes PauseQueue.
func (c *Client) ResumeQueue(ctx context.Context, name string) error {
	return c.pause(ctx, name, false)
}

func (c *Client) pause(ctx context.Context, name string, paused bool) error {
	if err := rules.CheckName("queue name", name); err != nil {
		return err
	}
	return c.engine.Pause(ctx, name, paused)
}

// PurgeQueue deletes a queue's scheduled, blocked and ready jobs. Running and finished ones, dead ones too, stay.
func (c *Client) PurgeQueue(ctx context.Context, name string, options ...BulkOption) (Report, error) {
	if _, err := c.QueueStats(ctx, name); err != nil {
		return Report{}, err
	}
	return c.DeleteAll(ctx, Filter{Queue: name, States: []State{Scheduled, Blocked, Ready}}, options...)
}

// DeleteQueue deletes a queue with its settings, its bindings and all its jobs, running and dead ones too.
func (c *Client) DeleteQueue(ctx context.Context, name string) error {
	if err := rules.CheckName("queue name", name); err != nil {
		return err
	}
	return c.engine.DeleteQueue(ctx, name)
}
