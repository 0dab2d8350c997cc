package jobstest

import (
	"context"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/warren-queue/warren/store"
	"github.com/warren-queue/warren/store/sqlite"
)

// skippingStore is a database whose writers live in the future. Its readers
// keep the real time, so retention does not remove what a test will look at.
type skippingStore struct {
	*sqlite.DB
	skipped   atomic.Int64 // a store.Time to add
	wake      atomic.Pointer[func()]
	committed chan struct{}
}

func (s *skippingStore) now() store.Time { return s.shift(store.TimeOf(time.Now())) }

func (s *skippingStore) shift(t store.Time) store.Time { return t + store.Time(s.skipped.Load()) }

// skipTo moves the clock on, and has the engine look for what is now due.
func (s *skippingStore) skipTo(t store.Time) {
	s.skipped.Add(int64(max(0, t-s.now())))
	if wake := s.wake.Load(); wake != nil {
		(*wake)()
	}
}

func (s *skippingStore) Listen(_ string, wake func()) (io.Closer, error) {
	s.wake.Store(&wake)
	return io.NopCloser(nil), nil // no other process uses the file
}

// Sync does nothing, since the file does not outlive the test.
func (*skippingStore) Sync() error { return nil }

func (s *skippingStore) Begin(ctx context.Context, alone bool) (store.Tx, error) {
	return s.wrap(s.DB.Begin(ctx, alone))
}

func (s *skippingStore) Join(ctx context.Context, applicationTx any) (store.Tx, error) {
	return s.wrap(s.DB.Join(ctx, applicationTx))
}

func (s *skippingStore) wrap(tx store.Tx, err error) (store.Tx, error) {
	if err != nil {
		return nil, err
	}
	return skippingTx{Tx: tx, now: s.shift(tx.Now()), committed: s.committed}, nil
}

type skippingTx struct {
	store.Tx
	now       store.Time
	committed chan<- struct{}
}

func (t skippingTx) Now() store.Time { return t.now }

func (t skippingTx) DueSchedules(limit int) (names []string, err error) {
	schedules, err := t.Schedules(nil)
	for _, s := range slices.DeleteFunc(schedules, func(s store.Schedule) bool { return s.Next == 0 || s.Next > t.now }) {
		names = append(names, s.Name)
	}
	return names[:min(len(names), limit)], err
}

func (t skippingTx) Commit(durable bool) error {
	err := t.Tx.Commit(durable)
	select {
	case t.committed <- struct{}{}:
	default:
	}
	return err
}
