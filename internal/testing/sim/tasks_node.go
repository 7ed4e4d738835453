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
	if h, found := wr.someRow(wr.schema.where(stampable), nil); found {
		wr.request("stamp_"+h.table.name, h, nil)
	}
}

func (wr *writer) handOver() {
	if h, found := wr.someRow(schema{wr.schema.account()}, nil); found {
		wr.request("hand_over", h, row{"region": 1 + wr.Int64N(regions)})
	}
}

// trespass does something that the node may not do, perhaps beside a change that a migration may void.
func (wr *writer) trespass() {
	wr.fillExtra()
	pick(wr.dice, wr.editForbidden, wr.addToStranger, wr.stampStranger, wr.stampReview)()
}

func (wr *writer) editForbidden() {
	h, found := wr.someRow(wr.schema.where(func(t *table) bool {
		return t.listed() && t.has("note") && (t.accept == "none" || t.has("history"))
	}), nil)
	if found && h.table.accept == "none" {
		wr.update(h, row{"note": token(wr.tx.mark)}, nil)
	} else if found {
		wr.update(h, row{"history": token(wr.tx.mark)}, nil)
	}
}

// stranger returns a row of a table that the node has never held, by a key that it has never used.
func (wr *writer) stranger(t *table) (h heldRow, found bool) {
	r := pick(wr.dice, slices.DeleteFunc(wr.state.live(t), func(r *record) bool {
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
		if slices.ContainsFunc(wr.txs[mark].changes, writesKey) {
			return true
		}
	}
	return wr.view[rowKey{t, key}] != 0
}

func (wr *writer) addToStranger() {
	t := pick(wr.dice, wr.tables(insert, func(t *table) bool { return t.send == withParent && t.numbered() })...)
	if t == nil {
		return
	}
	parent, found := wr.stranger(t.parent)
	if values := wr.newRow(t); found && values != nil {
		wr.add(t, values.with(row{"parent": parent.row["id"]}), false)
	}
}

func (wr *writer) stampStranger() {
	t := pick(wr.dice, wr.schema.where(stampable)...)
	if h, found := wr.stranger(t); found {
		wr.request("stamp_"+t.name, h, nil)
	}
}

// stampReview inserts a row, and makes a request on the row that the hub's trigger will make for the reviewer.
func (wr *writer) stampReview() {
	review := wr.schema[len(wr.schema)-1]
	t := review.parent
	if review.key != parentKey || wr.site.name == reviewer || !t.numbered() || !t.accepts(insert) {
		return
	}
	if h, added := wr.add(t, wr.newRow(t), false); added {
		wr.request("stamp_"+review.name, heldRow{review, 0, row{"parent": h.row["id"]}}, nil)
	}
}
