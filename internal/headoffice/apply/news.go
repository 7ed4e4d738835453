package apply

import (
	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/txfile"
)

// news is what has happened to the row with some key since a transaction's base. "Own work" is the work of the
// node that the transaction was written on top of.
type news struct {
	// ended is set if someone else deleted the row that the node knew, or moved it. A row that has the key now
	// is another row.
	ended bool
	// mayHaveEnded is set where history cannot say whether the row ended.
	mayHaveEnded bool
	// moved is set if the row that the node knew ended by getting another key.
	moved bool
	// movedByOwnWork is set if own work gave the row another key.
	movedByOwnWork bool
	// insertedByOwnWork is set if own work inserted the row.
	insertedByOwnWork bool
	// deletedByOwnWork is set if own work deleted the row, or moved it away.
	deletedByOwnWork bool
	// inserted is set if someone else inserted the row, so the node can only have made a row like it.
	inserted bool
	// mayBeNew is set if the row may have reached the node only after the base.
	mayBeNew bool
	// reloaded is set if someone else deleted the row and put it back.
	reloaded bool
	// unlogged is set if the whole table was sent anew, so that only values can show what changed.
	unlogged bool

	// changed has the columns that others changed.
	changed engine.Columns
	// own has the columns that own work changed, itself or by triggers, since any reload.
	own engine.Columns
	// unsure has the columns that the node's work changed, and whose values the transaction may not have seen.
	unsure engine.Columns
	// purged has the columns that may have changed in history that is out of reach.
	purged engine.Mask
	// edits has who changed which columns, the node too, oldest first.
	edits []history.Edit
}

// add takes the row's next edit into account.
func (n *news) add(e history.Edit, v visibility) {
	changed := e.Changed
	if e.Kind == history.Inserted {
		changed = engine.AllColumns
	}
	switch {
	case e.Kind == history.Arrived:
		n.mayBeNew = true
	case e.Ends():
		n.addEnd(e.Kind == history.Moved, v)
	case e.Kind == history.Unclear:
		n.mayHaveEnded = n.mayHaveEnded || v == unseen
		n.unsure = engine.AllColumns
	case v == unseen:
		n.addUnseen(e, changed)
	case v == unsure:
		n.unsure = n.unsure.Union(changed)
	default:
		n.addSeen(e, changed, v)
	}
	if changed.Mask != 0 {
		n.edits = append(n.edits, history.Edit{Writer: e.Writer, Changed: changed})
	}
}

// addEnd is add for an edit that deleted the row, or moved it to another key.
func (n *news) addEnd(isMove bool, v visibility) {
	if v == unseen {
		n.moved = n.moved || isMove && !n.ended
		n.movedByOwnWork = false
		n.ended = true
		return
	}
	n.movedByOwnWork = isMove
	n.mayHaveEnded = n.mayHaveEnded || v == unsure
	n.deletedByOwnWork = true
}

// addUnseen is add for a write that the transaction did not know of.
func (n *news) addUnseen(e history.Edit, changed engine.Columns) {
	if e.Kind == history.Inserted {
		n.ended = n.ended || n.deletedByOwnWork
		n.inserted = true
		return
	}
	if e.Kind == history.Reloaded {
		n.reloaded = true
		n.own = engine.Columns{}
	}
	n.changed = n.changed.Union(changed)
}

// addSeen is add for a write that the transaction was written on top of.
func (n *news) addSeen(e history.Edit, changed engine.Columns, v visibility) {
	if e.Kind == history.Inserted {
		*n = news{insertedByOwnWork: true}
		// What others did to a row before the node moved it is recorded under its old key.
		if history.HasFlag(e.Writer.Stamp, history.Unaware) {
			n.purged = engine.Every
		}
	}
	n.own = n.own.Union(changed)
	if v == seenInPart {
		n.unsure = n.unsure.Union(changed)
	}
	// A change that an operator let the node overwrite is no clash, for as long as the node's value stands.
	if history.HasFlag(e.Writer.Stamp, history.Retried) {
		remaining := n.changed.Without(changed)
		overwritten := n.changed.Without(remaining)
		n.changed = remaining
		n.unsure = n.unsure.Union(overwritten)
	}
}

// any reports whether the row may hold anything that the transaction has not seen.
func (n news) any() bool { return n.anyIn(engine.Every) }

// anyIn reports whether the given columns may hold anything that the transaction has not seen.
func (n news) anyIn(columns engine.Mask) bool {
	wholeRow := n.ended || n.mayHaveEnded || n.mayBeNew || n.inserted || n.unlogged
	return wholeRow || (n.changed.Mask|n.unsure.Mask|n.purged)&columns != 0
}

// explains reports whether the node's own earlier work accounts for a column that is
// not as the node left it, as when a trigger of the hub's has tidied the value.
func (n news) explains(id txfile.ColumnID) bool {
	return n.own.Has(id) && !n.unsure.Has(id) && !n.inserted && !n.unlogged && n.purged&engine.Bit(id) == 0
}
