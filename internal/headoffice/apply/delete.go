package apply

import (
	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// delete applies a node's delete.
func (a *attempt) delete(t *table, key []any, c txfile.Change) error {
	r, err := a.heldRow(t, key, c)
	if err != nil {
		return err
	}
	differs, err := a.catalog.differsFromOld(t, c, r)
	if err != nil {
		return err
	}
	n, err := a.rowNews(t, key, r, differs)
	if err != nil {
		return err
	}
	preferHub := a.tx.correction.Prefer == rejects.PreferHub
	if n.moved && !preferHub {
		return t.fail(rejects.Conflict, key, rejects.CauseMoved)
	}
	if r == nil || n.ended {
		a.noteDeletedAlready(t, key, n)
		return a.checkNotRemovedAbove(t, key)
	}
	if err := a.tx.checkSameRow(t, key, n); err != nil {
		if !preferHub {
			return err
		}
		a.tx.revise().overruled[a.number] = true
		return nil
	}
	if err := a.validate(t, txfile.Delete, key, r.known, r, nil); err != nil {
		return err
	}
	a.authority.RecordPastRow(t.Table, t.routed(r))
	if t.hasInstead(txfile.Delete) {
		return a.changeInstead(t, txfile.Delete, key, nil, r)
	}
	losses, err := a.unseenInDeleted(t, key, r, differs, n)
	if err != nil {
		return err
	}
	return a.writeDelete(t, key, c, r, losses)
}

// writeDelete judges what the delete of r destroys, beginning with the given losses, and then writes it.
func (a *attempt) writeDelete(t *table, key []any, c txfile.Change, r *row, losses []loss) error {
	leftOut, err := a.judgeActions(t, key, transition{before: r}, nil, losses)
	if err != nil || leftOut {
		return err
	}
	a.rows[t.Row(key)] = nil
	a.queueChecks(t, key, c)
	if err := a.queueOrphanChecks(t, key, t, r, nil); err != nil {
		return err
	}
	return a.write(t, key, engine.Write{Op: txfile.Delete, Key: key})
}

// noteDeletedAlready handles the delete of a row that the hub no longer has. Any row that has the key
// now is another row, and stays.
func (a *attempt) noteDeletedAlready(t *table, key []any, n news) {
	// It is no other writer's delete if the node's own work removed the row, or if an `instead` never made it.
	if n.ended || !n.deletedByOwnWork && !t.hasInstead(txfile.Insert) {
		a.noteAgreement(t.fail(rejects.Conflict, key, "the row was deleted at the hub too"))
	}
}

// differsFromOld reports whether the hub's row, if there is one, has other values than a delete saw.
func (cat *catalog) differsFromOld(t *table, c txfile.Change, r *row) (bool, error) {
	if r == nil {
		return false, nil
	}
	for i, id := range c.Columns {
		f := t.field(id)
		if f == nil || t.isComputed(f) {
			continue
		}
		base, err := cat.baseValue(t, f, c.Old[i])
		if err != nil {
			return false, err
		}
		atHub := r.values[f.Column]
		if !value.Same(base, atHub) && !t.Columns[f.Column].Form.Approximates(base, atHub) {
			return true, nil
		}
	}
	return false, nil
}

// unseenInDeleted returns the row as a loss, if it may hold something that the node which deletes it had not seen.
func (a *attempt) unseenInDeleted(t *table, key []any, r *row, differs bool, n news) ([]loss, error) {
	// What the hub made of the node's own changes is not news to the node.
	explained := n.own.Mask != 0 && n.unsure.Mask == 0 && !n.reloaded && !n.unlogged
	switch {
	case n.changed.Mask != 0 || n.inserted || differs && !explained:
		detail, err := a.showChanged(t, key, n.changed)
		if err != nil {
			return nil, err
		}
		f := t.fail(rejects.Conflict, key, "the row was changed at the hub before this node deleted it")
		f.detail = detail
		return []loss{{table: t, row: r, why: f}}, nil
	case n.mayHaveEnded || n.purged != 0 || n.unlogged && t.omits:
		return []loss{{table: t, row: r, why: t.failUnknown(key, "the row")}}, nil
	}
	return nil, nil
}
