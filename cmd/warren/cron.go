package main

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/warren-queue/warren/internal/human"
	"github.com/warren-queue/warren/internal/rules"
	"github.com/warren-queue/warren/jobs"
)

const specHelp = `SPEC is five cron fields, six with seconds first, or a word such as @daily or
'@every 90s'. Its times are in UTC unless --tz names a zone.`

func cronCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cron",
		Short: "Enqueue jobs on a schedule",
		Long:  "Enqueue jobs on a schedule. Schedules are stored in the database, and fire while any worker runs:\none job for each tick, however many workers there are.",
		Example: `  warren cron add digest '0 9 * * mon-fri' reports daily --tz Europe/Paris
  warren cron list`,
	}
	cmd.AddCommand(
		cronAddCommand(a),
		&cobra.Command{
			Use:     "list",
			Short:   "List schedules with their next and last runs",
			Example: "  warren cron list",
			Args:    operands,
			RunE:    printAll(a, scheduleListing, (*jobs.Client).Schedules),
		},
		cronNextCommand(a),
		cronRunCommand(a),
		a.onName(scheduleNames, (*jobs.Client).PauseSchedule, "Paused the schedule %s.", &cobra.Command{
			Use:     "pause NAME",
			Short:   "Stop a schedule's ticks",
			Example: "  warren cron pause digest",
		}),
		a.onName(scheduleNames, (*jobs.Client).ResumeSchedule, "Resumed the schedule %s.", &cobra.Command{
			Use:     "resume NAME",
			Short:   "Start a paused schedule again, from now",
			Example: "  warren cron resume digest",
		}),
		a.onName(scheduleNames, (*jobs.Client).RemoveSchedule, "Removed the schedule %s.", &cobra.Command{
			Use:     "remove NAME",
			Short:   "Remove a schedule; the jobs that it enqueued stay",
			Example: "  warren cron remove digest",
		}),
	)
	return cmd
}

func addZoneFlag(cmd *cobra.Command, cron *jobs.Cron) {
	addFlag(cmd, "tz", "read SPEC in this `ZONE`, such as Europe/Paris (default UTC)", someText, into(&cron.Zone))
}

func cronAddCommand(a *app) *cobra.Command {
	var cron jobs.Cron
	var job jobFlags
	cmd := &cobra.Command{
		Use:   "add NAME SPEC QUEUE [PAYLOAD]",
		Short: "Add a schedule, or replace the one of that name",
		Long:  "Add a schedule that enqueues a job at each tick, or replace the one of that name.\n\n" + specHelp,
		Example: `  warren cron add digest '0 9 * * mon-fri' reports daily --tz Europe/Paris
  warren cron add sync '@every 5m' imports --overlap skip --catch-up 0`,
		Args:              operands,
		ValidArgsFunction: a.completeArgs(scheduleNames, nil, queueNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, name, queue, payload := cmd.Context(), args[0], args[2], append(args, "")[3]
			cron.Spec, job.options = args[1], append(job.options, jobs.Queue(queue))
			_, specErr := cron.Next(time.Now())
			kind, err := job.kind(cmd, queue)
			if err := cmp.Or(rules.CheckName("schedule name", name), specErr, err); err != nil {
				return err
			}
			client, err := a.create(ctx)
			if err != nil {
				return err
			}
			if err := kind.Schedule(ctx, client, name, cron, []byte(payload), job.options...); err != nil {
				return err
			}
			return a.sayNextRun(ctx, client, name)
		},
	}
	addZoneFlag(cmd, &cron)
	addFlag(cmd, "catch-up", "enqueue at most `N` jobs for ticks that were missed while no worker ran (default 1)", between(0, rules.MaxCatchUp), func(n int) {
		cron.CatchUp = cmp.Or(n, jobs.NoCatchUp)
	})
	addChoice(cmd, "overlap", "`WHAT` a tick does while the last job is unfinished: allow (default), skip or wait", &cron.Overlap, jobs.OverlapAllow, jobs.OverlapSkip, jobs.OverlapWait)
	job.addCommon(a, cmd, "queue")
	return cmd
}

func (a *app) sayNextRun(ctx context.Context, client *jobs.Client, name string) error {
	schedules, err := client.Schedules(ctx)
	for _, s := range schedules {
		switch {
		case s.Name != name:
		case s.Paused:
			a.say("Saved the schedule %s, which is paused.", name)
		default:
			next := s.NextRun.In(zoneOf(s.Cron))
			a.say("Saved the schedule %s. It next fires at %s (%s), if a worker is running.", name, next.Format(time.DateTime+" MST"), relative(next))
		}
	}
	return err
}

// zoneOf returns the zone of a valid schedule, which its spec may name.
func zoneOf(cron jobs.Cron) *time.Location {
	next, _ := cron.Next(time.Now())
	return next.Location()
}

func cronNextCommand(a *app) *cobra.Command {
	var cron jobs.Cron
	from, count := "now", 5
	cmd := &cobra.Command{
		Use:   "next SPEC",
		Short: "Print the next times of a spec; this needs no database",
		Long:  "Print the next times at which a spec would fire, in RFC 3339, one a line.\n\n" + specHelp,
		Example: `  warren cron next '0 9 * * mon-fri' --tz Europe/Paris
  warren cron next '30 2 * * *' --tz America/New_York --from 2027-03-13 --count 3`,
		Args: operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			spec, err := rules.ParseCron(args[0], cron.Zone)
			if err != nil {
				return err
			}
			now := time.Now().Truncate(time.Second)
			t, err := human.ParseTime(from, now.In(spec.Next(now).Location()))
			if err != nil {
				return usage("--from: %w", err)
			}
			for i := 0; i < count && err == nil; i++ {
				if t = spec.Next(t); t.Year() > 9999 {
					break
				}
				text := t.Format(time.RFC3339)
				err = cmp.Or(cmd.Context().Err(), a.report(map[string]string{"time": text}, "%s", text))
			}
			return err
		},
	}
	addZoneFlag(cmd, &cron)
	addFlag(cmd, "from", "start after the time `T`, read in the spec's zone (default now)", someText, into(&from))
	addFlag(cmd, "count", "print `N` times (default 5)", atLeast(1), into(&count))
	return cmd
}

func cronRunCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "run NAME",
		Short:             "Enqueue a schedule's job now, and print its id",
		Example:           "  warren cron run digest",
		Args:              operands,
		ValidArgsFunction: a.completeArgs(scheduleNames),
		RunE: a.withClient(func(ctx context.Context, client *jobs.Client, args []string) error {
			receipt, err := client.RunSchedule(ctx, args[0])
			if err == nil {
				(&sender{app: a}).note([]jobs.Receipt{receipt}, false)
			}
			return err
		}),
	}
}

type scheduleJSON struct {
	Name  string `json:"name"`
	Spec  string `json:"spec"`
	Zone  string `json:"tz,omitempty"`
	Queue string `json:"queue"`
	Kind  string `json:"kind"`
	payloadJSON
	CatchUp   int          `json:"catch_up"`
	Overlap   jobs.Overlap `json:"overlap"`
	Paused    bool         `json:"paused"`
	NextRunAt string       `json:"next_run_at,omitempty"`
	LastRunAt string       `json:"last_run_at,omitempty"`
	LastJob   int64        `json:"last_job,omitempty"`
}

var scheduleListing = listing[jobs.ScheduleInfo]{
	columns: []column{words("NAME"), words("SPEC"), words("ZONE"), words("QUEUE"), words("NEXT"), words("LAST"), prose("PAYLOAD")},
	row: func(s jobs.ScheduleInfo) []string {
		last := "never"
		if !s.LastRun.IsZero() {
			last = relative(s.LastRun) + ", job " + strconv.FormatInt(s.LastJob, 10)
		}
		return []string{s.Name, s.Spec, zoneOf(s.Cron).String(), s.Queue, cmp.Or(relative(s.NextRun), "paused"), last, preview(s.Payload)}
	},
	json: func(s jobs.ScheduleInfo) any {
		return scheduleJSON{
			Name: s.Name, Spec: s.Spec, Zone: s.Zone, Queue: s.Queue, Kind: s.Kind, payloadJSON: newPayloadJSON(s.Payload), CatchUp: max(s.CatchUp, 0),
			Overlap: s.Overlap, Paused: s.Paused, NextRunAt: timestamp(s.NextRun), LastRunAt: timestamp(s.LastRun), LastJob: s.LastJob,
		}
	},
	empty: "There are no schedules. Add one with 'warren cron add NAME SPEC QUEUE'.",
}
