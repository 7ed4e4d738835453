package sim

import "fmt"

// This file has the tasks of the hub's application.

// populate writes the rows that the hub begins with.
func (wr *writer) populate() {
	for id := range int64(accounts) {
		wr.insert(wr.model.schema.account(), row{"id": id + 1, "region": id%regions + 1, "secret": secret})
	}
	for _, pair := range []struct {
		node   string
		region int
	}{{"ann", 1}, {"ann", 2}, {"bob", 2}, {"bob", 3}, {"cy", 1}} {
		wr.toggleAssignment(pair.node, pair.region)
	}
	for _, t := range wr.model.schema[1:].where(func(t *table) bool { return t.key != parentKey }) {
		for id := range int64(2 + wr.world.dice.IntN(3)) {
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
	if h.table.has("note") && wr.world.dice.chance(50) {
		changed["note"] = h.text("note") + token(wr.tx.mark)
	}
	config := wr.world.config
	byReplace := wr.world.dice.chance(50)
	if byReplace && config.Postgres == "" && len(wr.children(h)) == 0 && !config.Portable {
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
	if wr.runAndRecord(h.change(remove, nil), wr.insertSQL("REPLACE", h.table, values)) {
		c := change{op: insert, table: h.table, row: wr.model.newIdentity(), key: h.key(), after: values}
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
	if h, found := wr.someRow(schema{wr.model.schema.account()}, nil); found {
		wr.update(h, row{"region": 1 + wr.world.dice.Int64N(regions)}, nil)
	}
}

func (wr *writer) assign() {
	wr.toggleAssignment(pick(wr.world.dice, nodeNames...), 1+wr.world.dice.IntN(regions))
}

// toggleAssignment gives a node a region, or takes it away.
func (wr *writer) toggleAssignment(node string, region int) {
	assigned := &wr.attempt.verdict.state.routes.assigned[region]
	sql := "INSERT INTO assignment VALUES ($1, $2)"
	if assigned.has(node) {
		sql = "DELETE FROM assignment WHERE login = $1 AND region = $2"
	}
	wr.run(statement{sql, []any{node, region}})
	*assigned ^= nodeSet(node)
}
