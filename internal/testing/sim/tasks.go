package sim

import (
	"fmt"
	"slices"
)

// This file has the tasks of any application.

// tables returns the tables that pass a test, and that the writer may change in some way.
func (wr *writer) tables(op operation, test func(*table) bool) schema {
	return wr.model.schema.where(func(t *table) bool {
		return test(t) && (wr.site == nil || t.listed() && t.accepts(op))
	})
}

func having(column string) func(*table) bool {
	return func(t *table) bool { return t.has(column) }
}

// someRow returns a row of one of some tables that passes a test, which may be nil. It favours the oldest and the
// newest, so that sites meet on them.
func (wr *writer) someRow(tables schema, test func(row) bool) (h heldRow, found bool) {
	t := pick(wr.world.dice, tables...)
	if t == nil {
		return h, false
	}
	rows := slices.DeleteFunc(wr.held(t), func(h heldRow) bool { return test != nil && !test(h.row) })
	if len(rows) == 0 {
		return h, false
	}
	first := pick(wr.world.dice, rows...)
	second := pick(wr.world.dice, rows...)
	return pick(wr.world.dice, rows[0], rows[len(rows)-1], first, second), true
}

var (
	codes  = []any{"a", "b", "c", "d", "e", "f"}
	labels = []any{"red", "blue"}
)

// newRow returns values for a row of a table, without a numbered key. It returns nil if there is no parent for it.
func (wr *writer) newRow(t *table) row {
	mark := wr.tx.mark
	offered := awkwardValues(mark).with(row{
		"label": pick(wr.world.dice, labels...), "owner": pick(wr.world.dice, nodeNames...),
		"note": token(mark), "code": fmt.Sprint("c", mark), "fee": "12.50", "secret": secret, ownColumn: token(mark),
	})
	if wr.site != nil {
		offered["owner"] = wr.site.name
	}
	if code := pick(wr.world.dice, codes...); t.key == textKey {
		offered["id"] = code
	}
	if t.parent != nil {
		parent, found := wr.someRow(schema{t.parent}, nil)
		if !found {
			return nil
		}
		offered["parent"] = parent.row["id"]
	}
	values := row{}
	for column := range wr.app.columnNames(t) {
		if value, isOffered := offered[column]; isOffered {
			values[column] = value
		} else if isExtra(column) && mark%2 == 0 {
			values[column] = token(mark)
		}
	}
	return values
}

// insertable reports whether applications insert rows into a table.
func insertable(t *table) bool { return t.key != parentKey && t.send != byRegion }

// keyFor returns a numbered key, or nil if the database is to choose it.
func (wr *writer) keyFor(t *table, preferChosen bool) any {
	switch {
	case wr.site == nil && t.key == serialKey:
		return nil
	case wr.world.config.Portable && wr.site == nil:
		return namedKeys + 100 + int64(wr.model.lastIdentity)
	case wr.world.config.Portable || wr.site != nil && !preferChosen:
		return wr.leasedKey(t)
	case wr.site == nil && !preferChosen && t.listed() && t.accepts(insert) && wr.world.captures(t):
		return wr.leasedKey(t)
	case wr.site == nil && wr.world.config.Postgres != "":
		return wr.app.rows("SELECT coalesce(max(id), 0) + 1 AS id FROM " + t.name)[0]["id"]
	default:
		return nil
	}
}

func (wr *writer) leasedKey(t *table) any {
	found := wr.app.rows("SELECT id FROM satchel_next_id WHERE name = $1", t.name)
	if len(found) != 1 || found[0]["id"] == nil {
		fail("the site has no key for %s", t)
	}
	return found[0]["id"]
}

// add inserts a new row into a table, if it can.
func (wr *writer) add(t *table, values row, preferChosen bool) (h heldRow, added bool) {
	if values == nil {
		return h, false
	}
	var key any
	if t.numbered() {
		key = wr.keyFor(t, preferChosen)
	}
	if key != nil {
		values["id"] = key
	}
	h, added = wr.insert(t, values)
	if added && wr.site != nil && (key != nil || wr.world.rises(t)) {
		wr.checkLease(rowKey{t, h.key()})
	}
	return h, added
}

// checkLease fails the run if a node was given a key that another has had, and no restore or copy explains that.
func (wr *writer) checkLease(key rowKey) {
	if wr.model.leased[key] && !wr.model.forked.has(wr.site.name) && wr.model.restoredIn == 0 {
		fail("a key was given twice: %s %s", key.table, key.key)
	}
	wr.model.leased[key] = true
}

// addRow inserts a row with a numbered key, and perhaps corrects it or gives it a child.
func (wr *writer) addRow() {
	t := pick(wr.world.dice, wr.tables(insert, func(t *table) bool { return insertable(t) && t.numbered() })...)
	if t == nil {
		return
	}
	if h, added := wr.add(t, wr.newRow(t), wr.world.dice.chance(25) || t.renumber || wr.world.rises(t)); added {
		wr.elaborate(h)
	}
}

// elaborate may correct a new row's code, and may give the row a child.
func (wr *writer) elaborate(h heldRow) {
	if h.table.has("code") && wr.world.dice.chance(30) {
		wr.update(h, row{"code": fmt.Sprint("fixed", wr.tx.mark)}, nil)
	}
	children := wr.tables(insert, func(t *table) bool { return t.parent == h.table && insertable(t) })
	child := pick(wr.world.dice, children...)
	if child == nil || child.key == textKey || wr.world.dice.chance(50) {
		return
	}
	if values := wr.newRow(child); values != nil {
		wr.add(child, values.with(row{"parent": h.row["id"]}), false)
	}
}

// namedKeys is the first of the numbered keys that applications make up, and on which they collide.
const namedKeys int64 = 2_000_000_000

// namedRow returns a table, and values for a row of it under one of a few keys.
func (wr *writer) namedRow() (*table, row) {
	t := pick(wr.world.dice, wr.tables(insert, func(t *table) bool { return insertable(t) && !wr.world.rises(t) })...)
	if t == nil {
		return nil, nil
	}
	values := wr.newRow(t)
	if key := namedKeys + wr.world.dice.Int64N(2); values != nil && t.numbered() {
		values["id"] = key
	}
	return t, values
}

func (wr *writer) addNamedRow() {
	t, values := wr.namedRow()
	if values == nil {
		return
	}
	if h, added := wr.insert(t, values); added {
		wr.elaborate(h)
	}
}

// addStandardRow inserts a row that has only its key, its parent, its owner and defaults.
func (wr *writer) addStandardRow() {
	t, values := wr.namedRow()
	for column := range values {
		if !slices.Contains([]string{"id", "parent", "label", "owner"}, column) {
			delete(values, column)
		}
	}
	if values != nil {
		wr.insert(t, values)
	}
}

// annotate appends to a note, and revises any words. A node's application may write the fee too, in a
// spelling of its own.
func (wr *writer) annotate() {
	h, found := wr.someRow(wr.tables(update, having("note")), nil)
	if !found {
		return
	}
	unchanged := row{}
	if fee := h.text("fee"); wr.world.config.Postgres != "" && wr.site != nil && fee != "" {
		unchanged["fee"] = "0" + fee
	}
	changed := row{"note": h.text("note") + token(wr.tx.mark)}
	if h.table.has("words") {
		changed["words"] = revised(h.text("words"), wr.tx.mark)
	}
	wr.update(h, changed, unchanged)
	if !h.table.has("words") {
		wr.reviseOldest()
	}
}

// reviseOldest revises the words of one row again and again, so that each edit has an earlier one to build on.
func (wr *writer) reviseOldest() {
	if rows := wr.held(wr.model.schema.migrating()); len(rows) > 0 {
		wr.update(rows[0], row{"words": revised(rows[0].text("words"), wr.tx.mark)}, nil)
	}
}

// sell takes one from a stock that has any.
func (wr *writer) sell() {
	inStock := func(r row) bool { return r.int("stock") > 0 }
	if h, found := wr.someRow(wr.tables(update, having("stock")), inStock); found {
		wr.update(h, row{"stock": int64(h.int("stock") - 1)}, nil)
	}
}

// takeSeat takes a seat that is free, or frees one.
func (wr *writer) takeSeat() {
	h, found := wr.someRow(wr.tables(update, having("seat")), nil)
	if found && h.row["seat"] == nil {
		wr.update(h, row{"seat": pick(wr.world.dice, "taken", token(wr.tx.mark))}, nil)
	} else if found {
		wr.update(h, row{"seat": nil}, nil)
	}
}

func (wr *writer) toggle() {
	if h, found := wr.someRow(wr.tables(update, having("state")), nil); found {
		wr.update(h, row{"state": map[string]string{"open": "shut", "shut": "open"}[h.text("state")]}, nil)
	}
}

func (wr *writer) reprice() {
	if h, found := wr.someRow(wr.tables(update, having("amount")), nil); found {
		wr.update(h, pick(wr.world.dice,
			row{"amount": pick[int64](wr.world.dice, 90, 100, 120)},
			row{"currency": map[string]string{"EUR": "USD", "USD": "EUR"}[h.text("currency")]},
		), nil)
	}
}

func (wr *writer) recode() {
	if h, found := wr.someRow(wr.tables(update, having("code")), nil); found {
		wr.update(h, row{"code": fmt.Sprint("new", wr.tx.mark)}, nil)
	}
}

// fillExtra writes to a column that a migration has added, and another may drop.
func (wr *writer) fillExtra() {
	h, found := wr.someRow(schema{wr.model.schema.migrating()}, nil)
	if !found {
		return
	}
	if extras := slices.DeleteFunc(h.columns(), func(c string) bool { return !isExtra(c) }); len(extras) > 0 {
		wr.update(h, row{extras[0]: token(wr.tx.mark)}, nil)
	}
}

func (wr *writer) reparent() {
	h, found := wr.someRow(wr.tables(update, func(t *table) bool { return t.parent != nil && t.has("id") }), nil)
	if !found {
		return
	}
	if parent, found := wr.someRow(schema{h.table.parent}, nil); found {
		wr.update(h, row{"parent": parent.row["id"]}, nil)
	}
}

func (wr *writer) moveKey() {
	if h, found := wr.someRow(wr.tables(update, func(t *table) bool { return t.key == textKey }), nil); found {
		wr.update(h, row{"id": pick(wr.world.dice, codes...)}, nil)
	}
}

// deleteRow deletes a row, and either leaves its children to the database or deletes them first.
func (wr *writer) deleteRow() {
	h, found := wr.someRow(wr.tables(remove, insertable), nil)
	if found && wr.world.dice.chance(30) {
		wr.deleteTree(h)
	} else if found {
		wr.delete(h)
	}
}

// replaceNewest deletes the row with the highest key, and adds another, to which SQLite gives the same key.
func (wr *writer) replaceNewest() {
	t := pick(wr.world.dice, wr.tables(remove, func(t *table) bool { return insertable(t) && t.key == plainKey })...)
	if t == nil || wr.world.config.Portable {
		return
	}
	rows := wr.held(t)
	if len(rows) == 0 {
		return
	}
	newest := slices.MaxFunc(rows, func(a, b heldRow) int { return a.int("id") - b.int("id") })
	if t.archived {
		wr.delete(newest)
		return
	}
	wr.deleteTree(newest)
	values := wr.newRow(t)
	if wr.site == nil && wr.world.dice.chance(40) {
		values = newest.without("id") // another row that looks just like it
	}
	wr.add(t, values, true)
}
