package hubdb

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/sqlite"
)

// Displaced goes by the places of columns. While a table has its triggers, which
// name every column that is not generated, SQLite can only rename those or add more.
func (tx *transaction) Displaced(c engine.Capture) (renames []engine.Rename, err error) {
	s, err := tx.readCaptureState()
	if err != nil {
		return nil, err
	}
	for _, captured := range c.Tables {
		owner := logOwner(captured.Table.ID)
		table, err := s.tableWithTriggers(owner, captured.Table.Name)
		if err != nil {
			return nil, err
		}
		if table == "" {
			continue
		}
		actual, err := tx.conn.DescribeTable(table)
		if err != nil {
			return nil, err
		}
		before, now := s.records[owner].Columns, plainColumns(actual)
		for i, name := range before[:min(len(before), len(now))] {
			holder := slices.IndexFunc(now, func(other string) bool { return sqlite.SameName(other, name) })
			if holder >= 0 && holder != i {
				renames = append(renames, engine.Rename{Table: captured.Table.FullName(), Column: name, To: now[i]})
			}
		}
	}
	return renames, nil
}
