package dashboard_test

import (
	"errors"
	"log/slog"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/warren-queue/warren/dashboard"
	"github.com/warren-queue/warren/internal/testdb"
	"github.com/warren-queue/warren/jobs"
)

// everyAction has a request for each action that would succeed after populate("", ...), in this order.
var everyAction = []string{
	"/do/retry?id=1", "/do/cancel?id=1", "/do/delete?id=1", "/do/enqueue?queue=new", "/do/publish?exchange=x&key=k",
	"/do/declare-queue?name=other", "/do/pause-queue?name=waiting", "/do/resume-queue?name=waiting", "/do/delete-queue?name=other",
	"/do/pause-schedule?name=s", "/do/resume-schedule?name=s", "/do/run-schedule?name=s", "/do/remove-schedule?name=s",
	"/do/add-exchange?name=y&type=fanout", "/do/bind?exchange=y&queue=new", "/do/unbind?exchange=y&queue=new", "/do/delete-exchange?name=y",
}

func TestAuthorizeIsRequired(t *testing.T) {
	if _, err := dashboard.New(testdb.Client(t, testdb.SQLite(t)), dashboard.Config{}); !errors.Is(err, jobs.ErrInvalid) {
		t.Errorf("got %v, want ErrInvalid", err)
	}
}

func TestOnlyThoseAllowedReadAndAct(t *testing.T) {
	each(t, func(f fixture) {
		f.populate("", "text")
		before, all := f.snapshot(), f.crawl("/")
		for _, access := range []dashboard.Access{dashboard.Deny, -1, dashboard.Act + 1} {
			denied := f.with(grant(access))
			for _, page := range all {
				denied.get(page.url.String()).wants(http.StatusForbidden)
			}
			for _, action := range everyAction {
				denied.post(action, "").wants(http.StatusForbidden)
			}
		}
		reader := f.with(grant(dashboard.Read))
		for _, page := range reader.crawl("/") {
			if len(page.find(forms)) > 1 || len(page.find(forms)) == 1 && !strings.Contains(page.body, `class="fields" disabled`) {
				f.Errorf("%s offers an action to a reader", page.url)
			}
		}
		for _, action := range everyAction {
			reader.post(action, "").wants(http.StatusForbidden, "not change anything")
		}
		if f.snapshot() != before {
			f.Fatal("something changed")
		}
		for _, action := range everyAction {
			done := f.post(action, "").shows()
			if after := f.snapshot(); after == before || !strings.Contains(done.body, `id="notice"`) {
				f.Errorf("%s changed nothing, or did not say so", action)
			}
			before = f.snapshot()
		}
	})
}

func TestGetChangesNothing(t *testing.T) {
	each(t, func(f fixture) {
		f.populate("", "text")
		before := f.snapshot()
		for _, page := range f.crawl("/") {
			for _, action := range page.targets(forms) {
				path, _, _ := strings.Cut(action, "?")
				if !slices.ContainsFunc(everyAction, func(known string) bool { return strings.HasPrefix(known, path+"?") }) {
					f.Errorf("everyAction lacks %s", path)
				}
			}
		}
		for _, action := range everyAction {
			for _, method := range []string{http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodPut} {
				f.request(method, action, "").wants(http.StatusMethodNotAllowed)
			}
		}
		f.post("/jobs", "").wants(http.StatusMethodNotAllowed)
		if f.snapshot() != before {
			f.Error("something changed")
		}
	})
}

func TestOtherSitesAreRefused(t *testing.T) {
	each(t, func(f fixture) {
		f.populate("", "text")
		before := f.snapshot()
		for _, headers := range [][]string{
			{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Mode", "navigate"},
			{"Sec-Fetch-Site", "same-site", "Sec-Fetch-Mode", "navigate"}, // another port of this host
			{"Origin", "https://other.example"},
			{"Origin", "null"},
		} {
			for _, action := range everyAction {
				f.request(http.MethodPost, action, "", headers...).wants(http.StatusForbidden, "another site")
			}
		}
		if f.snapshot() != before {
			f.Error("something changed")
		}
		f.request(http.MethodGet, "/jobs?q=text", "", "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Mode", "no-cors").wants(http.StatusForbidden)
		f.request(http.MethodGet, "/jobs", "", "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Mode", "navigate").shows()
		f.request(http.MethodPost, everyAction[0], "", "Sec-Fetch-Site", "same-origin").wants(http.StatusSeeOther)
	})
}

func TestAnActionLeadsOnlyToTheDashboard(t *testing.T) {
	f := newFixture(t, testdb.SQLite(t))
	f.enqueue("q", "")
	for _, back := range []string{"https://other.example/", "//other.example", `/\other.example`, "../..", "javascript:0", "do/delete"} {
		got := f.request(http.MethodPost, "/do/pause-queue?name=q", "back="+back).Header().Get("Location")
		if want := ".././?did=pause-queue"; got != want {
			t.Errorf("back=%s leads to %q, want %q", back, got, want)
		}
	}
}

var inline = regexp.MustCompile(`<style|<script[^>]*>[^<]|<[^>]*\s(style|on\w+)="`)

func TestMarkupIsShownAsText(t *testing.T) {
	const markup = `"'></textarea><xss onload=x>&amp;{{.}}/../?#%` + "\x1b[2J\u202e\r\n"
	each(t, func(f fixture) {
		f.populate(markup, markup)
		pages := f.crawl("/")
		for _, param := range []string{"q", "queue", "kind", "state", "after", "did"} {
			pages = append(pages, f.get("/jobs?"+param+"=%22%27%3E%3Cxss%3E"))
		}
		pages = append(pages, f.get("/%3Cxss%3E"), f.with(grant(dashboard.Deny)).get("/"))
		shown := map[string]bool{}
		for _, page := range pages {
			header := page.Header()
			if policy := header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none';") || strings.Contains(policy, "unsafe") ||
				!strings.Contains(policy, "frame-ancestors 'none'") || header.Get("X-Content-Type-Options") != "nosniff" {
				f.Errorf("%s has the headers %v", page.url, header)
			}
			if !strings.HasPrefix(header.Get("Content-Type"), "text/html") {
				if strings.Contains(page.body, "<xss") && !strings.HasPrefix(header.Get("Content-Disposition"), "attachment") {
					f.Errorf("%s is not a download", page.url)
				}
				continue
			}
			if strings.Contains(page.body, "<xss") || inline.MatchString(page.body) || strings.ContainsAny(page.text(), "\x1b\u202e") {
				f.Errorf("%s has markup, inline code or control characters:\n%s", page.url, page.body)
			}
			shown[page.url.Path] = shown[page.url.Path] || strings.Contains(page.text(), `<xss onload=x>&amp;{{.}}/../?#%\x1b[2J\u202e`)
		}
		for _, path := range []string{"/", "/queue", "/jobs", "/jobs/1", "/dead", "/workers", "/schedules", "/exchanges", "/confirm"} {
			if !shown[path] {
				f.Errorf("%s does not show the text", path)
			}
		}
		f.get("/").submit("").shows("The queue is paused")
		if !f.queue("failing" + markup).Paused {
			f.Error("the form did not carry the queue's name")
		}
	})
}

func TestItMountsUnderAnyPrefix(t *testing.T) {
	each(t, func(f fixture) {
		f.populate("", "text")
		mux := http.NewServeMux()
		mux.Handle("/a/jobs/", http.StripPrefix("/a/jobs", f.pages))
		mux.Handle("/a/jobs", http.StripPrefix("/a/jobs", f.pages))
		mux.Handle("/b/", http.StripPrefix("/b/", f.pages))
		mux.Handle("/forgot/", f.pages)
		f.pages = mux
		for _, page := range f.crawl("/a/jobs/") {
			for _, action := range page.targets(forms) {
				if !strings.HasPrefix(action, "/a/jobs/do/") {
					f.Errorf("%s posts to %s", page.url, action)
				}
			}
		}
		bare := f.get("/a/jobs").wants(http.StatusSeeOther)
		if got := f.resolve(bare.url, bare.Header().Get("Location")).Path; got != "/a/jobs/" {
			f.Errorf("the bare prefix leads to %s", got)
		}
		if got := f.get("/b/").follow("Jobs").follow("1<").follow("Retry").submit("").shows("Retried 1 job").url.Path; got != "/b/jobs/1" {
			f.Errorf("the action leads to %s", got)
		}
		f.get("/forgot/").wants(http.StatusNotFound, "StripPrefix")
	})
}

func TestADatabaseErrorIsLoggedAndNotShown(t *testing.T) {
	db := testdb.Open(t, testdb.SQLite(t))
	var log strings.Builder
	config := grant(dashboard.Read)
	config.Logger = slog.New(slog.NewTextHandler(&log, nil))
	f := fixture{TB: t, client: jobs.NewClient(db)}.with(config)
	f.must(db.Close())
	if page := f.get("/").wants(http.StatusInternalServerError, "log has the cause"); strings.Contains(page.text(), "closed") || !strings.Contains(log.String(), "closed") {
		t.Errorf("the page says %q and the log %q", page.text(), &log)
	}
}
