package dashboard_test

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/warren-queue/warren/dashboard"
	"github.com/warren-queue/warren/internal/testdb"
	"github.com/warren-queue/warren/jobs"
)

// The secret is recognised only whole, and its digits would not survive in an error's pattern.
var secret = regexp.MustCompile(`pin 1234 \w+ end`)

// hiding redacts the secret in some parts, or in all.
func (f fixture) hiding(parts ...dashboard.Part) fixture {
	config := grant(dashboard.Act)
	config.Redact = func(_ *http.Request, text dashboard.Text) string {
		if len(parts) > 0 && !slices.Contains(parts, text.Part) {
			return text.Value
		}
		return secret.ReplaceAllString(text.Value, "[hidden]")
	}
	return f.with(config)
}

func TestRedactedTextIsOnNoPage(t *testing.T) {
	each(t, func(f fixture) {
		f.populate("", "visible pin 1234 swordfish end")
		f.enqueue("large", strings.Repeat(" ", 2<<10-len("pin 1234 swordfish"))+"pin 1234 swordfish end")
		leaks := regexp.MustCompile(fmt.Sprint("swordfish|payload:[0-9a-f]|", f.job(1).Group))
		leaking := func(page reply) bool { return leaks.MatchString(page.body) }
		if !slices.ContainsFunc(f.crawl("/"), leaking) {
			f.Fatal("without redaction, the secret should be shown")
		}
		for _, page := range f.hiding().crawl("/") {
			if leaking(page) {
				f.Errorf("%s shows %q", page.url, leaks.FindString(page.body))
			}
		}
		f.hiding().get("/dead").shows("visible [hidden]")
	})
}

func TestADeadLetterCopyHidesTheError(t *testing.T) {
	each(t, func(f fixture) {
		f.must(f.client.DeclareExchange(f.Context(), "x", jobs.Fanout), f.client.Bind(f.Context(), "x", "copies"),
			f.client.DeclareQueue(f.Context(), "q", jobs.DeadLetterExchange("x")))
		f.kill("q", "pin 1234 swordfish end")
		page := f.hiding(dashboard.Payload, dashboard.Error).get("/jobs/2").shows("x-death-reason [hidden]")
		if strings.Contains(page.body, "swordfish") {
			f.Error(page.text())
		}
	})
}

func TestASearchCannotProbeRedactedText(t *testing.T) {
	each(t, func(f fixture) {
		f.kill("q", "visible pin 1234 swordfish end", "other")
		f.get("/jobs?q=swordfish").shows("visible")
		f = f.hiding()
		var right, wrong reply
		testdb.Eventually(f, "both searches end in time", func() bool {
			right, wrong = f.get("/jobs?q=swordfish"), f.get("/jobs?q=swordfist")
			return !strings.Contains(right.body+wrong.body, "Keep searching")
		})
		right.shows("No jobs match")
		if strings.ReplaceAll(right.body, "swordfish", "swordfist") != wrong.body {
			f.Error("a right guess and a wrong one give different pages")
		}
		if got := f.get("/jobs?q=VISIBLE").listed(); got != "1" {
			f.Errorf("searching for what is shown finds %v", got)
		}
		f.get("/confirm?action=delete&q=swordfish").wants(http.StatusBadRequest, "tick the jobs")
		f.post("/do/delete?q=swordfish&count=1", "").wants(http.StatusBadRequest)
		f.get(fmt.Sprint("/jobs?group=", f.job(1).Group)).wants(http.StatusNotFound)
	})
}

func TestAGroupCanBeRetriedUnderRedaction(t *testing.T) {
	each(t, func(f fixture) {
		f.kill("q", "pin 1234 swordfish end 1", "pin 1234 swordfish end 2", "other")
		confirm := f.hiding().get("/dead").follow("Retry this group").shows("Retry 2 jobs?", "[hidden] 2")
		confirm.submit("").shows("Retried 2 jobs")
		confirm.submit("").wants(http.StatusBadRequest, "no longer dead")
		if dead := f.count("q", jobs.Dead); dead != 1 {
			f.Errorf("%d jobs are dead, want 1", dead)
		}
	})
}

func TestARefusalDoesNotQuoteARedactedKey(t *testing.T) {
	each(t, func(f fixture) {
		key := jobs.Unique("pin 1234 swordfish end")
		f.must(f.client.Cancel(f.Context(), f.enqueue("q", "", key)))
		f.enqueue("q", "", key)
		if page := f.hiding().post("/do/retry?id=1", "").wants(http.StatusConflict, "unique key"); strings.Contains(page.body, "swordfish") {
			f.Error(page.text())
		}
	})
}
