package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"maragu.dev/goqite"
	goqitejobs "maragu.dev/goqite/jobs"
)

const goqiteModule = "maragu.dev/goqite"

var goqiteSystem = system{
	name:     "goqite",
	backend:  onSQLite,
	module:   goqiteModule,
	settings: "its job runner with a 1 ms poll; a batch is one transaction; finished jobs are deleted",
	open:     openGoqite,
}

type goqiteQueue struct {
	db    *sql.DB
	queue *goqite.Queue
}

func openGoqite(ctx context.Context, path string) (queue, error) {
	schema, err := goqiteSchema(ctx)
	if err != nil {
		return nil, err
	}
	db, err := openPeerSQLite(path)
	if err != nil {
		return nil, err
	}
	if _, err := db.ExecContext(ctx, string(schema)); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return goqiteQueue{db, goqite.New(goqite.NewOpts{DB: db, Name: queueName, Timeout: time.Hour})}, nil
}

// goqiteSchema reads the schema from goqite's source, since its API does not offer it.
func goqiteSchema(ctx context.Context) ([]byte, error) {
	dir, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", goqiteModule).Output()
	if err != nil {
		return nil, fmt.Errorf("find goqite's schema with go list (run the benchmark from its own directory): %w", err)
	}
	return os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), "schema_sqlite.sql"))
}

func (q goqiteQueue) enqueue(ctx context.Context, j job) error {
	return q.enqueueBatch(ctx, []job{j}) // goqite's own Create is also a transaction of one
}

func (q goqiteQueue) enqueueBatch(ctx context.Context, batch []job) error {
	tx, err := q.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	for _, j := range batch {
		body, err := json.Marshal(j)
		if err == nil {
			_, err = goqitejobs.CreateTx(ctx, tx, q.queue, queueName, goqite.Message{Body: body})
		}
		if err != nil {
			return errors.Join(err, tx.Rollback())
		}
	}
	return tx.Commit()
}

func (q goqiteQueue) work(ctx context.Context, handlers int, handle func(job)) error {
	runner := goqitejobs.NewRunner(goqitejobs.NewRunnerOpts{Queue: q.queue, Limit: handlers, PollInterval: time.Millisecond})
	runner.Register(queueName, func(_ context.Context, body []byte) error {
		return decodeAndHandle(body, handle)
	})
	runner.Start(ctx)
	return nil
}

func (q goqiteQueue) close() error { return q.db.Close() }
