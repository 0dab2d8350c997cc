// Package dashboard serves web pages on which an operator sees the backlog,
// finds why it grows, and fixes it. They load nothing from the network.
//
//	pages, err := dashboard.New(client, dashboard.Config{Authorize: authorize})
//	mux.Handle("/admin/jobs/", http.StripPrefix("/admin/jobs", pages))
//
// Every link is relative, so the handler works under any prefix and behind any proxy.
package dashboard

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/warren-queue/warren/jobs"
)

// Access is what a request may do.
type Access int

// The levels of access. Any other value is Deny.
const (
	Deny Access = iota // nothing
	Read               // look at every page
	Act                // also change jobs, queues, schedules and exchanges
)

// Config sets up a dashboard.
type Config struct {
	// Authorize says what a request may do. It is required.
	Authorize func(*http.Request) Access
	// Redact returns what to show in place of a job's text. It is given each
	// text whole, and searches see only what it returns. The default shows everything.
	Redact func(*http.Request, Text) string
	// Logger is told why a request failed, which the page does not say unless
	// the request was at fault. The default is slog.Default().
	Logger *slog.Logger
}

type handler struct {
	client  *jobs.Client
	config  Config
	origins http.CrossOriginProtection
}

// New returns a dashboard. Mount it at the root, or under a prefix with http.StripPrefix.
func New(client *jobs.Client, config Config) (http.Handler, error) {
	if client == nil || config.Authorize == nil {
		return nil, fmt.Errorf("%w: a dashboard needs a client, and Config.Authorize to say who may read and who may act", jobs.ErrInvalid)
	}
	config.Logger = cmp.Or(config.Logger, slog.Default())
	return &handler{client: client, config: config}, nil
}

var securityHeaders = map[string]string{
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'self'; frame-ancestors 'none'",
	"X-Content-Type-Options":       "nosniff",
	"Referrer-Policy":              "same-origin",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Cache-Control":                "no-store",
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	for name, value := range securityHeaders {
		w.Header().Set(name, value)
	}
	if h.origins.Check(r) != nil || loadedByAnotherSite(r) {
		http.Error(w, "The request came from another site, and was refused.", http.StatusForbidden)
		return
	}
	access := h.config.Authorize(r)
	if access != Read && access != Act {
		http.Error(w, "You may not see this dashboard.", http.StatusForbidden)
		return
	}
	if typed, err := url.ParseRequestURI(r.RequestURI); err == nil && r.URL.Path == "" && !strings.HasSuffix(typed.Path, "/") {
		redirect(w, "./"+path.Base(typed.EscapedPath())+"/") // relative links need the slash
		return
	}
	v := newVisit(h, w, r, access)
	if err := v.route(); err != nil {
		v.fail(err)
	}
}

// loadedByAnotherSite is true of a script's or an image's request, whose timing
// could give away what a search finds. Following a link is allowed.
func loadedByAnotherSite(r *http.Request) bool {
	site := r.Header.Get("Sec-Fetch-Site")
	return (site == "cross-site" || site == "same-site") && r.Header.Get("Sec-Fetch-Mode") != "navigate"
}

// redirect leaves the target relative. http.Redirect would resolve it against a path that has lost its prefix.
func redirect(w http.ResponseWriter, target string) {
	w.Header().Set("Location", target)
	w.WriteHeader(http.StatusSeeOther)
}
