package transfer

import (
	"maps"
	"reflect"
	"slices"
	"testing"

	"github.com/warren-queue/warren/internal/address"
	"github.com/warren-queue/warren/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func TestEveryColumnOfBothSchemasIsCopiedOrLocal(t *testing.T) {
	testdb.Each(t, func(t *testing.T, at string) {
		query := `SELECT t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table' AND t.name LIKE 'warren%' ORDER BY c.cid`
		local := []string{"warren_meta"}
		if address.IsPostgres(at) {
			query = `SELECT table_name::text, column_name::text FROM information_schema.columns
				WHERE table_schema = current_schema() AND column_name <> 'acked' ORDER BY ordinal_position`
			local = append(local, "warren_job_states", "warren_inbox", "warren_floors", "warren_presence")
		}
		rows, err := testdb.Open(t, at).SQL().Query(query)
		check(t, err)
		stored, copied := map[string][]string{}, map[string][]string{}
		for rows.Next() {
			var table, column string
			check(t, rows.Scan(&table, &column))
			stored[table] = append(stored[table], column)
		}
		check(t, rows.Err())
		maps.DeleteFunc(stored, func(table string, _ []string) bool { return slices.Contains(local, table) })
		for _, table := range tables {
			copied[table.Name] = table.Columns
		}
		if !reflect.DeepEqual(stored, copied) {
			t.Errorf("the schema has\n%v\nand a copy takes\n%v", stored, copied)
		}
	})
}
