package main

import (
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/warren-queue/warren/internal/human"
	"github.com/warren-queue/warren/internal/rules"
	"github.com/warren-queue/warren/jobs"
)

func addQueueSettings(a *app, cmd *cobra.Command, list *[]jobs.QueueSetting) {
	count, duration := atLeast(0), human.ParseDuration
	addFlag(cmd, "concurrency", "run at most `N` jobs at once, over all workers", count, appending(list, jobs.Concurrency))
	addFlag(cmd, "key-concurrency", "run at most `N` jobs with the same --limit-key at once", count, appending(list, jobs.KeyConcurrency))
	addFlag(cmd, "rate", "start at most `N/D` jobs, such as 10/s or 500/15m", human.ParseRate, appending(list, func(r human.Rate) jobs.QueueSetting { return jobs.Rate(r.Count, r.Period) }))
	addFlag(cmd, "attempts", "`N` attempts for jobs that do not set their own (default 20)", count, appending(list, jobs.DefaultAttempts))
	addFlag(cmd, "backoff", "wait `D` before their first retry (default 1s)", duration, appending(list, jobs.DefaultBackoff))
	addFlag(cmd, "max-backoff", "wait at most `D` before any retry (default 1h)", duration, appending(list, jobs.DefaultMaxBackoff))
	addFlag(cmd, "timeout", "fail their attempts after `D`", duration, appending(list, jobs.DefaultTimeout))
	addFlag(cmd, "ttl", "make a job dead if it is still waiting `D` after it was due", duration, appending(list, jobs.TTL))
	addFlag(cmd, "max-length", "refuse an enqueue that would leave over `N` jobs waiting", count, appending(list, jobs.MaxLength))
	addFlag(cmd, "retention", "keep done and cancelled jobs for `D` (default 24h)", duration, appending(list, jobs.Retention))
	addFlag(cmd, "dead-retention", "keep dead jobs for `D` (default for ever)", duration, appending(list, jobs.DeadRetention))
	addFlag(cmd, "dead-letter-exchange", "publish a copy of each job that dies to `EXCHANGE`; '' for none", func(name string) (string, error) {
		return name, rules.CheckKey("exchange name", name)
	}, appending(list, jobs.DeadLetterExchange))
	completeFlag(cmd, "dead-letter-exchange", a.complete(exchangeNames))
	addSwitch(cmd, "exclusive", "let one worker take jobs, while any others stand by", appending(list, jobs.Exclusive))
	addSwitch(cmd, "auto-delete", "delete the queue and its jobs when its last worker leaves", appending(list, jobs.AutoDelete))
	addSwitch(cmd, "transient", "do not wait for the disk, so that a power cut may lose jobs", appending(list, jobs.Transient))
}

// setting is a queue's setting under the name of its flag.
type setting struct {
	name  string
	value any // a number, a switch or text, as the flag takes it
}

// settingsOf returns the settings that are not at their defaults.
func settingsOf(s jobs.QueueSettings) (set []setting) {
	if s.Rate > 0 {
		set = append(set, setting{"rate", fmt.Sprint(s.Rate, "/", human.Duration(s.RatePeriod))})
	}
	for _, candidate := range []setting{
		{"concurrency", s.Concurrency}, {"key-concurrency", s.KeyConcurrency}, {"attempts", s.Attempts}, {"backoff", s.Backoff},
		{"max-backoff", s.MaxBackoff}, {"timeout", s.Timeout}, {"ttl", s.TTL}, {"max-length", s.MaxLength}, {"retention", s.Retention},
		{"dead-retention", s.DeadRetention}, {"dead-letter-exchange", s.DeadLetterExchange},
		{"exclusive", s.Exclusive}, {"auto-delete", s.AutoDelete}, {"transient", s.Transient},
	} {
		if reflect.ValueOf(candidate.value).IsZero() {
			continue
		}
		if d, ok := candidate.value.(time.Duration); ok {
			candidate.value = human.Duration(d)
		}
		set = append(set, candidate)
	}
	return set
}

var settingsListing = listing[jobs.QueueStats]{
	columns: []column{words("QUEUE"), words("STATUS"), words("SETTINGS")},
	row: func(q jobs.QueueStats) []string {
		flags := mapped(settingsOf(q.Settings), func(s setting) string {
			if s.value == true {
				return "--" + s.name
			}
			return fmt.Sprint("--", s.name, " ", s.value)
		})
		return []string{q.Name, status(q.Paused), strings.Join(flags, " ")}
	},
	json: func(q jobs.QueueStats) any {
		fields := map[string]any{"queue": q.Name, "paused": q.Paused}
		for _, s := range settingsOf(q.Settings) {
			fields[strings.ReplaceAll(s.name, "-", "_")] = s.value
		}
		return fields
	},
	empty: noQueues,
}

func status(paused bool) string {
	if paused {
		return "paused"
	}
	return "active"
}
