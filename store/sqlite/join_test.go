package sqlite_test

import (
	"database/sql"
	"errors"
	"testing"

	"github.com/jmoiron/sqlx"

	"github.com/warren-queue/warren/internal/testdb"
	"github.com/warren-queue/warren/jobs"
)

const safely = "?_txlock=immediate&_pragma=busy_timeout(10000)&_pragma=synchronous(FULL)&_pragma=fullfsync(1)"

func TestTheApplicationsPoolIsSetUpSafely(t *testing.T) {
	path := testdb.SQLite(t)
	db, _ := open(t, path)
	if app := db.SQL(); query[int](app, `PRAGMA synchronous`) != 2 || query[int](app, `PRAGMA fullfsync`) != 1 || query[int](app, `PRAGMA busy_timeout`) == 0 {
		t.Error("the pool does not sync fully, or does not wait for locks")
	}
	tx := get(db.SQL().Begin())
	defer func() { must(tx.Rollback()) }()
	_, err := openPlain(t, path).Exec(`CREATE TABLE orders (id)`)
	wantError(t, err, "locked") // so the transaction is immediate
}

func TestAJobFollowsTheTransactionThatItJoins(t *testing.T) {
	path := testdb.SQLite(t)
	db, client := open(t, path)
	for i, pool := range []*sql.DB{db.SQL(), openPlain(t, path+safely)} {
		tx := get(pool.Begin())
		get(task.Enqueue(t.Context(), client, "rolled back", jobs.InTx(tx)))
		must(tx.Rollback())
		wantJobs(t, client, int64(i))

		wrapped := sqlx.NewDb(pool, "sqlite").MustBegin()
		get(task.Enqueue(t.Context(), client, "committed", jobs.InTx(wrapped)))
		if _, err := task.Enqueue(t.Context(), client, "refused", jobs.InTx(wrapped), jobs.After(1000)); !errors.Is(err, jobs.ErrNotFound) {
			t.Errorf("with an unknown parent, Enqueue = %v", err)
		}
		wantJobs(t, client, int64(i))
		must(wrapped.Commit())
		wantJobs(t, client, int64(i+1))
	}
}

func TestATransactionThatWouldBreakAPromiseIsRefusedWithTheRemedy(t *testing.T) {
	const remedy = "(*sqlite.DB).SQL"
	path := testdb.SQLite(t)
	db, client := open(t, path)
	join := func(tx any) error {
		_, err := task.Enqueue(t.Context(), client, "", jobs.InTx(tx))
		return err
	}
	other, _ := open(t, testdb.SQLite(t))
	for pool, reason := range map[*sql.DB]string{
		other.SQL():              "not on Warren's database",
		openPlain(t, ":memory:"): "not on Warren's database",
		openPlain(t, path+"?_pragma=synchronous(NORMAL)"): "power cut",
		openPlain(t, path+"?_pragma=synchronous(OFF)"):    "power cut",
	} {
		tx := get(pool.Begin())
		wantError(t, join(tx), reason, remedy)
		must(tx.Commit())
	}

	stale := get(openPlain(t, path+"?_pragma=fullfsync(1)").Begin())
	must(stale.QueryRow(`SELECT count(*) FROM warren_jobs`).Scan(new(int)))
	get(task.Enqueue(t.Context(), client, "after that snapshot"))
	wantError(t, join(stale), "write lock", remedy)
	must(stale.Commit())

	if err := join(stale); !errors.Is(err, sql.ErrTxDone) {
		t.Errorf("in a finished transaction, Enqueue = %v", err)
	}
	wantError(t, join(db.SQL()), "*sql.Tx", remedy)
	wantError(t, join((*sql.Tx)(nil)), "nil")
	wantError(t, join(nil), "nil")
	wantJobs(t, client, 1)
}
