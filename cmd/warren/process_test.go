//go:build unix

package main

import (
	"bufio"

	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/warren-queue/warren/internal/testdb"
	"github.com/warren-queue/warren/jobs"
)

var sharedJobs = flag.Int("shared-jobs", 150, "how many jobs three workers share")

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func readText(path string) string {
	data, _ := os.ReadFile(path) // it may not be written yet
	return string(data)
}

// enqueueNumbers enqueues the numbers below n from a file.
func enqueueNumbers(t *testing.T, database string, n int) {
	var lines []byte
	for i := range n {
		lines = fmt.Appendln(lines, i)
	}
	path := filepath.Join(t.TempDir(), "jobs.jsonl")
	if err := os.WriteFile(path, lines, 0o600); err != nil {
		t.Fatal(err)
	}
	runWarren(t, database, "enqueue", "q", "--file", path)
}

func TestThreeWorkersShareAFile(t *testing.T) {
	const concurrency = 2
	// The arguments are the job, the worker, and the job from which on worker 0 hangs while the others wait for that.
	const script = `until [ -e go ]; do sleep 0.05; done
		echo $1 >> ledger
		[ $1 -lt $3 ] && exit
		if [ $2 = 0 ]; then : > hanging; exec sleep 300; fi
		until [ -e hanging ]; do sleep 0.05; done`
	for name, kill := range map[string]bool{"each job runs once": false, "a killed one loses none": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testdb.Each(t, func(t *testing.T, database string) {
				dir, hangAt := t.TempDir(), *sharedJobs
				if kill {
					hangAt /= 3
				}
				enqueueNumbers(t, database, *sharedJobs)
				client := testdb.Client(t, database)
				var workers []*process
				for i := range 3 {
					w := newProcess(t, database, "worker", "q", "--drain", "--concurrency", strconv.Itoa(concurrency), "--", "sh", "-c", script, "sh", "{}", strconv.Itoa(i), strconv.Itoa(hangAt))
					w.Dir = dir
					workers = append(workers, w.start())
				}
				counts := func() jobs.Counts { return must(client.QueueStats(t.Context(), "q")).Counts }
				testdb.Eventually(t, "every worker is busy", func() bool { return counts()[jobs.Running] == 3*concurrency })
				must(0, os.WriteFile(filepath.Join(dir, "go"), nil, 0o600))
				mostRepeats := 0
				if kill {
					testdb.Eventually(t, "the first worker is inside a job", func() bool { _, err := os.Stat(filepath.Join(dir, "hanging")); return err == nil })
					must(0, workers[0].Process.Kill())
					workers, mostRepeats = workers[1:], concurrency
				}
				for _, w := range workers {
					if summary := w.exits(0); strings.HasPrefix(summary, "0 done") {
						t.Errorf("a worker had no share: %s", summary)
					}
				}

				runs, ran := strings.Fields(readText(filepath.Join(dir, "ledger"))), map[string]bool{}
				for _, job := range runs {
					ran[job] = true
				}
				if repeats := len(runs) - len(ran); len(ran) != *sharedJobs || repeats > mostRepeats || kill && repeats == 0 {
					t.Errorf("%d of %d jobs ran, with %d repeats", len(ran), *sharedJobs, repeats)
				}
				if done := counts()[jobs.Done]; done != int64(*sharedJobs) {
					t.Errorf("%d jobs are done, want %d", done, *sharedJobs)
				}
			})
		})
	}
}

// busyWorker is a worker whose command has started on job 1.
type busyWorker struct {
	*process
	client  *jobs.Client
	command int      // its process id
	family  *os.File // a pipe that the command and all its children hold open
}

// startBusyWorker runs a shell script as a job. The script calls "started" once it is set up.
func startBusyWorker(t *testing.T, database, script string, jobFlags, workerFlags []string) *busyWorker {
	t.Helper()
	dir := t.TempDir()
	must(0, syscall.Mkfifo(filepath.Join(dir, "family"), 0o600))
	runWarren(t, database, append([]string{"enqueue", "q", "x"}, jobFlags...)...)
	script = `exec 3> family; started() { echo $$ >&3; }; ` + script
	w := &busyWorker{client: testdb.Client(t, database)}
	w.process = newProcess(t, database, append(append([]string{"worker", "q"}, workerFlags...), "--", "sh", "-c", script)...)
	w.Dir = dir
	w.start()
	w.family = must(os.Open(filepath.Join(dir, "family")))
	t.Cleanup(func() { _ = w.family.Close() })
	must(fmt.Fscanln(w.family, &w.command))
	return w
}

// familyEnds waits until the command and its children have all gone.
func (w *busyWorker) familyEnds() {
	w.t.Helper()
	var ended atomic.Bool
	go func() { _, _ = io.Copy(io.Discard, w.family); ended.Store(true) }()
	testdb.Eventually(w.t, "the command and its children have ended", ended.Load)
}

func (w *busyWorker) jobIs(state jobs.State, attempt int, errorText string) {
	w.t.Helper()
	job := must(w.client.Get(w.t.Context(), 1))
	if job.State != state || job.Attempt != attempt || !strings.Contains(job.LastError(), errorText) {
		w.t.Errorf("the job is %v after %d attempts, with error %q; want %v after %d, with %q", job.State, job.Attempt, job.LastError(), state, attempt, errorText)
	}
}

func (w *busyWorker) signal(s syscall.Signal) { must(0, w.Process.Signal(s)) }

const (
	pipeline = `started; sleep 300 | cat`
	stubborn = `trap '' TERM; sleep 300 & started; wait`
)

func TestAJobsEndEndsItsChildren(t *testing.T) {
	t.Parallel()
	drain := []string{"--drain"}
	t.Run("exit", func(t *testing.T) {
		t.Parallel()
		w := startBusyWorker(t, testdb.SQLite(t), `started; sleep 300 & echo hi`, nil, drain)
		w.exits(0)
		w.familyEnds()
		if result := must(w.client.Get(t.Context(), 1)).Result; string(result) != "hi\n" {
			t.Errorf("the result is %q", result)
		}
	})
	t.Run("timeout", func(t *testing.T) {
		t.Parallel()
		w := startBusyWorker(t, testdb.SQLite(t), stubborn, []string{"--timeout", "2s", "--attempts", "1"}, drain)
		w.familyEnds()
		w.exits(1)
		w.jobIs(jobs.Dead, 1, "timed out")
	})
	t.Run("cancel", func(t *testing.T) {
		t.Parallel()
		testdb.Each(t, func(t *testing.T, database string) {
			w := startBusyWorker(t, database, pipeline, nil, drain)
			runWarren(t, database, "cancel", "1")
			w.familyEnds()
			w.exits(0)
			w.jobIs(jobs.Cancelled, 1, "")
		})
	})
	t.Run("the worker is killed", func(t *testing.T) {
		t.Parallel()
		testdb.Each(t, func(t *testing.T, database string) {
			w := startBusyWorker(t, database, stubborn, nil, nil)
			w.signal(syscall.SIGKILL)
			w.familyEnds()
			runWarren(t, database, "worker", "q", "--drain", "--", "true")
			w.jobIs(jobs.Done, 2, "lease lost")
		})
	})
}

func TestStoppingAWorker(t *testing.T) {
	t.Parallel()
	const stopping = "stopping once"
	t.Run("Ctrl-C lets the command finish", func(t *testing.T) {
		t.Parallel()
		w := startBusyWorker(t, testdb.SQLite(t), `started; until [ -e go ]; do sleep 0.05; done`, nil, nil)
		w.signal(syscall.SIGINT)
		w.says(stopping)
		must(0, os.WriteFile(filepath.Join(w.Dir, "go"), nil, 0o600))
		w.exits(0)
		w.jobIs(jobs.Done, 1, "")
	})
	t.Run("a second stops it, and refunds the attempt", func(t *testing.T) {
		t.Parallel()
		w := startBusyWorker(t, testdb.SQLite(t), stubborn, nil, []string{"--grace", "1h"})
		w.signal(syscall.SIGINT)
		w.says(stopping)
		w.signal(syscall.SIGINT)
		w.exits(1)
		w.familyEnds()
		w.jobIs(jobs.Ready, 0, "")
	})
	t.Run("so does the end of the grace period", func(t *testing.T) {
		t.Parallel()
		w := startBusyWorker(t, testdb.SQLite(t), pipeline, nil, []string{"--grace", "0", "--drain"})
		w.signal(syscall.SIGTERM)
		if summary := w.exits(1); summary != "0 done, 0 dead, 1 left (1 ready)\n" {
			t.Errorf("the summary is %q", summary)
		}
		w.familyEnds()
		w.jobIs(jobs.Ready, 0, "")
	})
	t.Run("a job with one attempt is dead instead", func(t *testing.T) {
		t.Parallel()
		w := startBusyWorker(t, testdb.SQLite(t), pipeline, []string{"--attempts", "1"}, []string{"--grace", "0"})
		w.signal(syscall.SIGTERM)
		w.exits(0)
		w.jobIs(jobs.Dead, 1, "interrupted")
	})
	t.Run("SIGTERM reaches the command too", func(t *testing.T) {
		t.Parallel()
		w := startBusyWorker(t, testdb.SQLite(t), pipeline, nil, nil)
		must(0, syscall.Kill(w.command, syscall.SIGTERM))
		w.signal(syscall.SIGTERM)
		w.exits(0)
		w.familyEnds()
		w.jobIs(jobs.Ready, 0, "")
	})
	t.Run("and the command catches it", func(t *testing.T) {
		t.Parallel()
		w := startBusyWorker(t, testdb.SQLite(t), `trap 'exit 1' TERM; sleep 300 & started; wait`, nil, nil)
		w.signal(syscall.SIGTERM)
		w.says(stopping)
		must(0, syscall.Kill(w.command, syscall.SIGTERM))
		w.exits(0)
		w.jobIs(jobs.Ready, 0, "")
	})
	t.Run("SIGTERM for the command alone is a failure", func(t *testing.T) {
		t.Parallel()
		w := startBusyWorker(t, testdb.SQLite(t), pipeline, []string{"--attempts", "1"}, []string{"--drain"})
		must(0, syscall.Kill(w.command, syscall.SIGTERM))
		w.exits(1)
		w.jobIs(jobs.Dead, 1, "signal: terminated")
	})
}

func TestAPipeIsEnqueuedAsItArrives(t *testing.T) {
	t.Parallel()
	p := newProcess(t, testdb.SQLite(t), "enqueue", "q", "--file", "-")
	input := must(p.StdinPipe())
	p.start()
	must(io.WriteString(input, "{}\n"))
	testdb.Eventually(t, "the first job is stored", func() bool { return p.stdout.String() == "1\n" })
	must(0, p.Process.Signal(syscall.SIGINT))
	p.exits(1)
	p.says("interrupted; 1 job went in")
}

func TestAStalledListingHoldsNothing(t *testing.T) {
	t.Parallel()
	database := testdb.SQLite(t)
	enqueueNumbers(t, database, 5000) // far more than a pipe and a buffer hold
	db := testdb.Open(t, database)
	runWarren(t, database, "enqueue", "q", "so that the log is not empty")
	p := newProcess(t, database, "list", "--json")
	p.Stdout = nil
	output := must(p.StdoutPipe())
	p.start()
	must(bufio.NewReader(output).ReadString('\n'))

	runWarren(t, database, "enqueue", "q", "newer than any view that it holds")
	testdb.Eventually(t, "the log can be emptied", func() bool {
		var busy, frames, copied int
		return db.SQL().QueryRowContext(t.Context(), `PRAGMA wal_checkpoint(TRUNCATE)`).Scan(&busy, &frames, &copied) == nil && busy == 0
	})
	must(0, p.Process.Signal(syscall.SIGINT))
	p.exits(1)
}
