package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/spf13/cobra"

	"github.com/warren-queue/warren/dashboard"
	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/telemetry"
)

func dashboardCommand(a *app) *cobra.Command {
	var addr string
	var readOnly bool
	cmd := &cobra.Command{
		Use:   "dashboard",
		Short: "Serve web pages that show the queues and act on them",
		Long: `Serve the dashboard, and Prometheus metrics at /metrics, until Ctrl-C.

It prints a link with a random token, which also works as "Authorization: Bearer".
WARREN_TOKEN sets a token of your own. That one is never printed: a browser asks
for it as a password, with any user name.`,
		Example: `  warren dashboard
  warren dashboard --read-only --addr 127.0.0.1:9000
  curl -H "Authorization: Bearer $WARREN_TOKEN" http://127.0.0.1:7878/metrics`,
		Args: operands,
		RunE: func(cmd *cobra.Command, _ []string) error {
			client, err := a.open(cmd.Context())
			if err != nil {
				return err
			}
			access := dashboard.Act
			if readOnly {
				access = dashboard.Read
			}
			site, err := a.listen(addr)
			if err != nil {
				return err
			}
			a.say("Serving the dashboard until Ctrl-C.")
			site.announce()
			return site.serve(cmd.Context(), client, access)
		},
	}
	cmd.Flags().StringVar(&addr, "addr", "127.0.0.1:7878", "listen on `HOST:PORT`; the port 0 picks a free one")
	cmd.Flags().BoolVar(&readOnly, "read-only", false, "refuse every change")
	return cmd
}

// site is where a dashboard is served.
type site struct {
	*app
	listener *net.TCPListener
	token    string
	link     string // it has the token, unless that is the user's own
}

func (a *app) listen(addr string) (*site, error) {
	at, err := net.ResolveTCPAddr("tcp", addr)
	if err != nil || addr == "" {
		return nil, usage("--addr %.64q is not a host and port, such as 127.0.0.1:7878", addr)
	}
	own := strings.TrimSpace(os.Getenv("WARREN_TOKEN")) // a secret read from a file often ends in a newline
	listener, err := net.ListenTCP("tcp", at)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --addr", err)
	}
	s := &site{app: a, listener: listener, token: cmp.Or(own, rand.Text())}
	if !at.IP.IsLoopback() {
		a.say("Other machines can reach %s, and plain HTTP does not hide the token: put a TLS proxy in front.", addr)
	}
	host := at.IP.String()
	if at.IP == nil || at.IP.IsUnspecified() {
		host = "localhost"
	}
	if s.link = "http://" + net.JoinHostPort(host, s.port()) + "/"; own == "" {
		s.link += "?token=" + s.token
	} else {
		a.say("The token is WARREN_TOKEN. A browser asks for it as a password, with any user name.")
	}
	return s, nil
}

func (s *site) port() string { return fmt.Sprint(s.listener.Addr().(*net.TCPAddr).Port) }

func (s *site) announce() { fmt.Fprintln(s.stdout, s.link) }

// serve answers requests until ctx ends.
func (s *site) serve(ctx context.Context, client *jobs.Client, access dashboard.Access) error {
	logger := s.logger()
	pages, err := dashboard.New(client, dashboard.Config{Authorize: func(*http.Request) dashboard.Access { return access }, Logger: logger})
	if err != nil {
		return err
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(telemetry.NewCollector(client))
	mux := http.NewServeMux()
	mux.Handle("/", pages)
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	server := &http.Server{
		Handler:           newTokenGate(s.token, s.port(), mux),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       time.Minute,
		ErrorLog:          slog.NewLogLogger(logger.Handler(), slog.LevelError),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(s.listener) }()
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = server.Shutdown(grace) // a browser may hold a connection that it never uses
	return cmp.Or(err, server.Close())
}
