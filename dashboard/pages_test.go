package dashboard_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/warren-queue/warren/internal/testdb"
	"github.com/warren-queue/warren/jobs"
)

func TestEmptyPagesSayWhatToDo(t *testing.T) {
	each(t, func(f fixture) {
		for path, advice := range map[string]string{
			"/": "warren enqueue", "/jobs": "warren enqueue", "/dead": "No job is dead", "/workers": "warren worker",
			"/schedules": "warren cron add", "/exchanges": "warren exchange declare",
		} {
			f.get(path).shows(advice)
		}
	})
}

func TestPagesShowWhatIsStored(t *testing.T) {
	each(t, func(f fixture) {
		f.populate("", "text")
		f.get("/").shows("blocked 2 ready 2 running 1 done 1 dead 1", "waiting has 2 jobs ready that no live worker takes", "not draining")
		f.get("/queue?name=working").shows("Consumers 1", "running 1 done 1")
		f.get("/jobs/1").shows("Job 1 dead", "Attempt 1", "Runs before 3")
		f.get("/jobs/3").shows("waiting for job 1", "Runs after 1", "Routing key text", "Headers h text")
		f.get("/jobs/6").shows("Result 4 B · Download text")
		f.get("/jobs/7").shows("50% text", "held by worker")
		f.get("/workers").shows("1 of 16 7")
		f.get("/schedules").shows("@yearly", "never")
		f.get("/exchanges?exchange=x&key=a.b").shows("The key a.b reaches waiting")
	})
}

func TestChartsCoverOtherProcessesAndSurviveThem(t *testing.T) {
	testdb.Each(t, func(t *testing.T, address string) {
		db := testdb.Open(t, address)
		other := fixture{TB: t, client: jobs.NewClient(db)}
		other.kill("q", "a", "b")
		other.enqueue("q", "")
		other.work("q", func(context.Context, *jobs.Info) error { return nil })
		other.enqueue("idle", "")
		other.must(db.Close())

		f := newFixture(t, address)
		for _, span := range []string{"", "15m", "1h", "1d"} {
			f.get("/?range="+span).shows("Backlog 1 ", "Throughput 1 jobs done", "Failures 2 attempts failed")
		}
		f.get("/queue?name=idle").shows("Backlog 1 ", "Throughput 0 ", "Failures 0 ")
	})
}

func TestJobsAreFilteredSearchedAndPaged(t *testing.T) {
	each(t, func(f fixture) {
		f.enqueue("mail", "harmless", jobs.Attempts(1))
		f.work("mail", func(context.Context, *jobs.Info) error { return errors.New("Mailbox FULL") })
		f.enqueue("digest", "100% needle", jobs.Queue("mail"))
		_, err := jobs.Define[string]("bulk").EnqueueMany(f.Context(), f.client, slices.Repeat([]string{"hay"}, 120))
		f.must(err)
		for query, want := range map[string]string{
			"queue=mail": "2 1", "queue=mail&order=oldest": "1 2", "kind=digest": "2", "state=dead": "1", "queue=bulk&state=dead": "",
			"q=NEEDLE": "2", "q=mailbox+full": "1", "q=%25": "2", "q=needle&state=dead": "", "queue=missing": "",
		} {
			if got := f.get("/jobs?" + query).listed(); got != want {
				f.Errorf("%s lists %q, want %q", query, got, want)
			}
		}
		var want []string
		for id := 122; id > 2; id-- {
			want = append(want, strconv.Itoa(id))
		}
		for _, first := range []reply{f.get("/jobs?queue=bulk"), f.get("/jobs?q=hay"), f.hiding().get("/jobs?q=hay")} {
			if got := first.listed(); got != strings.Join(want, " ") || len(first.find(rows)) > 50 {
				f.Errorf("the pages of %s list %v", first.url, got)
			}
		}
		f.get("/jobs?q=2").follow("go to job 2").shows("100% needle")
	})
}

func TestASearchMissesNothingAmongLargePayloads(t *testing.T) {
	each(t, func(f fixture) {
		for _, size := range []int{10, 3 << 20, 3 << 20, 3 << 20, 10} {
			_, err := jobs.Define[string]("q").EnqueueMany(f.Context(), f.client, []string{strings.Repeat("x", size) + "needle", "hay"})
			f.must(err)
		}
		if got, want := f.get("/jobs?q=needle").listed(), "9 7 5 3 1"; got != want {
			f.Errorf("found %s, want %s", got, want)
		}
	})
}

func TestManyQueuesArePaged(t *testing.T) {
	each(t, func(f fixture) {
		var batch jobs.Batch
		for i := range 60 {
			jobs.Define[string](fmt.Sprintf("q%02d", i)).Add(&batch, "")
		}
		_, err := f.client.EnqueueBatch(f.Context(), &batch)
		f.must(err)
		first := f.get("/").shows("ready 60", "55 more")
		for page, want := range map[string]int{first.body: 50, first.follow("More queues").body: 10, f.get("/?q=Q5").body: 10} {
			if got := strings.Count(page, `<tr id="queue-`); got != want {
				f.Errorf("a page has %d queues, want %d", got, want)
			}
		}
	})
}

func TestPayloadsAreShownFaithfully(t *testing.T) {
	each(t, func(f fixture) {
		for payload, want := range map[string]string{
			`{"id":9007199254740993,"price":1.10}`:                `"id": 9007199254740993, "price": 1.10`,
			"\xff\x00binary":                                      "ff 00 62 69",
			strings.Repeat("é", 1<<19):                            "the start of 1.0 MiB",
			strings.Repeat("[", 9000) + strings.Repeat("]", 9000): "[[[[]]]]",
		} {
			page := f.get(fmt.Sprint("/jobs/", f.enqueue("q", payload))).shows(want)
			if len(page.body) > 100<<10 || page.follow("Download").body != payload {
				f.Errorf("for %.20q the page has %d bytes, or the download differs", payload, len(page.body))
			}
		}
		f.get("/jobs").shows(`{"id":9007199254740993,`)
		f.get("/jobs/9007199254740993").wants(http.StatusNotFound, "9007199254740993")
	})
}

func TestBadParametersAreNamed(t *testing.T) {
	each(t, func(f fixture) {
		f.enqueue("q", "")
		before := f.snapshot()
		for target, cause := range map[string]string{
			"/jobs?state=lost": "unknown state", "/jobs?after=-1": "after must be", "/jobs?q=%ff": "UTF-8", "/jobs?q=%zz": "malformed",
			"/jobs/99999999999999999999": "id must be", "/?range=1y": "unknown range", "/queue": "name is empty",
			"/confirm?action=delete": "no job is chosen", "/confirm?action=explode": "unknown action",
		} {
			f.get(target).wants(http.StatusBadRequest, cause)
		}
		for target, cause := range map[string]string{
			"/do/delete?queue=q": "not been confirmed", "/do/delete?count=1": "no job is chosen", "/do/delete?id=1&id=x": "id must be",
			"/do/delete?queue=q&count=1&state=redy": "unknown state", "/do/retry?queue=q&count=1&spread=soon": "not a duration",
			"/do/enqueue": "empty", "/do/enqueue?queue=q&delay=-1s": "negative", "/do/enqueue?queue=q&headers=oops": "name=value",
			"/do/enqueue?queue=q&priority=99999": "priority", "/do/declare-queue?name=q&concurrency=2&ttl=never": "ttl",
			"/do/declare-queue?name=q&rate=fast": "rate", "/do/add-exchange?name=x&type=headers": "unknown exchange type",
		} {
			f.post(target, "").wants(http.StatusBadRequest, cause)
		}
		f.post("/do/enqueue?queue=q", "payload="+strings.Repeat("x", jobs.MaxPayload+1)).wants(http.StatusBadRequest, "over the limit")
		for _, target := range []string{"/templates/job.html", "/static/", "/static/../templates/job.html", "/queue?name=missing"} {
			f.get(target).wants(http.StatusNotFound)
		}
		if f.snapshot() != before {
			f.Error("something changed")
		}
	})
}

func TestAWideFanInListsOnlyItsFirstJobs(t *testing.T) {
	each(t, func(f fixture) {
		root := f.enqueue("root", "")
		receipts, err := jobs.Define[string]("part").EnqueueMany(f.Context(), f.client, make([]string, 1200), jobs.After(root))
		f.must(err)
		var parts []int64
		for _, receipt := range receipts {
			parts = append(parts, receipt.ID)
		}
		last := f.enqueue("sum", "", jobs.After(parts...))
		f.get(fmt.Sprint("/jobs/", root)).shows("Runs before 2 3", "50 51 and more")
		f.get(fmt.Sprint("/jobs/", last)).shows("Runs after 2 3", "50 51 and more", "waiting for job 2 (and for 1199 more)")
		if parents, _, err := f.client.Dependencies(f.Context(), last, 3); err != nil || !slices.Equal(parents, parts[:3]) {
			t.Errorf("the first three parents are %v, %v", parents, err)
		}
	})
}
