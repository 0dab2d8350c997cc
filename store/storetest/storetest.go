// Package storetest is the suite that every implementation of store.Store must pass.
package storetest

import (
	"cmp"
	"database/sql"
	"errors"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/warren-queue/warren/store"
)

// DB is a store, with a pool whose transactions it can join.
type DB interface {
	store.Store
	SQL() *sql.DB
}

// Run runs the suite. For each test it calls create, which makes an empty
// database and returns a function that opens it, each time as another process would.
func Run(t *testing.T, create func(t *testing.T) (open func() (DB, error))) {
	for name, test := range map[string]func(*suite){
		"JobsKeepTheirContent": jobsKeepTheirContent, "EveryMoveKeepsPlacesAndCounts": everyMoveKeepsPlacesAndCounts,
		"HeadFollowsTheOrderOfClaiming": headFollowsTheOrderOfClaiming, "FindPagesThroughEveryState": findPagesThroughEveryState,
		"Searching": searching, "DueJobs": dueJobs, "Leases": leases, "ReplacingAndDeleting": replacingAndDeleting,
		"GatesAndUniqueKeys": gatesAndUniqueKeys, "Dependencies": dependencies,
		"QueuesAndExchanges": queuesAndExchanges, "Consumers": consumers, "Schedules": schedules, "History": history,
		"RollbackAndFailure": rollbackAndFailure, "IDsAreNeverReused": idsAreNeverReused, "ReadsAreSnapshots": readsAreSnapshots,
		"AloneExcludesEveryWriter": aloneExcludesEveryWriter, "NoJobIsClaimedTwice": noJobIsClaimedTwice,
		"JoinFollowsTheApplication": joinFollowsTheApplication, "RingWakesListeners": ringWakesListeners,
		"AuditAndUpkeep": auditAndUpkeep, "NewerFormatAndClosing": newerFormatAndClosing,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := &suite{T: t, opener: create(t)}
			s.db = s.open()
			s.write(func(tx store.Tx) {
				s.ok(tx.SaveQueue(store.Queue{Name: "q"}))
				s.lane = must(tx.AddLane("q", "kind"))
			})
			test(s)
		})
	}
}

// suite is one test's database, which starts with the queue "q" and one lane in it.
type suite struct {
	*testing.T
	opener func() (DB, error)
	db     DB
	lane   int64
}

// must is for calls that no test expects to fail.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (s *suite) ok(errs ...error) {
	s.Helper()
	if err := errors.Join(errs...); err != nil {
		s.Fatal(err)
	}
}

// equal does not tell an empty slice or map from a nil one.
func (s *suite) equal(what string, got, want any) {
	s.Helper()
	empty := func(value any) bool {
		v := reflect.ValueOf(value)
		return value == nil || (v.Kind() == reflect.Slice || v.Kind() == reflect.Map) && v.Len() == 0
	}
	if !reflect.DeepEqual(got, want) && (!empty(got) || !empty(want)) {
		s.Fatalf("%s = %+v, want %+v", what, got, want)
	}
}

func (s *suite) open() DB {
	db := must(s.opener())
	s.Cleanup(func() { s.ok(db.Close()) })
	return db
}

func (s *suite) begin(db DB, alone bool) store.Tx {
	for {
		if tx, err := db.Begin(s.Context(), alone); !errors.Is(err, store.ErrBusy) {
			return must(tx, err)
		}
	}
}

func (s *suite) write(change func(store.Tx)) {
	s.Helper()
	tx := s.begin(s.db, true)
	defer tx.Rollback()
	change(tx)
	s.ok(tx.Commit(true))
}

func (s *suite) read(look func(store.Reader)) {
	s.Helper()
	s.ok(s.db.Read(s.Context(), func(r store.Reader) error {
		look(r)
		return nil
	}))
}

// both looks inside the transaction that makes a change, and again after its commit.
func (s *suite) both(change func(store.Tx), look func(store.Reader)) {
	s.Helper()
	s.write(func(tx store.Tx) {
		change(tx)
		look(tx)
	})
	s.read(look)
}

func (s *suite) eventually(what string, done func() bool) {
	s.Helper()
	for start := time.Now(); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			s.Fatalf("gave up waiting until %s", what)
		}
	}
}

var ready = store.Place{State: store.Ready}

// add inserts jobs, filling in what they lack, and moves each to its place or else makes it ready.
func (s *suite) add(tx store.Tx, jobs ...*store.Job) []*store.Job {
	moves := make([]store.Move, len(jobs))
	for i, id := range must(tx.NewIDs(len(jobs))) {
		job := jobs[i]
		job.ID, job.Lane, job.Options, job.Place = id, cmp.Or(job.Lane, s.lane), cmp.Or(job.Options, store.NoOptions), cmp.Or(job.Place, ready)
		moves[i].Job = job
	}
	s.ok(tx.Insert(jobs), tx.Move(moves))
	return jobs
}

func blank(n int) []*store.Job {
	jobs := make([]*store.Job, n)
	for i := range jobs {
		jobs[i] = &store.Job{}
	}
	return jobs
}

func (s *suite) move(tx store.Tx, to store.Place, jobs ...*store.Job) {
	moves := make([]store.Move, len(jobs))
	for i, job := range jobs {
		moves[i], job.Place = store.Move{Job: job, From: job.Place}, to
	}
	s.ok(tx.Move(moves))
}

func ids(jobs ...*store.Job) []int64 {
	all := make([]int64, len(jobs))
	for i, job := range jobs {
		all[i] = job.ID
	}
	return all
}

func sorted[T cmp.Ordered](values []T) []T { return slices.Sorted(slices.Values(values)) }
