package routing

import (
	"github.com/satchel/satchel/internal/engine"
	"github.com/satchel/satchel/internal/plan"
	"github.com/satchel/satchel/internal/value"
	"github.com/satchel/satchel/txfile"
)

// log is what has been read of a table's log since the last cycle. The zero
// value has read nothing.
type log struct {
	// changes has them by key, and inOrder as they were logged.
	changes map[value.Key]*change
	inOrder []*change
	// byLink has them by a link's key before the change, for the links that have been
	// asked about. A change may also stand under a key that no longer fits it.
	byLink map[*link]map[value.Key][]*change
	// current is set until the log may have grown past cursor.
	current bool
	cursor  engine.Cursor
	// moving has the rows to recall once the log is read.
	moving []Row
}

// change is all that the log says of one key.
type change struct {
	key []any
	// before is the row as of the last cycle, or nil.
	before Row
	// edits has who changed what, oldest first. It is empty for a row that is only recalled.
	edits []Edit
	// done is set once a cycle has routed the row.
	done bool
}

// Edit is a writer's change to some columns of a row. Writer 0 is the hub.
type Edit struct {
	Writer  int64
	Changed engine.Mask
	// Inserted is set if the writer made the row.
	Inserted bool
}

func editOf(e engine.Entry) Edit {
	switch e.Op {
	case txfile.Insert:
		return Edit{e.Writer.Node, engine.Every, true}
	case txfile.Delete:
		return Edit{Writer: e.Writer.Node}
	}
	return Edit{Writer: e.Writer.Node, Changed: e.Changed.Mask}
}

// load reads what is new in the table's log, unless that is current.
func (r *Router) load(t *table, only engine.Mask) error {
	g := &t.log
	if g.current {
		return nil
	}
	if g.changes == nil {
		g.changes = map[value.Key]*change{}
	}
	captured := t.Captured()
	captured.Since = &g.cursor
	err := r.source.Entries(captured, only, func(e engine.Entry) error {
		key := t.keyOf(e.Row)
		c := g.changes[key]
		if c == nil || len(c.edits) == 0 {
			if c = t.start(key, e.Row); e.Op != txfile.Insert {
				g.setBefore(c, e.Row)
			}
		}
		edit := editOf(e)
		if last := len(c.edits) - 1; last >= 0 && c.edits[last].Writer == e.Writer.Node {
			c.edits[last].Changed |= edit.Changed
			c.edits[last].Inserted = c.edits[last].Inserted || edit.Inserted
		} else {
			c.edits = append(c.edits, edit)
		}
		return nil
	})
	if err != nil {
		*g = log{moving: g.moving}
		return err
	}
	for _, row := range g.moving {
		t.recall(row)
	}
	g.current, g.moving = true, nil
	return nil
}

// start returns the change of a key, with no row before it.
func (t *table) start(key value.Key, row Row) *change {
	c := t.log.changes[key]
	if c == nil {
		c = &change{key: row[:len(t.Key):len(t.Key)]}
		t.log.changes[key], t.log.inOrder = c, append(t.log.inOrder, c)
	}
	c.before = nil
	return c
}

// recall adds to the past a row whose change may not be in the log yet, unless the
// log knows better.
func (t *table) recall(row Row) {
	if key := t.keyOf(row); t.log.changes == nil {
		t.log.moving = append(t.log.moving, row)
	} else if t.log.changes[key] == nil {
		t.log.setBefore(t.start(key, row), row)
	}
}

func (g *log) setBefore(c *change, row Row) {
	c.before = row
	for l := range g.byLink {
		g.index(l, c)
	}
}

func (g *log) index(l *link, c *change) {
	if key, ok := c.was(l); ok {
		g.byLink[l][key] = append(g.byLink[l][key], c)
	}
}

// was returns the key by which a link found the row as of the last cycle.
func (c *change) was(l *link) (value.Key, bool) {
	if c.before == nil {
		return value.Key{}, false
	}
	return l.key(c.before)
}

// replaced returns the rows that a link found by these keys as of the last cycle,
// and that have changed since.
func (g *log) replaced(l *link, keys []value.Key) (rows []Row) {
	if g.byLink[l] == nil {
		if g.byLink == nil {
			g.byLink = map[*link]map[value.Key][]*change{}
		}
		g.byLink[l] = map[value.Key][]*change{}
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

// catchUp has the past take in, as it is needed, what has been logged since it was read.
func (r *Router) catchUp() {
	for _, t := range r.tables {
		t.log.current = false
	}
	r.then = r.newView(true)
}

// Undistributed returns who has changed these rows since the last cycle, oldest first.
func (r *Router) Undistributed(t *plan.Table, keys [][]any) (map[value.Key][]Edit, error) {
	edits := map[value.Key][]Edit{}
	captured := t.Captured()
	captured.Keys = keys
	err := r.source.Entries(captured, 0, func(e engine.Entry) error {
		key := t.Identify(t.Key, e.Row)
		edits[key] = append(edits[key], editOf(e))
		return nil
	})
	return edits, err
}
