package jobfile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"
)

func TestBatchesAreWhatWasValidated(t *testing.T) {
	const jobs = 2*batchJobs + 1
	var text []byte
	for i := range jobs {
		text = fmt.Appendln(text, i)
	}
	path := filepath.Join(t.TempDir(), "jobs")
	writeErr := os.WriteFile(path, text, 0o600)
	opened, err := os.Open(path)
	if err = errors.Join(writeErr, err); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = opened.Close() })
	file, err := New(opened, JSON)
	if err != nil {
		t.Fatal(err)
	}
	if total, err := file.Validate(t.Context(), func(int64) {}); total != jobs || err != nil {
		t.Fatalf("Validate = %d, %v", total, err)
	}
	if err := os.WriteFile(path, append(text, "{appended"...), 0o600); err != nil {
		t.Fatal(err)
	}

	next := 0
	for batch, err := range file.Batches(t.Context()) {
		if err != nil || len(batch) > batchJobs {
			t.Fatalf("a batch of %d: %v", len(batch), err)
		}
		for _, payload := range batch {
			if string(payload) != strconv.Itoa(next) {
				t.Fatalf("job %d is %q", next, payload)
			}
			next++
		}
	}
	if next != jobs {
		t.Errorf("got %d jobs, want %d", next, jobs)
	}
}
