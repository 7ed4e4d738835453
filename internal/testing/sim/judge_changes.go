package sim

import (
	"fmt"
	"slices"
)

// This file judges each kind of change.

func (a *attempt) insert(c change) {
	t := c.table
	values := a.defaults(c.table)
	for column, value := range c.after {
		if _, exists := values[column]; exists {
			values[column] = value
		} else {
			a.judgeDroppedColumn(t, column, value)
		}
	}
	if t.parent != nil {
		parent, found := a.reference(c)
		if !found {
			return
		}
		values["parent"] = parent
	}
	a.insertRow(c, values)
}

// insertRow creates the row of an insert, or judges its meeting with a row that has the same key.
func (a *attempt) insertRow(c change, values row) {
	t := c.table
	holder := a.verdict.state.byKey(t, t.keyOf(values))
	mayRenumber := t.numbered() && a.tx.node != "" && (t.renumber || a.ruling.renumber)
	// A row whose new key the model has yet to learn may have this one.
	mayCollide := slices.ContainsFunc(a.verdict.state.rows[t.index], (*record).awaitsKey)
	a.doubtIf(mayCollide)
	switch {
	case a.renumberedBefore(c) && a.choose(), mayRenumber && (holder != nil || mayCollide && a.choose()):
		values["id"] = newKey(c.row)
		a.create(c, values)
	case holder == nil:
		a.create(c, values)
	case t.numbered() || !equalRows(holder.sent(), holder.sent().with(values).without("secret")):
		a.object("no silent overwrite: an insert of a key that another row has, %s", holder)
	case slices.ContainsFunc(holder.sent().columns(), holder.counts):
		a.object("no silent overwrite: an insert of the numbers that another writer inserted too, %s", holder)
	default:
		a.agreement = fmt.Sprintf("an insert of a row that another writer has inserted too, %s", holder)
		a.verdict.state.edit(holder).ids = append(slices.Clip(holder.ids), c.row)
	}
}

// renumberedBefore reports whether the hub has renumbered an earlier row that the node inserted under the same key.
func (a *attempt) renumberedBefore(c change) bool {
	for mark := range a.tx.earlier.with(a.tx.mark).all() {
		for _, earlier := range a.model.txs[mark].changes {
			if earlier.op != insert || earlier.table != c.table || earlier.key != c.key || !c.table.numbered() {
				continue
			}
			if r := a.verdict.state.byIdentity(c.table, earlier.row); r != nil && r.key != c.key {
				return true
			}
		}
	}
	return false
}

func (a *attempt) update(c change) {
	columns := a.defaults(c.table)
	for _, column := range c.after.columns() {
		if _, exists := columns[column]; !exists {
			a.judgeDroppedColumn(c.table, column, c.after[column])
			c.after = c.after.without(column)
		}
	}
	if len(c.after) == 0 && c.op == update {
		return
	}
	r := a.locate(c.table, c.row, c.key, "an update")
	if r == nil {
		return
	}
	// An operator may keep what a new key would change in other rows.
	if c.keyAfter() != c.key && a.ruling.prefer == "hub" && len(c.table.children) > 0 && a.choose() {
		return
	}
	if c.op == save {
		a.doubtIf(a.unseenColumn(r, c.before) != "")
	}
	// All columns are judged against the row as it was.
	for _, column := range c.after.columns() {
		a.updateColumn(r, c, column)
	}
	a.applyImplied(c)
}

func (a *attempt) updateColumn(r *record, c change, column string) {
	hub := r.cells[column]
	value := c.after[column]
	if columnKinds[column].readonly {
		a.deny(r.table, "%s of %s is read-only", column, r.table)
	}
	if column == "parent" {
		parent, found := a.reference(c)
		if !found {
			return
		}
		value = parent
	}
	rule := r.table.merge[column]
	if rule == "add" && a.tx.node != "" {
		a.write(r, column, hub.value.(int64)+value.(int64)-c.before[column].(int64), merged)
		return
	}
	clash := a.clash(r, c, column)
	if rule == "" {
		rule = a.ruling.prefer
	}
	// Where Satchel cannot prove that there is no clash, it may let the rule decide.
	if clash == "" && (rule == "" || rule == "node" || !a.verdict.doubtful || !a.choose()) {
		a.write(r, column, value, direct)
		return
	}
	if rule != "" {
		a.decide(r, c, column, value, rule)
		return
	}
	a.judgeClash(r, c, column, value, clash)
}

// judgeClash judges an update of a column that meets an unseen change to the column clash, when no rule decides.
func (a *attempt) judgeClash(r *record, c change, column string, value any, clash string) {
	hub := r.cells[column]
	_, isNumber := value.(int64)
	switch {
	case equal(hub.value, value) && !isNumber:
		a.agreement = fmt.Sprintf("an update to the text that another writer wrote too, %s of %s", column, r)
		a.confirm(r, column)
	case equal(hub.value, value):
		a.conflict("an update to the number that another writer wrote too, %s of %s", column, r)
	case clash != column:
		a.conflict("an update beside an unseen change to its group, %s and %s of %s", column, clash, r)
	case equal(hub.value, c.before[column]):
		a.conflict("an update of a value that %s wrote unseen, %s of %s", hub.sources, column, r)
	default:
		a.conflict("an update over another value than it saw, %s of %s", column, r)
	}
}

// clash returns a column that stands in the way of an update of this one, if there is any.
func (a *attempt) clash(r *record, c change, column string) string {
	if !a.knows(r, column, c.before) {
		return column
	}
	group := r.table.together
	if slices.Equal(group, everyColumn) {
		group = r.values().columns()
	}
	if !slices.Contains(group, column) {
		return ""
	}
	for _, other := range group {
		if !a.knows(r, other, nil) {
			return other
		}
	}
	return ""
}

// decide resolves a clash by a merge rule, or by an operator's preference.
func (a *attempt) decide(r *record, c change, column string, value any, rule string) {
	hub := r.value(column)
	nodeWins := rule == "node" || rule == "max" && value.(int64) > hub.(int64)
	switch {
	case equal(hub, value) && nodeWins:
		a.confirm(r, column)
		a.changed = true
	case equal(hub, value):
	case nodeWins:
		a.write(r, column, value, direct)
		if !equal(hub, c.before[column]) && column != "parent" && column != "id" && !r.cells[column].indirect() {
			a.verdict.lost = append(a.verdict.lost, hub)
		}
	case r.table.merge[column] != "": // else the reject keeps it
		a.verdict.lost = append(a.verdict.lost, value)
	}
}

func (a *attempt) remove(c change) {
	if a.ruling.prefer == "hub" && a.choose() {
		return
	}
	r := a.findSameRow(c.table, c.row, c.key)
	if r == nil {
		r = a.removeMissing(c)
	}
	if r == nil {
		a.applyImplied(c)
		return
	}
	column := a.unseenColumn(r, c.before)
	switch {
	case c.table.archived && a.tx.node != "":
		a.doubtIf(column != "")
		a.write(r, "closed", int64(1), requested)
		return
	case column == "secret":
		a.conflict("a delete over an unseen change to an omitted column, %s", r)
	case column != "":
		a.conflict("a delete over an unseen change, %s of %s", column, r)
	}
	a.erase(r)
	a.applyImplied(c)
}

// removeMissing judges the delete of a row that its key no longer names. It returns the row to delete instead, if any.
func (a *attempt) removeMissing(c change) *record {
	meant := a.verdict.state.byIdentity(c.table, c.row)
	holder := a.verdict.state.byKey(c.table, c.key)
	a.doubtIf(meant == nil || holder != nil || meant.key != c.key) // history does not follow a row to another key
	switch {
	case holder != nil && a.ruling.prefer == "node" && a.choose():
		return holder
	case meant == nil:
	case !meant.deleted:
		a.conflict("a delete of a row that has moved to another key, %s", meant)
	case !a.tx.saw.has(meant.deletedBy):
		a.agreement = fmt.Sprintf("a delete of a row that another writer has deleted too, %s", meant)
	}
	return nil
}

// applyImplied applies what a node's foreign keys did, to the rows that those of the hub have not reached.
func (a *attempt) applyImplied(c change) {
	for _, implied := range c.implied {
		r := a.verdict.state.byIdentity(implied.table, implied.row)
		switch {
		case r == nil:
			a.apply(implied)
		case r.deleted:
			a.doubtIf(!a.tx.saw.has(r.deletedBy) || a.verdict.state.byKey(r.table, r.key) != nil)
			a.applyImplied(implied)
		case implied.op == update && r.cells["parent"].followed(a.tx):
		// Another writer has given the row another parent, and so it need not follow this one to a new key.
		case c.op == update && !a.knows(r, "parent", nil) && a.choose():
		// The row is the child of another, whose key the node gave to a row of its own.
		case c.op != save && a.knows(r, "parent", nil) && a.choose():
		default:
			a.apply(implied)
		}
	}
}

func (a *attempt) request(c change) {
	r := a.locate(c.table, c.row, c.key, "a request")
	if r == nil {
		return
	}
	history := r.value("history").(string) + token(a.tx.mark)
	a.write(r, "history", history, merged|requested)
	for column, value := range c.after {
		a.write(r, column, value, requested)
	}
}
