package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/warren-queue/warren/internal/codec"
	"github.com/warren-queue/warren/internal/rules"
	"github.com/warren-queue/warren/store"
)

// Wait returns a job once it is done, dead or cancelled, whichever process runs it.
func (c *Client) Wait(ctx context.Context, id int64) (*Record, error) {
	for start := time.Now(); ; {
		job, err := read(ctx, c, func(r store.Reader) (*store.Job, error) { return readJob(r, id) })
		if err != nil {
			return nil, err
		}
		if job.State.Finished() {
			if record, err := c.Get(ctx, id); err != nil || record.State.Finished() {
				return record, err
			}
		}
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("wait for job %d: %w", id, ctx.Err())
		case <-time.After(min(time.Millisecond+time.Since(start)/10, 100*time.Millisecond)):
		}
	}
}

// Result waits for a job and returns what its handler gave to worker.SetResult,
// or the zero R if it gave nothing. It fails with ErrDead or ErrCancelled if the job ends so.
func Result[R any](ctx context.Context, client *Client, id int64) (result R, err error) {
	record, err := client.Wait(ctx, id)
	switch {
	case err != nil:
		return result, err
	case record.State == Dead:
		return result, fmt.Errorf("job %d: %w: %s", id, ErrDead, record.LastError())
	case record.State == Cancelled:
		return result, fmt.Errorf("job %d: %w", id, ErrCancelled)
	}
	return decodeResult[R](id, record.Result)
}

func decodeResult[R any](id int64, data []byte) (result R, err error) {
	if data != nil {
		if err := codec.Decode(data, &result); err != nil {
			return result, fmt.Errorf("decode the result of job %d: %w", id, err)
		}
	}
	return result, nil
}

// Dependencies returns the ids of the jobs that a job waits for, and of those that
// wait for it, in order: the lowest limit of each, or all if limit is 0.
func (c *Client) Dependencies(ctx context.Context, id int64, limit int) (parents, dependents []int64, err error) {
	if err := rules.NotNegative("the limit", limit); err != nil {
		return nil, nil, err
	}
	limit = cmp.Or(limit, math.MaxInt)
	err = c.store.Read(ctx, func(r store.Reader) error {
		below, belowErr := r.Dependents([]int64{id}, 0, limit)
		for _, d := range below {
			dependents = append(dependents, d.Child)
		}
		parents, err = parentIDs(r, id, limit)
		return errors.Join(belowErr, err)
	})
	return parents, dependents, err
}

func parentIDs(r store.Reader, id int64, limit int) ([]int64, error) {
	if _, err := readJob(r, id); err != nil {
		return nil, err
	}
	return r.SomeParents(id, false, limit)
}

// Parent is how a job that another depends on ended.
type Parent[R any] struct {
	ID     int64
	State  State // zero if it has been deleted
	Result R     // the zero R if it stored none
}

// Parents yields the jobs that a job depends on, in id order, with their
// results. The final job of a fan-out calls it with its own id.
func Parents[R any](ctx context.Context, client *Client, id int64) iter.Seq2[Parent[R], error] {
	return func(yield func(Parent[R], error) bool) {
		ids, err := read(ctx, client, func(r store.Reader) ([]int64, error) { return parentIDs(r, id, MaxParents) })
		if err != nil {
			yield(Parent[R]{}, err)
			return
		}
		for part := range slices.Chunk(ids, 64) {
			states, results := map[int64]State{}, map[int64][]byte{}
			err := client.store.Read(ctx, func(r store.Reader) (err error) {
				jobs, jobsErr := r.Jobs(part)
				for _, job := range jobs {
					states[job.ID] = job.State
				}
				results, err = r.Outputs(part, store.Result)
				return errors.Join(jobsErr, err)
			})
			for _, id := range part {
				parent := Parent[R]{ID: id, State: states[id]}
				if err == nil {
					parent.Result, err = decodeResult[R](id, results[id])
				}
				if !yield(parent, err) || err != nil {
					return
				}
			}
		}
	}
}
