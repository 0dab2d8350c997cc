package dashboard

import "github.com/warren-queue/warren/jobs"

type scheduleRow struct {
	jobs.ScheduleInfo
	Preview string
	Overdue bool // no process is there to fire it
}

func (v *visit) schedules() error {
	schedules, err := v.client.Schedules(v.ctx)
	if err != nil {
		return err
	}
	rows := make([]scheduleRow, len(schedules))
	for i, s := range schedules {
		payload := v.redact(Text{Queue: s.Queue, Kind: s.Kind, Part: Payload, Value: string(s.Payload)})
		rows[i] = scheduleRow{s, preview(payload), !s.Paused && v.now.Sub(s.NextRun).Seconds() > 5}
	}
	return v.show(view{template: "schedules.html", Title: "Schedules", Section: "schedules", Live: true, Data: rows})
}

func (v *visit) runSchedule() (outcome, error) {
	receipt, err := v.client.RunSchedule(v.ctx, v.Param("name"))
	return enqueued(receipt), err
}
