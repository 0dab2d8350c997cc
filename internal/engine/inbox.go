package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/warren-queue/warren/internal/rules"
	"github.com/warren-queue/warren/store"
)

// Admit implements store.Admitter. It runs alone, to wait for any other process that is admitting.
func (e *Engine) Admit(ctx context.Context) error {
	return e.submit(ctx, &request{alone: true, apply: func(t *txn) error {
		t.needAlone()
		return nil
	}})
}

// emptyInbox admits what applications' transactions have posted, before anything
// else, so that to the rest of the engine it is as if they had written it themselves.
func (t *txn) emptyInbox() {
	inbox, ok := t.Tx.(store.Inbox)
	if !ok {
		return
	}
	if t.recheck {
		t.effects = append(t.effects, t.engine.awaitPostedAcks)
	}
	// Work is taken after the transaction begins, so it may follow a commit that HadPosts has missed.
	look := inbox.HadPosts() || t.Alone() && len(t.requests) > 0 || slices.ContainsFunc(t.settling, func(d *Delivery) bool { return d.joined.Load() })
	if !look {
		return
	}
	a := admission{txn: t, twins: map[int64]int64{}, waitsFor: map[int64]int64{}}
	for look && t.err == nil {
		posts, more, err := inbox.TakePosts(batchSize)
		if t.check(err); more {
			t.needAlone() // no other writer may take the rest of what one application committed
		}
		if look = more; t.err == nil {
			a.admitPosts(posts)
		}
	}
}

// awaitPostedAcks has the next ring look again at the manual deliveries whose ack may yet be committed. e.mu is held.
func (e *Engine) awaitPostedAcks() {
	for _, c := range e.consumers {
		for d := c.oldest; d != nil && c.config.Slots == 0; d = d.next {
			e.joinedAcks = e.joinedAcks || d.joined.Load() && d.stage == started
		}
	}
}

// admission is what one emptying of the inbox has learnt about twins.
type admission struct {
	*txn
	twins    map[int64]int64 // the job that took the key of each that was posted with it
	waitsFor map[int64]int64 // a later job that one waits for, through a twin
}

type posted struct {
	Draft
	postedJob
}

func (a *admission) admitPosts(posts []store.Post) {
	var acks []store.Post
	var jobs []posted
	for _, post := range posts {
		if post.Queue == "" {
			acks = append(acks, post)
			continue
		}
		var p postedJob
		if err := json.Unmarshal([]byte(post.Details), &p); err != nil {
			a.check(fmt.Errorf("the database holds a damaged record of job %d: %w", post.ID, err))
			return
		}
		jobs = append(jobs, posted{postedJob: p, Draft: Draft{
			Queue: post.Queue, Kind: p.Kind, Payload: post.Data, Priority: p.Priority, At: p.Due, Options: cmp.Or(p.Options, store.NoOptions),
			UniqueWhileKept: p.UniqueWhileKept, id: post.ID, created: p.Created,
		}})
	}
	a.admitAcks(acks)
	a.admitJobs(jobs)
}

func (a *admission) admitAcks(acks []store.Post) {
	ids := make([]int64, len(acks))
	var results []store.Output
	for i, ack := range acks {
		if ids[i] = ack.ID; ack.Data != nil {
			results = append(results, store.Output{ID: ack.ID, Slot: store.Result, Data: ack.Data})
		}
	}
	for _, job := range a.load(ids) {
		a.settle(job, store.Held{HasDependents: true}, rules.Outcome{Event: rules.Succeeded}, rules.DefaultPolicy)
		a.ring = true // a manual consumer in another process may be waiting to hear
	}
	a.saveResults(results)
	a.followEndings()
}

// admitJobs enqueues posted jobs together, or if one is refused, each half by itself.
func (a *admission) admitJobs(jobs []posted) {
	for len(jobs) > 0 && a.err == nil {
		drafts, err := a.link(jobs)
		var placed []Placed
		if err == nil {
			placed, err = a.enqueue(drafts)
		}
		a.flush()
		part := jobs[:len(drafts)]
		switch jobs = jobs[len(drafts):]; {
		case err == nil:
			a.dropDuplicates(part, placed)
		case len(part) > 1:
			a.admitJobs(part[:len(part)/2])
			a.admitJobs(part[len(part)/2:])
		case len(part[0].Met) > 0: // retention may have removed a parent that had finished
			p := &part[0]
			kept, met := byID(a.load(p.Met)), map[int64]bool{}
			for _, id := range p.Met {
				met[id] = true
			}
			p.Parents, p.Met = slices.DeleteFunc(p.Parents, func(id int64) bool { return met[id] && kept[id] == nil }), nil
			a.admitJobs(part)
		default:
			a.turnAway(&part[0], err.Error())
		}
	}
}

// link returns the drafts of the first jobs, with their parents. It stops
// before a job whose parent may yet turn out to have a twin.
func (a *admission) link(jobs []posted) (drafts []Draft, refused error) {
	index := make(map[int64]int, len(jobs))
	for i := range jobs {
		d := jobs[i].Draft
		for _, id := range jobs[i].Parents {
			if earlier, ok := index[id]; !ok {
				id = cmp.Or(a.twins[id], id)
				d.After = append(d.After, id)
			} else if drafts[earlier].Options.UniqueKey == "" {
				d.AfterDrafts = append(d.AfterDrafts, earlier)
			} else {
				return drafts, refused
			}
			if later := max(id, a.waitsFor[id]); later > d.id {
				a.waitsFor[d.id] = max(a.waitsFor[d.id], later)
			}
		}
		// Jobs pass an order key in the order of their ids, so the later job might be waiting behind this one.
		if later := a.waitsFor[d.id]; later != 0 && OrderGate(d.Queue, d.Options) != "" {
			refused = fmt.Errorf("it could not keep its order and also wait for job %d, which took its parent's unique key", later)
		}
		index[d.id], drafts = i, append(drafts, d)
	}
	return drafts, refused
}

// dropDuplicates handles the jobs whose unique key was taken while their transaction was open.
func (a *admission) dropDuplicates(jobs []posted, placed []Placed) {
	for i, p := range placed {
		if !p.Duplicate || jobs[i].Untold {
			continue
		}
		a.twins[jobs[i].id] = p.ID()
		a.turnAway(&jobs[i], fmt.Sprintf("job %d took its unique key before its transaction was committed", p.ID()))
	}
}

// turnAway stores a job as cancelled. Its caller has been given its id, so it must not vanish.
func (a *admission) turnAway(p *posted, reason string) {
	drafts := []Draft{p.Draft}
	placed, _ := a.place(drafts)
	a.addFresh(drafts, placed)
	for _, job := range a.insertFresh() {
		a.end(job, store.Cancelled, reason)
	}
	a.followEndings()
}
