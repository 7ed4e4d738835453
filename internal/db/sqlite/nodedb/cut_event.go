package nodedb

import (
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// rowEvent is a change of one row as a trigger logged it.
type rowEvent struct {
	layout *logLayout
	// tag has the random bits of the log's tag.
	tag uint32
	// before and after are the row's slots. before is nil for an insert, and after for a delete.
	// In an update, a slot that is the same on both sides says nothing of its column.
	before, after []any
	// chosen, named and deliberate become the change's KeyChosen, KeyNamed and Deliberate.
	chosen, named, deliberate bool
	// trigger is the change's Trigger, if a node below has said that it is an effect.
	trigger txfile.Trigger
	// changeID is the id of the change that has been written for the event, or 0.
	changeID int64
}

func newRowEvent(l *logLayout, k logKind, tag uint32, slots []any) *rowEvent {
	e := &rowEvent{layout: l, tag: tag}
	switch n := len(l.slots); k {
	case inserted:
		e.after = slots[:n]
	case updated:
		e.before, e.after = slots[:n], slots[n:2*n]
	default:
		e.before = slots[:n]
	}
	return e
}

// isWritten reports whether the transaction has a change for the event.
func (e *rowEvent) isWritten() bool { return e.changeID != 0 }

// changesSlot reports whether an insert or an update gives a slot a new value.
func (e *rowEvent) changesSlot(slot int) bool {
	return e.before == nil || !value.Same(e.before[slot], e.after[slot])
}

// leadsTo reports whether an update starts from the values that e left.
func (e *rowEvent) leadsTo(update *rowEvent) bool {
	for i := range e.after {
		if e.changesSlot(i) && update.changesSlot(i) && !value.Same(e.after[i], update.before[i]) {
			return false
		}
	}
	return true
}

// applyUpdates brings a noted row up to date with what happened to it before it was deleted, such
// as SET NULL from another row that the same statement evicted.
func (e *rowEvent) applyUpdates(updates []*rowEvent) {
	for _, u := range updates {
		for i, v := range u.after {
			if u.changesSlot(i) {
				e.before[i] = v
			}
		}
	}
}

// rowKey identifies a row of any table.
type rowKey struct {
	layout *logLayout
	key    value.Key
}

// keyOf identifies the row in e.before or e.after.
func (e *rowEvent) keyOf(slots []any) rowKey { return rowKey{e.layout, e.layout.identify(slots)} }
