// Takeover starts a consumer in a second process, kills it while it holds a
// job, and finishes that job here. Nobody waits for the 30 s lease to end.
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"os/exec"

	"github.com/warren-queue/warren/examples/internal/scratch"
	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/store/sqlite"
	"github.com/warren-queue/warren/worker"
)

var render = jobs.Define[string]("render")

// victimVariable tells the second process which database to use.
const victimVariable = "TAKEOVER_DB"

func main() {
	if path := os.Getenv(victimVariable); path != "" {
		log.Fatal(holdAJob(context.Background(), path))
	}
	if err := scratch.Run(takeOver); err != nil {
		log.Fatal(err)
	}
}

// holdAJob takes a job and never acks it.
func holdAJob(ctx context.Context, path string) error {
	db, err := sqlite.Open(ctx, path)
	if err != nil {
		return err
	}
	consumer, err := worker.Consume(ctx, jobs.NewClient(db), worker.ConsumeConfig{Prefetch: 1}, render.Queue())
	if err != nil {
		return err
	}
	delivery, err := consumer.Next(ctx)
	if err != nil {
		return err
	}
	report("first consumer", delivery)
	_, err = os.Stdin.Read(make([]byte, 1)) // until it is killed, or its parent dies
	return err
}

func takeOver(ctx context.Context, db *sqlite.DB, path string) error {
	client := jobs.NewClient(db)
	if _, err := render.Enqueue(ctx, client, "film.mp4"); err != nil {
		return err
	}
	if err := startAndKillVictim(ctx, path); err != nil {
		return err
	}

	config := worker.ConsumeConfig{Logger: slog.New(slog.DiscardHandler)} // it would log the death
	consumer, err := worker.Consume(ctx, client, config, render.Queue())
	if err != nil {
		return err
	}
	defer consumer.Close()
	delivery, err := consumer.Next(ctx)
	if err != nil {
		return err
	}
	report("second consumer", delivery)
	if err := delivery.Ack(ctx); err != nil {
		return err
	}
	job, err := client.Get(ctx, delivery.ID)
	if err == nil {
		fmt.Printf("the job is %s; attempt 1 ended with %q\n", job.State, job.LastError())
	}
	return err
}

func startAndKillVictim(ctx context.Context, path string) error {
	victim := exec.CommandContext(ctx, os.Args[0])
	victim.Env, victim.Stderr = append(os.Environ(), victimVariable+"="+path), os.Stderr
	_, inErr := victim.StdinPipe()
	out, outErr := victim.StdoutPipe()
	if err := errors.Join(inErr, outErr, victim.Start()); err != nil {
		return err
	}
	line, err := bufio.NewReader(out).ReadString('\n')
	err = errors.Join(err, victim.Process.Kill())
	_ = victim.Wait() // says only that it was killed
	fmt.Print(line, "first consumer: killed\n")
	return err
}

func report(who string, d *worker.Delivery) {
	fmt.Printf("%s: got %s, attempt %d, redelivered %t\n", who, d.Payload, d.Attempt, d.Redelivered)
}
