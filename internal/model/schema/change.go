package schema

import (
	"slices"

	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// Row names one row of one table, as a map key.
type Row struct {
	Table txfile.TableID
	Key   value.Key
}

// Row returns the name of the row with that key.
func (t *Table) Row(key []any) Row { return Row{t.ID, t.Identify(t.Key, key)} }

// Before returns the values that the columns had before a change, and whether the change holds them all.
func (t *Table) Before(c txfile.Change, columns []int) ([]any, bool) {
	return t.pick(c, c.Old, columns)
}

// After returns the values that the columns have after a change, and whether the change holds them all.
func (t *Table) After(c txfile.Change, columns []int) ([]any, bool) {
	return t.pick(c, c.New, columns)
}

// pick returns the values of columns from values, which is c.Old or c.New, or else from the change's key.
func (t *Table) pick(c txfile.Change, values []any, columns []int) ([]any, bool) {
	picked := make([]any, len(columns))
	complete := true
	for i, column := range columns {
		at := slices.Index(c.Columns, t.Columns[column].ID)
		if at >= 0 && values != nil {
			picked[i] = values[at]
			continue
		}
		at = slices.Index(t.Key, column)
		if at >= 0 && at < len(c.Key) {
			picked[i] = c.Key[at]
			continue
		}
		complete = false
	}
	return picked, complete
}

// Writes reports whether a change sets any of the columns.
func (t *Table) Writes(c txfile.Change, columns []int) bool {
	if c.Op != txfile.Update {
		return c.Op == txfile.Insert
	}
	for _, column := range columns {
		if slices.Contains(c.Columns, t.Columns[column].ID) {
			return true
		}
	}
	return false
}
