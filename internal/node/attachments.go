package node

import (
	"github.com/satchel/satchel/internal/engine"
	"github.com/satchel/satchel/internal/schema"
	"github.com/satchel/satchel/internal/sqlite/nodedb"
	"github.com/satchel/satchel/txfile"
)

// attachments is the part of a writer that carries the node's own columns, and its own
// rows that refer to sent ones, over the deleting and inserting of those.
type attachments struct {
	links *nodedb.OwnLinks
	// arriving has those of rows that are about to be inserted again.
	arriving map[schema.Row]*nodedb.Own
	// owed has the keeper's entries for the rows that may now be inserted, and returned
	// those whose rows have been.
	owed     map[schema.Row]*nodedb.Kept
	returned map[*nodedb.Kept]bool
	// departed has the rows with columns of the node's own that the hub has removed.
	departed map[schema.Row]departure
}

type departure struct {
	row txfile.Change
	own *nodedb.Own
}

func (a *attachments) owe(owed map[schema.Row]*nodedb.Kept) {
	a.owed = owed
	clear(a.returned)
}

// ownValues reads the node's own columns of a row.
func (w *writer) ownValues(t *table, key []any) (*nodedb.Own, error) {
	own := &nodedb.Own{Key: key}
	if len(t.own) == 0 {
		return own, nil
	}
	row, err := w.read(t, key, t.own)
	if row != nil {
		own.Names, own.Values = t.Names(t.own), row[len(t.Key):]
	}
	return own, err
}

// ownOf reads all that is attached to a row.
func (w *writer) ownOf(t *table, key []any) (*nodedb.Own, error) {
	if own := w.arriving[t.Row(key)]; own != nil {
		return own, nil
	}
	own, err := w.ownValues(t, key)
	if err != nil {
		return nil, err
	}
	own.Referrers, err = w.links.Referrers(t.sent, key)
	return own, err
}

// takeOut deletes a row that may come back, and returns what was attached to it.
func (w *writer) takeOut(t *table, key []any) (*nodedb.Own, error) {
	own, err := w.ownOf(t, key)
	if err != nil {
		return nil, err
	}
	if err := w.remove(t, key); err != nil {
		return nil, err
	}
	return own, w.links.NoteFates(own)
}

// noteDeparture remembers the own columns of a row that the hub is about to remove. If
// a later cycle of this post-comms brings it back as it was, it has only been away.
func (w *writer) noteDeparture(t *table, key []any) error {
	if len(t.own) == 0 {
		return nil
	}
	row, there, err := w.whole(t, key)
	if err != nil || !there {
		return err
	}
	own, err := w.ownValues(t, key)
	w.departed[t.Row(key)] = departure{row, own}
	return err
}

// ownFor returns what belongs to a row that is about to be inserted, or nil, and the
// keeper's entry if it comes from there.
func (w *writer) ownFor(t *table, insert txfile.Change) (*nodedb.Own, *nodedb.Kept, error) {
	if len(w.arriving)+len(w.owed)+len(w.departed) == 0 {
		return nil, nil, nil
	}
	row := t.Row(insert.Key)
	if own := w.arriving[row]; own != nil {
		return own, nil, nil
	}
	if kept := w.owed[row]; kept != nil {
		own, err := w.node.db.OwnOf(kept)
		return own, kept, err
	}
	if d, left := w.departed[row]; left && t.difference(d.row, insert).Columns == nil {
		return d.own, nil, nil
	}
	return nil, nil, nil
}

// ownColumns returns those of the values that still have a column, and these columns.
func (t *table) ownColumns(own *nodedb.Own) (columns []int, values []any) {
	for _, column := range t.own {
		if at := schema.Find(own.Names, t.Columns[column].Name, func(name string) string { return name }); at >= 0 {
			columns, values = append(columns, column), append(values, own.Values[at])
		}
	}
	return columns, values
}

// attach gives a row that is back its referrers. What no longer has a place, as after
// the node has renamed a column, is copied to satchel_overwritten.
func (w *writer) attach(t *table, key []any, own *nodedb.Own) error {
	for i, name := range own.Names {
		if t.Column(name) >= 0 && t.sent.Column(name) < 0 {
			continue
		}
		if err := w.node.copyRow(t.Name, key, own.Names[i:i+1], own.Values[i:i+1]); err != nil {
			return err
		}
	}
	if w.quiet[t.ID] { // moving them has rolled everything back, or may
		return w.node.copyReferrers(own.Gone())
	}
	unfit, err := w.links.Attach(own, key)
	if err != nil {
		return w.unlessEnded(t.ID, err)
	}
	return w.node.copyReferrers(unfit)
}

// setOwn writes the node's own columns of a row.
func (w *writer) setOwn(t *table, key []any, own *nodedb.Own) error {
	columns, values := t.ownColumns(own)
	if columns == nil {
		return nil
	}
	w.takenBack[t.Row(key)] = true
	return w.execute(t, key, engine.Write{Op: txfile.Update, Key: key, Columns: columns, Values: values})
}
