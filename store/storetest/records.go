package storetest

import (
	"cmp"
	"slices"
	"time"

	"github.com/warren-queue/warren/store"
)

func gatesAndUniqueKeys(s *suite) {
	waiter := func(gate string, turn int) *store.Job {
		return &store.Job{Place: store.Place{State: store.Blocked, Gate: gate, Turn: turn}}
	}
	jobs := []*store.Job{waiter("a/1", 0), waiter("a/1", -1), waiter("a/1", 0), waiter("a/é", 0), waiter("b", 0)}
	s.both(func(tx store.Tx) {
		s.add(tx, jobs...)
		s.ok(tx.SaveGates([]store.Gate{{Name: "a/1", Passed: 1}, {Name: "a/é", Passed: 1}, {Name: "A/2", Passed: 1}, {Name: "a0", Passed: 1}, {Name: "a/gone", Passed: 1}}),
			tx.SaveGates([]store.Gate{{Name: "a/1", Passed: 3, Running: 2, Latest: 9}, {Name: "a/gone"}}),
			tx.SaveUnique(map[string]int64{"k": 1, "K": 2, `{"NULL",}`: 3}), tx.SaveUnique(map[string]int64{"k": 4, "K": 0}))
	}, func(r store.Reader) {
		s.equal("Gates", must(r.Gates([]string{"a/1", "a/gone"})), []store.Gate{{Name: "a/1", Passed: 3, Running: 2, Latest: 9}})
		s.equal("GatesUnder", sorted(must(r.GatesUnder("a/"))), []string{"a/1", "a/é"})
		s.equal("Waiters", sorted(must(r.Waiters([]string{"a/1", "a/é", "none"}, 2))), ids(jobs[0], jobs[1], jobs[3]))
		s.equal("the first waiter", must(r.Waiters([]string{"a/1"}, 1)), ids(jobs[1]))
		s.equal("Unique", must(r.Unique([]string{"k", "K", `{"NULL",}`})), map[string]int64{"k": 4, `{"NULL",}`: 3})
	})
}

func dependencies(s *suite) {
	all := []store.Dependency{{Parent: 1, Child: 4}, {Parent: 1, Child: 5}, {Parent: 1, Child: 6}, {Parent: 2, Child: 5}}
	s.both(func(tx store.Tx) {
		s.ok(tx.SaveDependencies(all))
		all[1].Met = true
		s.ok(tx.SaveDependencies(all[1:2]), tx.SaveDependencies(nil))
	}, func(r store.Reader) {
		got := must(r.Dependents([]int64{2, 1, 3}, 0, 100))
		slices.SortFunc(got, func(a, b store.Dependency) int {
			return cmp.Or(cmp.Compare(a.Parent, b.Parent), cmp.Compare(a.Child, b.Child))
		})
		s.equal("Dependents", got, all)
		s.equal("one dependent above an id", must(r.Dependents([]int64{1}, 4, 1)), all[1:2])
		s.equal("Parents", must(r.Parents([]int64{5})), []store.Dependency{all[1], all[3]})
		s.equal("the first parent", must(r.SomeParents(5, false, 1)), []int64{1})
		s.equal("the first unmet parent", must(r.SomeParents(5, true, 1)), []int64{2})
	})
}

func queuesAndExchanges(s *suite) {
	queues := []store.Queue{
		{Name: "Z", QueueSettings: store.QueueSettings{TTL: time.Hour}, Paused: true, Declared: map[string]string{"ttl": "1h"}, DeleteBelow: 4, PacedTo: 5},
		{Name: "q", PacedTo: 6}, {Name: "é"},
	}
	bindings := []store.Binding{{Queue: "Z", Pattern: "#"}, {Queue: "q", Pattern: ""}, {Queue: "q", Pattern: "a.*"}}
	s.both(func(tx store.Tx) {
		s.ok(tx.SaveQueue(queues[2]), tx.SaveQueue(queues[1]), tx.SaveQueue(queues[0]), tx.SaveQueue(store.Queue{Name: "gone"}))
		old := must(tx.AddLane("gone", "kind"))
		s.ok(tx.DeleteQueue("gone"), tx.AddExchange("e", store.Topic), tx.AddExchange("F", store.Fanout), tx.AddExchange("gone", store.Direct))
		if must(tx.AddLane("Z", "kind")) <= old {
			s.Error("a deleted lane's id was used again")
		}
		for _, b := range slices.Backward(append(bindings, bindings[0], store.Binding{Queue: "gone"})) {
			s.ok(tx.Bind("e", b), tx.Bind("gone", b))
		}
		s.ok(tx.Unbind("e", store.Binding{Queue: "gone"}), tx.DeleteExchange("gone"), tx.AddExchange("gone", store.Topic))
	}, func(r store.Reader) {
		s.equal("Queues", must(r.Queues(nil)), queues)
		s.equal("some Queues", must(r.Queues([]string{"q", "Q", "\xff", "q\x00"})), queues[1:2])
		s.equal("Queues of no names", must(r.Queues([]string{})), nil)
		s.equal("the number of lanes", len(must(r.Lanes(nil))), 2)
		s.equal("Lanes", must(r.Lanes([]string{"q", "gone"})), []store.Lane{{ID: s.lane, Queue: "q", Kind: "kind"}})
		s.equal("Exchanges", must(r.Exchanges(nil)), []store.Exchange{
			{Name: "F", Type: store.Fanout}, {Name: "e", Type: store.Topic, Bindings: bindings}, {Name: "gone", Type: store.Topic},
		})
	})
}

func consumers(s *suite) {
	c := store.Consumer{Process: "p", Host: "h", PID: 1, Lease: time.Second, Subscriptions: []store.Subscription{{Queue: "q", Kinds: []string{"kind"}}}}
	var deleted int64
	s.write(func(tx store.Tx) {
		deleted = must(tx.AddConsumer(c))
		s.ok(tx.DeleteConsumer(deleted))
	})
	look := func(r store.Reader) {
		s.equal("Consumers", must(r.Consumers()), []store.Consumer{c})
		s.equal("Beats", must(r.Beats()), map[int64]store.Time{c.ID: c.Beat})
	}
	s.both(func(tx store.Tx) { c.ID, c.Beat = must(tx.AddConsumer(c)), tx.Now() }, look)
	s.both(func(tx store.Tx) { c.Beat = tx.Now(); s.ok(tx.Beat(c.ID)) }, look)
	if c.ID <= deleted {
		s.Error("a deleted consumer's id was used again")
	}
}

func schedules(s *suite) {
	schedule := func(name string, next store.Time) store.Schedule {
		return store.Schedule{Name: name, Spec: "@daily", Queue: "q", Options: &store.Options{OrderKey: name}, Payload: []byte("\x00" + name), Next: next}
	}
	all := []store.Schedule{schedule("a", 20), schedule("b", 10), schedule("later", store.Never-1), schedule("paused", 0)}
	s.both(func(tx store.Tx) {
		for _, one := range slices.Concat([]store.Schedule{schedule("paused", 1), schedule("gone", 2)}, all) {
			s.ok(tx.SaveSchedule(one))
		}
		s.ok(tx.DeleteSchedule("gone"))
	}, func(r store.Reader) {
		s.equal("Schedules", must(r.Schedules(nil)), all)
		s.equal("DueSchedules", must(r.DueSchedules(5)), []string{"b", "a"})
		_, tick, err := r.NextDue()
		s.ok(err)
		s.equal("the next tick", tick, store.Time(10))
	})
}

func history(s *suite) {
	sample := func(minute store.Time, n, backlog int64) store.Sample {
		return store.Sample{Queue: "q", Minute: minute, Enqueued: n, Started: 2 * n, Done: 3 * n, Failed: 4 * n, WaitedMS: 5 * n, Backlog: backlog}
	}
	s.both(func(tx store.Tx) {
		s.ok(tx.AddHistory([]store.Sample{sample(0, 1, 0), sample(10, 1, 0), sample(20, 1, 9), sample(30, 1, 0), {Queue: "", Minute: 10}}),
			tx.AddHistory([]store.Sample{sample(20, 2, 4)}), tx.TrimHistory(20))
	}, func(r store.Reader) {
		s.equal("History", must(r.History([]string{"q", ""}, 0, 20)), []store.Sample{sample(0, 1, 0), sample(20, 3, 4)})
	})
}
