package node

import (
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/model/merge"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// A migration may write rows as well, at each site that runs it. The hub's run is the one that
// counts. A cycle that brings a schema has only what the hub itself wrote since the cycle before,
// so a change of the node's that such a cycle makes too is a duplicate, and is taken for the migration's.
// A refresh that brings a schema has everybody's work too, so there a duplicate must be beyond doubt.

// dropDuplicates takes the duplicates from the unpacked work. A row that is unsent may only have left
// the subset, so its delete still goes to the hub, apart from the application's work.
func (c *catchUp) dropDuplicates() error {
	var unsentDeletes []txfile.Change
	for _, tx := range c.unpacked {
		var kept []txfile.Change
		for _, change := range tx.changes {
			if c.hub.takeUnsent(change) {
				if change.Op == txfile.Delete {
					unsentDeletes = append(unsentDeletes, change)
				}
				continue
			}
			if rest, left := c.hub.withoutDuplicate(change); left {
				kept = append(kept, rest)
			}
		}
		tx.changes = kept
	}
	for _, tx := range c.unpacked {
		c.hub.markDoubtfulSums(tx.changes)
	}
	if unsentDeletes == nil {
		return nil
	}
	report := protocol.Report{Unlogged: &protocol.Unlogged{Migrated: true}}
	return c.addTx(append([]txfile.Change{report.Change()}, unsentDeletes...))
}

// takeUnsent reports whether a change deletes an unsent row, or updates it before that. Each row is deleted once.
func (m *hubMigration) takeUnsent(c txfile.Change) bool {
	t := m.schema.Table(c.Table)
	if t == nil || c.Op == txfile.Insert || !m.journaled || !m.unsent[t.Row(c.Key)] {
		return false
	}
	if c.Op == txfile.Delete {
		delete(m.unsent, t.Row(c.Key))
	}
	return true
}

// withoutDuplicate returns what is left of a change without what the hub wrote too, if anything is.
// No write of the hub's counts twice.
func (m *hubMigration) withoutDuplicate(c txfile.Change) (rest txfile.Change, left bool) {
	t := m.schema.Table(c.Table)
	if t == nil {
		return c, true
	}
	now := m.withNewKeys(m.schema.InForms(c))
	row := t.Row(now.Key)
	switch c.Op {
	case txfile.Insert:
		isDuplicate := m.takeDuplicateRow(t, c.Key, now)
		return c, !isDuplicate
	case txfile.Delete:
		gone := m.gone[row]
		delete(m.gone, row)
		return c, !gone
	}
	if m.gone[row] { // both sites went on to delete the row
		return c, false
	}
	rest = withoutColumns(c, func(i int) bool { return m.takeDuplicateValue(cell{row, c.Columns[i]}, now.New[i]) })
	return rest, len(rest.Columns) > 0
}

// takeDuplicateValue reports whether the hub's migration wrote that value too.
func (m *hubMigration) takeDuplicateValue(at cell, v any) bool {
	theirs, written := m.values[at]
	delete(m.values, at)
	if !written || !m.journaled && isNumber(v) {
		return false
	}
	if !value.Same(theirs, v) {
		m.doubtful[at] = true
		return false
	}
	m.duplicated[tableColumn{at.row.Table, at.column}] = true
	if m.hasRefresh && isNumber(v) { // two sales from one stock leave equal numbers too
		m.doubtful[at] = true
		return false
	}
	return true
}

// markDoubtfulSums keeps the hub from adding, to a sum that its own migration has rewritten, what may be
// the node's run of the same migration. Without its old value, such an update is left to a person.
func (m *hubMigration) markDoubtfulSums(changes []txfile.Change) {
	for _, c := range changes {
		t := m.schema.Table(c.Table)
		if t == nil || c.Op != txfile.Update {
			continue
		}
		for i, id := range c.Columns {
			if !m.doubtful[cell{t.Row(c.Key), id}] || !m.duplicated[tableColumn{t.ID, id}] {
				continue
			}
			if sum := &t.Columns[t.ColumnByID(id)]; sum.Merge == merge.Add {
				c.Old[i] = protocol.UnknownValue(protocol.Checksum(sum, c.Old[i]))
			}
		}
	}
}

func isNumber(v any) bool {
	switch v.(type) {
	case int64, float64:
		return true
	}
	return false
}

// takeDuplicateRow looks for a new row of the hub's with the values of an insert. That row's key may be
// another, if the database chose it. key is the insert's key as the node wrote it.
func (m *hubMigration) takeDuplicateRow(t *schema.Table, key []any, insert txfile.Change) bool {
	columns := columnIndexes(t, insert.Columns)
	if slices.Contains(columns, -1) {
		return false
	}
	keyMayDiffer := m.journaled && len(t.Key) == 1 && (t.Generator || insert.KeyChosen) && len(columns) > 0
	if !keyMayDiffer || m.hasRefresh && !isUnique(t, insert) {
		columns = slices.Concat(t.Key, columns)
	}
	index := m.insertedBy(t, columns)
	content := contentOf(t, columns, insert)
	duplicates := index[content]
	if len(duplicates) == 0 {
		return false
	}
	index[content] = duplicates[1:]
	if len(key) == 1 {
		m.newKeys[t.Row(key)] = duplicates[0].Key[0]
	}
	return true
}

// insertedBy returns the hub's new rows of a table by their values in some columns. It builds each index once.
func (m *hubMigration) insertedBy(t *schema.Table, columns []int) map[value.Key][]txfile.Change {
	name := fmt.Sprint(t.ID, columns)
	if index := m.byContent[name]; index != nil {
		return index
	}
	index := map[value.Key][]txfile.Change{}
	for _, row := range m.inserted[t.ID] {
		content := contentOf(t, columns, row)
		index[content] = append(index[content], row)
	}
	m.byContent[name] = index
	return index
}

func contentOf(t *schema.Table, columns []int, insert txfile.Change) value.Key {
	values, _ := t.After(insert, columns)
	return t.Identify(columns, values)
}

// isUnique reports whether an index keeps any other row from having the values of an insert.
func isUnique(t *schema.Table, insert txfile.Change) bool {
	unset := func(term schema.Term) bool {
		column := t.Column(term.Column)
		if column < 0 || slices.Contains(t.Key, column) {
			return true
		}
		values, written := t.After(insert, []int{column})
		return !written || values[0] == nil
	}
	return slices.ContainsFunc(t.Indexes, func(index schema.Index) bool {
		return index.Unique && index.Where == "" && !slices.ContainsFunc(index.Terms, unset)
	})
}

// withNewKeys returns a change with the newKeys of its row, and of the rows that it refers to.
func (m *hubMigration) withNewKeys(c txfile.Change) txfile.Change {
	t := m.schema.Table(c.Table)
	if t == nil || len(m.newKeys) == 0 {
		return c
	}
	c.Key = slices.Clone(c.Key)
	c.Old = slices.Clone(c.Old)
	c.New = slices.Clone(c.New)
	replace := func(parent *schema.Table, column int) {
		at := slices.Index(c.Columns, t.Columns[column].ID)
		m.replaceKey(parent, c.Key, slices.Index(t.Key, column))
		m.replaceKey(parent, c.Old, at)
		m.replaceKey(parent, c.New, at)
	}
	if len(t.Key) == 1 {
		replace(t, t.Key[0])
	}
	for _, l := range m.links {
		if l.Child == t && l.ToKey && len(l.Columns) == 1 {
			replace(l.Parent, l.Columns[0])
		}
	}
	return c
}

// replaceKey replaces values[at] if it is a key of that table which has a new key.
func (m *hubMigration) replaceKey(of *schema.Table, values []any, at int) {
	if at < 0 || at >= len(values) {
		return
	}
	if key, replaced := m.newKeys[of.Row(values[at:at+1])]; replaced {
		values[at] = key
	}
}
