package dashboard_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/warren-queue/warren/internal/testdb"
	"github.com/warren-queue/warren/jobs"
)

// tab is a browser's tab on a dashboard that is mounted under a prefix.
type tab struct {
	fixture
	ctx  context.Context
	root string
}

func startChromium(t *testing.T) context.Context {
	path, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") != "" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip("the browser tests need chromium on PATH")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WSURLReadTimeout(time.Minute),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	if err := chromedp.Do(ctx); err != nil {
		t.Fatal(err)
	}
	return ctx
}

func TestInABrowser(t *testing.T) {
	browser := startChromium(t)
	inTab := func(f fixture, test func(tab)) {
		server := httptest.NewServer(http.StripPrefix("/admin", f.pages))
		defer server.Close()
		b := tab{f, browser, server.URL + "/admin/"}
		defer b.do(chromedp.Navigate("about:blank"))
		b.do(chromedp.EmulateViewport(1280, 600))
		test(b)
	}
	for name, test := range map[string]func(tab){"find a failed job": findFailedJob, "retry a group": retryGroup, "pause a queue": pauseQueue} {
		t.Run(name, func(t *testing.T) { each(t, func(f fixture) { inTab(f, test) }) })
	}
	// These test the script and the layout, in which the store has no part.
	for name, test := range map[string]func(tab){"correct a form": correctForm, "update live": updateLive, "fit a phone": fitPhone} {
		t.Run(name, func(t *testing.T) { inTab(newFixture(t, testdb.SQLite(t)), test) })
	}
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	b.must(chromedp.Do(b.ctx, steps...))
}

func (b tab) open(page string) { b.Helper(); b.do(chromedp.Navigate(b.root + page)) }

func (b tab) eval(script string) string {
	b.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+script+")"))
	b.must(err)
	return result
}

// until waits for a condition, across page loads.
func (b tab) until(condition string) {
	b.Helper()
	testdb.Eventually(b, condition, func() bool {
		met, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool](`document.readyState === "complete" && Boolean(`+condition+`)`)) // it fails while a page loads
		return met
	})
}

func (b tab) sees(text string) {
	b.Helper()
	b.until(fmt.Sprintf("document.body.innerText.includes(%q)", text))
}

// press works a link or button by keyboard.
func (b tab) press(text string) {
	b.Helper()
	b.eval(fmt.Sprintf(`[...document.querySelectorAll("a, button")].find(e => e.innerText.trim() === %q).focus()`, text))
	b.do(chromedp.KeyEvent(kb.Enter))
}

func findFailedJob(b tab) {
	b.kill("mail", "disk full", `<img src=x onerror="document.title='run'"> mailbox 9007199254740993 is full`)
	b.open("")
	b.press("Jobs")
	b.sees("disk full")
	b.do(chromedp.KeyEvent("/" + kb.Backspace + "mailbox" + kb.Enter)) // chromedp types the slash although its keydown is cancelled
	b.until(`location.search.includes("q=mailbox") && document.querySelectorAll("tbody tr").length === 1`)
	b.press("2")
	b.sees("Jobs that died the same way")
	if got := b.eval(`document.querySelector("pre.error").innerText`); got != b.job(2).LastError() || b.eval("document.title") != "Job 2 · Warren" {
		b.Errorf("the page shows the error as %q", got)
	}
}

func retryGroup(b tab) {
	b.kill("mail", "timeout after 30s", "timeout after 31s", "disk full")
	b.open("dead")
	b.press("Retry this group")
	b.sees("Retry 2 jobs?")
	b.do(chromedp.Click("#confirm"))
	b.sees("Retried 2 jobs.")
	if ready, dead := b.count("mail", jobs.Ready), b.count("mail", jobs.Dead); ready != 2 || dead != 1 {
		b.Errorf("%d jobs are ready and %d dead, want 2 and 1", ready, dead)
	}
	if got := b.eval("location.href"); got != b.root+"dead" {
		b.Errorf("the tab is at %s", got)
	}

	b.open("jobs?state=ready")
	b.do(chromedp.Click("#tick-all"))
	b.press("Cancel")
	b.sees("Cancel 2 jobs?")
}

func pauseQueue(b tab) {
	b.enqueue("mail", "")
	b.open("")
	b.press("Pause")
	if b.sees("The queue is paused"); !b.queue("mail").Paused {
		b.Error("the queue is not paused")
	}
	b.press("Resume")
	if b.sees("The queue is resumed"); b.queue("mail").Paused {
		b.Error("the queue is still paused")
	}
}

func correctForm(b tab) {
	b.open("enqueue?queue=mail")
	b.do(chromedp.SendKeys("[name=payload]", "typed with care"), chromedp.SendKeys("[name=delay]", "90"+kb.Enter))
	b.sees("is not a duration")
	b.do(chromedp.KeyEvent("s" + kb.Enter))
	b.sees("Enqueued 1 job")
	if job := b.job(1); string(job.Payload) != "typed with care" || job.State != jobs.Scheduled {
		b.Errorf("stored %+v", job)
	}
}

func updateLive(b tab) {
	b.kill("mail", slices.Concat([]string{"first", "first"}, strings.Fields("a b c d e f g h i j k l m n o p q r s t"), []string{"rising"})...)
	b.open("dead")
	const row = `[...document.querySelectorAll("tbody tr")].find(row => row.innerText.includes("rising"))`
	b.eval(row + `.querySelector(".button").focus(), getSelection().selectAllChildren(` + row + `.querySelector("code")), scrollTo(0, 40),
		document.documentElement.style.overflowAnchor = "none"`) // or the browser would follow a row that moves
	const held = `[scrollY, getSelection(), document.activeElement === ` + row + `.querySelector(".button")]`
	if got := b.eval(held); got != "40,rising,true" {
		b.Fatalf("before the update, scroll, selection and focus are %s", got)
	}
	b.kill("mail", "rising", "rising", "new") // which moves the row to the top
	b.sees("26 jobs")
	if got := b.eval(held); got != "40,rising,true" {
		b.Errorf("after the update, scroll, selection and focus are %s", got)
	}
	if got := b.eval(`[...document.querySelectorAll("tbody tr")].map(row => row.cells[1].innerText).join("")`); got != "32"+strings.Repeat("1", 21) {
		b.Errorf("the groups have the sizes %s", got)
	}
}

func fitPhone(b tab) {
	long := strings.Repeat("W", 200)
	b.populate(long, long)
	b.do(chromedp.EmulateViewport(360, 700))
	for _, page := range []string{"", "queue?name=waiting" + long, "jobs", "jobs/3", "dead", "workers", "schedules", "exchanges"} {
		if b.open(page); b.eval("document.documentElement.scrollWidth <= innerWidth") != "true" {
			b.Errorf("the page %.20q scrolls sideways", page)
		}
	}
}
