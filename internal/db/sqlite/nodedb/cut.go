package nodedb

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/internal/steps"
	"github.com/satchel/satchel/txfile"
)

// Cut empties the log into numbered transactions in state TxLive. One ends only
// where a commit certainly was: before a row from satchel_begin, where the
// writer's total_changes() fails to rise, where the marks of MarkCommits change,
// at a Mark, and at the end of the log. s is the schema of the last InstallCapture. Cut
// writes nothing if the log is empty.
func (d *DB) Cut(s *schema.Node, base uint64) error {
	c, err := d.readLog(s, base, false)
	if c == nil || err != nil {
		return err
	}
	return c.emptyLog()
}

// Preview returns the transactions that Cut would make. It only reads, and
// works even if the tables no longer fit s.
func (d *DB) Preview(s *schema.Node) ([]store.Tx, error) {
	c, err := d.readLog(s, 0, true)
	if c == nil || err != nil {
		return nil, err
	}
	return c.w.previewed, nil
}

// readLog makes the log's transactions. It returns nil if the log is empty.
func (d *DB) readLog(s *schema.Node, base uint64, preview bool) (*cutter, error) {
	if uncut, err := d.Uncut(); !uncut {
		return nil, err
	}
	c, err := d.newCutter(s, base)
	if err != nil {
		return nil, err
	}
	c.w.preview = preview
	width, err := c.prepare(s)
	if err != nil {
		return nil, err
	}
	sql := "SELECT id, what, tag, total" + slotList(width) + " FROM satchel_log WHERE id > ? ORDER BY id"
	if err := d.scan(sql, c.take, 0); err != nil {
		return nil, err
	}
	return c, steps.Run(c.endTransaction, c.w.close)
}

// cutter reads the log from end to end.
type cutter struct {
	d      *DB
	w      *writer
	order  *order
	causes *causes
	tracer *tracer
	shapes map[int64]*shape
	// evicted has the ids of the notes whose rows were really deleted.
	evicted map[int64]bool
	marks   map[store.LogEnd]mark
	// previous is the row before the one in hand, and total its total.
	previous store.LogEnd
	total    int64
	// timed is set if the tags have times.
	timed bool
	// pauses are those of the open transaction. It has none if declared is set, since
	// the application has said where it starts.
	pauses   []pause
	declared bool
	lapsed   bool
	// catalog is the catalogMark of the last SetVerified, and begun is for Verified.
	catalog int64
	begun   uint64
}

func (d *DB) newCutter(s *schema.Node, base uint64) (*cutter, error) {
	intact, err := d.logIntact()
	if err != nil {
		return nil, err
	}
	w, err := d.newWriter(s, base, store.TxLive)
	if err != nil {
		return nil, err
	}
	version, err := d.installedVersion()
	if err != nil {
		return nil, err
	}
	objects, err := d.catalog()
	if err != nil {
		return nil, err
	}
	c := &cutter{
		d: d, w: w, order: newOrder(w), causes: newCauses(s, version > 1), timed: version > 1, lapsed: !intact,
		evicted: map[int64]bool{}, marks: d.readMarks(w.before), previous: store.LogEnd{Tx: w.before},
		tracer: newTracer(w, s, objects),
	}
	c.catalog, err = d.conn.Int("SELECT catalog FROM satchel_captured")
	return c, err
}

// prepare finds the shapes in the log, resolves their notes, and returns how
// many slots are in use.
func (c *cutter) prepare(s *schema.Node) (int, error) {
	rows, err := c.d.conn.Rows("SELECT DISTINCT what FROM satchel_log WHERE id > 0")
	if err != nil {
		return 0, err
	}
	used := map[int64]bool{}
	for _, row := range rows {
		used[integer(row[0])] = true
	}
	c.shapes = map[int64]*shape{requestShape.code: requestShape}
	width := len(requestShape.slots)
	for _, t := range s.Tables {
		shape := shapeOf(t)
		for k := range kinds {
			if used[shape.what(k)] {
				c.shapes[shape.code], width = shape, max(width, shape.width())
			}
		}
		if used[shape.what(notedByInsert)] || used[shape.what(notedByUpdate)] {
			err := c.resolveNotes(shape)
			if err != nil && (!c.w.preview || !errors.Is(err, store.ErrSchema)) {
				return 0, err
			}
		}
	}
	has, err := c.d.logWidth() // triggers of version 1 needed fewer
	return min(width, has), err
}

// resolveNotes finds the notes of rows that were really deleted:
// those after which the next thing heard of the key is that it was free, or
// nothing is heard and the table lacks it. An update that keeps its key says
// nothing, since a nested one may be logged ahead of the insert that made its row.
func (c *cutter) resolveNotes(s *shape) error {
	local, _, err := c.d.LocalTable(s.table)
	if err != nil {
		return err
	}
	var before, after, keys, kept, held []string
	for i, column := range s.values(local, "t")[:s.identity] {
		collate := " COLLATE BINARY"
		if i < s.keys && s.table.Columns[s.slots[i]].Collation != "" {
			collate = " COLLATE " + sqlite.Quote(s.table.Columns[s.slots[i]].Collation)
		}
		before = append(before, fmt.Sprintf("v%d AS k%[1]d", i))
		after = append(after, fmt.Sprintf("v%d", len(s.slots)+i))
		keys = append(keys, fmt.Sprintf("k%d%s", i, collate))
		kept = append(kept, fmt.Sprintf("v%d IS %s%s", i, after[i], collate))
		held = append(held, fmt.Sprintf("%s IS heard.%s", column, keys[i]))
	}
	sql := strings.NewReplacer(
		"$before", strings.Join(before, ", "), "$after", strings.Join(after, ", "), "$keys", strings.Join(keys, ", "),
		"$kept", strings.Join(kept, " AND "), "$held", strings.Join(held, " AND "), "$table", sqlite.Quote(s.table.Name),
		"$inserted", fmt.Sprint(s.what(inserted)), "$updated", fmt.Sprint(s.what(updated)),
		"$notedByInsert", fmt.Sprint(s.what(notedByInsert)), "$notedByUpdate", fmt.Sprint(s.what(notedByUpdate)),
	).Replace(`
		SELECT id FROM (
		  SELECT *, lead(free) OVER (PARTITION BY $keys ORDER BY id) AS next FROM (
		    SELECT id, what, what = $inserted AS free, $before FROM satchel_log
		    WHERE what BETWEEN $inserted AND $notedByUpdate AND NOT (what = $updated AND $kept)
		    UNION ALL
		    SELECT id, what, 1, $after FROM satchel_log WHERE what = $updated AND NOT ($kept))) AS heard
		WHERE what >= $notedByInsert AND coalesce(next, NOT EXISTS (SELECT 1 FROM main.$table AS t WHERE $held))`)
	return c.d.conn.Query(sql, func(row []any) error {
		c.evicted[integer(row[0])] = true
		return nil
	})
}

// advance moves on to the next row, past any commit or pause before it.
func (c *cutter) advance(id, tag, total int64, begins bool) (err error) {
	logged := committed(c.total, total, begins)
	_, marked := c.marks[c.previous]
	switch {
	case logged || marked:
		err = c.endTransaction()
		// A copy of the database may lack the marks. Its transactions must yet start
		// with the same digest, for the hub to see what the two share.
		c.w.inherits = c.w.inherits && !logged
		c.declared = begins || total < 0
	case c.timed && elapsed(c.previous.Tag, tag) != 0:
		err = errors.Join(c.tracer.flush(), c.notePause(elapsed(c.previous.Tag, tag)))
	}
	c.previous.Row, c.previous.Tag, c.total = id, tag, total
	return err
}

func (c *cutter) endTransaction() error {
	c.causes.endTransaction()
	m, marked := c.marks[c.previous]
	storePauses := func() error { return c.storePauses(m.unseen) }
	if err := steps.Run(c.tracer.flush, c.order.flush, storePauses, c.w.next); err != nil {
		return err
	}
	if marked && m.catalog == c.catalog {
		c.begun = c.w.tx.Number
	}
	return nil
}

func (c *cutter) take(row []any) error {
	id, what, tag, slots := integer(row[0]), integer(row[1]), integer(row[2]), row[logColumns:]
	begins := row[1] == int64(began)
	if c.evicted[id] {
		what += int64(evictedByInsert - notedByInsert)
	}
	// What is missing may have belonged on either side of a hole.
	hole := id != c.previous.Row+1
	c.damage(hole)
	if err := c.advance(id, tag, integer(row[3]), begins); err != nil {
		return err
	}
	if begins {
		c.w.tx.Label = cmp.Or(c.w.tx.Label, text(slots[0]))
		if slots[1] == c.catalog {
			c.begun = c.w.tx.Number
		}
		return nil
	}
	k := kind(what % int64(kinds))
	s := c.shapes[what-int64(k)]
	known := s != nil && (s.table != nil || k == inserted)
	c.damage(hole || !known)
	if !known {
		return nil
	}
	if k == signalled {
		return c.signal(s, slots)
	}
	e := &event{shape: s, tag: uint32(tag)}
	switch n := len(s.slots); k {
	case inserted:
		e.after = slots[:n]
	case updated:
		e.before, e.after = slots[:n], slots[n:2*n]
	default:
		e.before = slots[:n]
	}
	if slices.ContainsFunc(slots, large) { // its pages can hold the changes that follow
		if err := c.w.exec("DELETE FROM satchel_log WHERE id = ?", id); err != nil {
			return err
		}
	}
	if s.table != nil {
		c.causes.explain(k, e)
		c.tracer.take(k, e)
	}
	return c.order.take(k, e)
}

func (c *cutter) signal(s *shape, slots []any) error {
	switch signal := integer(slots[0]); {
	case signal == opened:
		c.tracer.begin(tableOp{s.table.ID, txfile.Op(integer(slots[1]))})
	case signal == closed:
		return c.tracer.end(tableOp{s.table.ID, txfile.Op(integer(slots[1]))})
	case signal != ownValue:
		c.causes.signal(s.table.ID, signal)
	case !c.w.preview:
		return c.d.SaveDeletedValue(c.w.tx.Number, s.table.Row(slots[3:3+s.keys]), text(slots[1]), slots[2])
	}
	return nil
}

func large(v any) bool {
	blob, _ := v.([]byte)
	return len(blob)+len(text(v)) > 16<<10
}

func (c *cutter) damage(found bool) {
	if found {
		c.w.tx.Damaged, c.lapsed = true, true
	}
}

func (c *cutter) emptyLog() error {
	if err := c.d.exec("UPDATE satchel_captured SET begun = ?1 WHERE begun < ?1", c.begun); err != nil {
		return err
	}
	if c.lapsed {
		if err := c.d.exec("UPDATE satchel_capture SET lapsed = 1"); err != nil {
			return err
		}
	}
	if err := c.d.conn.Script("DELETE FROM satchel_log; DELETE FROM satchel_choosing"); err != nil {
		return err
	}
	return c.d.exec(restoreSentinel)
}
