package worker

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/warren-queue/warren/internal/codec"
	"github.com/warren-queue/warren/internal/rules"
	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/store"
)

// The functions in this file act on the job whose context they are given: a
// handler's, or Delivery.Context. Values are encoded as arguments are.

func current(ctx context.Context) (*Delivery, error) {
	if d, ok := ctx.Value(deliveryKey{}).(*Delivery); ok {
		return d, nil
	}
	return nil, errors.New("the context is not a job's: pass on the handler's context, or Delivery.Context")
}

// AckIn acks the job inside the application's transaction on the same database
// (see jobs.InTx), so that the job's writes happen exactly once: they commit
// together with the ack or not at all. If it fails, as it does with
// ErrLeaseLost, roll the transaction back.
//
// A handler then commits and returns as usual. If it returns without having
// committed, the attempt fails. A Delivery needs no Ack after the commit; after
// a rollback, nack it.
func AckIn(ctx context.Context, tx any) error {
	d, err := current(ctx)
	if err != nil {
		return err
	}
	return d.explain(d.lease.AckIn(ctx, tx))
}

// SetResult sets the job's result, of at most jobs.MaxResult bytes. It is
// stored with the ack, so call it before AckIn. jobs.Result reads it.
func SetResult[R any](ctx context.Context, result R) error {
	d, data, err := encodeFor(ctx, "result", result)
	if err != nil {
		return err
	}
	return d.explain(d.lease.SetResult(data))
}

// Progress stores how far the job has got, from 0 to 1, with a note for people.
func Progress(ctx context.Context, fraction float64, note string) error {
	d, err := current(ctx)
	if err != nil {
		return err
	}
	if !(fraction >= 0 && fraction <= 1) {
		return rules.Invalid("progress is %v, and must be from 0 to 1", fraction)
	}
	data, err := json.Marshal(jobs.Progress{Fraction: fraction, Note: rules.Cut(strings.ToValidUTF8(note, "\uFFFD"), 1024)})
	if err != nil {
		return err
	}
	return d.lease.Save(ctx, store.Progress, data)
}

// SaveCheckpoint durably stores a value, of at most jobs.MaxResult bytes, for
// the job's next attempt. It works after the context has ended too, so that an
// interrupted handler can say where it stopped.
func SaveCheckpoint[C any](ctx context.Context, checkpoint C) error {
	d, data, err := encodeFor(ctx, "checkpoint", checkpoint)
	if err != nil {
		return err
	}
	return d.lease.Save(context.WithoutCancel(ctx), store.Checkpoint, data)
}

// Checkpoint returns the value that was last given to SaveCheckpoint for this job, or the zero C.
func Checkpoint[C any](ctx context.Context) (checkpoint C, err error) {
	d, err := current(ctx)
	if err != nil {
		return checkpoint, err
	}
	err = d.client.Store().Read(ctx, func(r store.Reader) error {
		saved, err := r.Outputs([]int64{d.lease.Job.ID}, store.Checkpoint)
		if data, ok := saved[d.lease.Job.ID]; ok && err == nil {
			return codec.Decode(data, &checkpoint)
		}
		return err
	})
	return checkpoint, err
}

func encodeFor[V any](ctx context.Context, what string, value V) (*Delivery, []byte, error) {
	d, err := current(ctx)
	if err != nil {
		return nil, nil, err
	}
	data, err := codec.Encode(&value, what, jobs.MaxResult)
	return d, data, err
}
