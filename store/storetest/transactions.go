package storetest

import (
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/warren-queue/warren/store"
)

func (s *suite) count() (total int64) {
	s.read(func(r store.Reader) { total = must(r.Lanes(nil))[0].Counts.Total() })
	return total
}

func rollbackAndFailure(s *suite) {
	tx := s.begin(s.db, true)
	revision := tx.Revision()
	s.add(tx, blank(1)...)
	s.ok(tx.Revise())
	tx.Rollback()
	tx.Rollback()

	tx = s.begin(s.db, true)
	jobs := s.add(tx, blank(1)...)
	_ = tx.Insert(jobs) // a second time; the error may come later
	_ = tx.AddExchange("after the failure", store.Topic)
	if err := tx.Commit(true); err == nil || errors.Is(err, store.ErrOutcomeUnknown) {
		s.Errorf("Commit after a failed statement = %v", err)
	}
	s.read(func(r store.Reader) {
		s.equal("what is left", len(must(r.Jobs(ids(jobs...))))+len(must(r.Exchanges(nil))), 0)
		s.equal("Revision", r.Revision(), revision)
	})
	s.equal("the count", s.count(), int64(0))

	other := s.begin(s.open(), true)
	s.ok(other.Revise(), other.Commit(false))
	other.Rollback()
	s.write(func(tx store.Tx) {
		if tx.Revision() == revision || tx.Revision() != other.Revision() {
			s.Error("another process's revision was not seen")
		}
	})
}

func idsAreNeverReused(s *suite) {
	var last int64
	for round, db := range slices.Repeat([]DB{s.db, s.open()}, 3) {
		tx := s.begin(db, false)
		jobs := s.add(tx, blank(3)...)
		if got := ids(jobs...); got[0] <= last || !slices.IsSorted(got) {
			s.Fatalf("NewIDs = %v, after %d", got, last)
		}
		switch last = jobs[2].ID; round % 3 {
		case 1:
			s.move(tx, store.Place{}, jobs...)
			s.ok(tx.Delete(ids(jobs...)))
		case 2:
			last = must(tx.NewIDs(1))[0]
		}
		s.ok(tx.Commit(round%2 == 0), db.Sync())
		s.read(func(r store.Reader) { s.equal("whether LastID is too low", must(r.LastID()) < last, false) })
	}
}

func readsAreSnapshots(s *suite) {
	tx := s.begin(s.db, true)
	s.add(tx, blank(1)...)
	s.read(func(r store.Reader) {
		if gap := time.Since(r.Now().Time()).Abs(); gap > time.Hour {
			s.Errorf("Now is %v away", gap)
		}
		s.equal("Stocked beside a writer", must(r.Stocked()), nil)
		s.ok(tx.Commit(true))
		s.equal("Stocked after its commit", must(r.Stocked()), nil)
	})
	s.equal("the count", s.count(), int64(1))
	refusal := errors.New("the reader's own")
	s.equal("Read", s.db.Read(s.Context(), func(store.Reader) error { return refusal }), refusal)
}

func aloneExcludesEveryWriter(s *suite) {
	other := s.open()
	for _, alone := range [][2]bool{{true, true}, {true, false}, {false, true}} {
		first := s.begin(s.db, alone[0])
		if alone[0] && !first.Alone() {
			s.Error("the transaction does not say that it is alone")
		}
		second, err := other.Begin(s.Context(), alone[1])
		if first.Rollback(); err == nil {
			second.Rollback()
		}
		if !errors.Is(err, store.ErrBusy) {
			s.Errorf("with alone = %v, the second Begin = %v", alone, err)
		}
	}
}

// noJobIsClaimedTwice also checks that none is passed over for good, while writers add and claim at once.
func noJobIsClaimedTwice(s *suite) {
	const writers, rounds, batch = 3, 40, 20
	claims := make([][]int64, writers+1)
	claim := func(tx store.Tx, limit int) []int64 {
		head := must(tx.Head(s.lane, limit))
		s.move(tx, store.Place{State: store.Done}, head...)
		return ids(head...)
	}
	var running sync.WaitGroup
	for i := range writers {
		db := s.open()
		running.Go(func() {
			for range rounds {
				tx := s.begin(db, false)
				claims[i] = append(claims[i], claim(tx, batch)...)
				s.add(tx, blank(batch)...)
				s.ok(tx.Commit(false))
			}
		})
	}
	running.Wait()
	s.write(func(tx store.Tx) { claims[writers] = claim(tx, writers*rounds*batch) })
	all := sorted(slices.Concat(claims...))
	s.equal("the number of claims", len(all), writers*rounds*batch)
	s.equal("the number of jobs claimed", len(slices.Compact(all)), writers*rounds*batch)
	s.read(func(r store.Reader) { s.equal("Audit", must(r.Audit()), nil) })
}

func joinFollowsTheApplication(s *suite) {
	for _, commit := range []bool{false, true} {
		outer := must(s.db.SQL().Begin())
		tx := must(s.db.Join(s.Context(), outer))
		if outbox, ok := tx.(store.Outbox); ok {
			post := store.Post{ID: must(tx.NewIDs(1))[0], Queue: "q", Unique: `"\`, Details: "{}"}
			s.ok(outbox.Post([]store.Post{post}))
			s.equal("Posted", must(outbox.Posted([]int64{post.ID}, []string{post.Unique})), []store.Post{post})
			s.equal("CountPosted", must(outbox.CountPosted("q")), int64(1))
		} else {
			s.add(tx, blank(1)...)
		}
		if s.ok(tx.Commit(true)); commit {
			s.ok(outer.Commit())
		} else {
			s.ok(outer.Rollback())
		}
		stored := s.count()
		s.write(func(tx store.Tx) {
			if inbox, ok := tx.(store.Inbox); ok {
				s.equal("HadPosts", inbox.HadPosts(), commit)
				posts, more, err := inbox.TakePosts(2)
				s.ok(err)
				s.equal("whether there are more posts", more, false)
				stored += int64(len(posts))
			}
		})
		s.equal("whether it is stored", stored == 1, commit)
		if _, err := s.db.Join(s.Context(), outer); err == nil {
			s.Error("a finished transaction was joined")
		}
	}
	for _, wrong := range []any{nil, "text", s.db.SQL()} {
		if _, err := s.db.Join(s.Context(), wrong); err == nil {
			s.Errorf("a %T was joined", wrong)
		}
	}
}

func ringWakesListeners(s *suite) {
	other, woken := s.open(), make(chan struct{}, 1)
	listener := must(s.db.Listen("process", func() {
		select {
		case woken <- struct{}{}:
		default:
		}
	}))
	s.eventually("a ring is heard", func() bool {
		other.Ring()
		return len(woken) > 0
	})
	other.Forget("process")
	s.equal("whether a living or unknown process is gone", other.Gone("process") || other.Gone("unknown"), false)
	s.ok(listener.Close())
}

func auditAndUpkeep(s *suite) {
	s.write(func(tx store.Tx) { s.add(tx, blank(3)...) })
	s.ok(s.db.Compact(s.Context()))
	s.equal("Verify", must(s.db.Verify(s.Context())), nil)
	s.write(func(tx store.Tx) {
		s.equal("the jobs left by Compact", len(must(tx.Head(s.lane, 5))), 3)
		s.ok(tx.Insert([]*store.Job{{ID: must(tx.NewIDs(1))[0], Lane: s.lane, Options: store.NoOptions}}))
	})
	s.read(func(r store.Reader) { s.equal("the problems with a job in no state", len(must(r.Audit())), 1) })
}

type closer func() error

func (c closer) Close() error { return c() }

func newerFormatAndClosing(s *suite) {
	var created, closed int
	for range 2 {
		s.db.Attach(func() io.Closer {
			created++
			return closer(func() error { closed++; return nil })
		})
	}
	wantRefusal := func(want error) {
		_, err := s.db.Begin(s.Context(), false)
		for _, err := range []error{err, s.db.Read(s.Context(), func(store.Reader) error { return nil })} {
			if !errors.Is(err, want) {
				s.Errorf("got %v, want %v", err, want)
			}
		}
	}
	must(s.db.SQL().Exec(`UPDATE warren_meta SET format = format + 1`))
	wantRefusal(store.ErrNewerFormat)
	if _, err := s.opener(); !errors.Is(err, store.ErrNewerFormat) {
		s.Errorf("opening a newer format = %v", err)
	}
	s.ok(s.db.Close(), s.db.Close())
	wantRefusal(store.ErrClosed)
	s.equal("the engines created and closed", [2]int{created, closed}, [2]int{1, 1})
}
