package sqlstore

import "database/sql"

// EachRow calls each for every row from database/sql, and closes rows.
func EachRow(rows *sql.Rows, each func(Row)) error {
	defer func() { _ = rows.Close() }() // rows.Err reports what matters
	columns, err := rows.Columns()
	if err != nil {
		return err
	}
	row, targets := make(Row, len(columns)), make([]any, len(columns))
	for i := range row {
		targets[i] = (*any)(&row[i])
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		each(row)
	}
	return rows.Err()
}
