package apply

import (
	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/routing"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// checkForwardReferences fails a reference to a row that the node neither holds nor makes
// later in the transaction. It comes before the write, whose own failure would
// tell the node whether that row exists.
func (a *attempt) checkForwardReferences() error {
	owed := a.authority.ForwardReferences()[a.forwardChecked:]
	if len(owed) == 0 {
		return nil
	}
	if a.makes == nil {
		a.makes = map[schema.Row]bool{}
		err := a.work.eachChange(a.tx, func(_ int, c txfile.Change) error {
			if t := a.catalog.tables[c.Table]; t != nil && len(c.Key) == len(t.Key) && wellFormed(c) && t.Writes(c, t.Key) {
				key, _ := t.After(c, t.Key)
				key, err := a.catalog.canonicalKey(t, key)
				if err != nil {
					return engine.Trouble(err)
				}
				a.makes[t.Row(key)] = true
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	for _, debt := range owed {
		a.forwardChecked++
		if a.makes[debt.Row] {
			continue
		}
		if err := a.denyForwardReference(debt); err != nil {
			return err
		}
	}
	return nil
}

func (a *attempt) denyForwardReference(debt routing.ForwardReference) error {
	return a.deny(a.catalog.tables[debt.Table.ID], debt.Key,
		"it refers to a row of %s that this node does not hold", a.catalog.tables[debt.Target.ID].nodeName)
}
