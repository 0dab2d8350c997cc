package jobfile

import (
	"bytes"
	"context"
	"errors"
	"io"
	"iter"
	"os"
	"sync"
)

// A batch ends at whichever of these it reaches first. Other writers wait while one is committed.
const (
	batchJobs  = 5_000
	batchBytes = 4 << 20
)

// File is a source of payloads.
type File struct {
	format Format
	stream io.Reader
	whole  *io.SectionReader // nil unless it can be read twice
}

// New returns the payloads in the rest of file.
func New(file *os.File, format Format) (*File, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		return nil, errors.New("it is a directory")
	}
	f := &File{format: format, stream: file}
	if info.Mode().IsRegular() && info.Size() > 0 { // generated files, as in /proc, have no size
		start, err := file.Seek(0, io.SeekCurrent)
		if err != nil {
			return nil, err
		}
		f.whole = io.NewSectionReader(file, start, info.Size()-start) // what is appended later was not validated
	}
	return f, nil
}

func (f *File) reader() *reader {
	if f.whole == nil {
		return newReader(f.stream, f.format, true)
	}
	return newReader(io.NewSectionReader(f.whole, 0, f.whole.Size()), f.format, false)
}

// Validate reads a regular file through and returns its number of jobs, calling
// progress now and then with the number so far. For a pipe it returns 0 at once.
func (f *File) Validate(ctx context.Context, progress func(jobs int64)) (jobs int64, err error) {
	if f.whole == nil {
		return 0, nil
	}
	for r := f.reader(); ctx.Err() == nil; jobs++ {
		if _, err := r.next(); errors.Is(err, io.EOF) {
			return jobs, nil
		} else if err != nil {
			return 0, err
		}
		if jobs%batchJobs == 0 {
			progress(jobs)
		}
	}
	return 0, ctx.Err()
}

// Batches yields the payloads in order, and reads the next batch while the
// caller deals with this one. From a pipe it yields whatever has arrived. Every
// payload before a fault comes before its error.
func (f *File) Batches(ctx context.Context) iter.Seq2[[][]byte, error] {
	return func(yield func([][]byte, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		b := &backlog{eager: f.whole == nil, filled: make(chan struct{}, 1), emptied: make(chan struct{}, 1)}
		go b.fill(ctx, f.reader()) // it outlives the loop only while a pipe is silent
		for {
			select {
			case <-ctx.Done():
				yield(nil, ctx.Err())
				return
			case <-b.filled:
			}
			batch, err := b.take()
			if len(batch) > 0 && !yield(batch, nil) || errors.Is(err, io.EOF) {
				return
			}
			if err != nil {
				yield(nil, err)
				return
			}
		}
	}
}

// backlog is what has been read and not yet taken.
type backlog struct {
	eager           bool // offer a batch that is not full
	filled, emptied chan struct{}

	mu       sync.Mutex
	payloads [][]byte
	size     int
	err      error
}

func (b *backlog) fill(ctx context.Context, r *reader) {
	for ctx.Err() == nil {
		payload, err := r.next()
		b.mu.Lock()
		if b.err = err; err == nil {
			b.payloads, b.size = append(b.payloads, bytes.Clone(payload)), b.size+len(payload)
		}
		first, full := len(b.payloads) == 1, len(b.payloads) >= batchJobs || b.size >= batchBytes
		if full {
			drain(b.emptied)
		}
		b.mu.Unlock()
		if full || err != nil || first && b.eager {
			notify(b.filled)
		}
		if err != nil {
			return
		}
		if full {
			select {
			case <-b.emptied:
			case <-ctx.Done():
			}
		}
	}
}

func (b *backlog) take() ([][]byte, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	batch := b.payloads
	b.payloads, b.size = make([][]byte, 0, len(batch)), 0
	notify(b.emptied)
	return batch, b.err
}

func notify(signal chan struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

func drain(signal chan struct{}) {
	select {
	case <-signal:
	default:
	}
}
