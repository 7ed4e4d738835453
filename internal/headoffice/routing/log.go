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
	// moving has the rows to recall once the log is read.
	moving []Row
}

// loggedRow is all that the log says of one key.
type loggedRow struct {
	key []any
	// before is the row as of the last cycle, or nil.
	before Row
	// logged is set unless the row is only recalled.
	logged bool
	// changed has the columns that nodes must be sent again.
	changed engine.Mask
	trail   history.Trail
	// inserters are the nodes that inserted the row themselves.
	inserters []engine.NodeID
	// firstInserter is room for the one maker that most rows have.
	firstInserter [1]engine.NodeID
	// done is set once a cycle has routed the row.
	done bool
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
	g := &t.log
	if g.current {
		return nil
	}
	if g.changes == nil {
		g.changes = map[value.Key]*loggedRow{}
	}
	captured := t.plan.CapturedWithSums()
	captured.Since = &g.cursor
	err := r.source.Entries(captured, only, func(e engine.Entry) error {
		sums := t.sumsOf(e, captured.Columns)
		e.Row = slices.Delete(e.Row, len(t.plan.Routing), len(captured.Columns))
		key := t.keyOf(e.Row)
		c := g.changes[key]
		if c == nil || !c.logged {
			c = t.start(key, e.Row)
			if e.Op != txfile.Insert {
				g.setBefore(c, e.Row)
			}
		}
		c.add(t, e, sums)
		return nil
	})
	if err != nil {
		*g = tableLog{moving: g.moving}
		return err
	}
	for _, row := range g.moving {
		t.addPastRow(row)
	}
	g.current = true
	g.moving = nil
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

// start returns the change of a key, with no row before it.
func (t *routedTable) start(key value.Key, row Row) *loggedRow {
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
		t.log.moving = append(t.log.moving, row)
	} else if t.log.changes[key] == nil {
		t.log.setBefore(t.start(key, row), row)
	}
}

func (g *tableLog) setBefore(c *loggedRow, row Row) {
	c.before = row
	for l := range g.byLink {
		g.index(l, c)
	}
}

func (g *tableLog) index(l *link, c *loggedRow) {
	if key, ok := c.was(l); ok {
		g.byLink[l][key] = append(g.byLink[l][key], c)
	}
}

// was returns the key by which a link found the row as of the last cycle.
func (c *loggedRow) was(l *link) (value.Key, bool) {
	if c.before == nil {
		return value.Key{}, false
	}
	return l.key(c.before)
}

// replaced returns the rows that a link found by these keys as of the last cycle,
// and that have changed since.
func (g *tableLog) replaced(l *link, keys []value.Key) (rows []Row) {
	if g.byLink[l] == nil {
		if g.byLink == nil {
			g.byLink = map[*link]map[value.Key][]*loggedRow{}
		}
		g.byLink[l] = map[value.Key][]*loggedRow{}
		for _, c := range g.inOrder {
			g.index(l, c)
		}
	}
	for _, key := range keys {
		for _, c := range g.byLink[l][key] {
			if was, ok := c.was(l); ok && was == key {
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
	r.then = r.newView(true)
}
