package dashboard_test

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/warren-queue/warren/internal/testdb"
)

// FuzzParameters checks that no request gets a server error, markup of its own, or a redirect to elsewhere.
func FuzzParameters(f *testing.F) {
	for _, target := range append([]string{
		"/?range=1d&q=w&from=a", "/queue?name=waiting", "/jobs?queue=waiting&kind=k&state=ready&q=<xss>&after=9&order=oldest",
		"/jobs?group=1&did=retry&changed=1&left=2", "/jobs?after=9223372036854775807", "/jobs/1", "/jobs/1/payload", "/dead?queue=%00",
		"/exchanges?exchange=x&key=%ff", "/enqueue?exchange=<xss>", "/confirm?action=retry&state=dead&q=t&back=//x", "/static/page.js",
		"/do/retry?state=dead&count=1&spread=292y", "/do/declare-queue?name=q&rate=1/0s&was=ttl%3D1s&ttl=2s",
		"/do/enqueue?queue=q&delay=106751d&headers=a=b&attempts=9223372036854775807&back=jobs?q=<xss>",
	}, everyAction...) {
		path, query, _ := strings.Cut(target, "?")
		f.Add(path, query, false)
		f.Add(path, query, true)
	}
	plain := newFixture(f, testdb.SQLite(f))
	plain.populate("", "text")
	dashboards := map[bool]http.Handler{false: plain.pages, true: plain.hiding().pages}
	f.Fuzz(func(t *testing.T, path, query string, redacted bool) {
		for _, method := range []string{http.MethodGet, http.MethodPost} {
			r, w := httptest.NewRequestWithContext(t.Context(), method, "/", nil), httptest.NewRecorder()
			r.URL = &url.URL{Path: path, RawQuery: query}
			dashboards[redacted].ServeHTTP(w, r)
			if w.Code >= http.StatusInternalServerError || strings.Contains(w.Header().Get("Content-Type"), "html") && strings.Contains(w.Body.String(), "<xss") {
				t.Errorf("%s: status %d: %s", method, w.Code, w.Body)
			}
			if location := w.Header().Get("Location"); location != "" && !strings.HasPrefix(location, ".././") {
				t.Errorf("%s leads to %s", method, location)
			}
		}
	})
}
