package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
)

var errInterrupted = errors.New("interrupted")

// measureAll starts the servers that the plan needs, takes every measurement and stops them again.
func measureAll(ctx context.Context, p plan) (res *results, err error) {
	if p.profileDir != "" {
		if err := os.MkdirAll(p.profileDir, 0o750); err != nil {
			return nil, err
		}
	}
	res = newResults()
	stores := map[backend]storage{}
	defer func() {
		if ctx.Err() != nil {
			err = errInterrupted
		}
		for _, store := range stores {
			err = errors.Join(err, store.stop())
		}
	}()

	for _, sys := range p.systems {
		if stores[sys.backend] == nil {
			store, err := startStorage(ctx, sys.backend, p.dir)
			if errors.Is(err, exec.ErrNotFound) {
				log.Printf("skipping %s: %v", sys.name, err)
				res.skipped = append(res.skipped, fmt.Sprintf("%s: %v", sys.name, err))
				continue
			}
			if err != nil {
				return nil, fmt.Errorf("start %s: %w", sys.backend, err)
			}
			stores[sys.backend] = store
			res.backends = append(res.backends, store.describe())
		}
		res.systems = append(res.systems, sys)
	}
	return res, runRounds(ctx, p, stores, res)
}

func runRounds(ctx context.Context, p plan, stores map[backend]storage, res *results) error {
	for round := range p.rounds {
		for _, w := range p.workloads {
			for turn := range res.systems {
				// Each round starts with another system, so that none always goes first.
				sys := res.systems[(round+turn)%len(res.systems)]
				if !w.runsOn(sys) {
					continue
				}
				store := stores[sys.backend]
				settleDisk()
				s, err := measureInChild(ctx, p.request(sys, w, store.address()))
				if ctx.Err() != nil {
					return errInterrupted
				}

				label := fmt.Sprintf("round %d/%d: %s on %s", round+1, p.rounds, w.name, sys.name)
				if err != nil {
					log.Printf("%s failed: %v", label, err)
					res.failures = append(res.failures, fmt.Sprintf("%s: %v", label, err))
					s.failed = true
				} else {
					log.Printf("%s: %s", label, formatSample(s))
				}
				res.add(sys.name, w.name, s)

				// Emptied now, a server has no clean-up to do during another system's turn.
				if err := store.reset(ctx); err != nil {
					return fmt.Errorf("empty %s: %w", sys.backend, err)
				}
			}
		}
	}
	return nil
}

func (p plan) request(sys system, w workload, address string) request {
	req := request{System: sys.name, Workload: w.name, Address: address, Window: p.window, Slow: w.slow}
	if sys.warren && p.profileDir != "" {
		req.Profile = filepath.Join(p.profileDir, sys.name+"-"+w.name+".pprof")
	}
	return req
}
