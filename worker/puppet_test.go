package worker_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"strings"
	"sync"

	"github.com/warren-queue/warren/internal/address"
	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/worker"
)

const puppetVariable = "WARREN_TEST_PUPPET"

// puppet is a consumer in a process of its own, which acts only when told to.
type puppet struct {
	rig     *rig
	process *os.Process
	orders  io.Writer
	replies *bufio.Reader
	kill    func()
}

type puppetConfig struct {
	Address, Queue string
	Consumer       worker.ConsumeConfig
}

func (r *rig) puppet(config worker.ConsumeConfig) *puppet { return r.puppetOf("task", config) }

// puppetOf returns once the new process is consuming.
func (r *rig) puppetOf(queue string, config worker.ConsumeConfig) *puppet {
	r.Helper()
	encoded, err := json.Marshal(puppetConfig{r.address, queue, config})
	r.ok(err)
	cmd := exec.CommandContext(r.ctx, os.Args[0])
	cmd.Env, cmd.Stderr = append(os.Environ(), puppetVariable+"="+string(encoded)), os.Stderr
	orders, err := cmd.StdinPipe()
	r.ok(err)
	replies, err := cmd.StdoutPipe()
	r.ok(err)
	r.ok(cmd.Start())
	p := &puppet{rig: r, process: cmd.Process, orders: orders, replies: bufio.NewReader(replies)}
	p.kill = sync.OnceFunc(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait() // says only that it was killed
	})
	r.Cleanup(p.kill)
	p.reply()
	return p
}

func (p *puppet) reply() (value string) {
	p.rig.Helper()
	line, err := p.replies.ReadBytes('\n')
	p.rig.ok(err)
	p.rig.ok(json.Unmarshal(line, &value))
	return value
}

func (p *puppet) do(order string) string {
	p.rig.Helper()
	_, err := fmt.Fprintln(p.orders, order)
	p.rig.ok(err)
	return p.reply()
}

// runPuppet is the other process. "next" and "ack" take one step, "work" acks
// everything from then on, "count" replies with how many jobs that has taken,
// "hold" takes a job from another queue with a second consumer,
// "cancel" takes an array of ids, and "subscribe" starts a worker on an auto-delete queue.
func runPuppet(encoded string) {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	ctx := context.Background()
	var config puppetConfig
	check(json.Unmarshal([]byte(encoded), &config))
	db, err := address.Open(ctx, config.Address, false)
	check(err)
	config.Consumer.Logger = silent
	client := jobs.NewClient(db)
	consumer, err := worker.Consume(ctx, client, config.Consumer, config.Queue)
	check(err)

	replies := json.NewEncoder(os.Stdout)
	check(replies.Encode("consuming"))
	var held *worker.Delivery
	taken := make(chan struct{}, 10_000)
	for orders := bufio.NewScanner(os.Stdin); orders.Scan(); {
		reply := ""
		switch verb, rest, _ := strings.Cut(orders.Text(), " "); verb {
		case "subscribe":
			w := worker.New(client, worker.Config{Lease: 200 * ms, Logger: silent})
			worker.Handle(w, task, succeed, worker.Declare(jobs.AutoDelete(true)), worker.Bind("news", jobs.Fanout))
			go func() { check(w.Run(ctx)) }()
		case "hold":
			second, err := worker.Consume(ctx, client, config.Consumer, rest)
			check(err)
			_, err = second.Next(ctx)
			check(err)
		case "cancel":
			var ids []int64
			check(json.Unmarshal([]byte(rest), &ids))
			check(client.Cancel(ctx, ids...))
		case "next":
			held, err = consumer.Next(ctx)
			check(err)
			reply = fmt.Sprint(held.ID)
		case "ack":
			if err := held.Ack(ctx); err != nil {
				reply = err.Error()
			}
		case "work":
			go func() {
				for delivery, err := range consumer.All(ctx) {
					check(err)
					taken <- struct{}{}
					check(delivery.Ack(ctx))
				}
			}()
		case "count":
			reply = fmt.Sprint(len(taken))
		}
		check(replies.Encode(reply))
	}
}
