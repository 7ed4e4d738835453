package node

import (
	"errors"
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/internal/system/spool"
	"github.com/satchel/satchel/txfile"
)

// placeEarly gives the held inserts their values in early columns, and returns the changes that
// bring the hub the rest: the rows of early tables, and updates of other rows. Where both sides
// have set a value, the node's goes to the hub as a reject.
func (c *catchUp) placeEarly() (changes []txfile.Change, err error) {
	clashes := spool.NewChanges()
	defer clashes.Close()
	var updates []txfile.Change
	for _, t := range parentsFirst(c.schema.Tables) {
		at := slices.IndexFunc(c.match.Early(), func(e *store.Early) bool { return e.Table.ID == t.ID })
		if at < 0 {
			continue
		}
		e := c.match.Early()[at]
		if e.Whole {
			changes = append(changes, e.Rows...)
			continue
		}
		found, err := c.compareEarly(e, c.completeInserts(e), clashes)
		if err != nil {
			return nil, err
		}
		updates = append(updates, found...)
	}
	if clashes.Len() > 0 {
		err = c.reportDifferences(clashes)
	}
	return append(changes, updates...), err
}

// completeInserts gives the held inserts their early values, and returns the rows that none of them made.
func (c *catchUp) completeInserts(e *store.Early) (others []txfile.Change) {
	t := e.Table
	unplaced := map[schema.Row]txfile.Change{}
	for _, row := range e.Rows {
		unplaced[t.Row(row.Key)] = row
	}
	for _, tx := range slices.Backward(c.held) {
		for i, change := range slices.Backward(tx.changes) {
			if change.Table != t.ID || change.Op != txfile.Insert || len(e.Rows) == 0 {
				continue
			}
			row, lasted := unplaced[t.Row(change.Key)]
			delete(unplaced, t.Row(change.Key))
			if !lasted { // it is deleted or moved later on, and until then needs some value where one is required
				row = withoutColumns(e.Rows[0], func(i int) bool { return !isRequired(t, e.Columns[i]) })
			}
			unset := func(i int) bool { return row.New[i] == nil && t.Columns[t.ColumnByID(row.Columns[i])].NotNull }
			row = withoutColumns(row, unset)
			change.Columns, change.New = slices.Concat(change.Columns, row.Columns), slices.Concat(change.New, row.New)
			tx.changes[i] = change
		}
	}
	return slices.DeleteFunc(slices.Clone(e.Rows), func(row txfile.Change) bool {
		_, left := unplaced[t.Row(row.Key)]
		return !left
	})
}

func isRequired(t *schema.Table, id txfile.ColumnID) bool {
	c := &t.Columns[t.ColumnByID(id)]
	return c.NotNull && c.Default == ""
}

// earlyColumn tells the values that the migration put into a column from those that the application did.
type earlyColumn struct {
	*schema.Column
	// initial is its default. shared is the value that most rows have at both sites, and
	// usual the one that most have at the node.
	initial       any
	shared, usual majority
}

func (c *earlyColumn) untouched(v any) bool {
	return value.Same(v, c.initial) || c.shared.is(v)
}

// majority counts values.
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

// compareEarly sets the early values of some rows against the hub's, which the tables hold.
func (c *catchUp) compareEarly(
	e *store.Early, rows []txfile.Change, clashes *spool.Changes,
) (updates []txfile.Change, err error) {
	t, err := c.tables.table(e.Table.ID)
	if err != nil {
		return nil, err
	}
	columns := c.earlyColumns(e)
	hubs := make([][]any, len(rows))
	for i, row := range rows {
		hubs[i], err = c.tables.read(t, row.Key, places(t.Table, e.Columns))
		if err != nil {
			return nil, err
		}
		if hubs[i] != nil {
			hubs[i] = hubs[i][len(t.Key):]
		}
		tally(columns, row.New, hubs[i])
	}
	for i, row := range rows {
		if hubs[i] == nil && !c.made[t.Row(row.Key)] {
			continue // the hub has removed it
		}
		update, clash := c.compareEarlyRow(t, columns, row, hubs[i])
		if update.Columns != nil {
			updates = append(updates, update)
		}
		if clash.Columns == nil {
			continue
		}
		if err := clashes.Write(clash); err != nil {
			return nil, err
		}
	}
	return updates, nil
}

func (c *catchUp) earlyColumns(e *store.Early) (columns []*earlyColumn) {
	for _, id := range e.Columns {
		column := &earlyColumn{Column: &e.Table.Columns[e.Table.ColumnByID(id)]}
		// A default that is no expression leaves NULL.
		if v, err := c.db.Evaluate(column.Default); err == nil {
			column.initial = column.Affinity.Convert(v)
		}
		columns = append(columns, column)
	}
	return columns
}

// tally converts a row's early values as the hub's columns would, and counts them. theirs may be nil.
func tally(columns []*earlyColumn, mine, theirs []any) {
	for i, column := range columns {
		mine[i] = column.Affinity.Convert(mine[i])
		column.usual.add(mine[i])
		if theirs != nil && value.Same(mine[i], theirs[i]) {
			column.shared.add(mine[i])
		}
	}
}

// compareEarlyRow returns the values that only the node has set, and those that both sides have.
// hubs is nil for a row that is still on its way to the hub.
func (c *catchUp) compareEarlyRow(
	t *table, columns []*earlyColumn, row txfile.Change, hubs []any,
) (update, clash txfile.Change) {
	update = txfile.Change{Op: txfile.Update, Table: t.ID, Key: row.Key}
	clash = update
	for i, column := range columns {
		mine, theirs := row.New[i], column.initial
		if hubs != nil {
			theirs = hubs[i]
		}
		released, known := c.release.values[cell{t.Row(row.Key), column.ID}]
		into := &clash
		switch {
		case value.Same(mine, theirs), known && value.Same(mine, released), column.untouched(mine):
			continue
		case column.untouched(theirs):
			into = &update
		case column.usual.total > 1 && column.usual.is(mine): // as when a migration fills in the time
			continue
		}
		into.Columns = append(into.Columns, column.ID)
		into.Old, into.New = append(into.Old, theirs), append(into.New, mine)
	}
	return update, clash
}

// rekeyEarlyRows gives the rows of early tables keys of the node's own, where SQLite chose theirs.
// It started from 1 at every site.
func (c *catchUp) rekeyEarlyRows() error {
	for _, e := range c.match.Early() {
		t := e.Table
		if !e.Whole || !t.Generator || len(t.Key) != 1 {
			continue
		}
		rekeyed := 0
		for _, row := range e.Rows {
			if _, twin := c.release.newKeys[t.Row(row.Key)]; twin {
				continue
			}
			if err := c.rekey(t, row.Key); errors.Is(err, errNoKey) {
				break
			} else if err != nil {
				return err
			}
			rekeyed++
		}
		if rekeyed > 0 {
			c.warnings = append(c.warnings, fmt.Errorf("rows of %s that were inserted before the node had keys for it "+
				"have new ones, which satchel_renumbered lists (rows: %d)", t.Name, rekeyed))
		}
	}
	return nil
}

var errNoKey = errors.New("the node has no key in hand")

func (c *catchUp) rekey(t *schema.Table, old []any) error {
	key, found, err := c.db.TakeKey(t.ID)
	if err != nil {
		return err
	}
	if !found {
		return errNoKey
	}
	c.release.newKeys[t.Row(old)] = key
	return c.notify(store.RenumberedTable, func() error {
		_, err := c.db.AddNewKey(t.Name, store.NewKey{Table: t.ID, Old: old[0], New: key})
		return err
	})
}
