package postgres_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/jackc/pgx/v5"

	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/store/postgres"
	"github.com/warren-queue/warren/worker"
)

// A job is enqueued in the application's own pgx transaction, and then run.
func Example() {
	ctx, url := context.Background(), os.Getenv("DATABASE_URL")
	db, err := postgres.Open(ctx, url)
	if err != nil {
		log.Fatal(err)
	}
	client, welcome := jobs.NewClient(db), jobs.Define[string]("welcome")

	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		log.Fatal(err)
	}
	err = pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		// The application's own writes go here, and are committed with the job.
		_, err := welcome.Enqueue(ctx, client, "ada@example.com", jobs.InTx(tx))
		return err
	})
	if err != nil {
		log.Fatal(err)
	}

	w := worker.New(client, worker.Config{})
	worker.Handle(w, welcome, func(_ context.Context, job *jobs.Job[string]) error {
		fmt.Println("welcome,", job.Args)
		return nil
	})
	_, err = w.Drain(ctx)
	if err := errors.Join(err, conn.Close(ctx), db.Close()); err != nil {
		log.Fatal(err)
	}
}
