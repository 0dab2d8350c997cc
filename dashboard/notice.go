package dashboard

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"strings"

	"github.com/warren-queue/warren/internal/human"
	"github.com/warren-queue/warren/jobs"
)

// outcome is what an action did, and the page to show next if the form names none.
type outcome struct {
	next          string
	changed, left int64
}

// noticeParams carry an outcome to the next page. They hold a name from
// notices and numbers, so a link cannot put its own words on a page.
var noticeParams = []string{"did", "changed", "left"}

var notices = map[string]string{
	"retry":           "Retried {jobs}.",
	"cancel":          "Cancelled {jobs}.",
	"delete":          "Deleted {jobs}.",
	"enqueue":         "Enqueued {jobs}.",
	"publish":         "Published {jobs}.",
	"declare-queue":   "The queue is saved.",
	"pause-queue":     "The queue is paused. Running jobs finish, and no more start.",
	"resume-queue":    "The queue is resumed.",
	"delete-queue":    "The queue is deleted.",
	"pause-schedule":  "The schedule is paused.",
	"resume-schedule": "The schedule is resumed.",
	"remove-schedule": "The schedule is removed.",
	"run-schedule":    "Enqueued {jobs}.",
	"add-exchange":    "The exchange is declared.",
	"delete-exchange": "The exchange is deleted.",
	"bind":            "The queue is bound.",
	"unbind":          "The binding is removed.",
}

func (o outcome) address(action, back string) string {
	page, params := localPage(cmp.Or(back, o.next))
	return address(page, params, []any{"did", action, "changed", o.changed, "left", o.left})
}

// localPage splits the address of one of the dashboard's pages. Any other gives the overview.
func localPage(target string) (string, url.Values) {
	page, query, _ := strings.Cut(strings.TrimPrefix(target, "./"), "?")
	params, err := url.ParseQuery(query)
	if err != nil || pages[page] == nil && !jobPath.MatchString(page) {
		return "", url.Values{}
	}
	return page, params
}

// Notice says what the action that led to this page did.
func (v *visit) Notice() string {
	notice := strings.ReplaceAll(notices[v.Param("did")], "{jobs}", human.Count(v.number("changed"), "job"))
	if left := v.number("left"); notice != "" && left > 0 {
		notice += fmt.Sprintf(" Skipped %s: in another state by now, or with a unique key that is taken.", human.Count(left, "job"))
	}
	return notice
}

// named makes an action of a method that takes only a name.
func named(method func(*jobs.Client, context.Context, string) error) func(*visit) (outcome, error) {
	return func(v *visit) (outcome, error) { return outcome{}, method(v.client, v.ctx, v.Param("name")) }
}

// Back is the page that the request came from, if it says.
func (v *visit) Back() string {
	page, params := localPage(v.Param("back"))
	return address(page, params, nil)
}
