package dashboard

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/warren-queue/warren/jobs"
)

// enqueueForm is for a publish if the request names an exchange.
func (v *visit) enqueueForm() error {
	if !v.CanAct {
		return errReadOnly
	}
	if v.Param("exchange") != "" {
		return v.show(view{template: "enqueue.html", Title: "Publish a job", Section: "exchanges"})
	}
	queues, err := v.client.Stats(v.ctx)
	if err != nil {
		return err
	}
	var names listData
	names.describe(queues, jobs.Filter{Queue: v.Param("queue")})
	return v.show(view{template: "enqueue.html", Title: "Enqueue a job", Section: "jobs", Data: names})
}

// draft reads what the two forms share. The kind's name defaults to that of the destination.
func (v *visit) draft(destination string) (kind jobs.Kind[string], payload string, options []jobs.Option) {
	options = []jobs.Option{jobs.Priority(v.integer("priority")), jobs.In(v.duration("delay"))}
	if v.Param("attempts") != "" {
		options = append(options, jobs.Attempts(v.integer("attempts")))
	}
	if key := v.Param("unique"); key != "" {
		options = append(options, jobs.Unique(key))
	}
	for line := range strings.Lines(v.Param("headers")) {
		if name, value, ok := strings.Cut(strings.TrimSpace(line), "="); ok {
			options = append(options, jobs.Header(name, value))
		} else if name != "" {
			v.refuse("the header %.64q must be written as name=value", name)
		}
	}
	payload = strings.ReplaceAll(v.Param("payload"), "\r\n", "\n") // browsers send each newline as both
	return jobs.Define[string](cmp.Or(v.Param("kind"), destination)), payload, options
}

func (v *visit) enqueue() (outcome, error) {
	queue := v.Param("queue")
	kind, payload, options := v.draft(queue)
	if v.bad != nil {
		return outcome{}, v.bad
	}
	receipt, err := kind.Enqueue(v.ctx, v.client, payload, append(options, jobs.Queue(queue))...)
	return enqueued(receipt), err
}

func (v *visit) publish() (outcome, error) {
	exchange := v.Param("exchange")
	kind, payload, options := v.draft(exchange)
	if v.bad != nil {
		return outcome{}, v.bad
	}
	receipts, err := kind.Publish(v.ctx, v.client, exchange, v.Param("key"), payload, options...)
	done := enqueued(receipts...)
	if len(receipts) != 1 {
		done.next = link("jobs", "kind", kind.Name())
	}
	return done, err
}

func enqueued(receipts ...jobs.Receipt) (done outcome) {
	for _, receipt := range receipts {
		if done.next = fmt.Sprint("jobs/", receipt.ID); receipt.Duplicate {
			done.left++
		} else {
			done.changed++
		}
	}
	return done
}
