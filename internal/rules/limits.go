package rules

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/warren-queue/warren/store"
)

// The limits on input. Sizes are in bytes.
const (
	MaxPayload  = 16 << 20
	MaxOutput   = 1 << 20
	MaxHeaders  = 64 << 10
	MaxName     = 255
	MaxError    = 8 << 10
	MaxPriority = math.MaxInt16
	MaxParents  = 250_000
	MaxBindings = 10_000 // of one exchange
	MaxPrefetch = 65_535
	MaxCatchUp  = 1_000
)

// ErrInvalid marks input that is refused.
var ErrInvalid = errors.New("invalid input")

type invalidError string

func (e invalidError) Error() string      { return string(e) }
func (invalidError) Is(target error) bool { return target == ErrInvalid }

// Invalid returns an error that matches ErrInvalid.
func Invalid(format string, args ...any) error { return invalidError(fmt.Sprintf(format, args...)) }

// CheckName checks text that may not be empty; what says what it names.
func CheckName(what, name string) error {
	if name == "" {
		return Invalid("the %s is empty", what)
	}
	return CheckKey(what, name)
}

// CheckKey checks text that may be empty.
func CheckKey(what, key string) error {
	if err := CheckSize(what, len(key), MaxName); err != nil {
		return err
	}
	return checkText(what, key)
}

func checkText(what, text string) error {
	if !utf8.ValidString(text) || strings.IndexByte(text, 0) >= 0 {
		return Invalid("the %s %.64q must be UTF-8 text with no NUL", what, text)
	}
	return nil
}

// CheckSize checks a size in bytes against a limit.
func CheckSize(what string, size, limit int) error {
	if size > limit {
		return Invalid("the %s is %d bytes, over the limit of %d", what, size, limit)
	}
	return nil
}

// NotNegative checks a setting for which zero means the default.
func NotNegative[T int | int64 | time.Duration](what string, value T) error {
	if value < 0 {
		return Invalid("%s is %v, and cannot be negative", what, value)
	}
	return nil
}

// CheckPolicy checks a policy.
func CheckPolicy(p store.Policy) error {
	return errors.Join(NotNegative("attempts", p.Attempts), NotNegative("backoff", p.Backoff),
		NotNegative("the longest backoff", p.MaxBackoff), NotNegative("timeout", p.Timeout))
}

// CheckPriority checks a priority.
func CheckPriority(priority int) error {
	if priority < -MaxPriority || priority > MaxPriority {
		return Invalid("the priority %d is outside -%d to %d", priority, MaxPriority, MaxPriority)
	}
	return nil
}

// CheckTime checks that a time can be stored and printed.
func CheckTime(what string, t time.Time) error {
	if year := t.UTC().Year(); year < 1 || year > 9999 {
		return Invalid("the %s is in the year %d, outside 1 to 9999", what, year)
	}
	return nil
}

// CheckOptions checks a job's options.
func CheckOptions(o *store.Options) error {
	size := 0
	for name, value := range o.Headers {
		size += len(name) + len(value)
		if err := errors.Join(CheckSize("set of headers", size, MaxHeaders), CheckName("header name", name), checkText("header value", value)); err != nil {
			return err
		}
	}
	return errors.Join(CheckPolicy(o.Policy), CheckKey("routing key", o.RoutingKey),
		CheckKey("unique key", o.UniqueKey), CheckKey("order key", o.OrderKey), CheckKey("limit key", o.LimitKey))
}

// CheckQueue checks a queue's settings.
func CheckQueue(s store.QueueSettings) error {
	if s.Rate > 0 && s.RatePeriod <= 0 {
		return Invalid("a rate needs a period above zero, not %v", s.RatePeriod)
	}
	return errors.Join(CheckPolicy(s.Policy), NotNegative("retention", s.Retention), NotNegative("retention of dead jobs", s.DeadRetention),
		NotNegative("time-to-live", s.TTL), NotNegative("maximum length", s.MaxLength), NotNegative("concurrency", s.Concurrency),
		NotNegative("concurrency per key", s.KeyConcurrency), NotNegative("rate", s.Rate), CheckKey("dead-letter exchange", s.DeadLetterExchange))
}
