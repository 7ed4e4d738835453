package sim

import (
	"fmt"
	"maps"
	"slices"
)

// operation is a kind of change.
type operation string

const (
	insert operation = "insert"
	update operation = "update"
	remove operation = "delete"
	// save is a DELETE and then an INSERT that names the same key.
	save operation = "save"
	// request appends to the row's history at the hub, and sets what after has.
	request operation = "request"
)

// change is what one statement did to one row, as its writer saw it.
type change struct {
	op    operation
	table *table
	// row is zero if the writer named a key that it did not hold.
	row identity
	key string
	// before is the row as it was. after is a new row, or else has the columns that changed.
	before, after row
	// parent is the row that a new reference names. It is zero if the writer did not hold it.
	parent identity
	// chosen is set if the database chose the key of a new row.
	chosen bool
	// implied is what the foreign keys of a node did to other rows.
	implied []change
}

// keyAfter returns the row's key once the change is made.
func (c change) keyAfter() string {
	if c.op != update {
		return c.key
	}
	return c.table.keyOf(c.before.with(c.after))
}

// transaction is a transaction that an application committed.
type transaction struct {
	mark int
	// node is empty for the hub's application.
	node    string
	changes []change

	// earlier has the transactions that its database had committed before it.
	earlier marks
	// saw has the transactions whose effects were in its database's tables, itself included, and own those of them
	// that had no verdict yet.
	saw, own marks
	// held has the rows that its node had been sent, or had inserted since.
	held map[identity]bool
	// era is the era of its base.
	era int

	// bare transactions count no mark, so that they may change nothing at the hub. The transaction with the next
	// mark does nothing else, and its verdict shows that the hub has come past the bare one.
	bare bool
	// unlogged transactions were written past capture. They count no mark, and write their token.
	unlogged bool
	// revoked is set if its node was revoked before its verdict.
	revoked bool
	// mayBeLost is set if an accident has destroyed every copy of it that Satchel promises to use.
	mayBeLost bool
}

func (t *transaction) String() string { return token(t.mark) }

// namesUnheldRow reports whether the transaction names a row that its writer did not hold. An insert that travelled
// with it could give that key to another row, and nobody could then say which was meant.
func (t *transaction) namesUnheldRow() bool {
	return slices.ContainsFunc(t.changes, func(c change) bool {
		return c.row == 0 || c.parent == 0 && c.after["parent"] != nil
	})
}

// counted reports whether the tally shows the transaction.
func (t *transaction) counted() bool { return t.mark > 0 && !t.bare && !t.unlogged }

// flatten returns changes, each followed by those that it implied.
func flatten(changes []change) (all []change) {
	for _, c := range changes {
		all = append(append(all, c), flatten(c.implied)...)
	}
	return all
}

// buildsOn reports whether the transaction uses a row or a key that an earlier one wrote.
func (t *transaction) buildsOn(earlier *transaction) bool {
	for _, written := range flatten(earlier.changes) {
		names := func(table *table, id identity, key string) bool {
			return table == written.table && (id == written.row || key == written.key || key == written.keyAfter())
		}
		for _, c := range flatten(t.changes) {
			if names(c.table, c.row, c.key) || names(c.table, c.row, c.keyAfter()) {
				return true
			}
			values := c.after
			if c.op == save {
				values = c.before.with(c.after)
			}
			if parent, refers := values["parent"]; refers && names(c.table.parent, c.parent, fmt.Sprint(parent)) {
				return true
			}
		}
	}
	return false
}

// rowKey names a row as SQL does.
type rowKey struct {
	table *table
	key   string
}

// view has the identity of each row in one database's tables.
type view map[rowKey]identity

// viewOf returns the view of a node's subset, or with no node, of the whole hub.
func viewOf(s *state, node string) view {
	v := view{}
	for _, records := range s.rows {
		for _, r := range records {
			if !r.deleted && (node == "" || s.holders(r).has(node)) {
				v[rowKey{r.table, r.key}] = r.ids[0]
			}
		}
	}
	return v
}

// follow makes a change to the view.
func (v view) follow(c change) {
	for _, c := range flatten([]change{c}) {
		moves := c.keyAfter() != c.key
		if c.op == remove || moves {
			maps.DeleteFunc(v, func(_ rowKey, id identity) bool { return id == c.row })
		}
		if c.op == insert || moves {
			v[rowKey{c.table, c.keyAfter()}] = c.row
		}
	}
}
