package apply

import (
	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/routing"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// A node may refer only to rows that it holds. A forward reference leads to a row that the node does not
// hold yet, and is allowed if the same transaction goes on to make that row.

// checkForwardReferences fails a new forward reference to a row that the transaction does not make.
// It comes before the write, whose own failure would tell the node whether that row exists.
func (a *attempt) checkForwardReferences() error {
	progress := &a.progress
	unchecked := a.authority.ForwardReferences()[progress.forwardChecked:]
	if len(unchecked) == 0 {
		return nil
	}
	if progress.newKeys == nil {
		newKeys, err := a.findNewKeys()
		if err != nil {
			return err
		}
		progress.newKeys = newKeys
	}
	for _, reference := range unchecked {
		progress.forwardChecked++
		if progress.newKeys[reference.Row] {
			continue
		}
		if err := a.denyForwardReference(reference); err != nil {
			return err
		}
	}
	return nil
}

// findNewKeys returns the rows that the current transaction inserts, or gives a key by an update.
func (a *attempt) findNewKeys() (map[schema.Row]bool, error) {
	newKeys := map[schema.Row]bool{}
	err := a.work.eachChange(a.tx, func(_ int, c txfile.Change) error {
		t := a.catalog.tableOf(c)
		if t == nil || !t.Writes(c, t.Key) {
			return nil
		}
		written, _ := t.After(c, t.Key)
		key, err := a.catalog.canonicalKey(t, written)
		if err != nil {
			return engine.IgnoreRefusal(err)
		}
		newKeys[t.Row(key)] = true
		return nil
	})
	return newKeys, err
}

func (a *attempt) denyForwardReference(reference routing.ForwardReference) error {
	child, parent := a.catalog.tables[reference.Table.ID], a.catalog.tables[reference.Target.ID]
	return a.deny(child, reference.Key, "it refers to a row of %s that this node does not hold", parent.nodeName)
}
