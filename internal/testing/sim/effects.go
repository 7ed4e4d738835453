package sim

import (
	"fmt"
	"slices"
	"strings"
)

// This file is the model of the hub's database: its rows, constraints, foreign keys and triggers.

// manner is how a value comes to be written.
type manner int

const (
	direct    manner = 0
	indirect  manner = 1 << iota // by a trigger or a foreign key
	requested                    // by the SQL of a request, or of an `instead` rule
	merged                       // on top of the old value, which so is not lost
)

// newKey stands for the key of a renumbered row, until the hub's tables show it.
type newKey identity

func (k newKey) String() string { return fmt.Sprint("new", int(k)) }

func (r *record) awaitsKey() bool {
	_, awaits := r.value("id").(newKey)
	return awaits
}

// defaults returns a new row of a table, as the hub has it now.
func (a *attempt) defaults(t *table) row {
	values := row{}
	for _, column := range t.columns {
		values[column] = columnKinds[column].initial
	}
	if t == a.model.schema.migrating() {
		for _, column := range a.verdict.state.extras {
			values[column] = extraKind.initial
		}
	}
	return values
}

// write sets a column in the latest version of a row, and runs what that sets off.
func (a *attempt) write(r *record, column string, value any, how manner) {
	r = a.verdict.state.byIdentity(r.table, r.ids[0])
	old := r.cells[column]
	if equal(old.value, value) {
		return
	}
	next := cell{value: value, sources: marks{}.with(a.tx.mark), writers: old.writers.with(a.tx.mark), how: how}
	if how&merged != 0 {
		next.sources = old.sources.with(a.tx.mark)
	}
	key := r.table.keyOf(r.values().with(row{column: value}))
	if holder := a.verdict.state.byKey(r.table, key); holder != nil && holder != r {
		a.object("no silent overwrite: a move to a key that another row has, %s", holder)
	}
	r = a.verdict.state.edit(r)
	r.cells[column] = next
	r.key = key
	a.changed = true
	switch column {
	case "stock":
		if value.(int64) < 0 {
			a.object("a check: it leaves %s with a stock of %d", r, value)
		}
	case "code":
		a.tidy(r)
	case "id":
		a.moveChildren(r.table, old.value, value)
	}
}

// confirm notes that the transaction wrote the value that a column has. The tables do not show which of its writers
// came first, so the value rests on neither alone.
func (a *attempt) confirm(r *record, column string) {
	r = a.verdict.state.edit(a.verdict.state.byIdentity(r.table, r.ids[0]))
	old := r.cells[column]
	r.cells[column] = cell{value: old.value, writers: old.writers.with(a.tx.mark)}
}

// tidy does what the trigger does that puts a row's code in upper case.
func (a *attempt) tidy(r *record) {
	if code, isText := r.value("code").(string); isText && r.table.tidied {
		a.write(r, "code", strings.ToUpper(code), indirect)
	}
}

func (a *attempt) moveChildren(t *table, from, to any) {
	for _, child := range t.children {
		for _, r := range a.verdict.state.childrenOf(child, from) {
			if child.followsKey {
				a.reach(r, update, "ON UPDATE")
				a.write(r, "parent", to, indirect)
			}
		}
	}
}

// create inserts a row, and runs the triggers.
func (a *attempt) create(c change, values row) {
	t := c.table
	self := marks{}.with(a.tx.mark)
	r := &record{table: t, ids: []identity{c.row}, key: t.keyOf(values), cells: map[string]cell{}}
	for column, value := range values {
		r.cells[column] = cell{value: value, sources: self, writers: self}
	}
	if former := a.undistributed(t, r.key); former != nil && !c.chosen {
		a.putBack(former, r)
	}
	if a.tx.node != "" && t.key != parentKey {
		r.everHeld |= nodeSet(a.tx.node)
	}
	a.verdict.state.rows[t.index] = append(a.verdict.state.rows[t.index], r)
	a.changed = true

	a.tidy(r)
	if t.counted {
		if parent := a.verdict.state.parentOf(r); parent != nil {
			a.write(parent, "total", parent.value("total").(int64)+1, merged|indirect)
		}
	}
	for _, child := range t.children {
		if child.key == parentKey {
			// The row's identity comes from its parent's, so that each attempt gives it the same.
			review := change{table: child, row: -c.row, chosen: c.chosen}
			a.create(review, a.defaults(child).with(row{"parent": values["id"], "owner": reviewer}))
		}
	}
}

// undistributed returns the last row to have had a key, if its deletion may not have been distributed.
func (a *attempt) undistributed(t *table, key string) *record {
	for _, r := range slices.Backward(a.verdict.state.rows[t.index]) {
		if r.key == key && r.deleted {
			if a.verdict.state.distributed.has(r.deletedBy) {
				return nil
			}
			return r
		}
	}
	return nil
}

// putBack makes a new record the next version of a deleted one, changed in the columns whose values differ.
func (a *attempt) putBack(former, r *record) {
	r.ids = append(slices.Clip(former.ids), r.ids...)
	r.everHeld = former.everHeld
	r.putBack = former.putBack
	byHub := a.tx.node == "" && a.model.txs[former.deletedBy].node == ""
	for column, c := range r.cells {
		old := former.cells[column]
		switch {
		case !equal(old.value, c.value):
			old = cell{value: c.value, sources: c.sources, writers: old.writers.union(c.writers)}
		case a.tx.node != "":
			old.sources = marks{} // the node need not have seen the former row to know this value
		}
		r.cells[column] = old
	}
	if !byHub || a.verdict.state.perhapsDistributed.has(former.deletedBy) {
		r.putBack = r.putBack.with(a.tx.mark)
	}
	records := &a.verdict.state.rows[r.table.index]
	*records = slices.DeleteFunc(*records, func(other *record) bool { return other == former })
}

// erase deletes a row, and does what foreign keys and triggers do to its children.
func (a *attempt) erase(r *record) {
	for _, t := range r.table.children {
		for _, child := range a.verdict.state.childrenOf(t, r.value("id")) {
			switch t.onDelete {
			case restrict:
				a.verdict.doubtful = true // and it is an objection, unless a later change repairs it
			case cascade:
				a.reach(child, remove, "ON DELETE")
				a.erase(child)
			case sweep:
				a.reach(child, remove, "a trigger")
				a.triggers++
				a.erase(child)
				a.triggers--
			case setNull:
				a.reach(child, update, "ON DELETE")
				a.write(child, "parent", nil, indirect)
			}
		}
	}
	r = a.verdict.state.edit(a.verdict.state.byIdentity(r.table, r.ids[0]))
	r.deleted = true
	r.deletedBy = a.tx.mark
	a.changed = true
}

// reach judges what a node's change does to another row, through a foreign key's action or a trigger.
func (a *attempt) reach(r *record, op operation, through string) {
	t := r.table
	if a.tx.node == "" || t.expendable && op == remove {
		return
	}
	a.doubtIf(!r.putBack.within(a.tx.saw))
	held := slices.ContainsFunc(r.ids, func(id identity) bool { return a.tx.held[id] })
	// What a trigger has made of the node's own work is no news to it, though the row may be another's.
	made := r.cells["parent"].sources.within(a.tx.own)
	reached := reachedRow{
		row:       r,
		op:        op,
		through:   through,
		held:      held,
		made:      made,
		overruled: a.ruling.prefer == "node" || a.approved("denied", t),
	}
	a.judgeReachedChanges(reached)
	a.judgeReachedRights(reached)
}

// reachedRow is a row that a node's change affects indirectly.
type reachedRow struct {
	row *record
	// op is what happens to the row, and through names the foreign key's action or the trigger that does it.
	op      operation
	through string
	// held is set if the node held the row, and made if a trigger made the row from the node's own work.
	held, made bool
	// overruled is set if an operator has allowed the effect.
	overruled bool
}

// judgeReachedChanges objects if the effect overwrites something that the node has not seen.
func (a *attempt) judgeReachedChanges(reached reachedRow) {
	r := reached.row
	t := r.table
	known := reached.held || reached.made
	switch {
	case t.expendable:
		a.verdict.doubtful = true
	case (!known || !t.listed()) && reached.overruled:
	case !t.listed():
		a.object("no silent overwrite: %s reaches a row of an unlisted table, %s", reached.through, r)
	case !known:
		a.object("no silent overwrite: %s reaches a row that the node did not hold, %s", reached.through, r)
	case reached.op == remove && a.unseenColumn(r, nil) != "" || !a.knows(r, "parent", nil):
		a.conflict("%s reaches a row with an unseen change, %s", reached.through, r)
	default:
		a.doubtIf(a.unseenColumn(r, nil) != "")
	}
}

// judgeReachedRights objects if the effect exceeds the node's rights.
func (a *attempt) judgeReachedRights(reached reachedRow) {
	r := reached.row
	t := r.table
	switch {
	case !t.listed() || reached.through == "a trigger":
	case a.triggers > 0: // the hub's own SQL set it off, which the node's rights need not bind
		a.doubtIf(!t.accepts(reached.op) || !reached.held)
	case !t.accepts(reached.op):
		a.deny(t, "%s reaches a table that accepts no %s, %s", reached.through, reached.op, r)
	case !reached.held && reached.made && !r.everHeld.has(a.tx.node) && !reached.overruled:
		a.deny(t, "%s reaches a row that a trigger made for another node, %s", reached.through, r)
	}
}
