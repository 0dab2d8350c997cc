package storetest

import (
	"bytes"
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/warren-queue/warren/store"
)

func jobsKeepTheirContent(s *suite) {
	options := &store.Options{Policy: store.Policy{Attempts: 3}, Headers: map[string]string{"é": "\"\\\x00"}, UniqueKey: "?"}
	jobs := []*store.Job{
		{Payload: []byte("\x00\xff'\\"), Priority: -5, Created: math.MaxInt64, Options: options, Marks: store.Marks{Spent: 2, Due: 9}},
		{Payload: bytes.Repeat([]byte{7}, store.InlinePayload), Priority: -6},
		{Payload: bytes.Repeat([]byte("abc"), 1<<20), Priority: -7},
		{Payload: []byte{}, Priority: -8},
	}
	s.both(func(tx store.Tx) { s.ok(tx.SaveMarks(s.add(tx, jobs...)[:1])) }, func(r store.Reader) {
		got := must(r.Jobs([]int64{jobs[3].ID, jobs[0].ID, 1 << 50, jobs[2].ID, jobs[1].ID, jobs[0].ID}))
		s.ok(r.Payloads(got, 0))
		s.equal("Jobs", got, jobs)
		s.ok(r.Payloads(got[:1], 2))
		s.equal("a cut payload", got[0].Payload, []byte("\x00\xff"))
		s.equal("Jobs of no ids", must(r.Jobs(nil)), nil)
	})
	s.write(func(tx store.Tx) {
		head := must(tx.Head(s.lane, 3))
		jobs[2].Payload = nil
		s.equal("Head", head, jobs[:3])
	})
}

// places has one of each state, with all that goes with it.
func places(consumer int64) []store.Place {
	return []store.Place{
		{State: store.Scheduled, At: 11, Cause: 5},
		{State: store.Blocked, At: 12, Gate: "gate", Turn: -2},
		ready,
		{State: store.Running, At: 13, Lease: store.Lease{Consumer: consumer, Token: math.MaxInt64, Last: true, Cancelled: true}},
		{State: store.Done, At: 14},
		{State: store.Dead, At: 15, Cause: 6},
		{State: store.Cancelled, At: 16},
	}
}

func everyMoveKeepsPlacesAndCounts(s *suite) {
	var all []store.Place
	s.write(func(tx store.Tx) { all = places(must(tx.AddConsumer(store.Consumer{}))) })
	var jobs []*store.Job
	look := func(r store.Reader) {
		var counts store.Counts
		for i, job := range must(r.Jobs(ids(jobs...))) {
			s.equal("the place", job.Place, jobs[i].Place)
			counts[job.State]++
		}
		s.equal("LanesByID", must(r.LanesByID([]int64{s.lane})), []store.Lane{{ID: s.lane, Queue: "q", Kind: "kind", Counts: counts}})
		s.equal("whether the lane is stocked", len(must(r.Stocked())), int(min(counts[store.Ready], 1)))
		var causes []store.CauseCount
		if counts[store.Dead] > 0 {
			causes = append(causes, store.CauseCount{Lane: s.lane, Cause: 6, Jobs: counts[store.Dead]})
		}
		s.equal("Causes", must(r.Causes()), causes)
	}
	for i, to := range all {
		s.both(func(tx store.Tx) {
			for _, from := range all {
				jobs = append(jobs, s.add(tx, &store.Job{Place: from})...)
			}
		}, look)
		s.both(func(tx store.Tx) {
			if i%2 == 0 { // a store may move what it has locked in another way
				must(tx.Head(s.lane, len(jobs)))
				must(tx.Leases(ids(jobs...)))
			}
			s.move(tx, to, jobs...)
		}, look)
	}
	s.read(func(r store.Reader) { s.equal("Audit", must(r.Audit()), nil) })
}

// headFollowsTheOrderOfClaiming adds, claims, returns and sends back jobs at random from two processes, against a sorted list.
func headFollowsTheOrderOfClaiming(s *suite) {
	random, dbs := rand.New(rand.NewPCG(1, 2)), []DB{s.db, s.open()}
	var waiting, taken []*store.Job
	for range 80 {
		tx := s.begin(dbs[random.IntN(2)], false)
		for range 3 {
			switch n := min(len(taken), 1+random.IntN(3)); random.IntN(5) {
			case 0:
				fresh := blank(1 + random.IntN(200))
				for _, job := range fresh {
					job.Priority = random.IntN(40)/39 - random.IntN(10)/9
				}
				waiting = append(waiting, s.add(tx, fresh...)...)
			case 1:
				if n > 0 && random.IntN(2) == 0 {
					taken[0].Marks.Position = must(tx.NewIDs(1))[0]
					s.ok(tx.SaveMarks(taken[:1]))
				}
				s.move(tx, ready, taken[:n]...)
				waiting, taken = append(waiting, taken[:n]...), taken[n:]
			default:
				slices.SortFunc(waiting, func(a, b *store.Job) int {
					return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.Position(), b.Position()))
				})
				s.wantFronts(tx, waiting)
				limit := 1 + random.IntN(70)
				head := must(tx.Head(s.lane, limit))
				s.equal("Head", ids(head...), ids(waiting[:min(limit, len(waiting))]...))
				s.move(tx, store.Place{State: store.Done}, head...)
				waiting, taken = waiting[len(head):], append(taken, head...)
			}
		}
		s.ok(tx.Commit(false))
	}
	s.read(func(r store.Reader) { s.equal("Audit", must(r.Audit()), nil) })
}

func (s *suite) wantFronts(r store.Reader, inOrder []*store.Job) {
	fronts := slices.CompactFunc(slices.Clone(inOrder), func(a, b *store.Job) bool { return a.Priority == b.Priority })
	s.equal("Fronts", must(r.Fronts(s.lane)), ids(fronts...))
	for _, front := range fronts {
		s.equal("Front", must(r.Front(s.lane, front.Priority, 1)), ids(front))
	}
}

func findPagesThroughEveryState(s *suite) {
	var jobs []*store.Job
	s.write(func(tx store.Tx) {
		lanes, all := []int64{s.lane, must(tx.AddLane("q", "other"))}, places(must(tx.AddConsumer(store.Consumer{})))
		for i := range 84 {
			jobs = append(jobs, &store.Job{Lane: lanes[i%2], Priority: i % 3, Place: all[i%len(all)], Marks: store.Marks{Position: int64(i % 5 / 4 * (1000 - i))}})
		}
		s.ok(tx.SaveMarks(s.add(tx, jobs...)))
	})
	s.read(func(r store.Reader) {
		lanes := must(r.Lanes(nil))
		queries := []store.Query{{}, {Lanes: lanes, States: store.States()}, {Lanes: lanes, States: []store.State{store.Dead}, Cause: 6}}
		for _, state := range store.States() {
			queries = append(queries, store.Query{Lanes: lanes[:1], States: []store.State{state}})
		}
		for _, query := range queries {
			want := ids(slices.DeleteFunc(slices.Clone(jobs), func(job *store.Job) bool {
				return query.Lanes != nil && (!slices.Contains(query.States, job.State) || len(query.Lanes) == 1 && job.Lane != s.lane)
			})...)
			s.equal("the pages", pages(r, query), want)
			if len(query.Lanes) == 1 && query.States[0].Finished() {
				s.equal("Finished", ids(must(r.Finished(s.lane, query.States[0], want[0], 2))...), want[1:3])
			}
			slices.Reverse(want)
			query.Reverse = true
			s.equal("the pages in reverse", pages(r, query), want)
		}
	})
}

func pages(r store.Reader, query store.Query) (all []int64) {
	query.Below, query.Limit = math.MaxInt64, 5
	for page := must(r.Find(query)); len(page) > 0; page = must(r.Find(query)) {
		if all = append(all, page...); query.Reverse {
			query.Below = page[len(page)-1]
		} else {
			query.Above = page[len(page)-1]
		}
	}
	return all
}

func searching(s *suite) {
	jobs := []*store.Job{{Payload: []byte("Hello 100%")}, {Payload: []byte("\xff\\WORLD É")}, {Payload: []byte("other")}}
	s.both(func(tx store.Tx) {
		s.ok(tx.AddFailures([]store.Failure{{ID: s.add(tx, jobs...)[2].ID, Error: "HELLO from a_b"}}))
	}, func(r store.Reader) {
		for text, want := range map[string][]int64{
			"hELLo": ids(jobs[0], jobs[2]), "%": ids(jobs[0]), "_": ids(jobs[2]), `\world É`: ids(jobs[1]), "é": nil, "377": nil, "\xfe": nil, "'": nil,
		} {
			s.equal("Containing "+text, sorted(must(r.Containing(ids(jobs...), text))), want)
		}
	})
}

func dueJobs(s *suite) {
	at := func(due store.Time, cause int64) *store.Job {
		return &store.Job{Place: store.Place{State: store.Scheduled, At: due, Cause: cause}}
	}
	jobs := []*store.Job{at(30, 0), at(10, 0), at(20, 7), {Place: store.Place{State: store.Blocked, At: 1}}}
	look := func(next store.Time, due []int64, retrying bool) func(store.Reader) {
		return func(r store.Reader) {
			job, _, err := r.NextDue()
			s.ok(err)
			s.equal("NextDue", job, next)
			s.equal("Due", must(r.Due(20, 5)), due)
			s.equal("Retrying", must(r.Retrying(s.lane)), retrying)
		}
	}
	s.read(look(store.Never, nil, false))
	s.write(func(tx store.Tx) { s.add(tx, jobs...) })
	s.read(look(10, ids(jobs[1], jobs[2]), true))
	s.both(func(tx store.Tx) { s.move(tx, ready, jobs[1:3]...) }, look(30, nil, false))
}

func leases(s *suite) {
	s.write(func(tx store.Tx) {
		jobs := s.add(tx, blank(4)...)
		s.move(tx, store.Place{State: store.Running, Lease: store.Lease{Consumer: 1, Token: 5}}, jobs[1], jobs[0])
		s.move(tx, store.Place{State: store.Running, Lease: store.Lease{Consumer: 2, Token: 6, Cancelled: true}}, jobs[2])
		s.ok(tx.SaveDependencies([]store.Dependency{{Parent: jobs[1].ID, Child: jobs[3].ID}}))
		want := []store.Held{{ID: jobs[0].ID, Token: 5}, {ID: jobs[1].ID, Token: 5, HasDependents: true}, {ID: jobs[2].ID, Token: 6, Cancelled: true}}
		got := must(tx.Leases(ids(jobs...)))
		slices.SortFunc(got, func(a, b store.Held) int { return cmp.Compare(a.ID, b.ID) })
		s.equal("Leases", got, want)
		s.equal("LeasesOf", must(tx.LeasesOf(1)), want[:2])
	})
}

func replacingAndDeleting(s *suite) {
	jobs := blank(3)
	var failures []store.Failure
	s.both(func(tx store.Tx) {
		for _, job := range s.add(tx, jobs...) {
			job.Marks.Spent = 2
			failures = append(failures, store.Failure{ID: job.ID, Attempt: 2, At: 9, Error: "first"}, store.Failure{ID: job.ID, Attempt: 1, At: 8, Error: "second"})
			s.ok(tx.SaveOutputs([]store.Output{{ID: job.ID, Slot: store.Result, Data: []byte("old")}, {ID: job.ID, Slot: store.Progress, Data: []byte("p")}}))
		}
		s.ok(tx.SaveMarks(jobs), tx.AddFailures(failures), tx.SaveOutputs([]store.Output{{ID: jobs[2].ID, Slot: store.Result}}),
			tx.SaveDependencies([]store.Dependency{{Parent: jobs[2].ID, Child: jobs[0].ID}}))
	}, func(r store.Reader) {
		s.equal("Failures", must(r.Failures(ids(jobs...))), failures)
		s.equal("Outputs", must(r.Outputs(ids(jobs[1:]...), store.Result)), map[int64][]byte{jobs[1].ID: []byte("old"), jobs[2].ID: {}})
	})
	s.both(func(tx store.Tx) {
		s.move(tx, store.Place{}, jobs[:2]...)
		job := jobs[1]
		job.Lane, job.Priority, job.Options, job.Payload = must(tx.AddLane("q", "new")), 4, &store.Options{OrderKey: "k"}, []byte("new")
		s.ok(tx.Delete(ids(jobs[0])), tx.Replace(job))
		s.move(tx, ready, job)
	}, func(r store.Reader) {
		left := must(r.Jobs(ids(jobs[:2]...)))
		s.ok(r.Payloads(left, 0))
		s.equal("Jobs", left, jobs[1:2])
		s.equal("Outputs", must(r.Outputs(ids(jobs...), store.Progress)), map[int64][]byte{jobs[2].ID: []byte("p")})
	})
	s.read(func(r store.Reader) { s.equal("Audit", must(r.Audit()), nil) })
}
