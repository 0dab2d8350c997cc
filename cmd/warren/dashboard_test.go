package main

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/warren-queue/warren/internal/testdb"
)

// served is a warren process that serves a dashboard.
type served struct {
	*process
	root, token string
}

func serveDashboard(p *process, env ...string) served {
	p.t.Helper()
	p.Env = append(append(p.Env, "WARREN_TOKEN="), env...)
	p.start()
	testdb.Eventually(p.t, "the link is printed", func() bool { return strings.HasSuffix(p.stdout.String(), "\n") })
	root, token, _ := strings.Cut(strings.TrimSpace(p.stdout.String()), "?token=")
	return served{p, root, token}
}

// answers checks a request's status, and returns its body and the address that it ended at.
func (s served) answers(client *http.Client, code int, method, page, header, value string) (string, *url.URL) {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.root+page, nil)
	if err != nil {
		s.t.Fatal(err)
	}
	request.Close = true
	request.Header.Set(header, value)
	response, err := client.Do(request)
	if err != nil {
		s.t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != code {
		s.t.Fatalf("%s %s with %s %q: status %d, want %d: %v %s", method, page, header, value, response.StatusCode, code, err, body)
	}
	return string(body), response.Request.URL
}

func (s served) bearing(token string, code int, method, page string) string {
	s.t.Helper()
	body, _ := s.answers(http.DefaultClient, code, method, page, "Authorization", "Bearer "+token)
	return body
}

func (s served) interrupt() {
	s.t.Helper()
	if runtime.GOOS == "windows" {
		s.t.Skip("Windows cannot send Ctrl-C to one process")
	}
	if err := s.Process.Signal(os.Interrupt); err != nil {
		s.t.Fatal(err)
	}
	s.exits(0)
}

func TestDashboardIsBehindItsToken(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database string) {
		runWarren(t, database, "enqueue", "mail", "hello")
		s := serveDashboard(newProcess(t, database, "dashboard", "--addr", "127.0.0.1:0"))
		if len(s.token) < 26 {
			t.Fatalf("the token is %q", s.token)
		}
		for _, page := range []string{"", "jobs/1", "metrics", "static/page.js", "?token=", "?token=wrong"} {
			for _, wrong := range []string{"", s.token[1:], s.token + "x"} {
				s.bearing(wrong, http.StatusUnauthorized, http.MethodGet, page)
			}
		}
		s.bearing("", http.StatusUnauthorized, http.MethodPost, "do/delete?id=1")
		s.bearing(s.token, http.StatusOK, http.MethodPost, "do/pause-queue?name=mail")
		if metrics := s.bearing(s.token, http.StatusOK, http.MethodGet, "metrics"); !strings.Contains(metrics, `warren_paused{queue="mail"} 1`) {
			t.Errorf("the metrics are %s", metrics)
		}
		if page := s.bearing("", http.StatusOK, http.MethodGet, "jobs?token="+s.token); strings.Contains(page, s.token) {
			t.Error("the page has the token")
		}

		jar, _ := cookiejar.New(nil) // it cannot fail
		browser := &http.Client{Jar: jar}
		_, at := s.answers(browser, http.StatusOK, http.MethodGet, "jobs?queue=mail&token="+s.token, "Accept", "text/html")
		if cookies := jar.Cookies(at); at.RequestURI() != "/jobs?queue=mail" || len(cookies) != 1 || strings.Contains(cookies[0].Value, s.token) {
			t.Errorf("the browser is at %s, with the cookies %v", at, cookies)
		}
		s.answers(browser, http.StatusForbidden, http.MethodPost, "do/delete?id=1", "Sec-Fetch-Site", "same-site")
		s.answers(browser, http.StatusOK, http.MethodPost, "do/delete?id=1", "Sec-Fetch-Site", "same-origin")
		s.interrupt()
	})
}

func TestDashboardKeepsTheUsersTokenToItself(t *testing.T) {
	const token = "a secret of my own"
	database := testdb.SQLite(t)
	runWarren(t, database, "enqueue", "mail", "hello")
	s := serveDashboard(newProcess(t, database, "dashboard", "--read-only", "--addr", "127.0.0.1:0"), "WARREN_TOKEN="+token+"\n")
	s.bearing(token, http.StatusOK, http.MethodGet, "jobs/1")
	s.bearing(token, http.StatusForbidden, http.MethodPost, "do/delete?id=1")
	asked := http.Request{Header: http.Header{}}
	asked.SetBasicAuth("anyone", token)
	s.answers(http.DefaultClient, http.StatusOK, http.MethodGet, "", "Authorization", asked.Header.Get("Authorization"))

	second := newProcess(t, database, "dashboard", "--addr", strings.Trim(s.root, "htp:/")).start()
	second.exits(exitFailure)
	second.says("choose another address")
	if s.interrupt(); s.token != "" || strings.Contains(s.stdout.String()+s.stderr.String(), token) {
		t.Errorf("it printed %s%s", &s.stdout, &s.stderr)
	}
}

func TestDashboardRefusesBadInput(t *testing.T) {
	database := testdb.SQLite(t)
	newProcess(t, database, "dashboard", "--addr", "127.0.0.1:0").start().exits(exitFailure) // there is no such file
	runWarren(t, database, "enqueue", "mail", "hello")
	for _, addr := range []string{"", "8080", "127.0.0.1:99999"} {
		newProcess(t, database, "dashboard", "--addr", addr).start().exits(exitUsage)
	}
	if standard := dashboardCommand(&app{}).Flag("addr").DefValue; !strings.HasPrefix(standard, "127.0.0.1:") {
		t.Errorf("the default address is %s", standard)
	}
}

func TestDemoShowsAJobsFatesAndCleansUp(t *testing.T) {
	temp := t.TempDir()
	s := serveDashboard(newProcess(t, filepath.Join(temp, "untouched.db"), "demo"), "TMPDIR="+temp, "TMP="+temp)
	for _, event := range []string{"enqueued ", "  done ", "will be retried", "succeeded on attempt", "is dead-lettered"} {
		s.says(event)
	}
	for page, want := range map[string]string{"": "thumbnails", "dead": "card declined", "schedules": "stocktake", "exchanges": "order.placed"} {
		testdb.Eventually(t, "the page shows "+want, func() bool { return strings.Contains(s.bearing(s.token, http.StatusOK, http.MethodGet, page), want) })
	}
	s.interrupt()
	if left, err := os.ReadDir(temp); err != nil || len(left) > 0 {
		t.Errorf("it left %v (%v)", left, err)
	}
}
