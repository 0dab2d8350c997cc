package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"

	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/worker"
)

type payment struct {
	Order int64  `json:"order"`
	Phone string `json:"phone"`
	Cents int64  `json:"cents"`
}

var paid = jobs.Define[payment]("paid")

// shop keeps its tables in the same database as its jobs.
type shop struct {
	db      *sql.DB
	client  *jobs.Client
	sendSMS func(ctx context.Context, phone, text string) error
}

const tables = `
CREATE TABLE IF NOT EXISTS orders (id INTEGER PRIMARY KEY, cents INTEGER NOT NULL, status TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS points (phone TEXT PRIMARY KEY, balance INTEGER NOT NULL)`

// setUp is safe to call at every start. The bindings are made here, not with
// worker.Bind, so that a payment can come before any worker has started.
func (s *shop) setUp(ctx context.Context) error {
	_, err := s.db.ExecContext(ctx, tables)
	return errors.Join(err,
		s.client.DeclareExchange(ctx, "payments", jobs.Topic),
		s.client.Bind(ctx, "payments", "orders", "paid.*"),
		s.client.Bind(ctx, "payments", "sms", "paid.*"),
		s.client.Bind(ctx, "payments", "points", "paid.card")) // vouchers earn none
}

func (s *shop) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /pay/{method}", s.pay)
	return mux
}

var errPaidAlready = errors.New("the order is paid already")

// pay commits the order and its jobs together: a crash leaves both or neither.
func (s *shop) pay(w http.ResponseWriter, r *http.Request) {
	ctx, method := r.Context(), r.PathValue("method")
	var p payment
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 1024)).Decode(&p)
	if err != nil || p.Order <= 0 || p.Cents <= 0 || p.Phone == "" || method != "card" && method != "voucher" {
		http.Error(w, "send an order, a phone and cents to /pay/card or /pay/voucher", http.StatusBadRequest)
		return
	}
	err = s.transact(ctx, func(tx *sql.Tx) error {
		err := tx.QueryRowContext(ctx, `INSERT INTO orders VALUES (?, ?, 'paid') ON CONFLICT DO NOTHING RETURNING id`, p.Order, p.Cents).Scan(&p.Order)
		if errors.Is(err, sql.ErrNoRows) {
			return errPaidAlready
		} else if err != nil {
			return err
		}
		_, err = paid.Publish(ctx, s.client, "payments", "paid."+method, p, jobs.InTx(tx))
		return err
	})
	switch {
	case errors.Is(err, errPaidAlready):
		http.Error(w, err.Error(), http.StatusConflict)
	case err != nil:
		slog.ErrorContext(ctx, "cannot record a payment", "order", p.Order, "error", err)
		http.Error(w, "try again", http.StatusInternalServerError)
	default:
		w.WriteHeader(http.StatusAccepted)
	}
}

// worker has a handler for each of the three queues. Each fails and retries by itself.
func (s *shop) worker(config worker.Config) *worker.Worker {
	w := worker.New(s.client, config)
	worker.Handle(w, paid, s.confirmOrder, worker.Queue("orders"))
	worker.Handle(w, paid, s.thank, worker.Queue("sms"))
	worker.Handle(w, paid, s.addPoints, worker.Queue("points"))
	return w
}

// confirmOrder is safe to repeat.
func (s *shop) confirmOrder(ctx context.Context, job *jobs.Job[payment]) error {
	_, err := s.db.ExecContext(ctx, `UPDATE orders SET status = 'confirmed' WHERE id = ?`, job.Args.Order)
	return err
}

// thank acts outside the database, so after a crash it may send a text twice.
func (s *shop) thank(ctx context.Context, job *jobs.Job[payment]) error {
	return s.sendSMS(ctx, job.Args.Phone, fmt.Sprintf("Order %d is paid.", job.Args.Order))
}

// addPoints is not safe to repeat, so it acks in the transaction that adds them.
func (s *shop) addPoints(ctx context.Context, job *jobs.Job[payment]) error {
	return s.transact(ctx, func(tx *sql.Tx) error {
		const add = `INSERT INTO points VALUES (?, ?) ON CONFLICT DO UPDATE SET balance = balance + excluded.balance`
		if _, err := tx.ExecContext(ctx, add, job.Args.Phone, job.Args.Cents/100); err != nil {
			return err
		}
		return worker.AckIn(ctx, tx)
	})
}

func (s *shop) transact(ctx context.Context, write func(*sql.Tx) error) error {
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // does nothing after the commit
	if err := write(tx); err != nil {
		return err
	}
	return tx.Commit()
}
