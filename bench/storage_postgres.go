package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5"
)

// postgresSettings keep the backlog in memory and checkpoints out of the window.
var postgresSettings = []string{
	"fsync=on", "synchronous_commit=on", "shared_buffers=512MB", "max_wal_size=4GB", "max_connections=200",
}

type postgresStorage struct {
	*sandbox
	port, version string
}

func startPostgres(ctx context.Context, box *sandbox) (storage, error) {
	ports, err := freePorts(1)
	if err != nil {
		return nil, err
	}
	s := &postgresStorage{sandbox: box, port: ports[0]}

	initdb, err := s.program(ctx, "initdb", "-D", "data", "-U", "bench", "--auth=trust", "--no-sync", "--locale=C", "-E", "UTF8")
	if err != nil {
		return nil, err
	}
	if output, err := initdb.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("initdb: %w: %s", err, output)
	}

	args := []string{"-D", "data", "-h", loopback, "-p", s.port, "-k", ""}
	for _, setting := range postgresSettings {
		args = append(args, "-c", setting)
	}
	server, err := s.program(ctx, "postgres", args...)
	if err != nil {
		return nil, err
	}
	// SIGQUIT skips the last checkpoint but, unlike SIGKILL, frees the shared memory.
	if err := s.start(server, syscall.SIGQUIT); err != nil {
		return nil, err
	}
	return s, s.await(ctx, s.reset)
}

// program finds one of PostgreSQL's programs on PATH or, as Debian keeps them off it, where pg_config says.
func (s *postgresStorage) program(ctx context.Context, name string, args ...string) (*exec.Cmd, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		dir, configErr := exec.CommandContext(ctx, "pg_config", "--bindir").Output()
		if configErr != nil {
			return nil, err
		}
		path = filepath.Join(strings.TrimSpace(string(dir)), name)
		if _, lookErr := exec.LookPath(path); lookErr != nil {
			return nil, err
		}
	}
	cmd := s.command(path, args...)
	return cmd, dropRoot(cmd, "postgres")
}

func (s *postgresStorage) url(database string) string {
	return "postgres://bench@" + net.JoinHostPort(loopback, s.port) + "/" + database + "?sslmode=disable"
}

func (s *postgresStorage) address() string { return s.url("bench") }

func (s *postgresStorage) describe() string {
	return "PostgreSQL " + s.version + ": " + strings.Join(postgresSettings, ", ")
}

func (s *postgresStorage) reset(ctx context.Context) (err error) {
	conn, err := pgx.Connect(ctx, s.url("postgres"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, conn.Close(ctx)) }()
	s.version = conn.PgConn().ParameterStatus("server_version")
	if _, err := conn.Exec(ctx, "DROP DATABASE IF EXISTS bench WITH (FORCE)"); err != nil {
		return err
	}
	_, err = conn.Exec(ctx, "CREATE DATABASE bench")
	return err
}
