package sqlite

import (
	"slices"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
)

// Bounds on one statement of many rows. The driver keeps a copy of its values.
const (
	maxInsertValues = 512
	maxInsertBytes  = 64 << 10
)

// InsertAll is Write for inserts into the same columns, several to a statement. values has them row after row.
// No trigger of the table may skip a row.
func (c *Conn) InsertAll(t *schema.Table, columns []int, values []any) error {
	if len(columns) == 0 || len(values)%len(columns) != 0 {
		return wrongCount(t)
	}
	for row := range slices.Chunk(values, len(columns)) {
		if err := checkRowID(t, columns, row); err != nil {
			return err
		}
	}
	c.sqlCache.start('I')
	c.sqlCache.numbers(columns)
	before := c.sqlCache.get(t, func() string { return insertInto(t, columns) })
	return c.InsertValues(before, "", len(columns), values)
}

// InsertValues runs the statement before + "VALUES …" + after, as often as it
// takes for all the values, of which width make a row.
func (c *Conn) InsertValues(before, after string, width int, values []any) error {
	for len(values) > 0 {
		rows := rowsInStatement(width, values)
		c.sqlCache.start('V')
		c.sqlCache.texts([]string{before, after})
		c.sqlCache.numbers([]int{width, rows})
		sql := c.sqlCache.get(nil, func() string {
			return before + " VALUES " + repeatList("("+repeatList("?", width)+")", rows) + after
		})
		var err error
		if rows == 1 {
			_, err = c.Exec(sql, values[:width]...)
		} else {
			err = c.Query(sql, nil, values[:rows*width]...) // as a query, the driver binds all in one call
		}
		if err != nil {
			return c.refusalIfCompiles(sql, err)
		}
		values = values[rows*width:]
	}
	return nil
}

// rowsInStatement returns how many of the first rows go into one statement. It is a power of two, so that a few
// statements serve for any number of rows.
func rowsInStatement(width int, values []any) int {
	most := min(len(values), maxInsertValues)
	size := value.Size(values[:width])
	rows := 1
	for 2*rows*width <= most {
		size += value.Size(values[rows*width : 2*rows*width])
		if size >= maxInsertBytes {
			break
		}
		rows *= 2
	}
	return rows
}
