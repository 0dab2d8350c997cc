package testdb

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

// Server is a temporary PostgreSQL server. It listens only on a socket in its
// own directory, and goes away with the test process however that ends.
type Server struct {
	dir, bin string
	guard    *exec.Cmd
	lifeline io.Closer
}

// Without fsync a commit still survives a crash of the server, which is as far as tests go.
const serverSettings = `
listen_addresses = ''
unix_socket_directories = '%s'
fsync = off
full_page_writes = off
max_connections = 300
shared_buffers = 64MB
max_wal_size = 256MB
`

// guardScript waits until the test process closes its standard input or dies.
const guardScript = `read -r _; [ -f pooler.pid ] && kill -9 "$(cat pooler.pid)"; "$1" stop -D data -m immediate; rm -rf "$2"`

// NewServer starts a server for one test, which may stop it or cut its connections.
func NewServer(t testing.TB) *Server {
	t.Helper()
	s, err := startServer(shared.get(t))
	require(t, err)
	t.Cleanup(s.remove)
	return s
}

// findProgram looks on PATH and then in the given places, where packages keep a server's programs.
func findProgram(name string, dirs ...string) (string, error) {
	path, err := exec.LookPath(name)
	for _, dir := range dirs {
		if found, _ := filepath.Glob(filepath.Join(dir, name)); err != nil && len(found) > 0 {
			return slices.Max(found), nil
		}
	}
	return path, err
}

// startServer copies the empty cluster of first, if there is one, which is much faster than making another.
func startServer(first *Server) (*Server, error) {
	initdb, err := findProgram("initdb", "/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin", "/opt/homebrew/opt/postgresql*/bin")
	if err != nil {
		return nil, fmt.Errorf("PostgreSQL is not installed: %w", err)
	}
	if initdb, err = filepath.EvalSymlinks(initdb); err != nil { // the other programs are beside the real one
		return nil, err
	}
	dir, err := privateDir()
	if err != nil {
		return nil, err
	}
	s := &Server{dir: dir, bin: filepath.Dir(initdb)}
	if err := s.watch(); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	if first == nil {
		first, err = s, s.run("initdb", "-D", "empty", "-U", "warren", "--auth=trust", "--no-sync", "--locale=C", "-E", "UTF8", "--wal-segsize=1")
	}
	if err == nil {
		err = s.command("cp", "-Rp", filepath.Join(first.dir, "empty"), "data").Run()
	}
	if err == nil {
		err = cmp.Or(os.WriteFile(filepath.Join(dir, "data", "postgresql.conf"), fmt.Appendf(nil, serverSettings, dir), 0o600), s.start())
	}
	if err != nil {
		s.remove()
		return nil, err
	}
	return s, nil
}

func (s *Server) watch() (err error) {
	s.guard = s.command("sh", "-c", guardScript, "guard", filepath.Join(s.bin, "pg_ctl"), s.dir)
	if s.lifeline, err = s.guard.StdinPipe(); err != nil {
		return err
	}
	return s.guard.Start()
}

func (s *Server) remove() {
	_ = s.lifeline.Close()
	_ = s.guard.Wait() // it has removed what it could
}

func (s *Server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.SysProcAttr = s.dir, unprivileged()
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "LC_ALL=C"} // PGPORT and its like are for the developer's own server
	return cmd
}

func (s *Server) run(program string, args ...string) error {
	if output, err := s.command(filepath.Join(s.bin, program), args...).CombinedOutput(); err != nil {
		log, _ := os.ReadFile(filepath.Join(s.dir, "log"))
		return fmt.Errorf("%s: %w\n%s%s", program, err, output, log[max(0, len(log)-2000):])
	}
	return nil
}

func (s *Server) start() error { return s.run("pg_ctl", "start", "-D", "data", "-l", "log") }

const serverPort = "5432"

func socketURL(dir, port string) string {
	return "postgres://warren@/postgres?sslmode=disable&port=" + port + "&host=" + url.PathEscape(dir)
}

// URL returns the address of the server's one database, which starts out empty.
func (s *Server) URL() string { return socketURL(s.dir, serverPort) }

// Stop shuts the server down as an administrator would.
func (s *Server) Stop(t testing.TB) {
	t.Helper()
	require(t, s.run("pg_ctl", "stop", "-D", "data", "-m", "fast"))
}

// Crash stops the server at once, with the loss of whatever it had not yet written to its log.
func (s *Server) Crash(t testing.TB) {
	t.Helper()
	require(t, s.run("pg_ctl", "stop", "-D", "data", "-m", "immediate"))
}

// Start starts the server again, and returns once it takes connections.
func (s *Server) Start(t testing.TB) {
	t.Helper()
	require(t, s.start())
}

// Cut ends every connection to the server.
func (s *Server) Cut(t testing.TB) {
	t.Helper()
	Exec(t, s.URL(), `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()`)
}

// Dump returns the server's database as SQL.
func (s *Server) Dump(t testing.TB) []byte {
	t.Helper()
	dump, err := s.command(filepath.Join(s.bin, "pg_dump"), "--inserts", "--no-owner", "--no-privileges", s.URL()).Output()
	require(t, err)
	return dump
}

// RequirePassword adds a superuser who must give a password, and returns the server's URL for that user.
func (s *Server) RequirePassword(t testing.TB, user, password string) string {
	t.Helper()
	rules := "local all " + user + " scram-sha-256\nlocal all all trust\n"
	require(t, os.WriteFile(filepath.Join(s.dir, "data", "pg_hba.conf"), []byte(rules), 0o600))
	Exec(t, s.URL(), "SET password_encryption = 'scram-sha-256'; CREATE ROLE "+user+" SUPERUSER LOGIN PASSWORD $$"+password+"$$")
	s.Stop(t)
	s.Start(t)
	parsed, err := url.Parse(s.URL())
	require(t, err)
	parsed.User = url.UserPassword(user, password)
	return parsed.String()
}

const poolerSettings = `
[databases]
postgres = host=%[1]s port=%[2]s user=warren
[pgbouncer]
listen_port = %[3]s
unix_socket_dir = %[1]s
auth_type = any
pool_mode = transaction
default_pool_size = %[4]d
server_round_robin = 1
pidfile = pooler.pid
logfile = pooler.log
`

// Pooler starts PgBouncer in transaction mode, with that many connections to the server, and returns its URL.
func (s *Server) Pooler(t testing.TB, connections int) string {
	t.Helper()
	const port = "6432"
	program, err := findProgram("pgbouncer", "/usr/sbin")
	require(t, err)
	require(t, os.WriteFile(filepath.Join(s.dir, "pooler.ini"), fmt.Appendf(nil, poolerSettings, s.dir, serverPort, port, connections), 0o644))
	require(t, s.command(program, "-d", "pooler.ini").Run())
	Eventually(t, "PgBouncer listens", func() bool {
		_, err := os.Stat(filepath.Join(s.dir, ".s.PGSQL."+port))
		return err == nil
	})
	return socketURL(s.dir, port)
}
