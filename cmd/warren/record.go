package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/warren-queue/warren/internal/human"
	"github.com/warren-queue/warren/jobs"
)

// jobJSON is a job under --json.
type jobJSON struct {
	ID      int64      `json:"id"`
	Queue   string     `json:"queue"`
	Kind    string     `json:"kind"`
	State   jobs.State `json:"state"`
	Attempt int        `json:"attempt"`
	payloadJSON
	Error        string            `json:"error"`
	Group        int64             `json:"group,omitempty"`
	Result       any               `json:"result,omitempty"`
	ResultBase64 []byte            `json:"result_base64,omitempty"`
	Progress     *jobs.Progress    `json:"progress,omitempty"`
	Priority     int               `json:"priority"`
	Headers      map[string]string `json:"headers,omitempty"`
	Redelivered  bool              `json:"redelivered,omitempty"`
	Exchange     string            `json:"exchange,omitempty"`
	RoutingKey   string            `json:"routing_key,omitempty"`
	UniqueKey    string            `json:"unique_key,omitempty"`
	OrderKey     string            `json:"order_key,omitempty"`
	LimitKey     string            `json:"limit_key,omitempty"`
	Worker       int64             `json:"worker,omitempty"`
	CreatedAt    string            `json:"created_at"`
	RunAt        string            `json:"run_at,omitempty"`
	StartedAt    string            `json:"started_at,omitempty"`
	FinishedAt   string            `json:"finished_at,omitempty"`
}

func newJobJSON(r *jobs.Record) *jobJSON {
	j := &jobJSON{
		ID: r.ID, Queue: r.Queue, Kind: r.Kind, State: r.State, Attempt: r.Attempt, payloadJSON: newPayloadJSON(r.Payload),
		Error: r.LastError(), Group: r.Group, Progress: r.Progress, Priority: r.Priority, Headers: r.Headers, Redelivered: r.Redelivered,
		Exchange: r.Exchange, RoutingKey: r.RoutingKey, UniqueKey: r.UniqueKey, OrderKey: r.OrderKey, LimitKey: r.LimitKey, Worker: r.Worker,
		CreatedAt: timestamp(r.CreatedAt), RunAt: timestamp(r.RunAt), StartedAt: timestamp(r.StartedAt), FinishedAt: timestamp(r.FinishedAt),
	}
	if r.Result != nil {
		j.Result, j.ResultBase64 = embed(r.Result)
	}
	return j
}

type payloadJSON struct {
	Payload       any    `json:"payload,omitempty"`
	PayloadBase64 []byte `json:"payload_base64,omitempty"`
}

func newPayloadJSON(payload []byte) (p payloadJSON) {
	p.Payload, p.PayloadBase64 = embed(payload)
	return p
}

// embed gives JSON as itself, so that numbers keep their digits, and other text as a string.
func embed(data []byte) (text any, binary []byte) {
	switch {
	case isBinary(data):
		return nil, data
	case json.Valid(data):
		return json.RawMessage(data), nil
	}
	return string(data), nil
}

func isBinary(data []byte) bool { return !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 }

// timestamp is a time under --json, or "" for none.
func timestamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339Nano)
}

// preview is the start of a payload or result, for a table.
func preview(data []byte) string {
	if isBinary(data) {
		return fmt.Sprintf("(%s of binary data)", human.Count(len(data), "byte"))
	}
	return strings.TrimSpace(string(data[:min(len(data), 2*utf8.UTFMax*widestProse)]))
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}

// relative is a time for a table, or "" for none.
func relative(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return human.Relative(t, time.Now())
}
