package jobs_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/warren-queue/warren/jobs"
)

func ExampleKind_Publish() {
	ctx := context.Background()
	db, remove := openExample(ctx)
	defer remove()
	client := jobs.NewClient(db)

	check(client.DeclareExchange(ctx, "shop", jobs.Topic))
	check(client.Bind(ctx, "shop", "billing", "order.paid.*"))
	check(client.Bind(ctx, "shop", "audit", "order.#"))

	event := jobs.Define[int]("event")
	receipts, err := event.Publish(ctx, client, "shop", "order.paid.eu", 42)
	check(err)
	for _, receipt := range receipts {
		fmt.Println("a copy went to", receipt.Queue)
	}
	_, err = event.Publish(ctx, client, "shop", "user.created", 7)
	fmt.Println("unroutable:", errors.Is(err, jobs.ErrUnroutable))
	// Output:
	// a copy went to audit
	// a copy went to billing
	// unroutable: true
}

func ExampleClient_Route() {
	ctx := context.Background()
	db, remove := openExample(ctx)
	defer remove()
	client := jobs.NewClient(db)

	check(client.DeclareExchange(ctx, "logs", jobs.Direct))
	check(client.Bind(ctx, "logs", "archive", "info", "error"))
	check(client.Bind(ctx, "logs", "pager", "error"))
	for _, key := range []string{"debug", "info", "error"} {
		queues, err := client.Route(ctx, "logs", key)
		check(err)
		fmt.Println(key, queues)
	}
	// Output:
	// debug []
	// info [archive]
	// error [archive pager]
}

func ExampleClient_DeclareQueue() {
	ctx := context.Background()
	db, remove := openExample(ctx)
	defer remove()
	client := jobs.NewClient(db)
	resize := jobs.Define[string]("resize")

	check(client.DeclareQueue(ctx, "resize", jobs.MaxLength(1)))
	_, err := resize.EnqueueMany(ctx, client, []string{"a.png", "b.png"})
	fmt.Println("full:", errors.Is(err, jobs.ErrQueueFull))

	// An operator raises the limit, and the program's next start leaves that alone.
	check(client.ConfigureQueue(ctx, "resize", jobs.MaxLength(100)))
	check(client.DeclareQueue(ctx, "resize", jobs.MaxLength(1)))
	queue, err := client.QueueStats(ctx, "resize")
	check(err)
	fmt.Println("maximum length:", queue.Settings.MaxLength)
	// Output:
	// full: true
	// maximum length: 100
}

func ExampleClient_PauseQueue() {
	ctx := context.Background()
	db, remove := openExample(ctx)
	defer remove()
	client := jobs.NewClient(db)
	resize := jobs.Define[string]("resize")
	_, err := resize.Enqueue(ctx, client, "a.png")
	check(err)

	check(client.PauseQueue(ctx, "resize"))
	work(ctx, client, resize, printArgs)
	fmt.Println("nothing ran")
	check(client.ResumeQueue(ctx, "resize"))
	work(ctx, client, resize, printArgs)
	// Output:
	// nothing ran
	// a.png
}
