package jobs

import (
	"context"

	"github.com/warren-queue/warren/internal/engine"
	"github.com/warren-queue/warren/store"
)

// Client is a handle on a database. It is safe for concurrent use, and needs no closing.
type Client struct {
	store        store.Store
	engine       *engine.Engine
	interceptors []Interceptor
}

// NewClient returns a client for a database from sqlite.Open or postgres.Open.
// All clients of one database share its writer.
func NewClient(db store.Store, interceptors ...Interceptor) *Client {
	return &Client{store: db, engine: engine.For(db), interceptors: interceptors}
}

// An Interceptor is called before each enqueue or publish. It may return
// headers to add to the jobs, and a function that is told the outcome.
type Interceptor func(ctx context.Context, call Call) (headers map[string]string, done func(error))

// Call describes one enqueue or publish. For a Batch, the names are those of its first job.
type Call struct {
	Queue    string // empty for a publish
	Exchange string // empty for an enqueue
	Kind     string
	Jobs     int
}

// Store returns the database that the client was made with.
func (c *Client) Store() store.Store { return c.store }

// Maintain does a worker's upkeep without running any job, until ctx ends: it
// promotes due jobs, fires schedules, recovers dead workers' jobs and applies
// retention. A program that runs a worker has no need of it.
func (c *Client) Maintain(ctx context.Context) error { return c.engine.Maintain(ctx) }

// Check verifies the database and Warren's own invariants, and describes each
// problem that it finds. It reads everything, and is safe while workers run.
func (c *Client) Check(ctx context.Context) ([]string, error) {
	problems, err := c.store.Verify(ctx)
	for _, audit := range []func(store.Reader) ([]string, error){store.Reader.Audit, engine.Audit} {
		if err == nil && len(problems) == 0 {
			problems, err = read(ctx, c, audit)
		}
	}
	return problems, err
}

// read returns what one consistent read produces.
func read[T any](ctx context.Context, c *Client, produce func(store.Reader) (T, error)) (result T, err error) {
	err = c.store.Read(ctx, func(r store.Reader) (err error) {
		result, err = produce(r)
		return err
	})
	return result, err
}
