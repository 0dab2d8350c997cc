package dashboard_test

import (
	"context"
	"encoding/json"
	"errors"
	"html"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/warren-queue/warren/dashboard"
	"github.com/warren-queue/warren/internal/testdb"
	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/worker"
)

func TestMain(m *testing.M) { testdb.Main(m) }

// fixture is a dashboard on a real database.
type fixture struct {
	testing.TB
	client *jobs.Client
	pages  http.Handler
}

func grant(access dashboard.Access) dashboard.Config {
	return dashboard.Config{Authorize: func(*http.Request) dashboard.Access { return access }}
}

func newFixture(t testing.TB, address string) fixture {
	return fixture{TB: t, client: testdb.Client(t, address)}.with(grant(dashboard.Act))
}

// each runs a test on every store.
func each(t *testing.T, test func(fixture)) {
	t.Helper()
	testdb.Each(t, func(t *testing.T, address string) { test(newFixture(t, address)) })
}

// with returns another dashboard on the same database.
func (f fixture) with(config dashboard.Config) fixture {
	var err error
	f.pages, err = dashboard.New(f.client, config)
	f.must(err)
	return f
}

func (f fixture) must(errs ...error) {
	f.Helper()
	if err := errors.Join(errs...); err != nil {
		f.Fatal(err)
	}
}

func (f fixture) enqueue(queue, payload string, options ...jobs.Option) int64 {
	f.Helper()
	receipt, err := jobs.Define[string](queue).Enqueue(f.Context(), f.client, payload, options...)
	f.must(err)
	return receipt.ID
}

func (f fixture) work(queue string, handler worker.Handler) {
	f.Helper()
	w := worker.New(f.client, worker.Config{Logger: slog.New(slog.DiscardHandler)})
	worker.HandleQueue(w, queue, handler)
	_, err := w.Drain(f.Context())
	f.must(err)
}

// kill adds a dead job for each error, which is its payload too.
func (f fixture) kill(queue string, reasons ...string) (ids []int64) {
	f.Helper()
	for _, reason := range reasons {
		ids = append(ids, f.enqueue(queue, reason))
	}
	f.work(queue, func(_ context.Context, job *jobs.Info) error { return jobs.Reject(errors.New(string(job.Payload))) })
	return ids
}

func (f fixture) job(id int64) *jobs.Record {
	f.Helper()
	job, err := f.client.Get(f.Context(), id)
	f.must(err)
	return job
}

func (f fixture) count(queue string, states ...jobs.State) int64 {
	f.Helper()
	n, err := f.client.Count(f.Context(), jobs.Filter{Queue: queue, States: states})
	f.must(err)
	return n
}

func (f fixture) queue(name string) jobs.QueueStats {
	f.Helper()
	q, err := f.client.QueueStats(f.Context(), name)
	f.must(err)
	return q
}

// populate stores something for every part of every page. Each name ends in
// name, and each text of a job is text.
func (f fixture) populate(name, text string) {
	f.Helper()
	ctx, c := f.Context(), f.client
	exchange, failing, working, waiting := "x"+name, "failing"+name, "working"+name, "waiting"+name
	f.must(c.DeclareExchange(ctx, exchange, jobs.Topic), c.Bind(ctx, exchange, waiting, "#", "p"+name),
		c.DeclareQueue(ctx, failing, jobs.DeadLetterExchange(exchange)), c.DeclareQueue(ctx, waiting, jobs.KeyConcurrency(1)),
		jobs.Define[string]("k"+name).Schedule(ctx, c, "s"+name, jobs.Cron{Spec: "@yearly"}, text))
	dead := f.kill(failing, text)[0]
	_, err := jobs.Define[string]("k"+name).Publish(ctx, c, exchange, text, text, jobs.Header("h"+name, text), jobs.Unique(text), jobs.After(dead))
	f.must(err)
	f.enqueue(waiting, text, jobs.OrderKey(text))
	f.enqueue(waiting, text, jobs.OrderKey(text), jobs.LimitKey(text), jobs.UniqueByPayload())
	f.enqueue(working, text)
	f.work(working, func(ctx context.Context, _ *jobs.Info) error { return worker.SetResult(ctx, text) })

	f.enqueue(working, text)
	running, stop := context.WithCancel(ctx)
	started, stopped := make(chan error, 1), make(chan error)
	w := worker.New(c, worker.Config{Name: "w" + name})
	worker.HandleQueue(w, working, func(ctx context.Context, _ *jobs.Info) error {
		select {
		case started <- worker.Progress(ctx, 0.5, text):
		default: // a test has enqueued another
		}
		<-running.Done()
		return nil
	})
	go func() { stopped <- w.Run(running) }()
	f.Cleanup(func() { stop(); f.must(<-stopped) })
	f.must(<-started)
}

// snapshot describes all that an action could change.
func (f fixture) snapshot() string {
	f.Helper()
	page, pageErr := f.client.Page(f.Context(), jobs.Filter{Limit: 500})
	queues, queuesErr := f.client.Stats(f.Context())
	schedules, schedulesErr := f.client.Schedules(f.Context())
	exchanges, exchangesErr := f.client.Exchanges(f.Context())
	all, err := json.Marshal([]any{page, queues, schedules, exchanges})
	f.must(pageErr, queuesErr, schedulesErr, exchangesErr, err)
	return string(all)
}

// reply is the answer to a request.
type reply struct {
	fixture
	*httptest.ResponseRecorder
	url  *url.URL
	body string
}

// request takes headers as pairs of name and value.
func (f fixture) request(method, target, form string, headers ...string) reply {
	r := httptest.NewRequestWithContext(f.Context(), method, target, strings.NewReader(form))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	w := httptest.NewRecorder()
	f.pages.ServeHTTP(w, r)
	return reply{f, w, r.URL, w.Body.String()}
}

func (f fixture) get(target string) reply { return f.request(http.MethodGet, target, "") }

// post follows the redirect, if there is one.
func (f fixture) post(target, form string) reply {
	r := f.request(http.MethodPost, target, form)
	if r.Code != http.StatusSeeOther {
		return r
	}
	return f.get(r.resolve(r.url, r.Header().Get("Location")).RequestURI())
}

func (f fixture) resolve(base *url.URL, reference string) *url.URL {
	f.Helper()
	target, err := base.Parse(reference)
	f.must(err)
	return target
}

var (
	tags  = regexp.MustCompile(`<[^>]*>`)
	bases = regexp.MustCompile(`<base href="([^"]*)"`)
	links = regexp.MustCompile(`<(?:a|link|script|img)\b[^>]* (?:href|src)="([^"]*)"`)
	forms = regexp.MustCompile(`<form[^>]* method="post" action="([^"]*)"`)
	rows  = regexp.MustCompile(`aria-label="Tick job (\d+)"`)
)

// text is what a person reads.
func (r reply) text() string {
	return strings.Join(strings.Fields(html.UnescapeString(tags.ReplaceAllString(r.body, " "))), " ")
}

func (r reply) wants(code int, texts ...string) reply {
	r.Helper()
	if r.Code != code {
		r.Fatalf("%s: status %d, want %d: %s", r.url, r.Code, code, r.text())
	}
	for _, text := range texts {
		if !strings.Contains(r.text(), text) {
			r.Errorf("%s lacks %q: %s", r.url, text, r.text())
		}
	}
	return r
}

func (r reply) shows(texts ...string) reply { r.Helper(); return r.wants(http.StatusOK, texts...) }

func (r reply) find(pattern *regexp.Regexp) (found []string) {
	for _, match := range pattern.FindAllStringSubmatch(r.body, -1) {
		found = append(found, html.UnescapeString(match[1]))
	}
	return found
}

// targets returns the addresses that a pattern finds, as a browser would resolve them.
func (r reply) targets(pattern *regexp.Regexp) (found []string) {
	for _, reference := range r.find(pattern) {
		target := r.resolve(r.resolve(r.url, r.find(bases)[0]), reference)
		if target.Host != "" || target.Scheme != "" {
			r.Errorf("%s refers to %s, outside the dashboard", r.url, target)
			continue
		}
		found = append(found, target.RequestURI())
	}
	return found
}

// follow gets the first link with a text.
func (r reply) follow(text string) reply {
	r.Helper()
	found := r.targets(regexp.MustCompile(`<a\b[^>]* href="([^"]*)"[^>]*>(?:<code[^>]*>)?` + regexp.QuoteMeta(text)))
	if len(found) == 0 {
		r.Fatalf("%s has no link %q: %s", r.url, text, r.text())
	}
	return r.get(found[0])
}

// listed returns the ids on this page and all after it. On a slow machine a search takes more pages.
func (r reply) listed() string {
	ids := r.shows().find(rows)
	for strings.Contains(r.body, `rel="next"`) {
		r = r.follow("Next page").shows()
		ids = append(ids, r.find(rows)...)
	}
	return strings.Join(ids, " ")
}

// submit posts the page's first form.
func (r reply) submit(form string) reply { return r.post(r.targets(forms)[0], form) }

// crawl returns every page that links lead to from start, each of which must answer.
func (f fixture) crawl(start string) (pages []reply) {
	f.Helper()
	seen := map[string]bool{}
	for queue := []string{start}; len(queue) > 0; queue = queue[1:] {
		page := f.get(queue[0]).shows()
		pages = append(pages, page)
		for _, target := range page.targets(links) {
			at := f.resolve(page.url, target)
			query := at.Query()
			query.Del("back")
			if state := query.Get("state"); state != "" && state != "dead" { // the states' pages are alike, and many
				query = url.Values{"state": {state}}
			}
			if key := at.Path + "?" + query.Encode(); !seen[key] {
				seen[key], queue = true, append(queue, target)
			}
		}
	}
	return pages
}
