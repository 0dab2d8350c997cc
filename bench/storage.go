package main

import (
	"context"
	"errors"
	"os"
)

const tempPrefix = "warren-bench-"

// storage is a running back end. It outlives the measurements, and is emptied after each.
type storage interface {
	address() string
	describe() string // version and settings
	reset(ctx context.Context) error
	stop() error
}

// startStorage starts a back end in a new directory under parent. If a program
// that it needs is not installed, the error matches exec.ErrNotFound.
func startStorage(ctx context.Context, b backend, parent string) (storage, error) {
	start := map[backend]func(context.Context, *sandbox) (storage, error){
		onSQLite:   startSQLite,
		onPostgres: startPostgres,
		onRedis:    startRedis,
		onRabbitMQ: startRabbitMQ,
	}[b]
	dir, err := os.MkdirTemp(parent, tempPrefix+string(b)+"-")
	if err != nil {
		return nil, err
	}
	box := &sandbox{dir: dir}
	store, err := start(ctx, box)
	if err != nil {
		return nil, errors.Join(err, box.stop())
	}
	return store, nil
}
