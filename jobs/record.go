package jobs

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"github.com/warren-queue/warren/internal/engine"
	"github.com/warren-queue/warren/internal/rules"
	"github.com/warren-queue/warren/store"
)

// Get returns a job, or ErrNotFound.
func (c *Client) Get(ctx context.Context, id int64) (*Record, error) {
	records, err := read(ctx, c, func(r store.Reader) ([]*Record, error) { return loadRecords(r, []int64{id}, 0) })
	if err != nil {
		return nil, err
	}
	if len(records) == 0 {
		return nil, engine.NoJob(id)
	}
	return records[0], nil
}

// loadRecords returns the jobs that exist, in the order of ids, with payloads cut at payloadLimit if that is positive.
func loadRecords(r store.Reader, ids []int64, payloadLimit int) ([]*Record, error) {
	jobs, err := r.Jobs(ids)
	if err != nil || len(jobs) == 0 {
		return nil, err
	}
	laneIDs := make([]int64, len(jobs))
	for i, job := range jobs {
		laneIDs[i] = job.Lane
	}
	lanes, lanesErr := lanesByID(r.LanesByID(laneIDs))
	failures, failuresErr := r.Failures(ids)
	var results map[int64][]byte
	var resultsErr error
	if payloadLimit != pagePayload { // a page of results could be 500 MiB
		results, resultsErr = r.Outputs(ids, store.Result)
	}
	progress, progressErr := r.Outputs(ids, store.Progress)
	readLimit := 0
	if payloadLimit > 0 {
		readLimit = payloadLimit + 1
	}
	if err := errors.Join(lanesErr, failuresErr, resultsErr, progressErr, r.Payloads(jobs, readLimit)); err != nil {
		return nil, err
	}

	byID := make(map[int64]*Record, len(jobs))
	for _, job := range jobs {
		record := newRecord(job, lanes[job.Lane])
		if record.Result = results[job.ID]; payloadLimit > 0 && len(job.Payload) > payloadLimit {
			record.Payload, record.PayloadCut = job.Payload[:payloadLimit], true
		}
		if data := progress[job.ID]; data != nil {
			if err := json.Unmarshal(data, &record.Progress); err != nil {
				return nil, err
			}
		}
		byID[job.ID] = record
	}
	for _, f := range failures {
		if record := byID[f.ID]; record != nil {
			record.Failures = append(record.Failures, Failure{Attempt: f.Attempt, At: f.At.Time(), Error: f.Error})
		}
	}
	records := make([]*Record, 0, len(jobs))
	for _, id := range ids {
		if record := byID[id]; record != nil {
			records = append(records, record)
		}
	}
	return records, nil
}

func lanesByID(lanes []store.Lane, err error) (map[int64]store.Lane, error) {
	index := make(map[int64]store.Lane, len(lanes))
	for _, lane := range lanes {
		index[lane.ID] = lane
	}
	return index, err
}

func newRecord(job *store.Job, lane store.Lane) *Record {
	o := job.Options
	record := &Record{State: job.State, RunAt: rules.ReadySince(job).Time(), UniqueKey: o.UniqueKey, OrderKey: o.OrderKey, LimitKey: o.LimitKey}
	record.Info = Info(engine.Describe(job, lane.Queue, lane.Kind, o.Policy))
	switch {
	case job.State == Running:
		record.StartedAt, record.Worker, record.Cancelling = job.At.Time(), job.Lease.Consumer, job.Lease.Cancelled
	case job.State.Finished():
		record.FinishedAt, record.Group = job.At.Time(), job.Cause
	}
	return record
}

func readJob(r store.Reader, id int64) (*store.Job, error) {
	jobs, err := r.Jobs([]int64{id})
	if err != nil || len(jobs) == 0 {
		return nil, cmp.Or(err, engine.NoJob(id))
	}
	return jobs[0], nil
}
