// Package warren is an embedded job queue: RabbitMQ's work queues with no broker.
//
// Start with package jobs to enqueue, package worker to run jobs, and package
// store/sqlite to open a database. This package holds only the SQLite schema.
package warren

import _ "embed" // for go:embed

// Schema is version 1 of the SQLite schema. sqlite.Open applies it.
//
//go:embed schema.sql
var Schema string
