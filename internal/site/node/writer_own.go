package node

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// A node may attach things of its own to a sent row: values in columns that it has added, and rows
// that refer to the sent row. Together they are the row's store.OwnData, which the hub never sees.

// departure is a row that has left its table. The row's sent values are in own.Row.
type departure struct {
	table *localTable
	own   *store.OwnData
	// saved is set for a row of pending work that has not come back under its key.
	saved *store.SavedRow
}

// expect names the saved rows that the next inserts may bring back.
func (w *writer) expect(rows map[schema.Row]*store.SavedRow) {
	w.expected = rows
	clear(w.returned)
}

// mayHaveOwnData reports whether the node can have attached anything to the table's rows.
func (w *writer) mayHaveOwnData(t *localTable) bool { return len(t.own) > 0 || w.links.LeadTo(t.sent) }

// readOwnValues returns the node's own columns of a row, as the application left them.
func (w *writer) readOwnValues(t *localTable, key []any) (*store.OwnData, error) {
	values, err := w.readOwnColumns(t, key)
	if err != nil {
		return nil, err
	}
	if values == nil {
		return &store.OwnData{Key: key}, nil
	}
	own := &store.OwnData{Key: key, Names: t.Names(t.own), Values: values}
	if trace := w.traces[t.Row(key)]; trace != nil {
		own.Values = trace.overlay(t, values)
		own.Row = trace.was.Row
	}
	return own, nil
}

// readOwnColumns returns the node's own columns of a row as they are now, or nil.
func (w *writer) readOwnColumns(t *localTable, key []any) ([]any, error) {
	if len(t.own) == 0 {
		return nil, nil
	}
	return w.readValues(t, key, t.own)
}

// readOwnData reads all that is attached to a row.
func (w *writer) readOwnData(t *localTable, key []any) (*store.OwnData, error) {
	if own := w.arriving[t.Row(key)]; own != nil {
		return own, nil
	}
	own, err := w.readOwnValues(t, key)
	if err != nil {
		return nil, err
	}
	own.Referrers, err = w.links.Referrers(t.sent, key)
	if err != nil {
		return nil, err
	}
	// With triggers, it matters even that nothing refers to the row.
	needsRow := !own.Empty() || t.triggered && w.mayHaveOwnData(t)
	if own.Row != nil || !needsRow {
		return own, nil
	}
	row, there, err := w.readWhole(t, key)
	if err != nil {
		return nil, err
	}
	if there {
		own.Row = &row
	}
	return own, nil
}

// takeOut deletes a row that may come back, and returns what was attached to it.
func (w *writer) takeOut(t *localTable, key []any) (*store.OwnData, error) {
	own, err := w.readOwnData(t, key)
	if err != nil {
		return nil, err
	}
	if err := w.remove(t, key); err != nil {
		return nil, err
	}
	if err := w.links.NoteReferrerStates(t.sent, own); err != nil {
		return nil, err
	}
	return own, nil
}

// ownDataFor returns what belongs to a row that is about to be inserted, or nil. If that comes from
// a saved row, it returns the saved row too.
func (w *writer) ownDataFor(t *localTable, insert txfile.Change) (*store.OwnData, *store.SavedRow, error) {
	if len(w.arriving)+len(w.expected)+len(w.departed) == 0 {
		return nil, nil, nil
	}
	row := t.Row(insert.Key)
	if own := w.arriving[row]; own != nil {
		return own, nil, nil
	}
	if saved := w.expected[row]; saved != nil {
		own, err := w.db.OwnDataOf(saved)
		return own, saved, err
	}
	// A row that a later cycle of this post-comms brings back as it was has only been away.
	if d := w.departed[row]; d != nil && t.difference(*d.own.Row, insert).Columns == nil {
		return d.own, nil, nil
	}
	return nil, nil, nil
}

// insertWithOwn makes an insert that brings back what the node had attached to its row.
func (w *writer) insertWithOwn(t *localTable, c txfile.Change, statement engine.Write, own *store.OwnData) error {
	columns, values := t.ownColumns(own)
	statement.Columns = slices.Concat(statement.Columns, columns)
	statement.Values = append(statement.Values, values...)
	var err error
	if t.triggered && own.Row != nil && !w.quiet[t.ID] {
		err = w.insertAgain(t, c, statement, own)
	} else {
		err = w.write(t, c, statement)
	}
	if err != nil {
		return err
	}
	if err := w.traceInsert(t, c.Key, own); err != nil {
		return err
	}
	return w.attach(t, c.Key, own)
}

// insertAgain inserts a row that was there before, and takes back what the node's triggers do to
// the row's referrers because they take the row for a new one.
func (w *writer) insertAgain(t *localTable, c txfile.Change, insert engine.Write, own *store.OwnData) error {
	before, err := w.links.AllReferrers(t.sent, c.Key)
	if err != nil {
		return err
	}
	if err := w.write(t, c, insert); err != nil {
		return err
	}
	err = w.links.Reset(t.sent, c.Key, own, before)
	return w.restartIfRolledBack(t.ID, err)
}

// ownColumns returns the own columns of the table for which own has values, and those values.
func (t *localTable) ownColumns(own *store.OwnData) (columns []int, values []any) {
	for _, column := range t.own {
		at := schema.Find(own.Names, t.Columns[column].Name, func(name string) string { return name })
		if at >= 0 {
			columns = append(columns, column)
			values = append(values, own.Values[at])
		}
	}
	return columns, values
}

// attach gives a row that is back its referrers. What no longer has a place, as after
// the node has dropped a column, is copied to satchel_overwritten.
func (w *writer) attach(t *localTable, key []any, own *store.OwnData) error {
	for i, name := range own.Names {
		stillOwn := t.Column(name) >= 0 && t.sent.Column(name) < 0
		if stillOwn {
			continue
		}
		if err := w.copyRow(t.Name, key, own.Names[i:i+1], own.Values[i:i+1]); err != nil {
			return err
		}
	}
	if w.quiet[t.ID] { // moving the referrers has rolled everything back, or may
		return w.copyReferrers(own.Gone())
	}
	if len(own.Referrers) == 0 {
		return nil
	}
	oldKeyTaken, err := w.exists(t, own.Key)
	if err != nil {
		return err
	}
	unfit, err := w.links.Attach(own, key, oldKeyTaken)
	if err != nil {
		return w.restartIfRolledBack(t.ID, err)
	}
	return w.copyReferrers(unfit)
}

// setOwn writes the node's own columns of a row. The node's triggers see that, but if they change
// any of those columns again, a second write puts that right without them.
func (w *writer) setOwn(t *localTable, key []any, own *store.OwnData) error {
	columns, values := t.ownColumns(own)
	if columns == nil {
		return nil
	}
	delete(w.traces, t.Row(key))
	for _, quiet := range []bool{false, true} {
		current, err := w.readValues(t, key, columns)
		if err != nil {
			return err
		}
		update := engine.Write{Op: txfile.Update, Key: key}
		for i, v := range current {
			if !value.Same(v, values[i]) {
				update.Columns = append(update.Columns, columns[i])
				update.Values = append(update.Values, values[i])
			}
		}
		if update.Columns == nil {
			return nil // the row has those values, or is not there
		}
		if err := w.executeReplay(t, update, quiet); err != nil {
			return err
		}
	}
	return nil
}

// setOwnOrCopy is setOwn, but copies the values if the node's schema refuses them.
func (w *writer) setOwnOrCopy(t *localTable, key []any, own *store.OwnData) error {
	err := w.setOwn(t, key, own)
	if !isRefusal(err) {
		return err
	}
	return w.copyRow(t.Name, key, own.Names, own.Values)
}
