package sqlite_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/warren-queue/warren/internal/testdb"
	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/store"
	"github.com/warren-queue/warren/store/sqlite"
	"github.com/warren-queue/warren/worker"
)

func TestOddPathsNameTheFileThatTheySay(t *testing.T) {
	for _, name := range []string{"a?mode=memory", "a#b.db", "100%.db", "%2e%2e", "two words.db", "队列.db", "it's;a&b=c", "-x"} {
		t.Run(name, func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), name)
			must(os.Mkdir(dir, 0o700))
			t.Chdir(dir)
			db, client := open(t, name)
			t.Chdir("..") // a relative path is resolved once
			tx := get(db.SQL().Begin())
			get(task.Enqueue(t.Context(), client, "", jobs.InTx(tx)))
			must(tx.Commit())
			must(db.Backup(t.Context(), filepath.Join(dir, name+name)))
			must(db.Close())

			if files := get(os.ReadDir(dir)); len(files) != 2 {
				t.Errorf("the directory holds %v, want the database and its backup", files)
			}
			for _, file := range []string{name, name + name} {
				_, client = open(t, filepath.Join(dir, file), sqlite.MustExist())
				wantJobs(t, client, 1)
			}
		})
	}
}

func TestASymlinkSharesTheDatabaseAndItsSideFiles(t *testing.T) {
	target, link := testdb.SQLite(t), testdb.SQLite(t)
	must(os.Symlink(target, link)) // it dangles until the first Open
	_, linked := open(t, link)
	_, direct := open(t, target)
	consumer := get(worker.Consume(t.Context(), linked, worker.ConsumeConfig{}, "task"))
	receipt := get(task.Enqueue(t.Context(), direct, ""))
	if d := get(consumer.Next(t.Context())); d.ID != receipt.ID {
		t.Errorf("got job %d, want %d", d.ID, receipt.ID)
	}
	if files := get(os.ReadDir(filepath.Dir(link))); len(files) != 1 {
		t.Errorf("beside the link are %v", files)
	}
}

func TestOpenRefusesAPathThatCannotBeADatabase(t *testing.T) {
	dir := t.TempDir()
	for path, want := range map[string]string{
		"":                                "give the path of a file",
		":memory:":                        "give the path of a file",
		"file:warren.db?mode=ro":          "URIs",
		dir:                               "directory",
		filepath.Join(dir, "absent", "a"): filepath.Join(dir, "absent"),
	} {
		_, err := sqlite.Open(t.Context(), path)
		wantError(t, err, want)
	}
	if files := get(os.ReadDir(dir)); len(files) > 0 {
		t.Errorf("Open left %v", files)
	}
}

// wantRefused checks that Open fails on a file, and leaves it and its directory as they were.
func wantRefused(t *testing.T, path, reason string, options ...sqlite.Option) error {
	t.Helper()
	before := get(os.ReadFile(path))
	db, err := sqlite.Open(t.Context(), path, options...)
	if err == nil {
		must(db.Close())
	}
	wantError(t, err, path, reason)
	if files := get(os.ReadDir(filepath.Dir(path))); !bytes.Equal(before, get(os.ReadFile(path))) || len(files) != 1 {
		t.Errorf("Open changed the file of %d bytes, or added to %v", len(before), files)
	}
	return err
}

func TestOpenLeavesAFileThatIsNoDatabase(t *testing.T) {
	for _, content := range []string{"x", "hello\n", strings.Repeat("{\"a\":1}\n", 1000), string(make([]byte, 4096))} {
		path := testdb.SQLite(t)
		must(os.WriteFile(path, []byte(content), 0o600))
		_ = wantRefused(t, path, "not a SQLite database")
	}
}

func TestOpenLeavesADamagedDatabase(t *testing.T) {
	path := testdb.SQLite(t)
	db, _ := open(t, path)
	must(db.Close())
	whole := get(os.ReadFile(path))
	for _, damaged := range [][]byte{whole[:len(whole)/2], append(whole[:100:100], bytes.Repeat([]byte{0xff}, len(whole)-100)...)} {
		must(os.WriteFile(path, damaged, 0o600))
		_ = wantRefused(t, path, "damaged")
	}
}

func TestMustExistCreatesNothing(t *testing.T) {
	path := testdb.SQLite(t)
	if _, err := sqlite.Open(t.Context(), path, sqlite.MustExist()); !errors.Is(err, store.ErrNoDatabase) || len(get(os.ReadDir(filepath.Dir(path)))) > 0 {
		t.Errorf("Open = %v, or it left a file", err)
	}
	app := openPlain(t, path)
	get(app.Exec(`CREATE TABLE orders (id)`))
	must(app.Close())
	if err := wantRefused(t, path, "none of Warren's tables", sqlite.MustExist()); !errors.Is(err, store.ErrNoDatabase) {
		t.Errorf("Open = %v", err)
	}
}

func TestOpenSharesTheApplicationsFile(t *testing.T) {
	path := testdb.SQLite(t)
	app := openPlain(t, path)
	get(app.Exec(`CREATE TABLE orders (id); INSERT INTO orders VALUES (7); PRAGMA user_version = 42`))
	first, _ := open(t, path)
	if second, _ := open(t, path); !first.Created() || second.Created() {
		t.Errorf("Created = %v and then %v", first.Created(), second.Created())
	}
	if query[int](app, `SELECT id FROM orders`) != 7 || query[int](app, `PRAGMA user_version`) != 42 {
		t.Error("the application's data changed")
	}
	if others := query[string](app, `SELECT group_concat(name) FROM sqlite_schema WHERE name NOT GLOB 'warren_*' AND name NOT GLOB 'sqlite_*'`); others != "orders" {
		t.Errorf("the names without Warren's prefix are %s", others)
	}
}

func TestAMigrationThatFailsLeavesNothing(t *testing.T) {
	path := testdb.SQLite(t)
	app := openPlain(t, path)
	get(app.Exec(`CREATE TABLE warren_history (mine)`)) // one of the last to be created
	_, err := sqlite.Open(t.Context(), path)
	wantError(t, err, "warren_history")
	if n := query[int](app, `SELECT count(*) FROM sqlite_schema`); n != 1 {
		t.Errorf("the file has %d tables and indexes, want only the application's", n)
	}
}

func TestANewerFormatIsRefusedByOpenAndByARunningProcess(t *testing.T) {
	ctx, path := t.Context(), testdb.SQLite(t)
	db, client := open(t, path)
	w, stopped := worker.New(client, worker.Config{}), make(chan error)
	worker.Handle(w, task, succeed)
	go func() { stopped <- w.Run(ctx) }()
	get(client.Wait(ctx, get(task.Enqueue(ctx, client, "")).ID))

	get(db.SQL().Exec(`UPDATE warren_meta SET format = format + 1`))
	_, enqueueErr := task.Enqueue(ctx, client, "")
	_, readErr := client.Stats(ctx)
	tx := get(db.SQL().Begin())
	_, joinErr := task.Enqueue(ctx, client, "", jobs.InTx(tx))
	must(tx.Commit())
	runErr := <-stopped
	if n := query[int](db.SQL(), `SELECT count(*) FROM warren_jobs`); n != 1 {
		t.Errorf("%d jobs are stored, want 1", n)
	}
	must(db.Close())
	must(os.RemoveAll(path + "-warren"))

	for call, err := range map[string]error{
		"Enqueue": enqueueErr, "Stats": readErr, "InTx": joinErr, "Run": runErr, "Open": wantRefused(t, path, "upgrade this program"),
	} {
		if !errors.Is(err, store.ErrNewerFormat) {
			t.Errorf("%s = %v", call, err)
		}
	}
}

func TestAClosedDatabaseSaysSo(t *testing.T) {
	ctx := t.Context()
	db, client := open(t, testdb.SQLite(t))
	must(db.Close())
	_, enqueueErr := task.Enqueue(ctx, client, "")
	_, readErr := client.Stats(ctx)
	_, verifyErr := db.Verify(ctx)
	for _, err := range []error{enqueueErr, readErr, verifyErr, db.Sync(), db.Compact(ctx), db.Backup(ctx, testdb.SQLite(t))} {
		wantError(t, err, "database is closed")
	}
}
