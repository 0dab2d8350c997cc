package dashboard

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/warren-queue/warren/jobs"
)

//go:embed templates static
var files embed.FS

// templates has a template for each page, by its file's name.
var templates = sync.OnceValue(func() map[string]*template.Template {
	shared := template.Must(template.New("layout.html").Funcs(formats).ParseFS(files, "templates/shared/*.html"))
	names, _ := fs.Glob(files, "templates/*.html") // the pattern is well formed
	all := map[string]*template.Template{}
	for _, name := range names {
		all[strings.TrimPrefix(name, "templates/")] = template.Must(template.Must(shared.Clone()).ParseFS(files, name))
	}
	return all
})

// view is a page to show.
type view struct {
	*visit
	template string
	status   int
	Title    string
	Section  string // the entry of the menu that it belongs to
	Live     bool   // whether the browser keeps fetching it
	Data     any
}

func (v *visit) show(page view) error {
	page.visit = v
	var html bytes.Buffer
	if err := templates()[page.template].Execute(&html, page); err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(max(page.status, http.StatusOK))
	_, _ = html.WriteTo(v.w) // nobody is left to tell
	return nil
}

var statuses = []struct {
	cause error
	code  int
}{
	{jobs.ErrInvalid, http.StatusBadRequest},
	{errReadOnly, http.StatusForbidden},
	{jobs.ErrNotFound, http.StatusNotFound},
	{errMethod, http.StatusMethodNotAllowed},
	{jobs.ErrConflict, http.StatusConflict},
	{jobs.ErrQueueFull, http.StatusConflict},
	{jobs.ErrUnroutable, http.StatusConflict},
	{jobs.ErrBusy, http.StatusServiceUnavailable},
}

func (v *visit) fail(err error) {
	code, message := http.StatusInternalServerError, "The database could not answer. The server's log has the cause."
	for _, status := range statuses {
		if errors.Is(err, status.cause) {
			code, message = status.code, err.Error()
			break
		}
	}
	if errors.Is(err, jobs.ErrOutcomeUnknown) {
		message = "The change may or may not have been stored. Look before you try again."
	}
	if code == http.StatusInternalServerError && v.ctx.Err() == nil {
		v.config.Logger.Error("the dashboard could not answer", "page", v.path, "error", err)
	}
	v.params = nil
	if v.show(view{template: "error.html", status: code, Title: http.StatusText(code), Data: message}) != nil {
		http.Error(v.w, message, code)
	}
}

func (v *visit) asset() error {
	content, err := files.ReadFile(v.path)
	if err != nil || !strings.HasPrefix(v.path, "static/") {
		return errNoPage
	}
	v.w.Header().Set("Cache-Control", "private, no-cache")
	v.w.Header().Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(content)))
	http.ServeContent(v.w, v.r, v.path, time.Time{}, bytes.NewReader(content))
	return nil
}
