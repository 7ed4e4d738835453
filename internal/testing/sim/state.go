package sim

import (
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
)

// identity names a row for as long as it lives, whatever its key. No database holds it. Zero names no row.
type identity int

// nodes is a set of nodes, by their place in nodeNames.
type nodes uint8

const allNodes nodes = 7

func nodeSet(name string) nodes { return 1 << slices.Index(nodeNames, name) }

func (n nodes) has(name string) bool { return n&nodeSet(name) != 0 }

// cell is the value of one column of a row, and where it came from.
type cell struct {
	value any
	// sources are the transactions whose writes the value rests on: the last to overwrite it, and those merged since.
	sources marks
	// writers are all the transactions that have changed it.
	writers marks
	// how is the manner of the last write.
	how manner
}

func (c cell) indirect() bool { return c.how&(indirect|requested) != 0 }

// followed reports whether the last write was one that a transaction set off.
func (c cell) followed(tx *transaction) bool { return c.indirect() && c.sources.has(tx.mark) }

// record is one version of a row at the hub. It does not change once a state that others hold has it.
type record struct {
	table *table
	// ids has the row's identity, and then those of inserts that turned out to be this row.
	ids   []identity
	key   string
	cells map[string]cell

	deleted   bool
	deletedBy int
	// putBack has the transactions that put the row back in a way that may count as a new row.
	putBack marks
	// everHeld has the nodes that have held or inserted the row at any time.
	everHeld nodes
}

func (r *record) String() string { return r.table.name + " " + r.key }

func (r *record) value(column string) any { return r.cells[column].value }

// moved reports whether one of some transactions has changed a column of the key since the row was made.
func (r *record) moved(column string, txs marks) bool {
	c := r.cells[column]
	return c.sources.meets(txs) && c.writers != c.sources
}

// counts reports whether a column holds a number that is no part of the key.
func (r *record) counts(column string) bool {
	_, isNumber := r.value(column).(int64)
	return isNumber && !slices.Contains(r.table.keyColumns(), column)
}

func (r *record) values() row {
	values := make(row, len(r.cells))
	for column, c := range r.cells {
		values[column] = c.value
	}
	return values
}

// sent returns the values that nodes get.
func (r *record) sent() row {
	values := r.values()
	delete(values, "secret")
	return values
}

// routes is what decides who holds an account.
type routes struct {
	// rule is a place in accountRules.
	rule int
	// assigned has the nodes of each region, and desks the account of each node's parameter.
	assigned [regions + 1]nodes
	desks    [3]int
}

func (r routes) gives(account, region int) (holders nodes) {
	if r.rule != 2 || account > 2 {
		holders = r.assigned[region]
	}
	for i, desk := range r.desks {
		if r.rule != 1 && desk == account {
			holders |= 1 << i
		}
	}
	return holders
}

// state is the model of the hub at one moment. To change one, change a clone.
type state struct {
	// rows has the records of each table, deleted ones too, oldest first.
	rows   [][]*record
	routes routes
	// renamed is the step that last renamed the column words, and extras are the columns added to that table.
	renamed int
	extras  []string

	applied marks
	// distributed has the transactions that a cycle has sent to nodes, and perhapsDistributed adds those that a
	// cycle which failed may have sent.
	distributed, perhapsDistributed marks
}

func (s *state) clone() *state {
	next := *s
	next.rows = make([][]*record, len(s.rows))
	for i, records := range s.rows {
		next.rows[i] = slices.Clone(records)
	}
	return &next
}

// columnName returns what the hub now calls a column. baseName is its inverse.
func (s *state) columnName(column string) string {
	if column == "words" && s.renamed > 0 {
		return fmt.Sprint("words_", s.renamed)
	}
	return column
}

// edit puts a copy in a record's place, and returns it.
func (s *state) edit(r *record) *record {
	next := *r
	next.cells = maps.Clone(r.cells)
	records := s.rows[r.table.index]
	records[slices.IndexFunc(records, func(other *record) bool { return other.ids[0] == r.ids[0] })] = &next
	return &next
}

// live returns the rows that a table holds.
func (s *state) live(t *table) []*record {
	return slices.DeleteFunc(slices.Clone(s.rows[t.index]), func(r *record) bool { return r.deleted })
}

// byKey returns the row that has a key now, or nil.
func (s *state) byKey(t *table, key string) *record {
	for _, r := range s.rows[t.index] {
		if r.key == key && !r.deleted {
			return r
		}
	}
	return nil
}

// byIdentity returns a row, which may be deleted, or nil if the hub has never had it.
func (s *state) byIdentity(t *table, id identity) *record {
	for _, r := range s.rows[t.index] {
		if slices.Contains(r.ids, id) {
			return r
		}
	}
	return nil
}

// parentOf returns the row that one refers to, or nil.
func (s *state) parentOf(r *record) *record {
	return s.byKey(r.table.parent, fmt.Sprint(r.value("parent")))
}

// childrenOf returns the rows of a table that refer to a key.
func (s *state) childrenOf(t *table, key any) []*record {
	return slices.DeleteFunc(s.live(t), func(r *record) bool { return r.value("parent") != key })
}

// holders returns the nodes whose subset has a row.
func (s *state) holders(r *record) nodes {
	if r == nil || r.deleted || r.table.archived && r.value("closed") != int64(0) {
		return 0
	}
	switch r.table.send {
	case toAll:
		return allNodes
	case toOwner:
		return nodeSet(r.value("owner").(string))
	case withParent:
		return s.holders(s.parentOf(r))
	case byRegion:
		return s.routes.gives(int(r.value("id").(int64)), int(r.value("region").(int64)))
	default:
		return 0
	}
}

// subset returns the rows of a table that a node should hold.
func (s *state) subset(t *table, node string) []*record {
	return slices.DeleteFunc(s.live(t), func(r *record) bool { return !s.holders(r).has(node) })
}

// noteHolders brings everHeld up to date.
func (s *state) noteHolders() {
	for _, records := range s.rows {
		for _, r := range records {
			if holders := s.holders(r); holders&^r.everHeld != 0 {
				s.edit(r).everHeld |= holders
			}
		}
	}
}

var hashSeed = maphash.MakeSeed()

// fingerprints remembers the hash of each record.
type fingerprints map[*record]uint64

// of returns a hash that is equal for equal states, in whatever order their rows were inserted.
func (f fingerprints) of(s *state) (sum uint64) {
	for _, records := range s.rows {
		for _, r := range records {
			if _, known := f[r]; !known {
				f[r] = maphash.String(hashSeed, fmt.Sprint(r.ids, r.cells, r.deleted, r.deletedBy, r.putBack))
			}
			sum += f[r]
		}
	}
	return sum
}
