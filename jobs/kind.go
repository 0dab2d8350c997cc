package jobs

import (
	"cmp"
	"fmt"

	"github.com/warren-queue/warren/internal/codec"
)

// Kind is a named type of job, whose arguments are a T.
type Kind[T any] struct {
	name     string
	defaults settings
	policy   Policy
	codec    Codec[T] // nil for the default
}

// Codec turns a kind's arguments into a payload and back.
type Codec[T any] interface {
	Encode(args T) ([]byte, error)
	Decode(payload []byte) (T, error)
}

// Define declares a kind. A string or []byte argument is stored as it is, and anything else as JSON.
//
// The options are defaults for each enqueue, except that Attempts, Backoff,
// MaxBackoff and Timeout are not stored with the job: the worker that handles
// the kind applies them wherever job and queue are silent. A bad name or
// option is reported by the first call that uses the kind.
func Define[T any](name string, defaults ...Option) Kind[T] {
	k := Kind[T]{name: name, defaults: settings{}.with(defaults)}
	k.policy, k.defaults.stored.Policy = k.defaults.stored.Policy, Policy{}
	return k
}

// WithCodec returns the kind with its own encoding.
func (k Kind[T]) WithCodec(codec Codec[T]) Kind[T] {
	k.codec = codec
	return k
}

// Name returns the kind's name.
func (k Kind[T]) Name() string { return k.name }

// Queue returns the queue that the kind uses by default.
func (k Kind[T]) Queue() string { return cmp.Or(k.defaults.queue, k.name) }

// Policy returns the attempts, backoff and timeout given to Define, or the first bad option.
func (k Kind[T]) Policy() (Policy, error) { return k.policy, k.defaults.err }

// Encode returns the payload that a job with these arguments has.
func (k Kind[T]) Encode(args T) ([]byte, error) { return k.encode(&args) }

// Decode returns the arguments in a payload.
func (k Kind[T]) Decode(payload []byte) (args T, err error) {
	if k.codec != nil {
		args, err = k.codec.Decode(payload)
	} else {
		err = codec.Decode(payload, &args)
	}
	if err != nil {
		return args, fmt.Errorf("decode the payload of a %q job: %w", k.name, err)
	}
	return args, nil
}

func (k Kind[T]) encode(args *T) ([]byte, error) {
	if k.codec == nil {
		return codec.Encode(args, "payload", MaxPayload)
	}
	payload, err := k.codec.Encode(*args)
	if err != nil {
		return nil, fmt.Errorf("%w: encode the payload: %w", ErrInvalid, err)
	}
	return codec.Copy(payload, "payload", MaxPayload)
}
