package postgres_test

import (
	"context"
	"io"
	"net"
	"net/url"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/warren-queue/warren/internal/testdb"
	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/worker"
)

// In each outage the holder of a job comes back well after a rival, which meanwhile sees no lock of the holder's.
func TestWorkersKeepTheirJobsThroughOutages(t *testing.T) {
	t.Parallel()
	for name, outage := range map[string]func(s *testdb.Server, t testing.TB){
		"restart": func(s *testdb.Server, t testing.TB) { s.Stop(t); s.Start(t) },
		"crash":   func(s *testdb.Server, t testing.TB) { s.Crash(t); s.Start(t) },
		"cut":     (*testdb.Server).Cut,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := testdb.NewServer(t)
			link := newLink(t, server.URL())
			client := testdb.Client(t, link.url)
			holder := testdb.Consume(t, client, worker.ConsumeConfig{Prefetch: 1, Lease: time.Minute})
			id := enqueue(t, client, "").ID
			d := testdb.Next(t, holder)
			startRival := func() {
				rival := testdb.Client(t, server.URL())
				work(t, rival, worker.Config{}, succeed)
				must(rival.Wait(t.Context(), enqueue(t, rival, "for the rival").ID))
			}
			if name == "cut" { // a rival that was not cut too could not tell this from a death
				startRival()
			}
			link.block()
			if outage(server, t); name != "cut" {
				startRival()
			}
			time.Sleep(1200 * time.Millisecond) // long enough for a missing lock to count
			link.unblock()
			if err := d.Ack(t.Context()); err != nil {
				t.Errorf("Ack = %v", err)
			}
			if job := wantState(t, client, id, jobs.Done); job.Attempt != 1 || job.Redelivered {
				t.Errorf("the job is %+v", job)
			}
			testdb.Eventually(t, "both hold their locks again", func() bool { return locks(t, server.URL()) == 2 })
		})
	}
}

// locks counts the processes that the server knows to be alive.
func locks(t *testing.T, at string) (n int) {
	db := testdb.Open(t, at)
	ok(db.SQL().QueryRow(`SELECT count(*) FROM warren_presence JOIN pg_locks ON lock = classid::bigint << 32 | objid::bigint`).Scan(&n))
	ok(db.Close())
	return n
}

func TestACutOffWorkerLosesItsJobsWhenItsLeaseEnds(t *testing.T) {
	t.Parallel()
	server := testdb.NewServer(t)
	link := newLink(t, server.URL())
	client := testdb.Client(t, link.url)
	const lease = 2 * time.Second
	holder := testdb.Consume(t, client, worker.ConsumeConfig{Lease: lease})
	id := enqueue(t, client, "").ID
	d := testdb.Next(t, holder)
	frozen := beginWriting(t, testdb.Open(t, link.url), false) // the server must end this, or nobody could run alone
	defer frozen.Rollback()
	link.block()
	cut := time.Now()

	rival := testdb.Client(t, server.URL())
	work(t, rival, worker.Config{}, succeed)
	if job := must(rival.Wait(t.Context(), id)); job.Attempt != 2 || time.Since(cut) < lease*3/4 {
		t.Errorf("the job finished at attempt %d, %v after the cut", job.Attempt, time.Since(cut))
	}
	link.unblock()
	if err := d.Ack(t.Context()); err == nil {
		t.Error("the late ack was accepted")
	}
}

func TestBehindAPoolerOnlyTheLeaseDecides(t *testing.T) {
	t.Parallel()
	server := testdb.NewServer(t)
	pooled := testdb.Client(t, server.Pooler(t, 2))
	holder := testdb.Consume(t, pooled, worker.ConsumeConfig{Prefetch: 1, Lease: time.Minute})
	direct := testdb.Client(t, server.URL())
	enqueue(t, direct, "found by polling")
	d := testdb.Next(t, holder)
	work(t, direct, worker.Config{}, succeed)
	must(direct.Wait(t.Context(), enqueue(t, pooled, "for the direct worker").ID))
	time.Sleep(1200 * time.Millisecond) // long enough for a missing lock to count
	if err := d.Ack(t.Context()); err != nil || locks(t, server.URL()) != 1 {
		t.Errorf("Ack = %v, with %d processes holding locks", err, locks(t, server.URL()))
	}
}

func TestWhatIsConfirmedSurvivesACrashOfTheServer(t *testing.T) {
	t.Parallel()
	server := testdb.NewServer(t)
	// Left to itself, this server would confirm a commit ten seconds before it wrote it.
	testdb.Exec(t, server.URL(), `ALTER SYSTEM SET synchronous_commit = off`)
	testdb.Exec(t, server.URL(), `ALTER SYSTEM SET wal_writer_delay = '10s'`)
	server.Stop(t)
	server.Start(t)
	db := testdb.Open(t, server.URL())
	client := jobs.NewClient(db)
	ok(client.DeclareQueue(t.Context(), "hasty", jobs.Transient(true)))
	for _, confirm := range []func() int64{
		func() int64 { return enqueue(t, client, "").ID },
		func() int64 {
			id := enqueue(t, client, "", jobs.Queue("hasty")).ID
			ok(db.Sync())
			return id
		},
	} {
		id := confirm()
		server.Crash(t)
		server.Start(t)
		wantState(t, client, id, jobs.Ready)
	}
}

// link carries connections to a server, and can go silent as a network does, closing nothing.
type link struct {
	url  string
	open atomic.Pointer[chan struct{}] // set while blocked, and closed at the end of that
}

func newLink(t *testing.T, server string) *link {
	parameters := must(url.Parse(server)).Query()
	socket := func(port string) string { return filepath.Join(parameters.Get("host"), ".s.PGSQL."+port) }
	l := &link{url: testdb.WithParameter(t, server, "port", "7432")}
	listener := must(net.Listen("unix", socket("7432")))
	t.Cleanup(func() { ok(listener.Close()) })
	context.AfterFunc(t.Context(), l.unblock)
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			go func() {
				l.wait()
				far, err := net.Dial("unix", socket(parameters.Get("port")))
				if err != nil {
					_ = near.Close()
					return
				}
				go l.carry(near, far)
				l.carry(far, near)
			}()
		}
	}()
	return l
}

func (l *link) carry(to io.WriteCloser, from io.Reader) {
	defer func() { _ = to.Close() }()
	for buf := make([]byte, 32<<10); ; {
		n, err := from.Read(buf)
		l.wait()
		if _, writeErr := to.Write(buf[:n]); err != nil || writeErr != nil {
			return
		}
	}
}

func (l *link) block() { l.open.Store(new(make(chan struct{}))) }

func (l *link) unblock() {
	if open := l.open.Swap(nil); open != nil {
		close(*open)
	}
}

func (l *link) wait() {
	if open := l.open.Load(); open != nil {
		<-*open
	}
}
