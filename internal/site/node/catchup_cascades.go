package node

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// A tool that rebuilds a table with foreign keys on, as Rails does, sets off their ON DELETE actions
// for every row. Those changes look like the application's, and must not reach the hub unasked.

// findEmptied notes the foreign keys with such an action through which no earlier row refers any
// longer. It must come before the pending work is taken back.
func (c *catchUp) findEmptied() error {
	// Prisma turns foreign keys off while it migrates.
	turnsKeysOff := func(l schema.Local) bool { return l.Table.Name == "_prisma_migrations" }
	if slices.ContainsFunc(c.node.schema.Local, turnsKeysOff) {
		return nil
	}
	lostRows := map[*schema.Table]bool{} // the tables that a cascade may have emptied
	for _, l := range schema.Links(parentsFirst(c.node.schema.Tables)) {
		dropped := c.match.Dropped(l.Child.ID, l.Child.Columns[l.Columns[0]].ID)
		parentEmptied := lostRows[l.Parent] || c.match.Rebuilt(l.Parent.ID)
		if !l.Cascades() || dropped || l.Child == l.Parent || !parentEmptied {
			continue
		}
		remains, err := c.hasEarlierReferrer(l)
		if err != nil {
			return err
		}
		if !remains {
			c.emptied = append(c.emptied, l)
			lostRows[l.Child] = lostRows[l.Child] || l.OnDelete == "CASCADE"
		}
	}
	return nil
}

// hasEarlierReferrer reports whether some row refers through a foreign key that no unpacked work has written.
func (c *catchUp) hasEarlierReferrer(l schema.Link) (found bool, err error) {
	written := map[schema.Row]bool{}
	for _, tx := range c.unpacked {
		for _, change := range tx.changes {
			if change.Table == l.Child.ID && l.Child.Writes(change, l.Columns) {
				written[l.Child.Row(change.Key)] = true
			}
		}
	}
	keys := len(l.Child.Key)
	selection := engine.Selection{Table: l.Child, Columns: slices.Concat(l.Child.Key, l.Columns)}
	err = c.db.Select(selection, func(row []any) error {
		found = found || !slices.Contains(row[keys:], nil) && !written[l.Child.Row(row[:keys])]
		return nil
	})
	return found, err
}

// setAsideEmptying takes from some transactions what the actions of the emptied foreign keys may have
// done. That goes to the hub as a reject, since the application may have done it too.
func (c *catchUp) setAsideEmptying(txs []*unpackedTx) error {
	var aside []txfile.Change
	for _, l := range c.emptied {
		deleted := deletedTargets(txs, l)
		for _, tx := range txs {
			tx.changes = slices.DeleteFunc(tx.changes, func(change txfile.Change) bool {
				if !mayBeAction(l, change) {
					return false
				}
				if parent, told := l.Child.Before(change, l.Columns); told && deleted[l.Parent.Row(parent)] {
					return false
				}
				aside = append(aside, change)
				return true
			})
		}
	}
	if aside == nil {
		return nil
	}
	slices.Reverse(aside) // children first
	return c.node.queueReport(protocol.Report{Unlogged: &protocol.Unlogged{Emptied: true}}, aside...)
}

// deletedTargets returns the rows that some transactions delete from a foreign key's parent, if the
// foreign key refers to the parent's key.
func deletedTargets(txs []*unpackedTx, l schema.Link) map[schema.Row]bool {
	deleted := map[schema.Row]bool{}
	for _, tx := range txs {
		for _, change := range tx.changes {
			if l.ToKey && change.Table == l.Parent.ID && change.Op == txfile.Delete {
				deleted[l.Parent.Row(change.Key)] = true
			}
		}
	}
	return deleted
}

// mayBeAction reports whether a change is such as a foreign key's ON DELETE makes.
func mayBeAction(l schema.Link, c txfile.Change) bool {
	switch {
	case c.Table != l.Child.ID || c.Op == txfile.Insert:
		return false
	case c.Op == txfile.Delete:
		return l.OnDelete == "CASCADE"
	case !l.Child.Writes(c, l.Columns):
		return false
	case l.OnDelete == "CASCADE": // without capture, a new row under a deleted one's key shows as an update
		return isUnknown(c.Old[0])
	}
	values, _ := l.Child.After(c, l.Columns)
	return l.OnDelete != "SET NULL" || slices.Contains(values, nil)
}
