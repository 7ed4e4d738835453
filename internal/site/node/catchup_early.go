package node

import (
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/internal/system/spool"
	"github.com/satchel/satchel/txfile"
)

// placeEarly gives the unpacked inserts their values in early columns, and returns the changes that
// bring the hub the rest: the rows of early tables, and updates of other rows. Where both sides
// have set a value, the node's value goes to the hub as a reject.
func (c *catchUp) placeEarly() (changes []txfile.Change, err error) {
	conflicts := spool.NewChanges()
	defer conflicts.Close()
	var updates []txfile.Change
	for _, t := range parentsFirst(c.node.schema.Tables) {
		at := slices.IndexFunc(c.match.Early(), func(e *store.Early) bool { return e.Table.ID == t.ID })
		if at < 0 {
			continue
		}
		e := c.match.Early()[at]
		if e.Whole {
			changes = append(changes, e.Rows...)
			continue
		}
		olderRows := c.completeInserts(e)
		found, err := c.compareEarly(e, olderRows, conflicts)
		if err != nil {
			return nil, err
		}
		updates = append(updates, found...)
	}
	if conflicts.Len() > 0 {
		if err := c.node.reportDifferences(conflicts); err != nil {
			return nil, err
		}
	}
	return append(changes, updates...), nil
}

// completeInserts gives the unpacked inserts their early values, and returns the rows that none of them made.
func (c *catchUp) completeInserts(e *store.Early) (others []txfile.Change) {
	t := e.Table
	unplaced := map[schema.Row]txfile.Change{}
	for _, row := range e.Rows {
		unplaced[t.Row(row.Key)] = row
	}
	for _, tx := range slices.Backward(c.unpacked) {
		for i, change := range slices.Backward(tx.changes) {
			if change.Table != t.ID || change.Op != txfile.Insert || len(e.Rows) == 0 {
				continue
			}
			row, lasted := unplaced[t.Row(change.Key)]
			delete(unplaced, t.Row(change.Key))
			if !lasted { // the row is deleted or moved later on, and until then needs some required values
				row = withoutColumns(e.Rows[0], func(i int) bool { return !isRequired(t, e.Columns[i]) })
			}
			unset := func(i int) bool { return row.New[i] == nil && t.Columns[t.ColumnByID(row.Columns[i])].NotNull }
			row = withoutColumns(row, unset)
			change.Columns = slices.Concat(change.Columns, row.Columns)
			change.New = slices.Concat(change.New, row.New)
			tx.changes[i] = change
		}
	}
	return slices.DeleteFunc(slices.Clone(e.Rows), func(row txfile.Change) bool {
		_, left := unplaced[t.Row(row.Key)]
		return !left
	})
}

// isRequired reports whether an insert must give a column a value.
func isRequired(t *schema.Table, id txfile.ColumnID) bool {
	c := &t.Columns[t.ColumnByID(id)]
	return c.NotNull && c.Default == ""
}

// earlyColumn tells the values that the migration put into a column from those that the application did.
type earlyColumn struct {
	column *schema.Column
	// initial is the column's default.
	initial any
	// shared counts the values that rows have at both sites, and usual the values that they have at the node.
	shared, usual majority
}

// isUntouched reports whether a value is one that the migration would have left.
func (c *earlyColumn) isUntouched(v any) bool {
	return value.Same(v, c.initial) || c.shared.is(v)
}

// majority counts values, to find one that more than half of them have.
type majority struct {
	counts map[value.Key]int
	total  int
}

func (m *majority) add(v any) {
	if m.counts == nil {
		m.counts = map[value.Key]int{}
	}
	m.counts[value.Kind{}.Key(v)]++
	m.total++
}

func (m *majority) is(v any) bool { return 2*m.counts[value.Kind{}.Key(v)] > m.total }

// compareEarly sets the early values of some rows against the hub's values, which the tables hold. It returns
// the updates that only the node has made, and adds to conflicts the values that both sides have set.
func (c *catchUp) compareEarly(
	e *store.Early, rows []txfile.Change, conflicts *spool.Changes,
) (updates []txfile.Change, err error) {
	t, err := c.post.writer.table(e.Table.ID)
	if err != nil {
		return nil, err
	}
	columns := c.earlyColumns(e)
	hubValues := make([][]any, len(rows))
	for i, row := range rows {
		hubValues[i], err = c.post.writer.readValues(t, row.Key, columnIndexes(t.Table, e.Columns))
		if err != nil {
			return nil, err
		}
		tally(columns, row.New, hubValues[i])
	}
	for i, row := range rows {
		if hubValues[i] == nil && !c.post.madeByPending[t.Row(row.Key)] {
			continue // the hub has removed the row
		}
		update, conflict := c.compareEarlyRow(t, columns, row, hubValues[i])
		if update.Columns != nil {
			updates = append(updates, update)
		}
		if conflict.Columns == nil {
			continue
		}
		if err := conflicts.Write(conflict); err != nil {
			return nil, err
		}
	}
	return updates, nil
}

func (c *catchUp) earlyColumns(e *store.Early) (columns []*earlyColumn) {
	for _, id := range e.Columns {
		column := &e.Table.Columns[e.Table.ColumnByID(id)]
		early := &earlyColumn{column: column}
		// A default that is no expression leaves NULL.
		if v, err := c.db.Evaluate(column.Default); err == nil {
			early.initial = column.Affinity.Convert(v)
		}
		columns = append(columns, early)
	}
	return columns
}

// tally converts a row's early values as the hub's columns would, and counts them. theirs may be nil.
func tally(columns []*earlyColumn, mine, theirs []any) {
	for i, early := range columns {
		mine[i] = early.column.Affinity.Convert(mine[i])
		early.usual.add(mine[i])
		if theirs != nil && value.Same(mine[i], theirs[i]) {
			early.shared.add(mine[i])
		}
	}
}

// compareEarlyRow returns the values that only the node has set, and the values that both sides have set.
// hubValues is nil for a row that is still on its way to the hub.
func (c *catchUp) compareEarlyRow(
	t *localTable, columns []*earlyColumn, row txfile.Change, hubValues []any,
) (update, conflict txfile.Change) {
	update = txfile.Change{Op: txfile.Update, Table: t.ID, Key: row.Key}
	conflict = update
	for i, early := range columns {
		id := early.column.ID
		mine, theirs := row.New[i], early.initial
		if hubValues != nil {
			theirs = hubValues[i]
		}
		migrated, known := c.hub.values[cell{t.Row(row.Key), id}]
		switch {
		case value.Same(mine, theirs), known && value.Same(mine, migrated), early.isUntouched(mine):
			// The application has not set the value, or the hub has it too.
		case early.isUntouched(theirs):
			addToUpdate(&update, id, theirs, mine)
		case early.usual.total > 1 && early.usual.is(mine):
			// The node's migration gave most rows this value, as when it fills in the time.
		default:
			addToUpdate(&conflict, id, theirs, mine)
		}
	}
	return update, conflict
}

// rekeyEarlyRows gives the rows of early tables keys from the node's blocks, where the database chose
// their keys. The database started from 1 at every site.
func (c *catchUp) rekeyEarlyRows() error {
	for _, e := range c.match.Early() {
		t := e.Table
		if !e.Whole || !t.Generator || len(t.Key) != 1 {
			continue
		}
		rekeyed, err := c.rekeyRows(t, e.Rows)
		if err != nil {
			return err
		}
		if rekeyed > 0 {
			c.post.warn(fmt.Errorf("rows of %s that were inserted before the node had keys for it "+
				"have new ones, which satchel_renumbered lists (rows: %d)", t.Name, rekeyed))
		}
	}
	return nil
}

// rekeyRows gives new keys to rows for as long as the node has any in hand, and counts those rows.
func (c *catchUp) rekeyRows(t *schema.Table, rows []txfile.Change) (rekeyed int, err error) {
	for _, row := range rows {
		if _, isDuplicate := c.hub.newKeys[t.Row(row.Key)]; isDuplicate {
			continue
		}
		key, found, err := c.db.TakeKey(t.ID)
		if err != nil {
			return 0, err
		}
		if !found {
			break
		}
		c.hub.newKeys[t.Row(row.Key)] = key
		err = c.post.writer.notify(store.RenumberedTable, func() error {
			_, err := c.db.AddNewKey(t.Name, store.NewKey{Table: t.ID, Old: row.Key[0], New: key})
			return err
		})
		if err != nil {
			return 0, err
		}
		rekeyed++
	}
	return rekeyed, nil
}
