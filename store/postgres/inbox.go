package postgres

import (
	"cmp"
	"context"
	"slices"

	"github.com/warren-queue/warren/internal/sqlstore"
	"github.com/warren-queue/warren/store"
)

var (
	_ store.Inbox  = (*tx)(nil)
	_ store.Outbox = (*joinedTx)(nil)
)

var inboxTable = &sqlstore.Table{Name: "warren_inbox", Columns: []string{"id", "queue", "unique_name", "details", "data"}}

func scanPost(row sqlstore.Row) store.Post {
	return store.Post{ID: row.Int(0), Queue: row.Text(1), Unique: row.Text(2), Details: row.Text(3), Data: row.Bytes(4)}
}

func sortPosts(posts []store.Post) []store.Post {
	slices.SortFunc(posts, func(a, b store.Post) int { return cmp.Compare(a.ID, b.ID) })
	return slices.CompactFunc(posts, func(a, b store.Post) bool { return a.ID == b.ID })
}

func (t *tx) HadPosts() bool { return t.hadPosts }

// takenBytes is where TakePosts stops, whatever its limit.
const takenBytes = 8 << 20

func (t *tx) TakePosts(limit int) (posts []store.Post, more bool, err error) {
	var seen int
	err = t.pipeline.Query(`
		WITH first AS (
			SELECT id, octet_length(details) + coalesce(octet_length(data), 0) AS size
			FROM warren_inbox ORDER BY id LIMIT ? FOR UPDATE SKIP LOCKED)
		DELETE FROM warren_inbox
		WHERE id = ANY (ARRAY (SELECT id FROM (SELECT id, sum(size) OVER (ORDER BY id) - size AS before FROM first) f WHERE before < ?))
		RETURNING id, queue, unique_name, details, data, (SELECT count(*) FROM first)`,
		func(row sqlstore.Row) { posts, seen = append(posts, scanPost(row)), int(row.Int(5)) }, int64(limit), int64(takenBytes))
	return sortPosts(posts), seen == limit || seen > len(posts), err
}

func (t *joinedTx) Post(posts []store.Post) error {
	values := make([]any, 0, len(posts)*len(inboxTable.Columns))
	var acked sqlstore.IDs
	for _, p := range posts {
		var queue, unique, data any
		if p.Queue != "" {
			queue = p.Queue
		} else {
			acked = append(acked, p.ID)
		}
		if p.Unique != "" {
			unique = p.Unique
		}
		if p.Data != nil {
			data = p.Data
		}
		values = append(values, p.ID, queue, unique, p.Details, data)
	}
	// From here on a cancellation could leave a job behind an error, and no statement waits for a lock.
	t.conn.ctx, t.posted, t.acked = context.WithoutCancel(t.conn.ctx), true, t.acked || acked != nil
	return cmp.Or(t.conn.Exec(`UPDATE warren_leases SET acked = true WHERE id IN (...)`, acked), t.conn.Insert(inboxTable, values))
}

func (t *joinedTx) Posted(ids []int64, unique []string) (posts []store.Post, err error) {
	const query = `SELECT id, queue, unique_name, details, NULL::bytea FROM warren_inbox WHERE `
	each := func(row sqlstore.Row) { posts = append(posts, scanPost(row)) }
	err = cmp.Or(t.conn.Query(query+`id IN (...)`, each, sqlstore.IDs(ids)), t.conn.Query(query+`unique_name IN (...)`, each, sqlstore.Names(unique)))
	return sortPosts(posts), err
}

func (t *joinedTx) CountPosted(queue string) (count int64, err error) {
	err = t.conn.Query(`SELECT count(*) FROM warren_inbox WHERE queue = ?`, func(row sqlstore.Row) { count = row.Int(0) }, queue)
	return count, err
}
