package faults

import (
	"context"
	"io"
	"sync/atomic"
	"time"

	"github.com/warren-queue/warren/internal/sqlstore"
	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/store"
)

// peer is one more process on an open store: it has an engine of its own, which
// a test can stall, watch and give a wrong clock. A simulated disk allows only
// one connection, so this is how several processes share one in simulated time.
type peer struct {
	store.Store
	client *jobs.Client
	engine sqlstore.Attachment

	stalled atomic.Pointer[chan struct{}]
	skew    atomic.Int64
	deaf    atomic.Bool // its syncs do nothing

	transactions, laneReads, syncs atomic.Int64
}

// newPeer returns a peer that must be closed before the store is.
func newPeer(of *jobs.Client) *peer {
	p := &peer{Store: of.Store()}
	p.client = jobs.NewClient(p)
	return p
}

func (p *peer) Attach(create func() io.Closer) io.Closer { return p.engine.Attach(create) }
func (p *peer) Close() error                             { return p.engine.Detach() }

func (p *peer) stop() { must(p.Close()) }

// stall keeps the peer from starting a transaction until resume is called.
func (p *peer) stall() (resume func()) {
	over := make(chan struct{})
	p.stalled.Store(&over)
	return func() { close(over) }
}

func (p *peer) jump(by time.Duration) { p.skew.Add(int64(by)) }

func (p *peer) now(r store.Reader) store.Time { return r.Now().Add(time.Duration(p.skew.Load())) }

func (p *peer) Begin(ctx context.Context, alone bool) (store.Tx, error) {
	if over := p.stalled.Load(); over != nil {
		<-*over
	}
	p.transactions.Add(1)
	tx, err := p.Store.Begin(ctx, alone)
	if err != nil {
		return nil, err
	}
	return peerTx{tx, p, p.now(tx)}, nil
}

func (p *peer) Read(ctx context.Context, read func(store.Reader) error) error {
	p.transactions.Add(1)
	return p.Store.Read(ctx, func(r store.Reader) error { return read(peerReader{r, p.now(r)}) })
}

func (p *peer) Sync() error {
	if p.syncs.Add(1); p.deaf.Load() {
		return nil
	}
	return p.Store.Sync()
}

type peerTx struct {
	store.Tx
	peer *peer
	now  store.Time
}

func (t peerTx) Now() store.Time { return t.now }

// DueSchedules is the one query that reads the clock for itself.
func (t peerTx) DueSchedules(int) (names []string, err error) {
	schedules, err := t.Schedules(nil)
	for _, s := range schedules {
		if s.Next != 0 && s.Next <= t.now {
			names = append(names, s.Name)
		}
	}
	return names, err
}

func (t peerTx) Head(lane int64, limit int) ([]*store.Job, error) {
	t.peer.laneReads.Add(1)
	return t.Tx.Head(lane, limit)
}

type peerReader struct {
	store.Reader
	now store.Time
}

func (r peerReader) Now() store.Time { return r.now }
