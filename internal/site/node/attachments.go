package node

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// attachments is the part of a writer that carries the node's own columns, and its own
// rows that refer to sent ones, over the deleting and inserting of those.
type attachments struct {
	links store.OwnLinks
	// arriving has those of rows that are about to be inserted again.
	arriving map[schema.Row]*store.OwnData
	// owed has the keeper's entries for the rows that may now be inserted, and returned
	// those whose rows have been.
	owed     map[schema.Row]*store.SavedRow
	returned map[*store.SavedRow]bool
	// departed has the rows with attachments that the hub has removed.
	departed map[schema.Row]*departure
	// traces has the rows whose own columns a trigger may change only because the
	// application's work is taken back and repeated.
	traces map[schema.Row]*trace
	// copied counts the values that have gone to satchel_overwritten.
	copied int
}

// departure is a row that has left its table. The row itself is in own.
type departure struct {
	table *table
	own   *store.OwnData
	// kept is set for a row of pending work that has not come back under its key.
	kept *store.SavedRow
}

func newAttachments() attachments {
	return attachments{
		arriving: map[schema.Row]*store.OwnData{}, returned: map[*store.SavedRow]bool{},
		departed: map[schema.Row]*departure{}, traces: map[schema.Row]*trace{},
	}
}

func (a *attachments) owe(owed map[schema.Row]*store.SavedRow) {
	a.owed = owed
	clear(a.returned)
}

// attachable reports whether the node can have attached anything to the table's rows.
func (w *writer) attachable(t *table) bool { return len(t.own) > 0 || w.links.LeadTo(t.sent) }

// ownValues returns the node's own columns of a row, as the application left them.
func (w *writer) ownValues(t *table, key []any) (*store.OwnData, error) {
	own := &store.OwnData{Key: key}
	values, err := w.readOwn(t, key)
	if values == nil {
		return own, err
	}
	own.Names, own.Values = t.Names(t.own), values
	if trace := w.traces[t.Row(key)]; trace != nil {
		own.Values, own.Row = trace.overlay(t, values), trace.was.Row
	}
	return own, nil
}

// readOwn returns the node's own columns of a row as they are, or nil.
func (w *writer) readOwn(t *table, key []any) ([]any, error) {
	if len(t.own) == 0 {
		return nil, nil
	}
	row, err := w.read(t, key, t.own)
	if row == nil {
		return nil, err
	}
	return row[len(t.Key):], err
}

// ownOf reads all that is attached to a row.
func (w *writer) ownOf(t *table, key []any) (*store.OwnData, error) {
	if own := w.arriving[t.Row(key)]; own != nil {
		return own, nil
	}
	own, err := w.ownValues(t, key)
	if err != nil {
		return nil, err
	}
	own.Referrers, err = w.links.Referrers(t.sent, key)
	if err != nil {
		return nil, err
	}
	// With triggers, it matters even that nothing refers to the row.
	if own.Row != nil || own.Empty() && (!t.triggered || !w.attachable(t)) {
		return own, nil
	}
	row, there, err := w.whole(t, key)
	if there {
		own.Row = &row
	}
	return own, err
}

// takeOut deletes a row that may come back, and returns what was attached to it.
func (w *writer) takeOut(t *table, key []any) (*store.OwnData, error) {
	own, err := w.ownOf(t, key)
	if err != nil {
		return nil, err
	}
	if err := w.remove(t, key); err != nil {
		return nil, err
	}
	return own, w.links.NoteReferrerStates(t.sent, own)
}

// ownFor returns what belongs to a row that is about to be inserted, or nil, and the
// keeper's entry if it comes from there.
func (w *writer) ownFor(t *table, insert txfile.Change) (*store.OwnData, *store.SavedRow, error) {
	if len(w.arriving)+len(w.owed)+len(w.departed) == 0 {
		return nil, nil, nil
	}
	row := t.Row(insert.Key)
	if own := w.arriving[row]; own != nil {
		return own, nil, nil
	}
	if kept := w.owed[row]; kept != nil {
		own, err := w.node.db.OwnDataOf(kept)
		return own, kept, err
	}
	// A row that a later cycle of this post-comms brings back as it was has only been away.
	if d := w.departed[row]; d != nil && t.difference(*d.own.Row, insert).Columns == nil {
		return d.own, nil, nil
	}
	return nil, nil, nil
}

// insertWithOwn makes an insert that brings back what the node had attached to its row.
func (w *writer) insertWithOwn(t *table, c txfile.Change, statement engine.Write, own *store.OwnData) error {
	columns, values := t.ownColumns(own)
	statement.Columns, statement.Values = slices.Concat(statement.Columns, columns), append(statement.Values, values...)
	resets := t.triggered && own.Row != nil && !w.quiet[t.ID]
	var before []store.Referrer
	if resets {
		var err error
		before, err = w.links.AllReferrers(t.sent, c.Key)
		if err != nil {
			return err
		}
	}
	if err := w.write(t, c, statement); err != nil {
		return err
	}
	if resets {
		if err := w.links.Reset(t.sent, c.Key, own, before); err != nil {
			return w.unlessEnded(t.ID, err)
		}
	}
	if err := w.traceInsert(t, c.Key, own); err != nil {
		return err
	}
	return w.attach(t, c.Key, own)
}

// ownColumns returns those of the values that still have a column, and these columns.
func (t *table) ownColumns(own *store.OwnData) (columns []int, values []any) {
	for _, column := range t.own {
		at := schema.Find(own.Names, t.Columns[column].Name, func(name string) string { return name })
		if at >= 0 {
			columns, values = append(columns, column), append(values, own.Values[at])
		}
	}
	return columns, values
}

// attach gives a row that is back its referrers. What no longer has a place, as after
// the node has dropped a column, is copied to satchel_overwritten.
func (w *writer) attach(t *table, key []any, own *store.OwnData) error {
	for i, name := range own.Names {
		if t.Column(name) >= 0 && t.sent.Column(name) < 0 {
			continue
		}
		if err := w.copyRow(t.Name, key, own.Names[i:i+1], own.Values[i:i+1]); err != nil {
			return err
		}
	}
	if w.quiet[t.ID] { // moving them has rolled everything back, or may
		return w.copyReferrers(own.Gone())
	}
	if len(own.Referrers) == 0 {
		return nil
	}
	other, err := w.read(t, own.Key, nil)
	if err != nil {
		return err
	}
	unfit, err := w.links.Attach(own, key, other != nil)
	if err != nil {
		return w.unlessEnded(t.ID, err)
	}
	return w.copyReferrers(unfit)
}

// setOwn writes the node's own columns of a row. Its triggers see that, but if they change
// any of those columns again, that is put right without them.
func (w *writer) setOwn(t *table, key []any, own *store.OwnData) error {
	columns, values := t.ownColumns(own)
	if columns == nil {
		return nil
	}
	delete(w.traces, t.Row(key))
	for _, quiet := range []bool{false, true} {
		row, err := w.read(t, key, columns)
		if row == nil {
			return err
		}
		update := engine.Write{Op: txfile.Update, Key: key}
		for i, v := range row[len(t.Key):] {
			if !value.Same(v, values[i]) {
				update.Columns, update.Values = append(update.Columns, columns[i]), append(update.Values, values[i])
			}
		}
		if update.Columns == nil {
			return nil
		}
		if err := w.executeReplay(t, update, quiet); err != nil {
			return err
		}
	}
	return nil
}

// setOwnOrCopy is setOwn, but copies the values if the node's schema refuses them.
func (w *writer) setOwnOrCopy(t *table, key []any, own *store.OwnData) error {
	err := w.setOwn(t, key, own)
	if err == nil || engine.Trouble(err) != nil {
		return err
	}
	return w.copyRow(t.Name, key, own.Names, own.Values)
}
