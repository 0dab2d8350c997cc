// Hello enqueues a job in ./warren.db, works it, and exits.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/store/sqlite"
	"github.com/warren-queue/warren/worker"
)

type email struct{ To string }

var welcome = jobs.Define[email]("welcome", jobs.Attempts(5))

func main() {
	ctx := context.Background()
	db, err := sqlite.Open(ctx, "warren.db")
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()
	client := jobs.NewClient(db)

	if _, err := welcome.Enqueue(ctx, client, email{To: "ada@example.com"}); err != nil {
		log.Panic(err)
	}

	w := worker.New(client, worker.Config{})
	worker.Handle(w, welcome, func(_ context.Context, job *jobs.Job[email]) error {
		fmt.Println("welcome,", job.Args.To)
		return nil // an error would retry the job
	})
	if _, err := w.Drain(ctx); err != nil { // a service calls w.Run instead
		log.Panic(err)
	}
}
