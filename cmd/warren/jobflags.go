package main

import (
	"cmp"
	"errors"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/warren-queue/warren/internal/human"
	"github.com/warren-queue/warren/internal/rules"
	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/store"
)

// jobFlags is the flags that describe a new job.
type jobFlags struct {
	kindName string
	options  []jobs.Option
	headers  map[string]string
}

// appending returns a function that makes an element from a flag's value, and adds it to a list.
func appending[V, E any](list *[]E, element func(V) E) func(V) {
	return func(value V) { *list = append(*list, element(value)) }
}

func (f *jobFlags) addSwitch(cmd *cobra.Command, name, help string, option jobs.Option) {
	addSwitch(cmd, name, help, func(on bool) {
		if on {
			f.options = append(f.options, option)
		}
	})
}

// addCommon adds the flags that suit every job, a schedule's too.
func (f *jobFlags) addCommon(a *app, cmd *cobra.Command, defaultKind string) {
	addFlag(cmd, "kind", "the job's `KIND`, which picks its handler in a Go worker (default the "+defaultKind+"'s name)", someText, into(&f.kindName))
	completeFlag(cmd, "kind", a.complete(kindNames))
	addFlag(cmd, "priority", "run before jobs with a lower `N` (default 0)", between(-jobs.MaxPriority, jobs.MaxPriority), appending(&f.options, jobs.Priority))
	addFlag(cmd, "attempts", "start it at most `N` times (default 20)", atLeast(1), appending(&f.options, jobs.Attempts))
	addFlag(cmd, "backoff", "wait `D` before the first retry, and twice as long each time after (default 1s)", human.ParseDuration, appending(&f.options, jobs.Backoff))
	addFlag(cmd, "max-backoff", "never wait more than `D` to retry (default 1h)", parseWait, appending(&f.options, jobs.MaxBackoff))
	addFlag(cmd, "timeout", "fail an attempt that runs for longer than `D`", human.ParseDuration, appending(&f.options, jobs.Timeout))
	cmd.Flags().Var(flagFunc(f.addHeader), "header", "add the header `K=V`; may be repeated")
	addFlag(cmd, "unique", "enqueue nothing while an unfinished job of the queue has this `KEY`", someText, appending(&f.options, jobs.Unique))
	f.addSwitch(cmd, "unique-payload", "like --unique, with the kind and payload as the key", jobs.UniqueByPayload())
	addFlag(cmd, "order-key", "run the jobs that share this `KEY` one at a time, in order", someText, appending(&f.options, jobs.OrderKey))
	addFlag(cmd, "limit-key", "count it under this `KEY` against the queue's --key-concurrency", someText, appending(&f.options, jobs.LimitKey))
}

// addTiming adds the flags that say when a job that is sent now may run.
func (f *jobFlags) addTiming(cmd *cobra.Command) {
	f.addSwitch(cmd, "unique-done", "count done jobs as duplicates too; by payload unless --unique is given", jobs.UniqueWhileKept())
	addFlag(cmd, "in", "delay it by `D`, such as 90s or 2d", human.ParseDuration, appending(&f.options, jobs.In))
	addFlag(cmd, "at", "delay it until `T`, such as '2027-03-01 09:00'", parseTime, appending(&f.options, jobs.At))
	addFlag(cmd, "debounce", "delay it by `D`, replacing and postponing a waiting duplicate", human.ParseDuration, appending(&f.options, jobs.Debounce))
	addFlag(cmd, "after", "run it once the job `ID` is done; may be repeated, or be a list", parseParents, appending(&f.options, func(ids []int64) jobs.Option { return jobs.After(ids...) }))
	f.addSwitch(cmd, "any-outcome", "with --after, run it however those jobs end", jobs.AnyOutcome())
}

func parseParents(list string) ([]int64, error) {
	ids, err := parseIDs(strings.FieldsFunc(list, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }))
	if len(ids) == 0 {
		return nil, errors.New("it names no job")
	}
	return ids, err
}

func (f *jobFlags) addHeader(text string) error {
	name, value, ok := strings.Cut(text, "=")
	if !ok {
		return errors.New("write a header as NAME=VALUE")
	}
	if f.headers == nil {
		f.headers = map[string]string{}
	}
	f.headers[name], f.options = value, append(f.options, jobs.Header(name, value))
	return nil
}

// kind returns the kind to enqueue, with f.options. It checks both, so that a mistake creates no database.
func (f *jobFlags) kind(cmd *cobra.Command, defaultName string) (jobs.Kind[[]byte], error) {
	name := cmp.Or(f.kindName, defaultName)
	_, err := jobs.Define[[]byte](name, f.options...).Policy()
	if err == nil && given(cmd, "any-outcome") && !given(cmd, "after") {
		err = usage("--any-outcome needs --after")
	}
	return jobs.Define[[]byte](name), cmp.Or(atMostOne(cmd, "unique", "unique-payload"), atMostOne(cmd, "in", "at", "debounce"),
		err, rules.CheckName("kind name", name), rules.CheckOptions(&store.Options{Headers: f.headers}))
}
