package sqlite

import (
	"fmt"
	"strings"
)

// Rebuild drops one of Satchel's own tables, runs create, and puts the rows back by the names
// of their columns. It copies them, because a rename would rewrite the triggers that name the table.
func (c *Conn) Rebuild(table string, create func() error) error {
	t, err := c.DescribeTable(table)
	if err != nil {
		return err
	}
	if t == nil {
		return fmt.Errorf("the table %s is gone; restore the database from a backup", table)
	}
	var names []string
	for _, column := range t.Columns {
		names = append(names, Quote(column.Name))
	}
	moveAside := fmt.Sprintf("CREATE TABLE satchel_rebuilt AS SELECT * FROM %s; DROP TABLE %[1]s", table)
	if err := c.Script(moveAside); err != nil {
		return err
	}
	if err := create(); err != nil {
		return err
	}
	return c.Script(fmt.Sprintf("INSERT INTO %s (%s) SELECT * FROM satchel_rebuilt; DROP TABLE satchel_rebuilt",
		table, strings.Join(names, ", ")))
}
