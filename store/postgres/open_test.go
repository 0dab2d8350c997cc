package postgres_test

import (
	"bytes"
	"errors"
	"io"
	"log/slog"
	"net/url"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/warren-queue/warren/internal/address"
	"github.com/warren-queue/warren/internal/testdb"
	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/store"
	"github.com/warren-queue/warren/store/postgres"
	"github.com/warren-queue/warren/worker"
)

func TestOpenNamesTheCause(t *testing.T) {
	t.Parallel()
	server := testdb.NewServer(t)
	at := server.URL()
	testdb.Exec(t, at, `CREATE DATABASE latin ENCODING LATIN1 TEMPLATE template0`)
	testdb.Exec(t, at, `CREATE ROLE guest LOGIN; REVOKE CREATE ON SCHEMA public FROM PUBLIC`)
	for want, at := range map[string]string{
		"createdb;":       strings.Replace(at, "/postgres?", "/missing?", 1),
		"--encoding=UTF8": strings.Replace(at, "/postgres?", "/latin?", 1),
		"this role needs": strings.Replace(at, "warren@", "guest@", 1),
		"CREATE SCHEMA":   testdb.WithParameter(t, at, "search_path", "missing"),
		"not valid":       testdb.WithParameter(t, at, "connect_timeout", "soon"),
		"is empty":        "",
	} {
		if _, err := postgres.Open(t.Context(), at); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := postgres.Open(t.Context(), at, postgres.MustExist()); !errors.Is(err, store.ErrNoDatabase) {
		t.Errorf("MustExist gave %v", err)
	}
	if !testdb.Open(t, at).Created() || testdb.Open(t, at).Created() {
		t.Error("only the first to open the database creates it")
	}

	testdb.Exec(t, at, `CREATE SCHEMA "it's a ""warren_? $1"`)
	odd := testdb.Open(t, testdb.WithParameter(t, at, "search_path", `"it's a ""warren_? $1"`))
	enqueue(t, jobs.NewClient(odd), "in a schema with an odd name")
	if ok(odd.Compact(t.Context())); count(testdb.Client(t, at)) != 0 {
		t.Error("two schemas share jobs")
	}
}

type transcript struct {
	sync.Mutex
	text bytes.Buffer
}

func (l *transcript) Write(p []byte) (int, error) {
	l.Lock()
	defer l.Unlock()
	return l.text.Write(p)
}

func (l *transcript) has(text string) bool {
	l.Lock()
	defer l.Unlock()
	return strings.Contains(l.text.String(), text)
}

func TestPasswordsAreNeverShown(t *testing.T) {
	t.Parallel()
	server := testdb.NewServer(t)
	at := server.RequirePassword(t, "app", "SECRET/?@SECRET")
	parameters := must(url.Parse(at)).RawQuery
	dir := must(url.Parse(at)).Query().Get("host")
	var log transcript
	for _, wrong := range []string{
		"postgres://app:SECRET@/postgres?" + parameters,
		"postgres://app@/postgres?password=SECRET@SECRET&" + parameters,
		"postgres://app:SECRET%zz@/postgres?" + parameters,
		"postgres://app:SECRET@/postgres?" + parameters + "&connect_timeout=SECRET",
		"postgres://app:1/SECRET@/postgres?" + parameters,
		"postgres://app:1#SECRET@/postgres?" + parameters,
		"postgres://app:SECRET@SECRET@/postgres?" + parameters,
		"host=" + dir + " user=app dbname=postgres password=SECRET",
		"host=" + dir + " password='SECRET SECRET",
		"host=" + dir + " user=app dbname=postgres password=SECRET SECRET=1",
		"mysql://app:SECRET@/postgres",
	} {
		_, err := address.Open(t.Context(), wrong, true)
		if err == nil {
			t.Fatalf("%s was opened", wrong)
		}
		must(io.WriteString(&log, err.Error()+"\n"+address.Display(wrong)+"\n"))
	}

	client := testdb.Client(t, at)
	work(t, client, worker.Config{Logger: slog.New(slog.NewTextHandler(&log, nil))}, succeed)
	must(client.Wait(t.Context(), enqueue(t, client, "").ID))
	server.Stop(t)
	_, err := task.Enqueue(t.Context(), client, "")
	_, readErr := client.Stats(t.Context())
	must(io.WriteString(&log, err.Error()+readErr.Error()))
	testdb.Eventually(t, "the worker logs the outage", func() bool { return log.has("cannot write") })
	server.Start(t)
	if log.has("SECRET") || !log.has("password authentication failed") {
		t.Errorf("the errors and logs are:\n%s", &log.text)
	}
}

func TestAProgramOnSQLiteLinksNoPostgresDriver(t *testing.T) {
	t.Parallel()
	list := exec.CommandContext(t.Context(), "go", "list", "-deps", "./jobs/...", "./worker", "./store/sqlite", "./dashboard", "./telemetry/...", "./examples/hello")
	list.Dir = "../.."
	if packages := string(must(list.Output())); strings.Contains(packages, "jackc") || !strings.Contains(packages, "modernc.org/sqlite") {
		t.Errorf("the packages linked are:\n%s", packages)
	}
}

// The example needs a server, so it cannot have an Output comment.
func TestExample(t *testing.T) {
	at := testdb.Postgres(t)
	t.Setenv("DATABASE_URL", at)
	Example()
	wantState(t, testdb.Client(t, at), 1, jobs.Done)
}
