// Payments is an HTTP handler that commits an order and publishes its payment
// in one transaction, with order, SMS and points consumers bound by key. The
// application is in shop.go; this file serves it on loopback and pays three times.
package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/warren-queue/warren/examples/internal/scratch"
	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/store/sqlite"
	"github.com/warren-queue/warren/worker"
)

func main() {
	if err := scratch.Run(run); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, db *sqlite.DB, _ string) error {
	s := &shop{db: db.SQL(), client: jobs.NewClient(db), sendSMS: func(_ context.Context, phone, text string) error {
		fmt.Printf("SMS to %s: %s\n", phone, text)
		return nil
	}}
	if err := s.setUp(ctx); err != nil {
		return err
	}
	server := httptest.NewServer(s.routes())
	defer server.Close()

	for _, request := range []struct {
		method string
		order  int
	}{{"card", 1}, {"voucher", 2}, {"card", 1}} {
		body := fmt.Sprintf(`{"order": %d, "phone": "555-0100", "cents": 2500}`, request.order)
		response, err := http.Post(server.URL+"/pay/"+request.method, "application/json", strings.NewReader(body))
		if err != nil {
			return err
		}
		_ = response.Body.Close()
		fmt.Printf("order %d by %s: %s\n", request.order, request.method, response.Status)
	}

	// A service calls Run beside its server instead.
	if _, err := s.worker(worker.Config{Concurrency: 1}).Drain(ctx); err != nil {
		return err
	}
	var confirmed, points int
	err := s.db.QueryRowContext(ctx, `SELECT count(*), (SELECT sum(balance) FROM points) FROM orders WHERE status = 'confirmed'`).Scan(&confirmed, &points)
	fmt.Printf("%d orders confirmed, %d points earned\n", confirmed, points)
	return err
}
