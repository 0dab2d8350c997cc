package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"

	"github.com/warren-queue/warren/internal/rules"
	"github.com/warren-queue/warren/store"
)

// whileStarted runs change under the engine's lock, unless the delivery has ended.
func (d *Delivery) whileStarted(change func() error) error {
	e := d.consumer.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if d.stage != started {
		return cmp.Or(d.stopped, ErrSettled)
	}
	return change()
}

// SetResult keeps a result to be stored with the ack.
func (d *Delivery) SetResult(data []byte) error {
	return d.whileStarted(func() error {
		if d.joined.Load() && (d.result == nil || !bytes.Equal(data, d.result)) {
			return rules.Invalid("the result is stored with the ack, so set it before AckIn")
		}
		d.result = append([]byte{}, data...)
		return nil
	})
}

// Save stores progress or a checkpoint, if the lease still holds.
func (d *Delivery) Save(ctx context.Context, slot store.Slot, data []byte) error {
	err := d.consumer.engine.submit(ctx, &request{apply: func(t *txn) error {
		ids := []int64{d.Job.ID}
		if _, ok := t.leases(ids).find(d.Job); !ok && !d.stillHeld(byID(t.load(ids))[d.Job.ID]) {
			return ErrLeaseLost
		}
		t.wrote, t.durable = true, t.durable || slot == store.Checkpoint
		t.check(t.SaveOutputs([]store.Output{{ID: d.Job.ID, Slot: slot, Data: data}}))
		return nil
	}})
	return d.explainLoss(err)
}

// explainLoss makes a write that failed because the job's context ended say that the lease was lost.
func (d *Delivery) explainLoss(err error) error {
	if err != nil && !errors.Is(err, ErrLeaseLost) && errors.Is(context.Cause(d.Context), ErrLeaseLost) {
		return errors.Join(ErrLeaseLost, err)
	}
	return err
}

// AckIn acks inside the application's transaction. The delivery stays open,
// since that transaction may yet roll back; reconcile or Settle closes it.
func (d *Delivery) AckIn(ctx context.Context, applicationTx any) error {
	var result []byte
	if err := d.whileStarted(func() error { result = d.result; return nil }); err != nil {
		return err
	}
	err := d.consumer.engine.join(ctx, applicationTx, func(t *txn) error {
		held, ok := t.leases([]int64{d.Job.ID}).find(d.Job)
		if !ok {
			return ErrLeaseLost
		}
		if err := d.whileStarted(func() error { d.joined.Store(true); return nil }); err != nil {
			return err
		}
		if outbox, ok := t.Tx.(store.Outbox); ok {
			return outbox.Post([]store.Post{{ID: d.Job.ID, Data: result}})
		}
		job := *d.Job
		t.settle(&job, held, rules.Outcome{Event: rules.Succeeded}, d.Policy)
		if result != nil {
			t.saveResults([]store.Output{{ID: job.ID, Slot: store.Result, Data: result}})
		}
		return nil
	})
	if err == nil && d.consumer.config.Slots == 0 {
		e := d.consumer.engine
		e.mu.Lock()
		e.joinedAcks = true
		e.kick()
		e.mu.Unlock()
	}
	return d.explainLoss(err)
}
