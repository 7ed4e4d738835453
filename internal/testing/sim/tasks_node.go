package sim

import "slices"

// This file has the tasks of a node's application.

func (wr *writer) saveRow() {
	h, found := wr.someRow(wr.tables(remove, func(t *table) bool { return t.has("note") && !t.archived }), nil)
	if found {
		wr.save(h, row{"note": h.text("note") + token(wr.tx.mark)})
	}
}

func (wr *writer) stamp() {
	if h, found := wr.someRow(wr.model.schema.where(stampable), nil); found {
		wr.request("stamp_"+h.table.name, h, nil)
	}
}

func (wr *writer) handOver() {
	if h, found := wr.someRow(schema{wr.model.schema.account()}, nil); found {
		wr.request("hand_over", h, row{"region": 1 + wr.world.dice.Int64N(regions)})
	}
}

// exceedRights does something that the node may not do, perhaps beside a change that a migration may void.
func (wr *writer) exceedRights() {
	wr.fillExtra()
	pick(wr.world.dice, wr.editForbidden, wr.addToUnheldRow, wr.stampUnheldRow, wr.stampReview)()
}

func (wr *writer) editForbidden() {
	h, found := wr.someRow(wr.model.schema.where(func(t *table) bool {
		return t.listed() && t.has("note") && (t.accept == "none" || t.has("history"))
	}), nil)
	if found && h.table.accept == "none" {
		wr.update(h, row{"note": token(wr.tx.mark)}, nil)
	} else if found {
		wr.update(h, row{"history": token(wr.tx.mark)}, nil)
	}
}

// unheldRow returns a row of a table that the node has never held, by a key that it has never used.
func (wr *writer) unheldRow(t *table) (h heldRow, found bool) {
	r := pick(wr.world.dice, slices.DeleteFunc(wr.model.state.live(t), func(r *record) bool {
		return r.everHeld.has(wr.site.name) || wr.hasUsed(t, r.key)
	})...)
	if r == nil {
		return h, false
	}
	return heldRow{t, 0, r.values()}, true
}

func (wr *writer) hasUsed(t *table, key string) bool {
	writesKey := func(c change) bool { return c.table == t && c.keyAfter() == key }
	for mark := range wr.site.marks.all() {
		if slices.ContainsFunc(wr.model.txs[mark].changes, writesKey) {
			return true
		}
	}
	return wr.view[rowKey{t, key}] != 0
}

func (wr *writer) addToUnheldRow() {
	t := pick(wr.world.dice, wr.tables(insert, func(t *table) bool { return t.send == withParent && t.numbered() })...)
	if t == nil {
		return
	}
	parent, found := wr.unheldRow(t.parent)
	if values := wr.newRow(t); found && values != nil {
		wr.add(t, values.with(row{"parent": parent.row["id"]}), false)
	}
}

func (wr *writer) stampUnheldRow() {
	t := pick(wr.world.dice, wr.model.schema.where(stampable)...)
	if h, found := wr.unheldRow(t); found {
		wr.request("stamp_"+t.name, h, nil)
	}
}

// stampReview inserts a row, and makes a request on the row that the hub's trigger will make for the reviewer.
func (wr *writer) stampReview() {
	review := wr.model.schema[len(wr.model.schema)-1]
	t := review.parent
	if review.key != parentKey || wr.site.name == reviewer || !t.numbered() || !t.accepts(insert) {
		return
	}
	if h, added := wr.add(t, wr.newRow(t), false); added {
		wr.request("stamp_"+review.name, heldRow{review, 0, row{"parent": h.row["id"]}}, nil)
	}
}
