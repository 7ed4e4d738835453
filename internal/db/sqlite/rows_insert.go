package sqlite

import (
	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/value"
)

// Bounds on one statement of many rows. The driver keeps a copy of its values.
const (
	maxInsertValues = 512
	maxInsertBytes  = 64 << 10
)

// InsertAll is Write for inserts of one shape, several to a statement. No trigger
// of the table may skip a row.
func (c *Conn) InsertAll(writes []engine.Write) error {
	first := &writes[0]
	values := make([]any, 0, len(writes)*len(first.Columns))
	for i := range writes {
		if err := checkWrite(&writes[i]); err != nil {
			return err
		}
		values = append(values, writes[i].Values...)
	}
	c.sqlCache.start('I')
	c.sqlCache.numbers(first.Columns)
	before := c.sqlCache.get(first.Table, func() string { return insertInto(first.Table, first.Columns) })
	return c.InsertValues(before, "", len(first.Columns), values)
}

// InsertValues runs the statement before + "VALUES …" + after, as often as it
// takes for all the values, of which width make a row.
func (c *Conn) InsertValues(before, after string, width int, values []any) error {
	for len(values) > 0 {
		// A few sizes of statement serve for any number of rows.
		rows := 1
		most := min(len(values), maxInsertValues)
		for next := 2 * width; next <= most && value.Size(values[:next]) < maxInsertBytes; next *= 2 {
			rows *= 2
		}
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
