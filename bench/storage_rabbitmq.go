package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"syscall"

	amqp "github.com/rabbitmq/amqp091-go"
)

type rabbitStorage struct {
	*sandbox
	hostPort, version string
}

func startRabbitMQ(ctx context.Context, box *sandbox) (storage, error) {
	program, err := exec.LookPath("rabbitmq-server")
	if err != nil {
		return nil, err
	}
	ports, err := freePorts(3)
	if err != nil {
		return nil, err
	}
	amqpPort, epmdPort, distPort := ports[0], ports[1], ports[2]
	s := &rabbitStorage{sandbox: box, hostPort: net.JoinHostPort(loopback, amqpPort)}

	// Left to itself, Erlang starts a port mapper that listens everywhere and outlives the broker.
	if err := s.start(s.command("epmd", "-address", loopback, "-port", epmdPort), syscall.SIGKILL); err != nil {
		return nil, err
	}
	if err := s.await(ctx, accepts(net.JoinHostPort(loopback, epmdPort))); err != nil {
		return nil, err
	}

	if err := os.WriteFile(s.path("rabbitmq.conf"), []byte("listeners.tcp.1 = "+s.hostPort+"\n"), 0o600); err != nil {
		return nil, err
	}
	server := s.command(program)
	server.Env = append(os.Environ(),
		"HOME="+s.dir, // for the Erlang cookie
		"ERL_EPMD_ADDRESS="+loopback,
		"ERL_EPMD_PORT="+epmdPort,
		"ERL_AFLAGS=-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
		"RABBITMQ_NODENAME=bench@localhost",
		"RABBITMQ_DIST_PORT="+distPort,
		"RABBITMQ_MNESIA_BASE="+s.path("data"),
		"RABBITMQ_LOG_BASE="+s.path("log"),
		"RABBITMQ_CONFIG_FILE="+s.path("rabbitmq.conf"),
		// These do not exist. Naming them keeps the machine's own settings out.
		"RABBITMQ_CONFIG_FILES="+s.path("conf.d"),
		"RABBITMQ_CONF_ENV_FILE="+s.path("rabbitmq-env.conf"),
		"RABBITMQ_ADVANCED_CONFIG_FILE="+s.path("advanced.config"),
		"RABBITMQ_ENABLED_PLUGINS_FILE="+s.path("enabled_plugins"),
	)
	if err := s.start(server, syscall.SIGKILL); err != nil {
		return nil, err
	}
	return s, s.await(ctx, s.reset)
}

func (s *rabbitStorage) address() string { return "amqp://guest:guest@" + s.hostPort }

func (s *rabbitStorage) describe() string {
	return "RabbitMQ " + s.version + ": one node, default settings, no plugins"
}

func (s *rabbitStorage) reset(context.Context) (err error) {
	conn, err := amqp.Dial(s.address())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, conn.Close()) }()
	s.version = fmt.Sprint(conn.Properties["version"])
	channel, err := conn.Channel()
	if err != nil {
		return err
	}
	_, err = channel.QueueDelete(queueName, false, false, false)
	return err
}
