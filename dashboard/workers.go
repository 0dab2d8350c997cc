package dashboard

import "github.com/warren-queue/warren/jobs"

type workerRow struct {
	jobs.WorkerInfo
	Held idList
}

func (v *visit) workers() error {
	workers, err := v.client.Workers(v.ctx)
	if err != nil {
		return err
	}
	rows := make([]workerRow, len(workers))
	for i, w := range workers {
		rows[i] = workerRow{w, newIDList(w.Holds)}
	}
	return v.show(view{template: "workers.html", Title: "Workers", Section: "workers", Live: true, Data: rows})
}
