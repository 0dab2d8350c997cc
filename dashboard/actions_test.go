package dashboard_test

import (
	"net/http"
	"net/url"
	"regexp"
	"testing"
	"time"

	"github.com/warren-queue/warren/jobs"
)

func TestAGroupIsRetriedOverTime(t *testing.T) {
	each(t, func(f fixture) {
		ids := f.kill("q", "GET https://a.example/1: timeout after 30s", "GET https://b.example/2: timeout after 31s", "disk full")
		f.kill("other", "GET https://a.example/3: timeout after 30s")
		dead := f.get("/dead").shows("4 jobs", "GET #: timeout after # 2 q", "disk full 1 q")
		dead.follow("Retry this group").shows("Retry 2 jobs?", "timeout after 31s").submit("spread=1h").shows("Retried 2 jobs")
		if gap := f.job(ids[1]).RunAt.Sub(f.job(ids[0]).RunAt).Round(time.Minute); gap != 30*time.Minute || f.count("", jobs.Dead) != 2 {
			f.Errorf("the retries are %v apart, and %d jobs are dead", gap, f.count("", jobs.Dead))
		}
	})
}

func TestABulkActionStopsAtTheConfirmedCount(t *testing.T) {
	each(t, func(f fixture) {
		f.enqueue("q", "spam")
		f.enqueue("q", "ham")
		f.enqueue("q", "spam")
		confirm := f.get("/jobs?q=spam&thorough=yes").follow("Cancel all").shows("Cancel 2 jobs?")
		late := f.enqueue("q", "spam")
		confirm.submit("").shows("Cancelled 2 jobs")
		if f.job(late).State != jobs.Ready || f.job(2).State != jobs.Ready || f.count("q", jobs.Cancelled) != 2 {
			f.Errorf("the wrong jobs were cancelled: %s", f.snapshot())
		}
		if none := f.get("/confirm?action=retry&queue=q").shows("No job to retry"); none.submit("").Code != http.StatusBadRequest {
			f.Error("a count of 0 was taken for no limit")
		}
	})
}

func TestTickedJobsAreChangedOrSkipped(t *testing.T) {
	each(t, func(f fixture) {
		f.kill("q", "a", "b")
		f.enqueue("q", "")
		f.get("/confirm?action=retry&id=1&id=3&id=1").shows("Retry 2 jobs?").submit("").shows("Retried 1 job", "Skipped 1 job")
		f.post("/do/retry?id=3", "").wants(http.StatusConflict, "ready")
		f.get("/jobs/2").follow("Delete").shows("Delete 1 job?").submit("").shows("Deleted 1 job")
		f.get("/jobs/2").wants(http.StatusNotFound)
	})
}

func TestPurgeSparesDeadJobs(t *testing.T) {
	each(t, func(f fixture) {
		f.kill("q", "a")
		f.enqueue("q", "")
		f.enqueue("q", "", jobs.In(time.Hour))
		f.get("/queue?name=q").follow("Purge").shows("Delete 2 jobs?").submit("").shows("Deleted 2 jobs", "dead 1")
		f.get("/queue?name=q").follow("Delete").shows("Delete the queue q and its 1 job?").submit("").shows("no queues yet")
	})
}

func TestEnqueueAndPublishStoreWhatWasTyped(t *testing.T) {
	each(t, func(f fixture) {
		form := url.Values{"queue": {"q"}, "kind": {"k"}, "payload": {"[9007199254740993,\r\n1]"}, "priority": {"-3"},
			"delay": {"2d"}, "attempts": {"4"}, "unique": {"u"}, "headers": {"a=b=c\r\n\r\nd="}}.Encode()
		f.get("/enqueue").submit(form).shows("Enqueued 1 job", "Job 1 scheduled", "Kind k Priority -3 Attempt 0 of 4")
		if job := f.job(1); string(job.Payload) != "[9007199254740993,\n1]" || job.Headers["a"] != "b=c" || len(job.Headers) != 2 {
			f.Errorf("stored %+v", job)
		}
		f.get("/enqueue").submit(form).shows("Enqueued 0 jobs", "unique key", "Job 1")

		f.post("/do/add-exchange", "name=x&type=topic")
		f.get("/exchanges").follow("Publish").submit("key=a.b").wants(http.StatusConflict)
		f.post("/do/bind?exchange=x", "queue=one&pattern=a.*")
		f.post("/do/bind?exchange=x", "queue=two&pattern=%23").follow("Publish").submit("key=a.b&payload=hello").shows("Published 2 jobs", "hello")
	})
}

func TestSavingSettingsChangesOnlyThoseEdited(t *testing.T) {
	each(t, func(f fixture) {
		f.must(f.client.DeclareQueue(f.Context(), "q", jobs.MaxLength(5), jobs.TTL(time.Hour)))
		page := f.get("/queue?name=q")
		was := page.find(regexp.MustCompile(`name="was" value="([^"]*)"`))[0]
		form, err := url.ParseQuery(was + "&was=" + url.QueryEscape(was))
		f.must(err, f.client.ConfigureQueue(f.Context(), "q", jobs.MaxLength(9))) // someone else, meanwhile
		for name, value := range map[string]string{"ttl": "", "rate": "100/1m", "retention": "2d", "exclusive": "yes"} {
			form.Set(name, value)
		}
		f.post(page.targets(forms)[1], form.Encode()).shows("saved")
		want := jobs.QueueSettings{MaxLength: 9, Rate: 100, RatePeriod: time.Minute, Retention: 48 * time.Hour, Exclusive: true}
		if got := f.queue("q").Settings; got != want {
			f.Errorf("the settings are %+v, want %+v", got, want)
		}
	})
}
