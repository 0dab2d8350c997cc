package store

import "context"

// Where writers overlap, an application's transaction must hold nothing that
// they would wait for. The Tx from such a store's Join is an Outbox, and its
// only writes are NewIDs and Post. The Tx from its Begin is an Inbox, out of
// which the engine takes the posts once they are committed.

// Post is an enqueue or an ack that an application's transaction has left for the engine.
type Post struct {
	ID      int64  // the job
	Queue   string // empty for an ack
	Unique  string // the name of the job's unique key, if it has one
	Details string // the engine's own record
	Data    []byte // the payload, or an ack's result if it has one
}

// Outbox is a joined transaction that can only post.
type Outbox interface {
	// Post stores posts. The job of an ack must have come from Leases; no
	// transaction's Leases returns it again, so nothing else can end its lease.
	Post(posts []Post) error
	// Posted returns the posts, without data, that have one of these ids or unique names, in id order.
	Posted(ids []int64, unique []string) ([]Post, error)
	// CountPosted returns how many jobs are posted to a queue.
	CountPosted(queue string) (int64, error)
}

// Inbox is a transaction that can take posts.
type Inbox interface {
	// HadPosts reports whether there were any when the transaction began.
	HadPosts() bool
	// TakePosts removes and returns, in id order, the first posts that no other
	// transaction has taken, and reports whether there may be more.
	TakePosts(limit int) (posts []Post, more bool, err error)
}

// Admitter is the engine given to Attach. A store calls Admit before a read
// that would otherwise miss what an application's transaction has committed.
type Admitter interface {
	Admit(ctx context.Context) error
}
