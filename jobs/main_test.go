package jobs_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"testing"

	"github.com/warren-queue/warren/internal/address"
	"github.com/warren-queue/warren/internal/testdb"
	"github.com/warren-queue/warren/jobs"
)

// keeperVariable turns the test program into a process that does the upkeep of the database that it names.
const keeperVariable = "WARREN_TEST_KEEPER"

func TestMain(m *testing.M) {
	if at := os.Getenv(keeperVariable); at != "" {
		log.Fatal(keep(at))
	}
	testdb.Main(m)
}

func keep(at string) error {
	db, err := address.Open(context.Background(), at, false)
	if err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // until the test has gone
		os.Exit(0)
	}()
	fmt.Println("started")
	return jobs.NewClient(db).Maintain(context.Background())
}
