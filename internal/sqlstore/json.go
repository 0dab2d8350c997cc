package sqlstore

import (
	"encoding/json"
	"fmt"
	"hash/maphash"
	"sync/atomic"

	"github.com/warren-queue/warren/store"
)

// encode returns the JSON of one of package store's records, all of which can be encoded.
func encode(record any) string {
	text, err := json.Marshal(record)
	if err != nil {
		panic(err)
	}
	return string(text)
}

// decoder reads JSON columns and remembers the first failure, so that a scan need not stop for it.
type decoder struct {
	err  error
	last *decodedOptions
}

func (d *decoder) decode(text string, into any) {
	if text == "" {
		return
	}
	if err := json.Unmarshal([]byte(text), into); err != nil && d.err == nil {
		d.err = fmt.Errorf("the database holds a damaged record: %w", err)
	}
}

func (d *decoder) or(err error) error {
	if err != nil {
		return err
	}
	return d.err
}

type decodedOptions struct {
	text    string
	options store.Options
}

// Jobs that share a key or a policy have equal options, and a keyed job is read
// more than once, so short options are kept decoded: at most a few megabytes.
var (
	recentOptions [4096]atomic.Pointer[decodedOptions]
	optionsSeed   = maphash.MakeSeed()
)

const longestRecentOptions = 256

func (d *decoder) options(text string) *store.Options {
	if text == "" {
		return store.NoOptions
	}
	if d.last != nil && d.last.text == text {
		return &d.last.options
	}
	slot := &recentOptions[maphash.String(optionsSeed, text)%uint64(len(recentOptions))]
	if d.last = slot.Load(); d.last == nil || d.last.text != text {
		d.last = &decodedOptions{text: text}
		if d.decode(text, &d.last.options); d.err == nil && len(text) <= longestRecentOptions {
			slot.Store(d.last)
		}
	}
	return &d.last.options
}
