package transfer

import (
	"hash/maphash"
	"strings"

	"github.com/warren-queue/warren/internal/sqlstore"
)

// table is one that both stores have, with the columns that they share.
type table struct {
	sqlstore.Table
	// owner is set if the first column names something that a user declared, to the table
	// of those things. The destination keeps any that the source does not have.
	owner *table
}

func newTable(name, columns string) *table {
	return &table{Table: sqlstore.Table{Name: name, Columns: strings.Fields(columns)}}
}

func namedTable(name, columns string, owner *table) *table {
	t := newTable(name, columns)
	if t.owner = owner; owner == nil {
		t.owner = t
	}
	return t
}

var (
	exchanges = namedTable("warren_exchanges", "name type", nil)
	jobs      = newTable("warren_jobs", "id lane priority created_at options payload")
	ready     = newTable("warren_ready", "lane priority position id")
	leases    = newTable("warren_leases", "id lane consumer token at last cancelled")
	done      = newTable("warren_done", "lane id at")
	parked    = newTable("warren_parked", "id lane state at gate turn cause")

	tables = []*table{
		namedTable("warren_queues", "name settings paced_to", nil),
		namedTable("warren_schedules", "name next_at schedule payload", nil),
		exchanges,
		namedTable("warren_bindings", "exchange queue pattern", exchanges),
		newTable("warren_lanes", "id queue kind scheduled blocked ready running done dead cancelled"),
		newTable("warren_consumers", "id beat profile"),
		newTable("warren_history", "queue minute enqueued started done failed waited backlog"),
		jobs, ready, leases, done, parked,
		newTable("warren_marks", "id marks"),
		newTable("warren_gates", "name passed running latest"),
		newTable("warren_unique", "name id"),
		newTable("warren_dependencies", "parent child met"),
		newTable("warren_failures", "seq id attempt at error"),
		newTable("warren_causes", "lane cause jobs"),
		newTable("warren_outputs", "id slot data"),
	}
)

// scan calls each for every row, in the same form whichever store it comes from.
func (t *table) scan(conn sqlstore.Conn, each func(sqlstore.Row)) error {
	last := len(t.Columns) - 1
	endsInBytes := t.Columns[last] == "payload" || t.Columns[last] == "data"
	return conn.Query(`SELECT `+strings.Join(t.Columns, ", ")+` FROM `+t.Name, func(row sqlstore.Row) {
		if endsInBytes {
			if row[last] = row.Bytes(last); len(row.Bytes(last)) == 0 {
				row[last] = []byte{}
			}
		}
		each(row)
	})
}

// digest sums up a table's rows, whatever their order.
type digest struct{ rows, sum uint64 }

var seed = maphash.MakeSeed()

// add counts a row, and returns about how many bytes it has.
func (d *digest) add(row sqlstore.Row) (size int) {
	var hash maphash.Hash
	hash.SetSeed(seed)
	for _, value := range row {
		length := -1 // NULL
		switch value := value.(type) {
		case int64:
			maphash.WriteComparable(&hash, value)
			length = 8
		case string:
			length, _ = hash.WriteString(value)
		case []byte:
			length, _ = hash.Write(value)
		}
		maphash.WriteComparable(&hash, length)
		size += length + 16
	}
	d.rows, d.sum = d.rows+1, d.sum+hash.Sum64()
	return size
}
