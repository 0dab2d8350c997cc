package main

import (
	"context"

	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/store/postgres"
)

var warrenPostgres = system{
	name:     "warren-postgres",
	backend:  onPostgres,
	module:   warrenModule,
	settings: warrenSettings,
	warren:   true,
	open: func(ctx context.Context, url string) (queue, error) {
		db, err := postgres.Open(ctx, url)
		if err != nil {
			return nil, err
		}
		return warrenQueue{jobs.NewClient(db), db.Close}, nil
	},
}
