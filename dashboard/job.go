package dashboard

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/warren-queue/warren/jobs"
)

// maxListed is the most attempts, or ids of other jobs, that a page lists in one place.
const maxListed = 50

// idList is the start of a list of jobs.
type idList struct {
	IDs  []int64
	More bool
}

func newIDList(ids []int64) idList {
	return idList{IDs: ids[:min(len(ids), maxListed)], More: len(ids) > maxListed}
}

type jobData struct {
	*jobs.Record
	Why                 string
	Input, Output       *document
	Attempts            []jobs.Failure // newest first
	Earlier             int
	Parents, Dependents idList
	GroupParam          int64
	Verbs               []verb
}

// job shows a job, or sends its payload or result as a file.
func (v *visit) job(id int64, download string) error {
	if v.bad != nil {
		return v.bad
	}
	job, err := v.client.Get(v.ctx, id)
	if err != nil {
		return err
	}
	small := len(job.Payload)+len(job.Result) <= maxShown
	keys := v.redactJob(job)
	if download != "" {
		v.w.Header().Set("Content-Type", "application/octet-stream")
		v.w.Header().Set("Content-Disposition", fmt.Sprintf(`attachment; filename="job-%d-%s"`, id, download))
		_, _ = v.w.Write(map[string][]byte{"payload": job.Payload, "result": job.Result}[download]) // nobody is left to tell
		return nil
	}
	why, whyErr := v.client.Why(v.ctx, id)
	parents, dependents, err := v.client.Dependencies(v.ctx, id, maxListed+1)
	if err = cmp.Or(whyErr, err); err != nil {
		return err
	}
	data := jobData{
		Record: job, Why: keys.Replace(why), Input: newDocument(string(job.Payload), v.path+"/payload"),
		Earlier: max(len(job.Failures)-maxListed, 0), Parents: newIDList(parents), Dependents: newIDList(dependents),
		Verbs: verbsOf(job.State),
	}
	if job.Result != nil {
		data.Output = newDocument(string(job.Result), v.path+"/result")
	}
	if job.State == jobs.Dead {
		data.GroupParam = v.groupParam(job.Group, id)
	}
	data.Attempts = slices.Clone(job.Failures[data.Earlier:])
	slices.Reverse(data.Attempts)
	return v.show(view{template: "job.html", Title: fmt.Sprint("Job ", id), Section: "jobs", Live: small && job.State != jobs.Done, Data: data})
}
