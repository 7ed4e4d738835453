package sim

import "fmt"

// This file has the tasks of the hub's application.

// populate writes the rows that the hub begins with.
func (wr *writer) populate() {
	for id := range int64(accounts) {
		wr.insert(wr.schema.account(), row{"id": id + 1, "region": id%regions + 1, "secret": secret})
	}
	for _, pair := range []struct {
		node   string
		region int
	}{{"ann", 1}, {"ann", 2}, {"bob", 2}, {"bob", 3}, {"cy", 1}} {
		wr.toggleAssignment(pair.node, pair.region)
	}
	for _, t := range wr.schema[1:].where(func(t *table) bool { return t.key != parentKey }) {
		for id := range int64(2 + wr.IntN(3)) {
			values := wr.newRow(t)
			if values != nil && t.key == plainKey {
				values["id"] = id + 1
			}
			if values != nil {
				wr.insert(t, values)
			}
		}
	}
}

// reload deletes one of the hub's rows with all that refers to it, and puts them back, one perhaps with a new note.
func (wr *writer) reload() {
	h, found := wr.someRow(wr.tables(remove, insertable), nil)
	if !found {
		return
	}
	changed := row{}
	if h.table.has("note") && wr.chance(50) {
		changed["note"] = h.text("note") + token(wr.tx.mark)
	}
	if wr.chance(50) && wr.Postgres == "" && len(wr.children(h)) == 0 && !wr.Portable {
		wr.replace(h, h.with(changed))
		return
	}
	deleted := wr.deleteTree(h)
	deleted[0].row = h.with(changed)
	for _, gone := range deleted {
		if insertable(gone.table) {
			wr.insert(gone.table, gone.row)
		}
	}
}

// replace writes one of the hub's rows anew by SQLite's REPLACE.
func (wr *writer) replace(h heldRow, values row) {
	if wr.make(h.change(remove, nil), wr.insertSQL("REPLACE", h.table, values)) {
		c := change{op: insert, table: h.table, row: wr.newIdentity(), key: h.key(), after: values}
		c.parent = wr.parentOf(h.table, values)
		wr.record(c)
	}
}

func (wr *writer) changeSecret() {
	if h, found := wr.someRow(wr.tables(update, having("secret")), nil); found {
		wr.update(h, row{"secret": secret + token(wr.tx.mark)}, nil)
	}
}

func (wr *writer) changeFee() {
	if h, found := wr.someRow(wr.tables(update, having("fee")), nil); found {
		wr.update(h, row{"fee": fmt.Sprint(100+wr.tx.mark, ".50")}, nil)
	}
}

func (wr *writer) moveAccount() {
	if h, found := wr.someRow(schema{wr.schema.account()}, nil); found {
		wr.update(h, row{"region": 1 + wr.Int64N(regions)}, nil)
	}
}

func (wr *writer) assign() { wr.toggleAssignment(pick(wr.dice, nodeNames...), 1+wr.IntN(regions)) }

// toggleAssignment gives a node a region, or takes it away.
func (wr *writer) toggleAssignment(node string, region int) {
	assigned := &wr.attempt.state.routes.assigned[region]
	sql := "INSERT INTO assignment VALUES ($1, $2)"
	if assigned.has(node) {
		sql = "DELETE FROM assignment WHERE login = $1 AND region = $2"
	}
	wr.run(statement{sql, []any{node, region}})
	*assigned ^= nodeSet(node)
}
