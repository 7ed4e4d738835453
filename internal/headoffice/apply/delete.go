package apply

import (
	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

func (a *attempt) delete(t *table, key []any, c txfile.Change) error {
	r, err := a.heldRow(t, key, c)
	if err != nil {
		return err
	}
	differs, err := a.differsFrom(t, c, r)
	if err != nil {
		return err
	}
	n, err := a.rowNews(t, key, r, differs)
	if err != nil {
		return err
	}
	if n.moved && a.tx.correction.Prefer != rejects.PreferHub {
		return t.fail(rejects.Conflict, key, rejects.CauseMoved)
	}
	if r == nil || n.ended {
		a.deletedAlready(t, key, n)
		return nil
	}
	if err := a.tx.checkSame(t, key, n); err != nil {
		if a.tx.correction.Prefer != rejects.PreferHub {
			return err
		}
		a.tx.revise().overruled[a.number] = true
		return nil
	}
	if err := a.validate(t, txfile.Delete, key, r.has, r, nil); err != nil {
		return err
	}
	a.authority.RecordPastRow(t.Table, t.routed(r))
	if _, replaced := t.Instead[txfile.Delete]; replaced {
		return a.runInstead(t, txfile.Delete, key, nil, r)
	}
	var unseen []loss
	if f, err := a.judgeDeleted(t, key, differs, n); err != nil {
		return err
	} else if f != nil {
		unseen = []loss{{table: t, row: r, why: f}}
	}
	if kept, err := a.judgeActions(t, key, effect{before: r}, nil, unseen); kept || err != nil {
		return err
	}
	a.rows[t.Row(key)] = nil
	a.queueChecks(t, key, c)
	if err := a.noteVacated(t, key, t, r, nil); err != nil {
		return err
	}
	return a.write(t, key, engine.Write{Op: txfile.Delete, Key: key})
}

// deletedAlready takes the delete of a row that the hub no longer has. Any row that
// has its key now is another, and stays.
func (a *attempt) deletedAlready(t *table, key []any, n news) {
	// The SQL that stands in for an insert may have made no row.
	_, replaced := t.Instead[txfile.Insert]
	if n.ended || !n.deleted && !replaced {
		a.noteAgreement(t.fail(rejects.Conflict, key, "the row was deleted at the hub too"))
	}
}

// differsFrom reports whether the hub's row, if any, has other values than a delete saw.
func (a *attempt) differsFrom(t *table, c txfile.Change, r *row) (bool, error) {
	for i, id := range c.Columns {
		f := t.field(id)
		if r == nil || f == nil || f.Column < 0 || t.Columns[f.Column].Generated {
			continue
		}
		saw, err := a.catalog.baseValue(t, f, c.Old[i])
		if err != nil {
			return false, err
		}
		if held := r.values[f.Column]; !value.Same(saw, held) && !t.Columns[f.Column].Form.Approximates(saw, held) {
			return true, nil
		}
	}
	return false, nil
}

// judgeDeleted returns why a row may hold something that the node which deletes it had
// not seen, or nil.
func (a *attempt) judgeDeleted(t *table, key []any, differs bool, n news) (f *failure, err error) {
	// What the hub made of the node's own changes is not news to it.
	explained := n.own.Mask != 0 && n.unsure.Mask == 0 && !n.reloaded && !n.unlogged
	switch {
	case n.changed.Mask != 0 || n.inserted || differs && !explained:
		f = t.fail(rejects.Conflict, key, "the row was changed at the hub before this node deleted it")
		f.detail, err = a.showChanged(t, key, n.changed)
	case n.mayHaveEnded || n.purged != 0 || n.unlogged && t.omits:
		f = t.failUnknown(key, "the row")
	}
	return f, err
}
