package dashboard

import (
	"strconv"
	"strings"

	"github.com/warren-queue/warren/jobs"
)

// Part says which of a job's texts a Text is.
type Part string

// The parts of a job that can be redacted.
const (
	Payload  Part = "payload" // of a job or a schedule
	Error    Part = "error"
	Result   Part = "result"
	Progress Part = "progress" // the handler's note
	Header   Part = "header"   // a header's value
	Key      Part = "key"      // a unique, order, limit or routing key
)

// Text is something of a job's that is about to be shown.
type Text struct {
	Queue, Kind string
	Part        Part
	Name        string // a header's name; for a key, "unique", "order", "limit" or "routing"
	Value       string
}

// Redacts reports whether the application may be hiding some text.
func (v *visit) Redacts() bool { return v.config.Redact != nil }

func (v *visit) redact(text Text) string {
	if !v.Redacts() || text.Value == "" {
		return text.Value
	}
	return v.config.Redact(v.r, text)
}

// redactJob replaces each text of a job with what may be shown. It returns a
// replacer that does the same to a message that quotes the job's keys.
func (v *visit) redactJob(job *jobs.Record) *strings.Replacer {
	if !v.Redacts() {
		return strings.NewReplacer()
	}
	shown := func(part Part, name, value string) string {
		return v.redact(Text{Queue: job.Queue, Kind: job.Kind, Part: part, Name: name, Value: value})
	}
	if job.PayloadCut { // Redact might not recognise half of a secret
		job.Payload = []byte("(a large payload)")
	} else {
		job.Payload = []byte(shown(Payload, "", string(job.Payload)))
	}
	if job.Result != nil {
		job.Result = []byte(shown(Result, "", string(job.Result)))
	}
	if job.Progress != nil {
		job.Progress.Note = shown(Progress, "", job.Progress.Note)
	}
	for i := range job.Failures {
		job.Failures[i].Error = shown(Error, "", job.Failures[i].Error)
	}
	headers := make(map[string]string, len(job.Headers))
	for name, value := range job.Headers {
		if name == "x-death-reason" { // the error of the job that this is a dead-letter copy of
			value = shown(Error, "", value)
		}
		headers[name] = shown(Header, name, value)
	}
	job.Headers = headers
	var quoted []string
	for name, key := range map[string]*string{"unique": &job.UniqueKey, "order": &job.OrderKey, "limit": &job.LimitKey, "routing": &job.RoutingKey} {
		redacted := shown(Key, name, *key)
		if name == "unique" && strings.HasPrefix(*key, "payload:") { // a hash, against which guesses could be tried
			redacted = "(made from the payload)"
		}
		if redacted != *key {
			quoted, *key = append(quoted, strconv.Quote(*key), strconv.Quote(redacted)), redacted
		}
	}
	return strings.NewReplacer(quoted...)
}

// groupParam names a job's error group in an address. A group's id is a hash of
// its error, against which guesses could be tried, so under redaction one of its jobs stands for it.
func (v *visit) groupParam(group, member int64) int64 {
	if v.Redacts() && group != 0 {
		return member
	}
	return group
}

// group undoes groupParam.
func (v *visit) group() (int64, error) {
	id := v.number("group")
	if !v.Redacts() || id == 0 {
		return id, nil
	}
	member, err := v.client.Get(v.ctx, id)
	if err != nil {
		return 0, err
	}
	if member.State != jobs.Dead {
		return 0, invalid("job %d is no longer dead; choose the group again among the dead letters", id)
	}
	return member.Group, nil
}
