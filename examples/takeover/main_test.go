package main

import (
	"os"
	"testing"
)

func TestMain(m *testing.M) {
	if os.Getenv(victimVariable) != "" {
		main()
	}
	m.Run()
}

func Example() {
	main()
	// Output:
	// first consumer: got film.mp4, attempt 1, redelivered false
	// first consumer: killed
	// second consumer: got film.mp4, attempt 2, redelivered true
	// the job is done; attempt 1 ended with "lease lost: the worker died or stopped responding"
}
