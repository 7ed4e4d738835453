package node

import (
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// cell is one column of a row.
type cell struct {
	row    schema.Row
	column txfile.ColumnID
}

// tableColumn is one column of a table.
type tableColumn struct {
	table txfile.TableID
	id    txfile.ColumnID
}

// columnIndexes returns the indexes of the columns with these ids, and -1 for an id that t lacks.
func columnIndexes(t *schema.Table, ids []txfile.ColumnID) []int {
	columns := make([]int, len(ids))
	for i, id := range ids {
		columns[i] = t.ColumnByID(id)
	}
	return columns
}

// withoutColumns returns a change less the columns that omit picks, by their places in the change.
func withoutColumns(c txfile.Change, omit func(i int) bool) txfile.Change {
	kept := c
	kept.Columns, kept.Old, kept.New = nil, nil, nil
	for i, id := range c.Columns {
		if omit(i) {
			continue
		}
		kept.Columns = append(kept.Columns, id)
		if c.Old != nil {
			kept.Old = append(kept.Old, c.Old[i])
		}
		if c.New != nil {
			kept.New = append(kept.New, c.New[i])
		}
	}
	return kept
}

// addToUpdate adds a column to an Update, with its old and new values.
func addToUpdate(update *txfile.Change, id txfile.ColumnID, old, v any) {
	update.Columns = append(update.Columns, id)
	update.Old = append(update.Old, old)
	update.New = append(update.New, v)
}

// isUnknown reports whether an old value is only a checksum, as in a change that capture missed.
func isUnknown(v any) bool {
	_, unknown := protocol.UnknownSum(v)
	return unknown
}

// isMigrated reports whether a change is the report that starts the work after a migration.
func isMigrated(c txfile.Change) bool {
	if c.Op != txfile.Report {
		return false
	}
	report, err := protocol.ReadReport(c)
	return err == nil && report.Migrated()
}
