// Bench measures Warren beside other job queues, and prints Markdown tables of
// their rates and of Warren's ratio to the best of them.
//
//	go run .                                  the SQLite systems; needs only Go
//	go run . -systems all                     also PostgreSQL, Redis and RabbitMQ
//	go run . -systems warren -workloads features,scale,shapes
//	go run . -systems warren -workloads drain16 -rounds 1 -cpuprofile prof
//
// Machines are noisy, so only ratios within one run mean anything. Systems take
// turns on each workload, and a figure is the median of its rounds. Every
// measurement has its own process, a time limit and empty storage.
//
// Servers are found on PATH, started on loopback in temporary directories, and
// stopped at the end. A system whose server is not installed is skipped.
//
// The exit status is 1 if a measurement failed. A missed target is only printed.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// A plan is what the flags ask for.
type plan struct {
	systems    []system
	workloads  []workload
	rounds     int
	window     time.Duration
	dir        string
	profileDir string
}

func main() {
	log.SetFlags(0)
	if len(os.Args) == 2 && os.Args[1] == childArg {
		if err := runChild(os.Stdin, os.Stdout); err != nil {
			log.Fatal(err)
		}
		return
	}
	p, err := parseFlags()
	if err != nil {
		log.Print("bench: ", err)
		os.Exit(2)
	}
	if err := run(p); err != nil {
		log.Fatal("bench: ", err)
	}
}

func parseFlags() (plan, error) {
	var p plan
	systemList := flag.String("systems", "sqlite", "comma-separated `names` or groups: "+strings.Join(systemChoices(), ", "))
	workloadList := flag.String("workloads", "core", "comma-separated `names` or groups (all leaves out long): "+strings.Join(workloadChoices(), ", "))
	flag.IntVar(&p.rounds, "rounds", trustedRounds, "measurements behind each median")
	flag.DurationVar(&p.window, "duration", 2*time.Second, "length of a measurement")
	flag.StringVar(&p.dir, "dir", defaultDir(), "`directory` for temporary storage, on a real disk")
	flag.StringVar(&p.profileDir, "cpuprofile", "", "write a CPU profile of Warren's last round of each workload to this `directory`")
	flag.Parse()

	switch {
	case flag.NArg() > 0:
		return p, fmt.Errorf("unexpected argument %q; see -help", flag.Arg(0))
	case p.rounds < 1:
		return p, errors.New("-rounds must be at least 1")
	case p.window <= 0:
		return p, errors.New("-duration must be positive")
	}
	var err error
	if p.dir, err = filepath.Abs(p.dir); err != nil { // servers run in other directories
		return p, err
	}
	if p.systems, err = chooseSystems(*systemList); err != nil {
		return p, err
	}
	p.workloads, err = chooseWorkloads(*workloadList)
	return p, err
}

func run(p plan) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	host, err := inspectHardware(p.dir)
	if err != nil {
		return err
	}
	res, err := measureAll(ctx, p)
	if err != nil {
		return err
	}
	if _, err := os.Stdout.WriteString(report(p, host, res)); err != nil {
		return err
	}
	if len(res.failures) > 0 {
		return fmt.Errorf("%d of the measurements failed", len(res.failures))
	}
	return nil
}
