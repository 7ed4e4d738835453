package nodedb

import (
	"slices"

	"github.com/satchel/satchel/internal/model/value"
)

// reorderer turns the events of a transaction, in the order that the triggers logged them, into
// changes that can be replayed:
//
//   - it puts an eviction just before the insert or update that caused it;
//   - it joins the delete and the insert of a REPLACE of one key into an update;
//   - it moves a nested update, which a newer trigger got into the log first, behind the change that set it off.
type reorderer struct {
	writer *txWriter
	// noted holds the latest rows that an insert noted and did not evict. With
	// recursive_triggers on, REPLACE logs their deletes itself.
	noted []rowKey
	// displaced holds evictions, which are not written yet, and the deletes of noted rows, which are.
	displaced []displacedRow
	// updates holds the latest updates of each row in two generations, newer first. The older is
	// dropped when the newer reaches maxRememberedBytes.
	updates [2]map[rowKey][]*rowEvent
	// size is about how many bytes the newer generation takes.
	size int
}

// displacedRow is a row that gave way, or may have, to an insert or an update.
type displacedRow struct {
	// event is the row's delete.
	event *rowEvent
	key   rowKey
	// by is inserted or updated.
	by logKind
}

const (
	// maxRememberedBytes limits one generation of updates.
	maxRememberedBytes = 4 << 20
	// maxRecent limits the noted rows, the displaced rows, and the remembered updates of one row.
	maxRecent = 32
	// eventSize is about how many bytes a remembered event takes beside its values.
	eventSize = 512
)

func newReorderer(writer *txWriter) *reorderer {
	return &reorderer{writer: writer, updates: [2]map[rowKey][]*rowEvent{{}, {}}}
}

// add takes the next event of the transaction.
func (o *reorderer) add(k logKind, e *rowEvent) error {
	if e.layout.table == nil {
		return o.write(e)
	}
	if k == inserted || k == updated {
		return o.addInsertOrUpdate(k, e)
	}
	key := e.keyOf(e.before)
	switch k {
	case notedByInsert:
		o.noted = append(o.noted[max(0, len(o.noted)-maxRecent):], key)
		return nil
	case notedByUpdate:
		return nil
	case evictedByInsert:
		o.displaced = append(o.displaced, displacedRow{event: e, key: key, by: inserted})
	case evictedByUpdate:
		o.displaced = append(o.displaced, displacedRow{event: e, key: key, by: updated})
	case deleted:
		if err := o.addDelete(e, key); err != nil {
			return err
		}
	}
	o.takeUpdates(key) // they were updates of a row that is gone
	return nil
}

// addDelete writes a delete. If an insert noted the row, the delete may be the first half of a REPLACE.
func (o *reorderer) addDelete(e *rowEvent, key rowKey) error {
	if err := o.write(e); err != nil {
		return err
	}
	i := slices.Index(o.noted, key)
	if i < 0 {
		return nil
	}
	o.noted = slices.Delete(o.noted, i, i+1)
	if len(o.displaced) >= maxRecent { // too many for one REPLACE
		o.displaced = slices.DeleteFunc(o.displaced, func(d displacedRow) bool { return d.event.isWritten() })
	}
	o.displaced = append(o.displaced, displacedRow{event: e, key: key, by: inserted})
	return nil
}

// addInsertOrUpdate writes e after the deletes of the rows that it displaced, and before the updates that it set off.
func (o *reorderer) addInsertOrUpdate(k logKind, e *rowEvent) error {
	key := e.keyOf(e.after)
	inPlace := k == updated && e.keyOf(e.before) == key
	o.noted = slices.DeleteFunc(o.noted, func(noted rowKey) bool {
		return noted == key || k == inserted && noted.layout == e.layout
	})
	updates := o.takeUpdates(key)
	split := firstNested(updates, e, inPlace)
	earlier, nested := updates[:split:split], updates[split:]
	// An update in place of a displaced row happened before that row was deleted.
	ofDisplaced := inPlace && slices.ContainsFunc(o.displaced, func(d displacedRow) bool { return d.key == key })
	if !ofDisplaced {
		if err := o.deleteDisplaced(k, e, key, earlier); err != nil {
			return err
		}
	}
	if err := o.write(e); err != nil {
		return err
	}
	for _, update := range nested {
		id, err := o.writer.moveToEnd(update.changeID)
		if err != nil {
			return err
		}
		update.changeID = id
	}
	switch {
	case inPlace:
		if e.isWritten() {
			earlier = append(earlier, e)
		}
		o.rememberUpdates(key, append(earlier, nested...))
	case k == updated:
		o.takeUpdates(e.keyOf(e.before)) // no row has the old key now
	}
	return nil
}

// firstNested returns how many of the updates that were logged for a row ahead of e really came
// before it. The others start from values that e wrote, and cannot have been followed by it.
func firstNested(earlier []*rowEvent, e *rowEvent, inPlace bool) int {
	if !inPlace { // the row was not there before e
		i := slices.IndexFunc(earlier, e.leadsTo)
		if i < 0 {
			return len(earlier)
		}
		return i
	}
	for slot := range e.after {
		if !e.changesSlot(slot) {
			continue
		}
		if i := findGap(earlier, e, slot); i >= 0 {
			return i
		}
		for i, u := range slices.Backward(earlier) {
			if !u.changesSlot(slot) {
				continue
			}
			if value.Same(u.after[slot], e.before[slot]) {
				break
			}
			if value.Same(e.after[slot], u.before[slot]) {
				return i
			}
		}
	}
	return len(earlier)
}

// findGap returns the place of an update that does not start where the one before it left a slot, if e leads from
// the one value to the other. It returns -1 if there is none. This finds a nested update that gives the slot back the
// value which it had before e.
func findGap(updates []*rowEvent, e *rowEvent, slot int) int {
	next := -1
	for i, u := range slices.Backward(updates) {
		if !u.changesSlot(slot) {
			continue
		}
		if next >= 0 && value.Same(u.after[slot], e.before[slot]) &&
			value.Same(e.after[slot], updates[next].before[slot]) {
			return next
		}
		next = i
	}
	return -1
}

// deleteDisplaced writes the deletes of the rows that e displaced. If e inserts the key of one
// of them, e becomes an update of that row instead. earlier has the updates of the row with e's key.
func (o *reorderer) deleteDisplaced(k logKind, e *rowEvent, key rowKey, earlier []*rowEvent) error {
	waiting := o.displaced[:0]
	for _, d := range o.displaced {
		awaitsInsert := !d.event.isWritten() && d.by == inserted && k == updated && d.key != key
		if d.event.layout != e.layout || awaitsInsert {
			waiting = append(waiting, d)
			continue
		}
		if d.key == key {
			d.event.applyUpdates(earlier)
		} else if !d.event.isWritten() {
			d.event.applyUpdates(o.takeUpdates(d.key))
		}
		replaces := k == inserted && d.by == inserted && d.key == key && !e.chosen
		if err := o.deleteOrJoin(d.event, e, replaces); err != nil {
			return err
		}
	}
	clear(o.displaced[len(waiting):])
	o.displaced = waiting
	return nil
}

// deleteOrJoin has the delete of a displaced row written, or if e replaces that row, joins it into e.
func (o *reorderer) deleteOrJoin(displaced, e *rowEvent, replaces bool) error {
	if !replaces {
		if displaced.isWritten() {
			return nil
		}
		return o.write(displaced)
	}
	e.before = displaced.before
	if !displaced.isWritten() {
		return nil
	}
	if err := o.writer.remove(displaced.changeID); err != nil {
		return err
	}
	displaced.changeID = 0
	return nil
}

// flush writes the evictions that are still waiting, and forgets all events. No later change is moved before it.
func (o *reorderer) flush() error {
	for _, d := range o.displaced {
		if d.event.isWritten() {
			continue
		}
		d.event.applyUpdates(o.takeUpdates(d.key))
		if err := o.write(d.event); err != nil {
			return err
		}
	}
	o.noted = nil
	o.displaced = nil
	o.size = 0
	for i, updates := range o.updates {
		if len(updates) > maxRecent { // clearing takes as long as the map has ever been large
			o.updates[i] = map[rowKey][]*rowEvent{}
		}
		clear(o.updates[i])
	}
	return nil
}

// write adds the change of an event to the transaction, unless it changes nothing.
func (o *reorderer) write(e *rowEvent) error {
	c, differs := e.layout.changeBetween(e.before, e.after)
	if !differs {
		return nil
	}
	c.KeyChosen = e.chosen
	c.KeyNamed = e.named && e.before == nil
	c.Deliberate = e.deliberate
	c.Trigger = e.trigger
	id, err := o.writer.add(c, e.tag)
	if err != nil {
		return err
	}
	e.changeID = id
	return nil
}

// takeUpdates returns the latest updates of a row, and forgets them.
func (o *reorderer) takeUpdates(key rowKey) []*rowEvent {
	for _, generation := range o.updates {
		if updates, ok := generation[key]; ok {
			delete(generation, key)
			return updates
		}
	}
	return nil
}

// rememberUpdates keeps as many of a row's latest updates as the limits allow.
func (o *reorderer) rememberUpdates(key rowKey, updates []*rowEvent) {
	start, size := len(updates), 0
	for start > 0 && len(updates)-start < maxRecent && size < maxRememberedBytes {
		start--
		size += eventSize + value.Size(updates[start].before) + value.Size(updates[start].after)
	}
	if o.size >= maxRememberedBytes {
		o.updates[1] = o.updates[0]
		o.updates[0] = map[rowKey][]*rowEvent{}
		o.size = 0
	}
	o.updates[0][key] = slices.Clone(updates[start:])
	o.size += size
}
