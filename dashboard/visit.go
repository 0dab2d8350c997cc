package dashboard

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/warren-queue/warren/internal/human"
	"github.com/warren-queue/warren/jobs"
)

// visit is one request. Templates use its exported names.
type visit struct {
	*handler
	w      http.ResponseWriter
	r      *http.Request
	ctx    context.Context
	path   string // with no leading slash
	params url.Values
	bad    error // the first parameter that could not be read
	now    time.Time
	CanAct bool
}

func newVisit(h *handler, w http.ResponseWriter, r *http.Request, access Access) *visit {
	return &visit{handler: h, w: w, r: r, ctx: r.Context(), path: strings.TrimPrefix(r.URL.Path, "/"), now: time.Now(), CanAct: access == Act}
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", jobs.ErrInvalid, fmt.Sprintf(format, args...))
}

func (v *visit) refuse(format string, args ...any) { v.bad = cmp.Or(v.bad, invalid(format, args...)) }

// Param returns a parameter of the address or the form.
func (v *visit) Param(name string) string { return v.params.Get(name) }

// number reads a parameter that is empty or not negative.
func (v *visit) number(name string) int64 { return v.parseNumber(name, cmp.Or(v.Param(name), "0")) }

func (v *visit) parseNumber(what, text string) int64 {
	n, err := strconv.ParseUint(strings.TrimSpace(text), 10, 63)
	if err != nil {
		v.refuse("%s must be a whole number from 0 up, not %.64q", what, text)
	}
	return int64(n)
}

func (v *visit) integer(name string) int {
	n, err := strconv.Atoi(cmp.Or(strings.TrimSpace(v.Param(name)), "0"))
	if err != nil {
		v.refuse("%s must be a whole number, not %.64q", name, v.Param(name))
	}
	return n
}

func (v *visit) duration(name string) time.Duration {
	d, err := human.ParseDuration(cmp.Or(v.Param(name), "0"))
	if err != nil {
		v.refuse("%s: %v", name, err)
	}
	return d
}

// Root is the way from this page to the dashboard's root, against which every link is resolved.
func (v *visit) Root() string {
	return cmp.Or(strings.Repeat("../", strings.Count(strings.TrimPrefix(v.r.URL.EscapedPath(), "/"), "/")), "./")
}

// With returns this page's address, with the parameters in pairs changed.
func (v *visit) With(pairs ...any) string { return v.To(v.path, pairs...) }

// To is With for another page.
func (v *visit) To(page string, pairs ...any) string {
	params := url.Values{}
	maps.Copy(params, v.params)
	for _, name := range noticeParams {
		params.Del(name)
	}
	return address(page, params, pairs)
}

// link returns a page's address, with parameters given as pairs of name and value.
func link(page string, pairs ...any) string { return address(page, url.Values{}, pairs) }

// address leaves out a parameter whose value is empty, or the number 0.
func address(page string, params url.Values, pairs []any) string {
	for i := 0; i < len(pairs); i += 2 {
		name, value := fmt.Sprint(pairs[i]), pairs[i+1]
		if params.Set(name, fmt.Sprint(value)); value == "" || value == int64(0) {
			params.Del(name)
		}
	}
	return (&url.URL{Path: "./" + page, RawQuery: params.Encode()}).String()
}
