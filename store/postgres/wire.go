package postgres

import (
	"bytes"
	"database/sql/driver"
	"encoding/binary"
	"fmt"
	"math"

	"github.com/warren-queue/warren/internal/sqlstore"
)

// Warren sends and reads few types, and writing their binary form directly
// takes a fraction of the time of pgx's general conversions.

var (
	bigEndian = binary.BigEndian
	allBinary = []int16{1}
)

// appendValue appends the binary form of an argument that is not nil.
func appendValue(buf []byte, arg any) []byte {
	switch value := arg.(type) {
	case int64:
		return bigEndian.AppendUint64(buf, uint64(value))
	case string:
		return append(buf, value...)
	case []byte:
		return append(buf, value...)
	case sqlstore.IDs:
		buf = appendArrayHeader(buf, bigint, len(value))
		for _, id := range value {
			buf = bigEndian.AppendUint64(bigEndian.AppendUint32(buf, 8), uint64(id))
		}
	case addresses:
		buf = appendArrayHeader(buf, tid, len(value))
		for _, address := range value {
			buf = bigEndian.AppendUint16(bigEndian.AppendUint32(bigEndian.AppendUint32(buf, 6), uint32(address>>16)), uint16(address))
		}
	case sqlstore.Names:
		buf = appendArrayHeader(buf, text, len(value))
		for _, name := range value {
			buf = append(bigEndian.AppendUint32(buf, uint32(len(name))), name...)
		}
	case column:
		buf = appendArrayHeader(buf, value.kind, (len(value.values)+value.stride-1)/value.stride)
		for i := 0; i < len(value.values); i += value.stride {
			buf = appendElement(buf, value.values[i])
		}
	default:
		panic(fmt.Sprintf("postgres: an argument of type %T", arg))
	}
	return buf
}

func appendArrayHeader(buf []byte, of kind, length int) []byte {
	const dimensions, mayHaveNulls, firstIndex = 1, 1, 1
	for _, word := range [...]uint32{dimensions, mayHaveNulls, of.oid, uint32(length), firstIndex} {
		buf = bigEndian.AppendUint32(buf, word)
	}
	return buf
}

func appendElement(buf []byte, element any) []byte {
	const null = math.MaxUint32
	buf = bigEndian.AppendUint32(buf, null)
	if start := len(buf); element != nil {
		buf = appendValue(buf, element)
		bigEndian.PutUint32(buf[start-4:], uint32(len(buf)-start))
	}
	return buf
}

// decodeValue reads a bigint, an integer, a row's address, bytes or text.
func decodeValue(oid uint32, data []byte) driver.Value {
	switch {
	case data == nil:
		return nil
	case oid == bigint.oid:
		return int64(bigEndian.Uint64(data))
	case oid == integer.oid:
		return int64(int32(bigEndian.Uint32(data)))
	case oid == tid.oid:
		return int64(bigEndian.Uint32(data))<<16 | int64(bigEndian.Uint16(data[4:]))
	case oid == bytea.oid:
		return bytes.Clone(data)
	}
	return string(data)
}
