package dashboard

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/warren-queue/warren/jobs"
)

// pages answer GET, and change nothing.
var pages = map[string]func(*visit) error{
	"":          (*visit).overview,
	"queue":     (*visit).queue,
	"jobs":      (*visit).jobList,
	"dead":      (*visit).deadLetters,
	"workers":   (*visit).workers,
	"schedules": (*visit).schedules,
	"exchanges": (*visit).exchanges,
	"enqueue":   (*visit).enqueueForm,
	"confirm":   (*visit).confirm,
}

// actions answer POST to do/NAME.
var actions = map[string]func(*visit) (outcome, error){
	"retry":           retry.run,
	"cancel":          cancel.run,
	"delete":          remove.run,
	"enqueue":         (*visit).enqueue,
	"publish":         (*visit).publish,
	"declare-queue":   (*visit).configureQueue,
	"pause-queue":     named((*jobs.Client).PauseQueue),
	"resume-queue":    named((*jobs.Client).ResumeQueue),
	"delete-queue":    named((*jobs.Client).DeleteQueue),
	"pause-schedule":  named((*jobs.Client).PauseSchedule),
	"resume-schedule": named((*jobs.Client).ResumeSchedule),
	"remove-schedule": named((*jobs.Client).RemoveSchedule),
	"run-schedule":    (*visit).runSchedule,
	"add-exchange":    (*visit).declareExchange,
	"delete-exchange": named((*jobs.Client).DeleteExchange),
	"bind":            binding((*jobs.Client).Bind),
	"unbind":          binding((*jobs.Client).Unbind),
}

var (
	jobPath = regexp.MustCompile(`^jobs/(\d+)(/payload|/result)?$`)

	errNoPage   = fmt.Errorf("%w: there is no such page (an application that serves the dashboard under a prefix needs http.StripPrefix)", jobs.ErrNotFound)
	errMethod   = errors.New("pages answer GET, and actions answer POST")
	errReadOnly = errors.New("you may look at this dashboard, but not change anything")
)

// maxForm fits the largest payload and headers, with every byte escaped.
const maxForm = 3*(jobs.MaxPayload+jobs.MaxHeaders) + 1<<16

func (v *visit) route() (err error) {
	if name, ok := strings.CutPrefix(v.path, "do/"); ok && actions[name] != nil {
		return v.act(name)
	}
	if v.r.Method != http.MethodGet && v.r.Method != http.MethodHead {
		v.w.Header().Set("Allow", "GET, HEAD")
		return errMethod
	}
	if v.params, err = url.ParseQuery(v.r.URL.RawQuery); err != nil {
		return invalid("the address is malformed: %v", err)
	}
	if page := pages[v.path]; page != nil {
		return page(v)
	}
	if match := jobPath.FindStringSubmatch(v.path); match != nil {
		return v.job(v.parseNumber("the job's id", match[1]), strings.TrimPrefix(match[2], "/"))
	}
	return v.asset()
}

func (v *visit) act(name string) error {
	if v.r.Method != http.MethodPost {
		v.w.Header().Set("Allow", "POST")
		return errMethod
	}
	if !v.CanAct {
		return errReadOnly
	}
	form := v.r.WithContext(v.ctx) // a copy, since a handler must leave its request as it is
	form.Body = http.MaxBytesReader(v.w, form.Body, maxForm)
	if err := form.ParseForm(); err != nil {
		return invalid("the form cannot be read: %v", err)
	}
	v.params = form.Form
	done, err := actions[name](v)
	if err == nil {
		redirect(v.w, v.Root()+done.address(name, v.Param("back")))
	}
	return err
}
