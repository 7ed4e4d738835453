package routing

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// tableLog is what has been read of a table's log since the last cycle. The zero
// value has read nothing.
type tableLog struct {
	// changes has the changes by key.
	changes map[value.Key]*loggedRow
	// inOrder has the changes as they were logged.
	inOrder []*loggedRow
	// byLink has the changes by a link's key before the change, for the links that have been asked about. A change may
	// also stand under a key that no longer fits it.
	byLink map[*link]map[value.Key][]*loggedRow
	// current is set until the log may have grown past cursor.
	current bool
	cursor  engine.Cursor
	// pendingPastRows has the rows for addPastRow to add once the log is read.
	pendingPastRows []Row
}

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
	// routed is set once a cycle has routed the row.
	routed bool
}

// add takes the next entry of the key.
func (c *loggedRow) add(t *routedTable, e engine.Entry, sums []history.Sum) {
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

// loadLog reads what is new in the table's log, unless that is current.
func (r *Router) loadLog(t *routedTable, only engine.Mask) error {
	log := &t.log
	if log.current {
		return nil
	}
	if log.changes == nil {
		log.changes = map[value.Key]*loggedRow{}
	}
	captured := t.plan.CapturedWithSums()
	captured.Since = &log.cursor
	err := r.source.Entries(captured, only, func(e engine.Entry) error {
		sums := t.sumsOf(e, captured.Columns)
		e.Row = slices.Delete(e.Row, len(t.plan.Routing), len(captured.Columns))
		key := t.keyOf(e.Row)
		c := log.changes[key]
		if c == nil || !c.logged {
			c = t.startLoggedRow(key, e.Row)
			if e.Op != txfile.Insert {
				log.setBefore(c, e.Row)
			}
		}
		c.add(t, e, sums)
		return nil
	})
	if err != nil {
		*log = tableLog{pendingPastRows: log.pendingPastRows}
		return err
	}
	for _, row := range log.pendingPastRows {
		t.addPastRow(row)
	}
	log.current = true
	log.pendingPastRows = nil
	return nil
}

// sumsOf returns the old values of the sums that an entry with these columns changes or deletes.
func (t *routedTable) sumsOf(e engine.Entry, columns []int) (sums []history.Sum) {
	for _, column := range t.plan.Sums {
		id := t.plan.Columns[column].ID
		if e.Op != txfile.Insert && e.Changed.Has(id) {
			was := e.Row[slices.Index(columns, column)]
			sums = append(sums, history.Sum{Column: id, Old: value.Kind{Affinity: value.None}.Key(was)})
		}
	}
	return sums
}

// startLoggedRow returns the loggedRow of a key, which it adds if there is none, and clears its before.
func (t *routedTable) startLoggedRow(key value.Key, row Row) *loggedRow {
	c := t.log.changes[key]
	if c == nil {
		c = &loggedRow{key: row[:len(t.plan.Key):len(t.plan.Key)]}
		t.log.changes[key] = c
		t.log.inOrder = append(t.log.inOrder, c)
	}
	c.before = nil
	return c
}

// addPastRow adds to the past a row whose change may not be in the log yet, unless the
// log knows better.
func (t *routedTable) addPastRow(row Row) {
	key := t.keyOf(row)
	if t.log.changes == nil {
		t.log.pendingPastRows = append(t.log.pendingPastRows, row)
	} else if t.log.changes[key] == nil {
		t.log.setBefore(t.startLoggedRow(key, row), row)
	}
}

// setBefore gives a logged row its values as of the last cycle, and indexes it by them.
func (log *tableLog) setBefore(c *loggedRow, row Row) {
	c.before = row
	for l := range log.byLink {
		log.index(l, c)
	}
}

func (log *tableLog) index(l *link, c *loggedRow) {
	if key, ok := c.pastKey(l); ok {
		log.byLink[l][key] = append(log.byLink[l][key], c)
	}
}

// pastKey returns the key by which a link found the row as of the last cycle.
func (c *loggedRow) pastKey(l *link) (value.Key, bool) {
	if c.before == nil {
		return value.Key{}, false
	}
	return l.key(c.before)
}

// pastRows returns the rows that a link found by these keys as of the last cycle,
// and that have changed since.
func (log *tableLog) pastRows(l *link, keys []value.Key) (rows []Row) {
	if log.byLink[l] == nil {
		if log.byLink == nil {
			log.byLink = map[*link]map[value.Key][]*loggedRow{}
		}
		log.byLink[l] = map[value.Key][]*loggedRow{}
		for _, c := range log.inOrder {
			log.index(l, c)
		}
	}
	for _, key := range keys {
		for _, c := range log.byLink[l][key] {
			if was, ok := c.pastKey(l); ok && was == key {
				rows = append(rows, c.before)
			}
		}
	}
	return rows
}

// invalidateLogs has the past take in, as it is needed, what has been logged since it was read.
func (r *Router) invalidateLogs() {
	for _, t := range r.tables {
		t.log.current = false
	}
	r.then = r.newPastView()
}
