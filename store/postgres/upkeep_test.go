package postgres_test

import (
	"database/sql"
	"testing"
	"time"

	"github.com/warren-queue/warren/internal/testdb"
	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/worker"
)

// The server counts the index entries that scans step over, dead ones included.
func TestClaimsDoNotStepOverDeadRowsThatAnOpenTransactionKeeps(t *testing.T) {
	t.Parallel()
	const backlog = 12_000
	at := testdb.NewServer(t).URL()
	watcher, db := testdb.Open(t, at).SQL(), testdb.Open(t, at)
	client := jobs.NewClient(db)
	testdb.Exec(t, at, `ALTER TABLE warren_marks SET (autovacuum_enabled = false)`)
	testdb.Exec(t, at, `VACUUM ANALYZE warren_marks, warren_done, warren_parked`)
	enqueue(t, client, "so that statements are planned while the tables are nearly empty")
	stop := work(t, client, worker.Config{}, succeed)
	must(client.Wait(t.Context(), 1))
	stop()

	old := must(watcher.BeginTx(t.Context(), &sql.TxOptions{Isolation: sql.LevelRepeatableRead}))
	must(old.Exec(`SELECT 1`))
	must(task.EnqueueMany(t.Context(), client, make([]string, backlog)))
	must(task.EnqueueMany(t.Context(), client, make([]string, 200), jobs.In(time.Hour)))
	stop = work(t, client, worker.Config{Concurrency: 100}, succeed)
	testdb.Eventually(t, "the backlog is done", func() bool { return count(client, jobs.Done) > backlog })
	stop()
	statistic := func(query string) (n int) {
		ok(watcher.QueryRow(query).Scan(&n))
		return n
	}
	testdb.Eventually(t, "the worker has vacuumed", func() bool {
		return statistic(`SELECT vacuum_count FROM pg_stat_user_tables WHERE relname = 'warren_ready'`) > 0
	})
	ok(db.Close())
	ok(old.Rollback())

	var stepped int
	testdb.Eventually(t, "the writer's statistics arrive", func() bool {
		stepped = statistic(`SELECT sum(idx_tup_read) FROM pg_stat_user_indexes WHERE relname = 'warren_ready'`)
		return statistic(`SELECT n_tup_del FROM pg_stat_user_tables WHERE relname = 'warren_ready'`) > backlog
	})
	if stepped > 15*backlog { // from the head each time, it would be 60 times or more
		t.Errorf("claiming %d jobs read %d entries of the index", backlog, stepped)
	}
	if read := statistic(`SELECT sum(idx_tup_read) FROM pg_stat_user_indexes WHERE relname = 'warren_marks'`); read > backlog {
		t.Errorf("claiming jobs that have no marks read %d of other jobs'", read)
	}
	if read := statistic(`SELECT sum(seq_tup_read) FROM pg_stat_user_tables WHERE relname IN ('warren_ready', 'warren_jobs', 'warren_done', 'warren_leases')`); read > 0 {
		t.Errorf("%d rows were read without an index", read)
	}
}
