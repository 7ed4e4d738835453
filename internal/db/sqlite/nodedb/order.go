package nodedb

import (
	"slices"

	"github.com/satchel/satchel/internal/model/value"
)

// event is a step of one row, in slots. In an update, a slot that is the same
// on both sides says nothing of its column.
type event struct {
	shape         *shape
	tag           uint32
	before, after []any
	// chosen, named and deliberate become the change's KeyChosen, KeyNamed and Deliberate.
	chosen, named, deliberate bool
	// id is that of the change written for it, if any.
	id int64
}

func (e *event) changes(slot int) bool {
	return e.before == nil || !value.Same(e.before[slot], e.after[slot])
}

// leadsTo reports whether an update starts from the values that e left.
func (e *event) leadsTo(update *event) bool {
	for i := range e.after {
		if e.changes(i) && update.changes(i) && !value.Same(e.after[i], update.before[i]) {
			return false
		}
	}
	return true
}

// rowName names a row of any table.
type rowName struct {
	shape *shape
	key   value.Key
}

// displaced is a row that gave way, or may have, to an insert or an update.
type displaced struct {
	*event
	name rowName
	by   kind
}

// order turns the events of a transaction, as the triggers logged them, into
// changes that can be replayed. It puts an eviction just before its cause, joins
// the two halves of a REPLACE of one key, and moves a nested update that a newer
// trigger got into the log first behind the change that set it off.
type order struct {
	w *writer
	// noted holds the latest rows noted by an insert and not evicted. With
	// recursive_triggers on, REPLACE logs their deletes itself.
	noted []rowName
	// displaced holds evictions, which are not written yet, and the deletes of
	// noted rows, which are.
	displaced []displaced
	// updates holds the latest updates of each row, in two generations, of
	// which the older is dropped when the newer reaches maxRecall.
	updates [2]map[rowName][]*event
	size    int
}

// Limits of what an order keeps in mind: bytes, and events of a kind or a row.
const (
	maxRecall = 4 << 20
	maxRecent = 32
)

// eventSize is about what an event kept in mind takes beside its values.
const eventSize = 512

func newOrder(w *writer) *order {
	return &order{w: w, updates: [2]map[rowName][]*event{{}, {}}}
}

func (o *order) take(k kind, e *event) error {
	if e.shape.table == nil {
		return o.write(e)
	}
	if k == inserted || k == updated {
		return o.arrive(k, e)
	}
	name := rowName{e.shape, e.shape.identify(e.before)}
	switch k {
	case notedByInsert:
		o.noted = append(o.noted[max(0, len(o.noted)-maxRecent):], name)
	case evictedByInsert:
		o.displaced = append(o.displaced, displaced{e, name, inserted})
	case evictedByUpdate:
		o.displaced = append(o.displaced, displaced{e, name, updated})
	case deleted:
		if err := o.write(e); err != nil {
			return err
		}
		if i := slices.Index(o.noted, name); i >= 0 {
			o.noted = slices.Delete(o.noted, i, i+1)
			if len(o.displaced) >= maxRecent { // too many for one REPLACE
				o.displaced = slices.DeleteFunc(o.displaced, func(d displaced) bool { return d.id != 0 })
			}
			o.displaced = append(o.displaced, displaced{e, name, inserted})
		}
	}
	if k != notedByInsert && k != notedByUpdate {
		o.recall(name)
	}
	return nil
}

// arrive handles an insert or an update.
func (o *order) arrive(k kind, e *event) error {
	name := rowName{e.shape, e.shape.identify(e.after)}
	inPlace := k == updated && e.shape.identify(e.before) == name.key
	o.noted = slices.DeleteFunc(o.noted, func(n rowName) bool { return n == name || k == inserted && n.shape == e.shape })
	earlier := o.recall(name)
	split := firstNested(earlier, e, inPlace)
	earlier, nested := earlier[:split:split], earlier[split:]
	if !inPlace || !slices.ContainsFunc(o.displaced, func(d displaced) bool { return d.name == name }) {
		if err := o.makeWay(k, e, name, earlier); err != nil {
			return err
		}
	}
	if err := o.write(e); err != nil {
		return err
	}
	if !inPlace {
		earlier = nil
		if k == updated {
			o.recall(rowName{e.shape, e.shape.identify(e.before)})
		}
	} else if e.id != 0 {
		earlier = append(earlier, e)
	}
	for _, update := range nested {
		var err error
		update.id, err = o.w.postpone(update.id)
		if err != nil {
			return err
		}
	}
	if inPlace {
		o.keep(name, append(earlier, nested...))
	}
	return nil
}

// firstNested returns how many of the updates logged for a row ahead of e
// really came before it. The others start from values that e wrote, and cannot
// have been followed by it.
func firstNested(earlier []*event, e *event, inPlace bool) int {
	if !inPlace { // the row was not there before e
		i := slices.IndexFunc(earlier, e.leadsTo)
		if i < 0 {
			return len(earlier)
		}
		return i
	}
	for slot := range e.after {
		if !e.changes(slot) {
			continue
		}
		for i, u := range slices.Backward(earlier) {
			if !u.changes(slot) {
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

// makeWay writes the deletes of the rows that e displaced. If e inserts the key
// of one of them, it becomes an update of that row instead.
func (o *order) makeWay(k kind, e *event, name rowName, earlier []*event) error {
	waiting := o.displaced[:0]
	for _, d := range o.displaced {
		if d.shape != e.shape || d.id == 0 && d.by == inserted && k == updated && d.name != name {
			waiting = append(waiting, d)
			continue
		}
		if d.name == name {
			d.catchUp(earlier)
		} else if d.id == 0 {
			d.catchUp(o.recall(d.name))
		}
		var err error
		switch replaced := k == inserted && d.by == inserted && d.name == name && !e.chosen; {
		case replaced:
			e.before = d.before
			if d.id != 0 {
				err = o.w.cancel(d.id)
				d.id = 0
			}
		case d.id == 0:
			err = o.write(d.event)
		}
		if err != nil {
			return err
		}
	}
	clear(o.displaced[len(waiting):])
	o.displaced = waiting
	return nil
}

// catchUp applies what happened to a row between its note and its end, such as
// SET NULL from another row that the same statement evicted.
func (d *displaced) catchUp(updates []*event) {
	for _, u := range updates {
		for i, v := range u.after {
			if u.changes(i) {
				d.before[i] = v
			}
		}
	}
}

// flush ends the transaction.
func (o *order) flush() error {
	for _, d := range o.displaced {
		if d.id == 0 {
			d.catchUp(o.recall(d.name))
			if err := o.write(d.event); err != nil {
				return err
			}
		}
	}
	o.noted, o.displaced, o.size = nil, nil, 0
	for i, updates := range o.updates {
		if len(updates) > maxRecent { // clearing takes as long as the map has ever been large
			o.updates[i] = map[rowName][]*event{}
		}
		clear(o.updates[i])
	}
	return nil
}

func (o *order) write(e *event) (err error) {
	if c, differs := e.shape.change(e.before, e.after); differs {
		c.KeyChosen, c.KeyNamed, c.Deliberate = e.chosen, e.named && e.before == nil, e.deliberate
		e.id, err = o.w.add(c, e.tag)
	}
	return err
}

// recall returns the latest updates of a row, and forgets them.
func (o *order) recall(name rowName) []*event {
	for _, generation := range o.updates {
		if updates, ok := generation[name]; ok {
			delete(generation, name)
			return updates
		}
	}
	return nil
}

// keep puts as many of a row's latest updates in mind as the limits allow.
func (o *order) keep(name rowName, updates []*event) {
	start, size := len(updates), 0
	for start > 0 && len(updates)-start < maxRecent && size < maxRecall {
		start--
		size += eventSize + value.Size(updates[start].before) + value.Size(updates[start].after)
	}
	if o.size >= maxRecall {
		o.updates[0], o.updates[1], o.size = map[rowName][]*event{}, o.updates[0], 0
	}
	o.updates[0][name] = slices.Clone(updates[start:])
	o.size += size
}
