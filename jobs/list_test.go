package jobs_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/worker"
)

// addOneOfEach returns a job in each state, whose payload is the state's name.
func (f *fixture) addOneOfEach() map[jobs.State]int64 {
	f.t.Helper()
	ids := map[jobs.State]int64{jobs.Done: f.add("done")}
	f.claim(ids[jobs.Done]).ack()
	ids[jobs.Dead] = f.add("dead")
	f.claim(ids[jobs.Dead]).kill("Card 41 was Declined")
	ids[jobs.Running] = f.add("running")
	running := f.claim(ids[jobs.Running])
	f.t.Cleanup(func() { running.then(nil) })
	ids[jobs.Ready] = f.add("ready")
	ids[jobs.Blocked] = f.add("blocked", jobs.After(ids[jobs.Running]))
	ids[jobs.Scheduled] = f.add("scheduled", jobs.In(time.Hour))
	ids[jobs.Cancelled] = f.add("cancelled")
	f.ok(f.Cancel(f.ctx, ids[jobs.Cancelled]))
	return ids
}

// pages follows Page.Next to the end.
func (f *fixture) pages(filter jobs.Filter) (records []*jobs.Record) {
	f.t.Helper()
	for {
		page, err := f.Page(f.ctx, filter)
		f.ok(err)
		if records, filter.After = append(records, page.Jobs...), page.Next; page.Next == 0 {
			return records
		}
	}
}

func TestListCountAndPageAgree(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		ids := f.addOneOfEach()
		f.add("elsewhere", jobs.Queue("other"))
		_, err := jobs.Define[string]("errand", jobs.Queue("chore")).Enqueue(f.ctx, f.Client, "errand")
		f.ok(err)
		group := f.get(ids[jobs.Dead]).Group
		cases := map[string]jobs.Filter{
			"done dead running ready blocked scheduled cancelled elsewhere errand": {},
			"errand elsewhere ready": {States: []jobs.State{jobs.Ready, jobs.Ready}, Newest: true},
			"ready errand":           {Queue: "chore", States: []jobs.State{jobs.Ready}},
			"errand":                 {Kind: "errand"},
			"elsewhere":              {Queue: "other", Kind: "chore"},
			"elsewhere errand":       {After: ids[jobs.Cancelled]},
			"dead done":              {After: ids[jobs.Running], Newest: true},
			"dead ready":             {Text: "EAD"},
			"dead ":                  {Text: "was declined"},
			"dead  ":                 {Group: group},
			"":                       {Group: group, States: []jobs.State{jobs.Done}},
			" ":                      {Queue: "missing"},
			"  ":                     {Text: "%"},
		}
		for state := range ids {
			cases[state.String()] = jobs.Filter{Queue: "chore", Kind: "chore", States: []jobs.State{state}}
		}
		for names, filter := range cases {
			want := strings.Fields(names)
			wantSlice(t, "listed", payloads(f.list(filter)), want...)
			if n, err := f.Count(f.ctx, filter); err != nil || int(n) != len(want) {
				t.Fatalf("counted %d of %q: %v", n, names, err)
			}
			filter.Limit = 2
			wantSlice(t, "paged", payloads(f.pages(filter)), want...)
			wantSlice(t, "limited", payloads(f.list(filter)), want[:min(2, len(want))]...)
		}
	})
}

func TestListingIsInIDOrderWhateverThePriorities(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		ids := slices.Concat(f.addMany(300), f.addMany(300, jobs.Priority(2)), f.addMany(300, jobs.Queue("other")), f.addMany(300))
		f.ok(f.Cancel(f.ctx, ids[100:700]...))
		f.ok(f.Retry(f.ctx, ids[100:700]...))
		filter := jobs.Filter{States: []jobs.State{jobs.Ready}}
		wantSlice(t, "listed", recordIDs(f.list(filter)), ids...)
		filter.Newest, filter.Limit = true, 1000
		slices.Reverse(ids)
		wantSlice(t, "paged", recordIDs(f.pages(filter)), ids...)
	})
}

func TestListEndsThoughItsBodyEnqueues(t *testing.T) {
	eachFixture(t, func(_ *testing.T, f *fixture) {
		ids := f.addMany(501)
		for job, err := range f.List(f.ctx, jobs.Filter{}) {
			if f.ok(err); job.ID == ids[0] || job.ID >= ids[500] {
				f.add("")
			}
		}
		f.wantCount(jobs.Ready, 503)
	})
}

func TestOnlyAPageIsAbridged(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		payload := strings.Repeat("x", 100<<10) + "needle"
		job := f.claim(f.add(payload))
		f.ok(worker.SetResult(job.Context(), "result"))
		job.ack()
		listed, paged := f.list(jobs.Filter{Text: "needle"})[0], f.pages(jobs.Filter{Text: "needle"})[0]
		if string(listed.Payload) != payload || listed.PayloadCut || string(listed.Result) != "result" {
			t.Fatalf("List gave %d bytes and the result %q", len(listed.Payload), listed.Result)
		}
		if len(paged.Payload) != 2<<10 || !paged.PayloadCut || paged.Result != nil {
			t.Fatalf("Page gave %d bytes and the result %q", len(paged.Payload), paged.Result)
		}
	})
}
