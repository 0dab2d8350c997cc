// Package codec is the default encoding of arguments, results and checkpoints:
// a string or []byte as it is, and anything else as JSON.
package codec

import (
	"bytes"
	"encoding/json"
	"reflect"
	"sync"
)

// Encoder encodes values into shared blocks of memory. The zero Encoder is ready for use.
type Encoder[T any] struct {
	json        *json.Encoder
	block, last []byte
}

// Encode returns the encoding of *value, which stays valid after later calls.
func (e *Encoder[T]) Encode(value *T) ([]byte, error) {
	switch raw := any(value).(type) {
	case *string:
		return []byte(*raw), nil
	case *[]byte:
		return *raw, nil
	}
	if e.json == nil {
		e.json = json.NewEncoder(e)
		e.json.SetEscapeHTML(false)
	}
	err := e.json.Encode(value)
	return e.last, err
}

// Write receives one whole value, and its newline, from the JSON encoder.
func (e *Encoder[T]) Write(text []byte) (int, error) {
	if len(text) > cap(e.block)-len(e.block) {
		e.block = make([]byte, 0, max(len(text), min(4*cap(e.block), 64<<10)))
	}
	start := len(e.block)
	e.block = append(e.block, bytes.TrimSuffix(text, []byte("\n"))...)
	e.last = e.block[start:len(e.block):len(e.block)]
	return len(text), nil
}

// Encode encodes one value.
func Encode[T any](value T) ([]byte, error) { return new(Encoder[T]).Encode(&value) }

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
