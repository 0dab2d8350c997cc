package main

import (
	"context"
	"errors"
	"net"
	"strings"
	"syscall"

	"github.com/redis/go-redis/v9"
)

// redisSettings sync every write, and spare Redis the cost of snapshots and log rewrites.
var redisSettings = []string{"appendonly yes", "appendfsync always", "auto-aof-rewrite-percentage 0", `save ""`}

type redisStorage struct {
	*sandbox
	hostPort, version string
}

func startRedis(ctx context.Context, box *sandbox) (storage, error) {
	ports, err := freePorts(1)
	if err != nil {
		return nil, err
	}
	s := &redisStorage{sandbox: box, hostPort: net.JoinHostPort(loopback, ports[0])}
	server := s.command("redis-server", "-", "--bind", loopback, "--port", ports[0])
	server.Stdin = strings.NewReader(strings.Join(redisSettings, "\n") + "\n")
	if err := s.start(server, syscall.SIGKILL); err != nil {
		return nil, err
	}
	// The client logs each refused connection, so wait for the port first.
	if err := s.await(ctx, accepts(s.hostPort)); err != nil {
		return nil, err
	}
	return s, s.await(ctx, s.readVersion)
}

func (s *redisStorage) address() string { return s.hostPort }

func (s *redisStorage) describe() string {
	return "Redis " + s.version + ": " + strings.Join(redisSettings, ", ")
}

func (s *redisStorage) readVersion(ctx context.Context) error {
	client := redis.NewClient(&redis.Options{Addr: s.hostPort})
	info := client.InfoMap(ctx, "server")
	s.version = info.Item("Server", "redis_version")
	return errors.Join(info.Err(), client.Close())
}

func (s *redisStorage) reset(ctx context.Context) error {
	client := redis.NewClient(&redis.Options{Addr: s.hostPort})
	return errors.Join(client.FlushAll(ctx).Err(), client.Close())
}
