package main

import (
	"context"
	"database/sql"
	"os"

	_ "modernc.org/sqlite" // the driver that Warren uses too
)

type sqliteStorage struct{ *sandbox }

func startSQLite(_ context.Context, box *sandbox) (storage, error) {
	return sqliteStorage{box}, nil
}

func (s sqliteStorage) address() string { return s.path("queue.db") }

func (sqliteStorage) describe() string {
	const driver = "modernc.org/sqlite"
	return "SQLite: " + driver + " " + moduleVersion(driver) + "; peers use WAL, synchronous=FULL and one connection"
}

// reset removes the database with whatever side files a system made.
func (s sqliteStorage) reset(context.Context) error {
	if err := os.RemoveAll(s.dir); err != nil {
		return err
	}
	return os.Mkdir(s.dir, 0o700)
}

// openPeerSQLite opens a file as durably as Warren does. With one connection,
// writers queue in Go and never sleep on SQLite's lock.
func openPeerSQLite(path string) (*sql.DB, error) {
	db, err := sql.Open("sqlite", path+"?_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=busy_timeout(10000)")
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	return db, nil
}
