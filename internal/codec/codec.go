// Package codec is the default encoding of arguments, results and checkpoints:
// a string or []byte as it is, and anything else as JSON.
package codec

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"sync"

	"github.com/warren-queue/warren/internal/rules"
)

// Encode returns the encoding of *value, which is the thing named by what and may take limit bytes.
func Encode[T any](value *T, what string, limit int) ([]byte, error) {
	switch raw := any(value).(type) {
	case *string:
		return Copy(*raw, what, limit)
	case *[]byte:
		return Copy(*raw, what, limit)
	}
	w := jsonWriters.Get().(*jsonWriter)
	err := w.encoder.Encode(value)
	data := w.data
	w.data = nil
	switch jsonWriters.Put(w); {
	case err != nil:
		return nil, fmt.Errorf("%w: encode the %s: %w", rules.ErrInvalid, what, err)
	case tooDeep(data):
		return nil, rules.Invalid("the %s is nested more than %d deep", what, maxDepth)
	}
	return data, rules.CheckSize(what, len(data), limit)
}

// Copy is Encode for what is encoded already. A write can outlast its caller, so it must not share the caller's buffer.
func Copy[T string | []byte](raw T, what string, limit int) ([]byte, error) {
	if err := rules.CheckSize(what, len(raw), limit); err != nil {
		return nil, err
	}
	return append([]byte{}, raw...), nil
}

// maxDepth is the deepest value that package json decodes. It encodes deeper ones.
const maxDepth = 10_000

func tooDeep(data []byte) bool {
	return len(data) > 2*maxDepth && bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{")) > maxDepth && !json.Valid(data)
}

// jsonWriter is json.Marshal without the escaping of <, > and &, which would hide them from a search.
type jsonWriter struct {
	encoder *json.Encoder
	data    []byte
}

var jsonWriters = sync.Pool{New: func() any {
	w := &jsonWriter{}
	w.encoder = json.NewEncoder(w)
	w.encoder.SetEscapeHTML(false)
	return w
}}

// Write receives one whole value, and a newline.
func (w *jsonWriter) Write(text []byte) (int, error) {
	w.data = append(w.data, bytes.TrimSuffix(text, []byte("\n"))...)
	return len(text), nil
}

// Decode decodes into *value. A number in an interface becomes a json.Number, which keeps every digit.
func Decode[T any](data []byte, value *T) error {
	switch raw := any(value).(type) {
	case *string:
		*raw = string(data)
		return nil
	case *[]byte:
		*raw = data
		return nil
	}
	if !hasInterface(reflect.TypeFor[T]()) || !json.Valid(data) {
		return json.Unmarshal(data, value)
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return decoder.Decode(value)
}

var interfaceTypes sync.Map // reflect.Type to bool

// hasInterface spares other types the slower json.Decoder.
func hasInterface(t reflect.Type) bool {
	known, ok := interfaceTypes.Load(t)
	if !ok {
		known = reaches(t, map[reflect.Type]bool{})
		interfaceTypes.Store(t, known)
	}
	return known == true
}

func reaches(t reflect.Type, seen map[reflect.Type]bool) bool {
	if seen[t] {
		return false
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return reaches(t.Elem(), seen)
	case reflect.Struct:
		for field := range t.Fields() {
			if reaches(field.Type, seen) {
				return true
			}
		}
	}
	return t.Kind() == reflect.Interface
}
