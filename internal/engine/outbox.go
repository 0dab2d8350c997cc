package engine

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/warren-queue/warren/store"
)

// Where an application's transaction can only post (see store.Outbox), an enqueue
// is checked at once against what that transaction sees, so that the caller gets
// its ids and refusals. The rules are applied when it is admitted (inbox.go).

// postedJob is the stored form of a draft, in store.Post.Details.
type postedJob struct {
	Kind            string         `json:"kind"`
	Priority        int            `json:"priority,omitempty"`
	Created         store.Time     `json:"created"`
	Due             store.Time     `json:"due,omitempty"`
	Options         *store.Options `json:"options,omitempty"`
	Parents         []int64        `json:"parents,omitempty"`
	Met             []int64        `json:"met,omitempty"` // those parents that it had no need to wait for
	UniqueWhileKept bool           `json:"unique_while_kept,omitempty"`
	Untold          bool           `json:"untold,omitempty"` // the caller was given its twin's id instead
}

// post is enqueue for a transaction that can only post.
func (t *txn) post(outbox store.Outbox, drafts []Draft) ([]Placed, error) {
	t.Tx = postedView{t.Tx, outbox}
	drafts, err := t.route(drafts)
	if err != nil {
		return nil, err
	}
	placed, _ := t.place(drafts)
	own := make([]*store.Job, len(placed))
	for i, p := range placed {
		own[i] = p.job
	}
	parents, err := t.vet(drafts, placed)
	if err != nil || t.err != nil || len(drafts) == 0 {
		return nil, err
	}
	ids, err := t.NewIDs(len(drafts))
	if err != nil {
		return nil, err
	}
	posts := make([]store.Post, 0, len(drafts))
	for i, p := range placed {
		// A debounced duplicate still has its twin to replace, or to follow if that has started by then.
		if own[i].ID = ids[i]; !p.Duplicate || drafts[i].Options.Debounced {
			posts = append(posts, postOf(&drafts[i], own[i], parents[i], p.Duplicate))
		}
	}
	return placed, outbox.Post(posts)
}

func postOf(d *Draft, job *store.Job, parents []*store.Job, untold bool) store.Post {
	details := postedJob{Kind: d.Kind, Priority: d.Priority, Created: job.Created, Due: job.Marks.Due, UniqueWhileKept: d.UniqueWhileKept, Untold: untold}
	if d.Options != store.NoOptions {
		details.Options = d.Options
	}
	for _, parent := range parents {
		if details.Parents = append(details.Parents, parent.ID); meets(parent.State, job) {
			details.Met = append(details.Met, parent.ID)
		}
	}
	text, _ := json.Marshal(details) // it has nothing that cannot be encoded
	post := store.Post{ID: job.ID, Queue: d.Queue, Details: string(text), Data: d.Payload}
	if key := d.Options.UniqueKey; key != "" {
		post.Unique = scoped(d.Queue, key)
	}
	return post
}

// postedView reads as if the posts that the transaction can see had been admitted.
type postedView struct {
	store.Tx
	outbox store.Outbox
}

// Jobs looks at the posts first, so that it cannot miss one that is admitted in between.
func (v postedView) Jobs(ids []int64) ([]*store.Job, error) {
	posts, postsErr := v.outbox.Posted(ids, nil)
	jobs, err := v.Tx.Jobs(ids)
	stored := byID(jobs)
	for _, post := range posts {
		switch job := stored[post.ID]; {
		case job == nil && post.Queue != "":
			jobs = append(jobs, &store.Job{ID: post.ID, Options: store.NoOptions, Place: store.Place{State: store.Blocked}})
		case job != nil && post.Queue == "":
			job.Place = store.Place{State: store.Done}
		}
	}
	slices.SortFunc(jobs, func(a, b *store.Job) int { return cmp.Compare(a.ID, b.ID) })
	return jobs, cmp.Or(postsErr, err)
}

func (v postedView) Unique(names []string) (map[string]int64, error) {
	posts, postsErr := v.outbox.Posted(nil, names)
	owners, err := v.Tx.Unique(names)
	if err = cmp.Or(postsErr, err); err != nil {
		return nil, err
	}
	for _, post := range slices.Backward(posts) { // the first will take the key
		var details postedJob
		if json.Unmarshal([]byte(post.Details), &details) == nil && !details.Untold {
			owners[post.Unique] = post.ID
		}
	}
	return owners, nil
}

// countPosted returns how many jobs of a queue wait in the inbox, if the transaction can only post.
func (t *txn) countPosted(queue string) int64 {
	view, ok := t.Tx.(postedView)
	if !ok {
		return 0
	}
	count, err := view.outbox.CountPosted(queue)
	t.check(err)
	return count
}
