package jobs_test

import (
	"bufio"
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/warren-queue/warren/internal/testdb"
	"github.com/warren-queue/warren/jobs"
)

func (f *fixture) schedule(cron jobs.Cron, options ...jobs.Option) {
	f.t.Helper()
	f.ok(chore.Schedule(f.ctx, f.Client, "tick", cron, "payload", options...))
}

func (f *fixture) scheduled() jobs.ScheduleInfo {
	f.t.Helper()
	schedules, err := f.other.Schedules(f.ctx)
	if f.ok(err); len(schedules) != 1 {
		f.t.Fatalf("got schedules %v, want one", schedules)
	}
	return schedules[0]
}

func (f *fixture) wantCreated(times ...string) {
	f.t.Helper()
	var got []string
	for _, job := range f.list(jobs.Filter{}) {
		got = append(got, job.CreatedAt.UTC().Format(time.TimeOnly))
	}
	wantSlice(f.t, "jobs were created at", got, times...)
}

func TestScheduleEnqueuesItsJobAtEachTick(t *testing.T) {
	inFakeTime(t, func(t *testing.T, f *fixture) {
		f.schedule(jobs.Cron{Spec: "*/5 30 5 * * *", Zone: "Asia/Kolkata"}, jobs.Priority(3), jobs.Header("h", "v"))
		wantSlice(t, "starts", f.startsWithin(12*time.Second), 5*time.Second, 10*time.Second)
		s := f.scheduled()
		if job := f.get(s.LastJob); string(job.Payload) != "payload" || job.Priority != 3 || job.Headers["h"] != "v" ||
			!s.LastRun.Equal(job.CreatedAt) || s.NextRun.Sub(s.LastRun) != 5*time.Second {
			t.Fatalf("%+v made %+v", s, job)
		}
	})
}

func TestStoredScheduleFiresOnceWhenClocksChange(t *testing.T) {
	inFakeTime(t, func(_ *testing.T, f *fixture) {
		around := func(month time.Month, day int, spec string) {
			time.Sleep(time.Until(time.Date(2027, month, day, 4, 59, 59, 0, time.UTC)))
			f.schedule(jobs.Cron{Spec: spec, Zone: "America/New_York"})
			for range 8 {
				f.runFor(2*time.Second, f.Maintain)
				f.restart(30*time.Minute - 2*time.Second)
			}
		}
		around(time.March, 14, "30 2 * * *")
		around(time.November, 7, "30 1 * * *")
		f.wantCreated("07:00:00", "05:30:00")
	})
}

func TestIntervalFiresThoughTheProgramKeepsRestarting(t *testing.T) {
	inFakeTime(t, func(_ *testing.T, f *fixture) {
		for range 9 {
			f.schedule(jobs.Cron{Spec: "@every 10s"})
			f.runFor(3*time.Second, f.Maintain)
			f.restart(0)
		}
		f.wantCreated("00:00:10", "00:00:20")
	})
}

func TestTicksMissedInADayOfDowntime(t *testing.T) {
	for name, c := range map[string]struct{ catchUp, want int }{"default": {0, 1}, "none": {jobs.NoCatchUp, 0}, "some": {5, 5}, "all": {1000, 24}} {
		t.Run(name, func(t *testing.T) {
			inFakeTime(t, func(_ *testing.T, f *fixture) {
				f.schedule(jobs.Cron{Spec: "@hourly", CatchUp: c.catchUp})
				f.restart(25*time.Hour - 2*time.Second)
				f.runFor(time.Second, f.Maintain)
				f.wantCount(jobs.Ready, c.want)
				f.runFor(2*time.Second, f.Maintain)
				f.wantCount(jobs.Ready, c.want+1)
			})
		})
	}
}

func TestTickWhoseLastJobIsUnfinished(t *testing.T) {
	for overlap, want := range map[jobs.Overlap][]int{jobs.OverlapAllow: {3, 0}, jobs.OverlapSkip: {1, 0}, jobs.OverlapWait: {1, 2}} {
		t.Run(string(overlap), func(t *testing.T) {
			inFakeTime(t, func(t *testing.T, f *fixture) {
				f.schedule(jobs.Cron{Spec: "@every 2s", Overlap: overlap})
				f.runFor(7*time.Second, f.Maintain)
				wantSlice(t, "ready and blocked", []int{f.count(jobs.Ready), f.count(jobs.Blocked)}, want...)
				f.drain(nil)
				f.runFor(1500*time.Millisecond, f.Maintain)
				f.wantCount(jobs.Ready, 1)
			})
		})
	}
}

func TestPausedScheduleMissesNothingAndStaysPaused(t *testing.T) {
	inFakeTime(t, func(_ *testing.T, f *fixture) {
		f.schedule(jobs.Cron{Spec: "@every 2s"})
		f.ok(f.PauseSchedule(f.ctx, "tick"))
		f.schedule(jobs.Cron{Spec: "@every 3s"})
		f.runFor(10*time.Second, f.Maintain)
		f.ok(f.ResumeSchedule(f.ctx, "tick"))
		f.runFor(4*time.Second, f.Maintain)
		f.schedule(jobs.Cron{Spec: "@every 5s"})
		f.runFor(6*time.Second, f.Maintain)
		f.ok(f.RemoveSchedule(f.ctx, "tick"))
		f.runFor(6*time.Second, f.Maintain)
		f.wantCreated("00:00:13", "00:00:19")
	})
}

func TestRunNowLeavesTheTicksAlone(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		f.schedule(jobs.Cron{Spec: "@every 24h"})
		before := f.scheduled()
		receipt, err := f.other.RunSchedule(f.ctx, "tick")
		f.ok(err)
		if after := f.scheduled(); !after.NextRun.Equal(before.NextRun) || after.LastJob != receipt.ID {
			t.Fatalf("%+v became %+v", before, after)
		}
		f.ok(f.PauseSchedule(f.ctx, "tick"))
		if _, err = f.RunSchedule(f.ctx, "tick"); err != nil || !f.scheduled().Paused {
			t.Fatalf("running a paused schedule gave %v and left %+v", err, f.scheduled())
		}
		wantSlice(t, "ran", f.drainInTurn(), "payload", "payload")

		_, err = f.RunSchedule(f.ctx, "missing")
		for _, err := range []error{err, f.PauseSchedule(f.ctx, "missing"), f.ResumeSchedule(f.ctx, "missing"), f.RemoveSchedule(f.ctx, "missing")} {
			f.fails(err, jobs.ErrNotFound)
		}
	})
}

func TestBadSchedulesAreRefusedWhenAdded(t *testing.T) {
	eachFixture(t, func(_ *testing.T, f *fixture) {
		for cause, cron := range map[string]jobs.Cron{
			"has no times":      {Spec: "TZ=UTC"},
			"never fires":       {Spec: "0 0 30 2 *"},
			"unknown time zone": {Spec: "@daily", Zone: "Mars/Olympus"},
			"schedule is empty": {},
			"catch-up is 1001":  {Spec: "@daily", CatchUp: 1001},
			"unknown overlap":   {Spec: "@daily", Overlap: "replace"},
		} {
			f.refused(chore.Schedule(f.ctx, f.Client, "tick", cron, ""), cause)
		}
		daily := jobs.Cron{Spec: "@daily", CatchUp: 1000}
		f.refused(chore.Schedule(f.ctx, f.Client, "", daily, ""), "schedule name is empty")
		f.refused(chore.Schedule(f.ctx, f.Client, "tick", daily, "", jobs.In(time.Hour)), "cannot have")
		f.refused(chore.Schedule(f.ctx, f.Client, "tick", daily, strings.Repeat("x", 20_000)), "payload times the catch-up")
		f.wantEmpty()
	})
}

// startKeeper starts a process that fires schedules, and returns how to kill it.
func (f *fixture) startKeeper() (kill func()) {
	f.t.Helper()
	cmd := exec.CommandContext(f.ctx, os.Args[0])
	cmd.Env, cmd.Stderr = append(os.Environ(), keeperVariable+"="+f.at), os.Stderr
	_, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	f.ok(errors.Join(inErr, outErr, cmd.Start()))
	_, err := bufio.NewReader(out).ReadString('\n')
	f.ok(err)
	return func() {
		f.ok(cmd.Process.Kill())
		_ = cmd.Wait() // it reports the kill
	}
}

func TestOneJobPerTickFromFiveProcessesThatAreKilled(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		f.schedule(jobs.Cron{Spec: "* * * * * *", CatchUp: 1000})
		first := f.scheduled().NextRun
		for round := range 3 {
			var kills []func()
			for range 5 {
				kills = append(kills, f.startKeeper())
			}
			tick := time.Now().Truncate(time.Second).Add(time.Second)
			for i, kill := range kills[1:] { // just before the tick, and in or just after its transaction
				time.Sleep(time.Until(tick.Add(time.Duration((i-1)*(round+1)*300) * time.Microsecond)))
				kill()
			}
			testdb.Eventually(t, "the tick has fired", func() bool { return f.scheduled().NextRun.After(tick) })
			kills[0]()
		}
		f.ok(f.other.DeclareQueue(f.ctx, "chore")) // waits out any commit that a server is still making for the dead
		f.wantCount(jobs.Ready, int(f.scheduled().NextRun.Sub(first)/time.Second))
	})
}
