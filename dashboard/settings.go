package dashboard

import (
	"cmp"
	"net/url"
	"strconv"
	"time"

	"github.com/warren-queue/warren/internal/human"
	"github.com/warren-queue/warren/jobs"
)

func (v *visit) configureQueue() (outcome, error) {
	was, err := url.ParseQuery(v.Param("was"))
	if err != nil {
		return outcome{}, invalid("the form cannot be read: %v", err)
	}
	var settings []jobs.QueueSetting
	for _, f := range fields(jobs.QueueSettings{}) {
		if v.params.Has(f.Name) && (!was.Has(f.Name) || was.Get(f.Name) != v.Param(f.Name)) {
			settings = append(settings, f.read(v))
		}
	}
	if v.bad != nil {
		return outcome{}, v.bad
	}
	name := v.Param("name")
	return outcome{next: link("queue", "name", name)}, v.client.ConfigureQueue(v.ctx, name, settings...)
}

// field is one of a queue's settings, as a form has it. An empty value is the default.
type field struct {
	Name, Label, Default, Value string
	Switch                      bool
	read                        func(*visit) jobs.QueueSetting
}

func fields(s jobs.QueueSettings) []field {
	rate := field{Name: "rate", Label: "Rate, such as 10/s", Default: "no limit", read: readRate}
	if s.Rate > 0 {
		rate.Value = strconv.Itoa(s.Rate) + "/" + human.Duration(s.RatePeriod)
	}
	return []field{
		numberField("concurrency", "Concurrency", "no limit", s.Concurrency, jobs.Concurrency),
		numberField("key_concurrency", "Concurrency per key", "no limit", s.KeyConcurrency, jobs.KeyConcurrency),
		rate,
		numberField("max_length", "Most waiting jobs", "no limit", s.MaxLength, jobs.MaxLength),
		numberField("attempts", "Attempts", "kind's, or 20", s.Attempts, jobs.DefaultAttempts),
		durationField("backoff", "First backoff", "kind's, or 1s", s.Backoff, jobs.DefaultBackoff),
		durationField("max_backoff", "Longest backoff", "kind's, or 1h", s.MaxBackoff, jobs.DefaultMaxBackoff),
		durationField("timeout", "Timeout", "kind's, or none", s.Timeout, jobs.DefaultTimeout),
		durationField("ttl", "Time to live", "no limit", s.TTL, jobs.TTL),
		durationField("retention", "Keep done jobs", "1d", s.Retention, jobs.Retention),
		durationField("dead_retention", "Keep dead jobs", "for ever", s.DeadRetention, jobs.DeadRetention),
		{Name: "dead_letter_exchange", Label: "Dead-letter exchange", Default: "none", Value: s.DeadLetterExchange,
			read: func(v *visit) jobs.QueueSetting { return jobs.DeadLetterExchange(v.Param("dead_letter_exchange")) }},
		switchField("exclusive", "One active consumer", s.Exclusive, jobs.Exclusive),
		switchField("transient", "Enqueue without fsync", s.Transient, jobs.Transient),
		switchField("auto_delete", "Delete with last consumer", s.AutoDelete, jobs.AutoDelete),
	}
}

func numberField(name, label, standard string, value int, set func(int) jobs.QueueSetting) field {
	f := field{Name: name, Label: label, Default: standard, read: func(v *visit) jobs.QueueSetting { return set(v.integer(name)) }}
	if value != 0 {
		f.Value = strconv.Itoa(value)
	}
	return f
}

func durationField(name, label, standard string, value time.Duration, set func(time.Duration) jobs.QueueSetting) field {
	f := field{Name: name, Label: label, Default: standard, read: func(v *visit) jobs.QueueSetting { return set(v.duration(name)) }}
	if value != 0 {
		f.Value = human.Duration(value)
	}
	return f
}

func switchField(name, label string, on bool, set func(bool) jobs.QueueSetting) field {
	f := field{Name: name, Label: label, Default: "no", Switch: true}
	f.read = func(v *visit) jobs.QueueSetting {
		if value := v.Param(name); value != "" && value != "yes" {
			v.refuse("%s must be yes or empty, not %.64q", name, value)
		}
		return set(v.Param(name) == "yes")
	}
	if on {
		f.Value = "yes"
	}
	return f
}

func readRate(v *visit) jobs.QueueSetting {
	rate, err := human.ParseRate(cmp.Or(v.Param("rate"), "0"))
	if err != nil {
		v.refuse("%v", err)
	}
	return jobs.Rate(rate.Count, rate.Period)
}
