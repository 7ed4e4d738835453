package protocol

import "github.com/satchel/satchel/txfile"

// Removal is why the hub takes a row from a node.
//
// A Delete going down has no columns. It gives its reason by having an empty list of old values, or of
// new ones, and not by a mark: nodes of format 1 read the same segments, and refuse a change with a mark.
type Removal int

// The reasons.
const (
	Left    Removal = iota // it has left the node's subset, and may come back
	Deleted                // the hub no longer has it
	Rekeyed                // it has another key now
)

// Change returns the Delete of the row with that key.
func (r Removal) Change(table txfile.TableID, key []any) txfile.Change {
	c := txfile.Change{Op: txfile.Delete, Table: table, Key: key}
	switch r {
	case Deleted:
		c.Old = []any{}
	case Rekeyed:
		c.New = []any{}
	}
	return c
}

// RemovalOf reverses Removal.Change.
func RemovalOf(c txfile.Change) Removal {
	switch {
	case c.New != nil:
		return Rekeyed
	case c.Old != nil:
		return Deleted
	}
	return Left
}
