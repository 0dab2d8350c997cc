package main

import (
	"context"
	"encoding/json"
	"errors"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/errgroup"
)

var (
	rabbitQuorum  = rabbitSystem(amqp.QueueTypeQuorum)
	rabbitClassic = rabbitSystem(amqp.QueueTypeClassic)
)

func rabbitSystem(queueType string) system {
	s := system{
		name:     "rabbitmq-" + queueType,
		backend:  onRabbitMQ,
		module:   "github.com/rabbitmq/amqp091-go",
		settings: "persistent messages, publisher confirms, an ack per message",
		unsynced: queueType == amqp.QueueTypeClassic,
		open: func(_ context.Context, url string) (queue, error) {
			return openRabbit(url, queueType)
		},
	}
	if s.unsynced {
		s.settings += "; it confirms without an fsync each"
	}
	return s
}

type rabbitQueue struct {
	url       string
	conn      *amqp.Connection
	publisher *amqp.Channel // shared, so that one confirm from the broker answers many producers
}

func openRabbit(url, queueType string) (queue, error) {
	conn, publisher, err := dialRabbit(url)
	if err != nil {
		return nil, err
	}
	const durable = true
	_, err = publisher.QueueDeclare(queueName, durable, false, false, false, amqp.Table{amqp.QueueTypeArg: queueType})
	if err == nil {
		err = publisher.Confirm(false)
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return rabbitQueue{url, conn, publisher}, nil
}

func dialRabbit(url string) (*amqp.Connection, *amqp.Channel, error) {
	conn, err := amqp.Dial(url)
	if err != nil {
		return nil, nil, err
	}
	channel, err := conn.Channel()
	if err != nil {
		return nil, nil, errors.Join(err, conn.Close())
	}
	return conn, channel, nil
}

func (q rabbitQueue) enqueue(ctx context.Context, j job) error {
	return q.enqueueBatch(ctx, []job{j})
}

// enqueueBatch publishes everything before it waits for any confirm.
func (q rabbitQueue) enqueueBatch(ctx context.Context, batch []job) error {
	confirms := make([]*amqp.DeferredConfirmation, len(batch))
	for i, j := range batch {
		body, err := json.Marshal(j)
		if err != nil {
			return err
		}
		message := amqp.Publishing{DeliveryMode: amqp.Persistent, Body: body}
		if confirms[i], err = q.publisher.PublishWithDeferredConfirmWithContext(ctx, "", queueName, false, false, message); err != nil {
			return err
		}
	}
	for _, confirm := range confirms {
		if !confirm.Wait() {
			return errors.New("the broker refused a message")
		}
	}
	return nil
}

func (q rabbitQueue) work(ctx context.Context, handlers int, handle func(job)) (err error) {
	// On the publisher's connection, flow control would hold up the acks too.
	conn, channel, err := dialRabbit(q.url)
	if err != nil {
		return err
	}
	// An ack has no reply. The broker answers a channel's close after reading what came before it.
	defer func() { err = errors.Join(err, channel.Close(), conn.Close()) }()

	if err := channel.Qos(handlers, 0, false); err != nil {
		return err
	}
	deliveries, err := channel.ConsumeWithContext(ctx, queueName, "", false, false, false, false, nil)
	if err != nil {
		return err
	}
	var group errgroup.Group
	for range handlers {
		group.Go(func() error {
			for delivery := range deliveries {
				if err := decodeAndHandle(delivery.Body, handle); err != nil {
					return err
				}
				if err := delivery.Ack(false); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

func (q rabbitQueue) close() error { return q.conn.Close() }
