package main

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/jobs/jobstest"
	"github.com/warren-queue/warren/worker"
)

func Example() {
	main()
	// Output:
	// order 1 by card: 202 Accepted
	// order 2 by voucher: 202 Accepted
	// order 1 by card: 409 Conflict
	// SMS to 555-0100: Order 1 is paid.
	// SMS to 555-0100: Order 2 is paid.
	// 2 orders confirmed, 25 points earned
}

func newShop(t *testing.T) (*shop, *jobstest.Queue) {
	q := jobstest.New(t)
	s := &shop{db: q.SQL(), client: q.Client}
	if err := s.setUp(t.Context()); err != nil {
		t.Fatal(err)
	}
	return s, q
}

func expectStatus(t *testing.T, s *shop, method string, want int) {
	t.Helper()
	response := httptest.NewRecorder()
	s.routes().ServeHTTP(response, httptest.NewRequest(http.MethodPost, "/pay/"+method, strings.NewReader(`{"order": 7, "phone": "555-0100", "cents": 900}`)))
	if response.Code != want {
		t.Fatalf("the status is %d, want %d", response.Code, want)
	}
}

func TestOrderIsNotStoredWithoutItsJobs(t *testing.T) {
	s, q := newShop(t)
	expectStatus(t, s, "cheque", http.StatusBadRequest)
	if err := q.Client.DeleteExchange(t.Context(), "payments"); err != nil {
		t.Fatal(err)
	}
	expectStatus(t, s, "voucher", http.StatusInternalServerError)
	jobstest.ExpectEnqueued(q, paid)

	if err := s.setUp(t.Context()); err != nil {
		t.Fatal(err)
	}
	expectStatus(t, s, "voucher", http.StatusAccepted) // not a conflict
	want := payment{Order: 7, Phone: "555-0100", Cents: 900}
	jobstest.ExpectEnqueued(q, paid, want, want)
}

func TestBrokenSMSGatewayStopsNothingElse(t *testing.T) {
	s, q := newShop(t)
	s.sendSMS = func(context.Context, string, string) error { return errors.New("the gateway is down") }
	expectStatus(t, s, "card", http.StatusAccepted)
	q.Run(s.worker(worker.Config{Logger: slog.New(slog.DiscardHandler)}))
	q.ExpectCounts(jobs.Counts{jobs.Done: 2, jobs.Dead: 1})
}
