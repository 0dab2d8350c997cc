package engine

import (
	"maps"
	"time"

	"github.com/warren-queue/warren/store"
)

// Info converts to jobs.Info, which documents it.
type Info struct {
	ID                   int64
	Queue, Kind          string
	Payload              []byte
	Headers              map[string]string
	Priority             int
	CreatedAt            time.Time
	Attempt              int
	Policy               store.Policy
	Redelivered          bool
	Exchange, RoutingKey string
}

// Describe returns what users see of a job.
func Describe(job *store.Job, queue, kind string, policy store.Policy) Info {
	return Info{
		ID: job.ID, Queue: queue, Kind: kind, Payload: job.Payload, Headers: maps.Clone(job.Options.Headers),
		Priority: job.Priority, CreatedAt: job.Created.Time(), Attempt: job.Attempt(), Policy: policy,
		Redelivered: job.Marks.Redelivered, Exchange: job.Options.Exchange, RoutingKey: job.Options.RoutingKey,
	}
}
