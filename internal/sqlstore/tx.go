package sqlstore

import (
	"fmt"
	"math/rand/v2"

	"github.com/warren-queue/warren/store"
)

// Format is the version of the schema that this code reads and writes.
const Format = 1

// Tx implements the methods of store.Tx that both databases share. A store
// embeds it, adds the rest, and calls Flush before it commits.
type Tx struct {
	conn     Conn
	dialect  *Dialect
	now      store.Time
	revision int64
	counts   groups[int64, store.Counts] // changes not yet written, by lane
	causes   groups[laneCause, int64]
}

// NewTx wraps a transaction that began at now, with the given revision.
func NewTx(conn Conn, dialect *Dialect, now store.Time, revision int64) Tx {
	return Tx{conn: conn, dialect: dialect, now: now, revision: revision}
}

// ReadRevision returns the current revision, and refuses a format that is too new.
func ReadRevision(conn Conn) (int64, error) {
	var format, revision int64
	err := conn.Query(`SELECT format, revision FROM warren_meta`, func(row Row) {
		format, revision = row.Int(0), row.Int(1)
	})
	if err != nil {
		return 0, err
	}
	return revision, CheckFormat(format)
}

// CheckFormat refuses a format that this code does not know.
func CheckFormat(format int64) error {
	if format > Format {
		return fmt.Errorf("%w (its format is %d, and this program knows %d)", store.ErrNewerFormat, format, Format)
	}
	return nil
}

// Now implements store.Reader.
func (t *Tx) Now() store.Time { return t.now }

// Revision implements store.Reader.
func (t *Tx) Revision() int64 { return t.revision }

// Revise implements store.Tx. Revisions are random so that one that was rolled
// back cannot be mistaken for a later one.
func (t *Tx) Revise() error {
	t.revision = rand.Int64()
	return t.conn.Exec(`UPDATE warren_meta SET revision = ?`, t.revision)
}

// groups is a map that keeps its order and is cheap when, as usual, it has one key.
type groups[K comparable, V any] struct {
	keys   []K
	values []V
	index  map[K]int
}

// get returns the zero value for a key that is not there.
func (g *groups[K, V]) get(key K) (value V) {
	if i, ok := g.index[key]; ok || len(g.keys) == 1 && g.keys[0] == key {
		return g.values[i]
	}
	return value
}

func (g *groups[K, V]) at(key K) *V {
	n := len(g.keys)
	if n > 0 && g.keys[n-1] == key {
		return &g.values[n-1]
	}
	if i, ok := g.index[key]; ok {
		return &g.values[i]
	}
	if n == 1 {
		g.index = map[K]int{g.keys[0]: 0}
	}
	if n > 0 {
		g.index[key] = n
	}
	var zero V
	g.keys, g.values = append(g.keys, key), append(g.values, zero)
	return &g.values[n]
}
