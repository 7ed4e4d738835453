package node

import (
	"slices"

	"github.com/satchel/satchel/txfile"
)

// fillRequired serves a migration that fills a column's NULLs and then requires the column. The hub would
// refuse the NULL that unpacked work wrote before that, so the value which replaced the NULL takes its place.
func (c *catchUp) fillRequired() {
	nulls := map[cell]*any{}
	for _, tx := range c.unpacked {
		var kept []txfile.Change
		for _, change := range tx.changes {
			if rest, left := c.moveIntoNulls(change, nulls); left {
				kept = append(kept, rest)
			}
		}
		tx.changes = kept
	}
}

// moveIntoNulls gives a change's values to the earlier NULLs that they replace, and returns what is left of
// the change, if anything is. nulls points to the NULLs in required columns so far, and is kept up to date.
func (c *catchUp) moveIntoNulls(change txfile.Change, nulls map[cell]*any) (rest txfile.Change, left bool) {
	t := c.node.schema.Table(change.Table)
	if t == nil {
		return change, true
	}
	row := t.Row(change.Key)
	if change.Op != txfile.Update || t.Writes(change, t.Key) { // the key comes to name another row
		for _, column := range t.Columns {
			delete(nulls, cell{row, column.ID})
		}
	}
	moves := func(id txfile.ColumnID) bool { return nulls[cell{row, id}] != nil }
	if slices.ContainsFunc(change.Columns, moves) {
		rest = withoutColumns(change, func(i int) bool { return moves(change.Columns[i]) })
		for i, id := range change.Columns {
			if moves(id) && change.New[i] != nil {
				*nulls[cell{row, id}] = change.New[i]
				delete(nulls, cell{row, id})
			}
		}
		change = rest
		if len(change.Columns) == 0 {
			return change, false
		}
	}
	for i, v := range change.New {
		if at := t.ColumnByID(change.Columns[i]); v == nil && at >= 0 && t.Columns[at].NotNull {
			nulls[cell{row, change.Columns[i]}] = &change.New[i]
		}
	}
	return change, true
}
