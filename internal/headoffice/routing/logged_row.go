package routing

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// loggedRow is all that the log says of one key.
type loggedRow struct {
	key []any
	// before is the row as of the last cycle, or nil.
	before Row
	// logged is set unless only addPastRow has given the row.
	logged bool
	// changed has the columns that nodes must be sent again.
	changed engine.Mask
	trail   history.Trail
	// inserters are the nodes that inserted the row themselves.
	inserters []engine.NodeID
	// firstInserter is room for the one inserter that most rows have.
	firstInserter [1]engine.NodeID
	// records counts the records that the row was made of.
	records int
	// routed is set once a tablePass has put the row in a chunk.
	routed bool
}

// A tableLog keeps each entry as a record: its Op, a byte of flags, an Edit for its writer, columns and sums, and
// its row.
const (
	flagMoved = 1 << iota
	flagKeyChosen
	flagTriggered
	// flagPastRow marks a record that is no entry. Its row follows the flags.
	flagPastRow
)

// appendEntry adds the record of an entry to b.
func appendEntry(b []byte, e engine.Entry, sums []history.Sum) []byte {
	var flags byte
	if e.Moved {
		flags |= flagMoved
	}
	if e.KeyChosen {
		flags |= flagKeyChosen
	}
	if e.Triggered {
		flags |= flagTriggered
	}
	b = append(b, byte(e.Op), flags)
	b = history.Edit{Writer: e.Writer, Changed: e.Changed, Sums: sums}.Append(b)
	return value.AppendRow(b, e.Row)
}

// appendPastRow adds to b the record of a row as it was, whose change may not be in the log yet.
func appendPastRow(b []byte, row Row) []byte { return value.AppendRow(append(b, 0, flagPastRow), row) }

// add takes the next record of the key. The first entry says what the row was, or failing that, the first past row.
func (c *loggedRow) add(t *routedTable, record []byte) {
	c.records++
	op, flags, rest := txfile.Op(record[0]), record[1], record[2:]
	if flags&flagPastRow != 0 {
		if c.key == nil {
			c.start(t, value.ReadRow(rest))
		}
		return
	}
	edit, rest := history.ReadEdit(rest)
	if !c.logged {
		c.start(t, value.ReadRow(rest))
		if op == txfile.Insert {
			c.before = nil
		}
	}
	e := engine.Entry{
		Op: op, Writer: edit.Writer, Changed: edit.Changed,
		Moved: flags&flagMoved != 0, KeyChosen: flags&flagKeyChosen != 0, Triggered: flags&flagTriggered != 0,
	}
	c.addEntry(t, e, edit.Sums)
}

func (c *loggedRow) start(t *routedTable, before Row) {
	c.key = before[:len(t.plan.Key):len(t.plan.Key)]
	c.before = before
}

func (c *loggedRow) addEntry(t *routedTable, e engine.Entry, sums []history.Sum) {
	c.logged = true
	c.trail.Add(t.plan.Table, e, sums...)
	if e.Op != txfile.Delete {
		c.changed |= e.Changed.Mask
	}
	// What the hub's own SQL made in the course of a node's work may be anyone's.
	byNode := e.Writer.Node != 0 && !e.Triggered && !history.HasFlag(e.Writer.Stamp, history.BySQL)
	if e.Op == txfile.Insert && byNode && !slices.Contains(c.inserters, e.Writer.Node) {
		if c.inserters == nil {
			c.inserters = c.firstInserter[:0]
		}
		c.inserters = append(c.inserters, e.Writer.Node)
	}
}

// pastKey returns the key by which a link found the row as of the last cycle.
func (c *loggedRow) pastKey(l *link) (value.Key, bool) {
	if c.before == nil {
		return value.Key{}, false
	}
	return l.key(c.before)
}
