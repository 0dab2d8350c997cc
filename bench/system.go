package main

import (
	"context"
	"runtime/debug"
)

// systems lists everything that can be measured, by back end, in the order of the report.
var systems = []system{
	warrenSQLite, goqiteSystem, backliteSystem, riverSQLite,
	warrenPostgres, riverPostgres,
	asynqSystem,
	rabbitQuorum, rabbitClassic,
}

// A system is a job queue on one back end.
type system struct {
	name     string
	backend  backend
	module   string // the Go module whose version is reported
	settings string // how it is tuned, for the report
	warren   bool   // the subject of comparisons; every other system is a peer
	unsynced bool   // it confirms an enqueue without an fsync

	// open connects to empty storage: a file's path, or a server's URL.
	open func(ctx context.Context, address string) (queue, error)
}

// A queue is an open system, reduced to what the workloads need.
// Its methods may be called concurrently.
type queue interface {
	// enqueue returns once the job is confirmed.
	enqueue(ctx context.Context, j job) error

	// enqueueBatch returns once every job is confirmed, by the fastest way that the system has.
	enqueueBatch(ctx context.Context, batch []job) error

	// work runs that many handlers, with a prefetch to match, until ctx is done.
	// It returns once the jobs it handled are acked, which is when a drain's clock stops.
	work(ctx context.Context, handlers int, handle func(job)) error

	close() error
}

// A backend is where a system keeps its jobs. Its name selects those systems as a group.
type backend string

const (
	onSQLite   backend = "sqlite"
	onPostgres backend = "postgres"
	onRedis    backend = "redis"
	onRabbitMQ backend = "rabbitmq"
)

// moduleVersion returns the version of a module linked into this program.
func moduleVersion(path string) string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, dep := range info.Deps {
			if dep.Path != path {
				continue
			}
			if dep.Replace != nil {
				return "(this checkout)"
			}
			return dep.Version
		}
	}
	return "(unknown version)"
}
