package dashboard

import (
	"errors"

	"github.com/warren-queue/warren/jobs"
)

const groupsPerPage = 50

type deadData struct {
	Groups           []jobs.ErrorGroup
	Total, Ungrouped int64
}

func (v *visit) deadLetters() error {
	f := jobs.Filter{Queue: v.Param("queue"), Kind: v.Param("kind"), States: []jobs.State{jobs.Dead}}
	total, err := v.client.Count(v.ctx, f)
	if err != nil {
		return err
	}
	f.Limit = groupsPerPage
	groups, err := v.client.ErrorGroups(v.ctx, f)
	if err != nil {
		return err
	}
	data := deadData{Groups: groups, Total: total, Ungrouped: total}
	for i := range groups {
		if err := v.redactGroup(&groups[i]); err != nil {
			return err
		}
		data.Ungrouped -= groups[i].Jobs
	}
	return v.show(view{template: "dead.html", Title: "Dead letters", Section: "dead", Live: true, Data: data})
}

// redactGroup puts a member's redacted error in place of the pattern, in which Redact might not recognise a secret.
func (v *visit) redactGroup(group *jobs.ErrorGroup) error {
	if !v.Redacts() {
		return nil
	}
	group.ID, group.Pattern = v.groupParam(group.ID, group.Example), ""
	job, err := v.client.Get(v.ctx, group.Example)
	if err == nil {
		group.Pattern = firstLine(v.redact(Text{Queue: job.Queue, Kind: job.Kind, Part: Error, Value: job.LastError()}))
	} else if !errors.Is(err, jobs.ErrNotFound) {
		return err
	}
	return nil
}
