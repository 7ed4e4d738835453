package nodedb

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// Cut empties the log into numbered transactions in state TxLive. s is the schema of the last
// InstallCapture. Cut writes nothing if the log is empty.
//
// A transaction ends only where a commit certainly was: before a row from satchel_begin, where the
// writer's total_changes() fails to rise, where the marks of MarkCommits change, at a Mark, and at
// the end of the log.
func (d *DB) Cut(s *schema.NodeSchema, base txfile.Cycle) error {
	c, err := d.takeStaged(s, base)
	if err != nil {
		return err
	}
	if c == nil {
		found, err := d.hasLogRows()
		if err != nil || !found {
			return err
		}
		if err := d.discardStaged(); err != nil {
			return err
		}
		c, err = d.newCutter(s, base)
		if err != nil {
			return err
		}
	}
	if err := c.readToEnd(s); err != nil {
		return err
	}
	return c.finish()
}

// Preview returns the transactions that Cut would make. It only reads, and
// works even if the tables no longer fit s.
func (d *DB) Preview(s *schema.NodeSchema) ([]store.Tx, error) {
	found, err := d.hasLogRows()
	if err != nil || !found {
		return nil, err
	}
	c, err := d.newCutter(s, 0)
	if err != nil {
		return nil, err
	}
	c.writer.preview = true
	if err := c.readToEnd(s); err != nil {
		return nil, err
	}
	return c.writer.previewed, nil
}

// readToEnd reads the rest of the log, and closes the last transaction.
func (c *cutter) readToEnd(s *schema.NodeSchema) error {
	if err := c.readThrough(s, math.MaxInt64, c.readRow); err != nil {
		return err
	}
	if err := c.endTransaction(); err != nil {
		return err
	}
	return c.writer.close()
}

// readThrough gives readRow the log's next rows, up to an id at which a commit ended.
func (c *cutter) readThrough(s *schema.NodeSchema, last int64, readRow func(row []any) error) error {
	c.marks = c.d.readMarks(c.writer.previousTx)
	width, err := c.prepare(s)
	if err != nil {
		return err
	}
	sql := "SELECT id, what, tag, total" + slotList(width) + " FROM satchel_log WHERE id > ? AND id <= ? ORDER BY id"
	return c.d.scanInBatches(sql, readRow, c.previous.Row, last)
}

// cutter reads the log from end to end. Each change that it finds passes through signals, tracer
// and order, and from there to writer.
type cutter struct {
	d       *DB
	signals *signalReader
	tracer  *effectTracer
	order   *reorderer
	writer  *txWriter

	// layouts has the layouts that occur in the log, by their codes.
	layouts map[int64]*logLayout
	// evicted has the ids of the notes whose rows were really deleted.
	evicted map[int64]bool
	marks   map[store.LogEnd]mark
	// timed is set if the tags have times.
	timed bool
	// verifiedCatalog is the catalogMark of the last SetVerified.
	verifiedCatalog int64
	// keepsLog is set if TrimLog is to delete the rows that are cut.
	keepsLog bool

	// previous is the row before the current one, and previousTotal is its total.
	previous      store.LogEnd
	previousTotal int64
	// pauses has the pauses within the open transaction.
	pauses []pause
	// declared is set if the application has said where the open transaction starts. It then gets no pauses.
	declared bool
	// marked is the change whose marks a branch's hub half has last passed on, or nil.
	marked *txfile.Change
	// lapsed is set once the log has shown damage.
	lapsed bool
	// begun is the last transaction at whose start the catalog was still verifiedCatalog.
	begun txfile.TxNumber
}

func (d *DB) newCutter(s *schema.NodeSchema, base txfile.Cycle) (*cutter, error) {
	intact, err := d.isLogIntact()
	if err != nil {
		return nil, err
	}
	writer, err := d.newTxWriter(s, base, store.TxLive)
	if err != nil {
		return nil, err
	}
	version, err := d.installedVersion()
	if err != nil {
		return nil, err
	}
	objects, err := d.readCatalog()
	if err != nil {
		return nil, err
	}
	verifiedCatalog, err := d.conn.Int("SELECT catalog FROM satchel_captured")
	if err != nil {
		return nil, err
	}
	lastCut, err := d.conn.Int("SELECT " + lastCutRow)
	if err != nil {
		return nil, err
	}
	return &cutter{
		d:               d,
		signals:         newSignalReader(s, version > 1),
		tracer:          newEffectTracer(writer, s, objects),
		order:           newReorderer(writer),
		writer:          writer,
		evicted:         map[int64]bool{},
		layouts:         map[int64]*logLayout{requestLayout.code: requestLayout},
		timed:           version > 1,
		verifiedCatalog: verifiedCatalog,
		previous:        store.LogEnd{Tx: writer.previousTx, Row: lastCut},
		lapsed:          !intact,
	}, nil
}

// prepare finds the layouts in the rest of the log, resolves their notes, and returns how many slots are in use.
func (c *cutter) prepare(s *schema.NodeSchema) (int, error) {
	rows, err := c.d.conn.Rows("SELECT DISTINCT what FROM satchel_log WHERE id > ?", c.previous.Row)
	if err != nil {
		return 0, err
	}
	used := map[int64]bool{}
	for _, row := range rows {
		used[integer(row[0])] = true
	}
	width := len(requestLayout.slots)
	for _, t := range s.Tables {
		layout := layoutOf(t)
		layout = cmp.Or(c.layouts[layout.code], layout)
		for k := range kindCount {
			if used[layout.whatOf(k)] {
				c.layouts[layout.code] = layout
				width = max(width, layout.width())
			}
		}
		if used[layout.whatOf(notedByInsert)] || used[layout.whatOf(notedByUpdate)] {
			err := c.resolveNotes(layout)
			excused := c.writer.preview && errors.Is(err, store.ErrSchema)
			if err != nil && !excused {
				return 0, err
			}
		}
	}
	available, err := c.d.logWidth() // triggers of version 1 needed fewer
	return min(width, available), err
}

// readRow reads the next row of the log.
func (c *cutter) readRow(row []any) error {
	id := integer(row[0])
	what := integer(row[1])
	tag := integer(row[2])
	total := integer(row[3])
	slots := row[logColumns:]
	begins := row[1] == int64(began)
	if c.evicted[id] {
		what += int64(evictedByInsert - notedByInsert)
	}
	// The missing rows may have belonged to the transaction on either side of a hole.
	hole := id != c.previous.Row+1
	c.markDamagedIf(hole)
	if err := c.advance(id, tag, total, begins || isRelayBoundary(what, slots)); err != nil {
		return err
	}
	if begins {
		c.readBegin(slots)
		return nil
	}
	if what == relayRecord {
		c.markDamagedIf(hole)
		return c.readRelayRecord(uint32(tag), slots)
	}
	return c.readChange(id, what, tag, slots, hole)
}

// readChange reads a row that one of a table's triggers has logged. hole is set if rows are missing before it.
func (c *cutter) readChange(id, what, tag int64, slots []any, hole bool) error {
	k := logKind(what % int64(kindCount))
	layout := c.layouts[what-int64(k)]
	known := layout != nil && (layout.table != nil || k == inserted)
	c.markDamagedIf(hole || !known)
	if !known {
		return nil
	}
	if k == signalled {
		return c.readSignal(layout, slots)
	}
	if !c.keepsLog && slices.ContainsFunc(slots, isLarge) { // its pages can then hold the changes that follow
		if err := c.writer.exec("DELETE FROM satchel_log WHERE id = ?", id); err != nil {
			return err
		}
	}
	e := newRowEvent(layout, k, uint32(tag), slots)
	if layout.table != nil {
		c.signals.annotate(k, e)
		c.passMarksOn(e)
		c.tracer.add(k, e)
	}
	return c.order.add(k, e)
}

// advance moves on to the next row, past any commit or pause before it.
func (c *cutter) advance(id, tag, total int64, begins bool) error {
	commitInLog := isCommitBetween(c.previousTotal, total, begins)
	_, marked := c.marks[c.previous]
	switch {
	case commitInLog || marked:
		if err := c.endTransaction(); err != nil {
			return err
		}
		// A copy of the database may lack the marks. Its transactions must yet start
		// with the same digest, for the hub to see what the two share.
		if commitInLog {
			c.writer.keepsFirstTag = false
		}
		c.declared = begins || total < 0
	case c.timed && elapsed(c.previous.Tag, tag) != 0:
		if err := c.tracer.flush(); err != nil {
			return err
		}
		if err := c.notePause(elapsed(c.previous.Tag, tag)); err != nil {
			return err
		}
	}
	c.previous.Row = id
	c.previous.Tag = tag
	c.previousTotal = total
	return nil
}

// endTransaction stores the open transaction, which ends with the previous row.
func (c *cutter) endTransaction() error {
	c.signals.endTransaction()
	if err := c.tracer.flush(); err != nil {
		return err
	}
	if err := c.order.flush(); err != nil {
		return err
	}
	m, marked := c.marks[c.previous]
	if err := c.storePauses(m.unseen); err != nil {
		return err
	}
	if err := c.writer.endTx(); err != nil {
		return err
	}
	if marked && m.catalog == c.verifiedCatalog {
		c.begun = c.writer.tx.Number
	}
	return nil
}

// readBegin reads a row from satchel_begin, which has a label and the catalogMark of its time.
func (c *cutter) readBegin(slots []any) {
	c.writer.tx.Label = cmp.Or(c.writer.tx.Label, text(slots[0]))
	if slots[1] == c.verifiedCatalog {
		c.begun = c.writer.tx.Number
	}
}

// readSignal passes a signal to the part of the cutter that it concerns.
func (c *cutter) readSignal(l *logLayout, slots []any) error {
	switch signal := integer(slots[0]); signal {
	case opened:
		c.tracer.openBracket(tableOp{l.table.ID, txfile.Op(integer(slots[1]))})
	case closed:
		return c.tracer.closeBracket(tableOp{l.table.ID, txfile.Op(integer(slots[1]))})
	case ownValue:
		tx := c.writer.tx.Number
		row := l.table.Row(slots[3 : 3+l.keys])
		return c.writer.write(value.Size(slots), func() error {
			return c.d.SaveDeletedValue(tx, row, text(slots[1]), slots[2])
		})
	default:
		c.signals.read(l.table.ID, signal)
	}
	return nil
}

func isLarge(v any) bool {
	blob, _ := v.([]byte)
	return len(blob)+len(text(v)) > 16<<10
}

// markDamagedIf records that the open transaction has lost changes, if damaged is set.
func (c *cutter) markDamagedIf(damaged bool) {
	if damaged {
		c.writer.tx.Damaged = true
		c.lapsed = true
	}
}

// finish records what the cutter has found out about capture, and leaves no row in the log to be cut.
func (c *cutter) finish() error {
	if err := c.d.exec("UPDATE satchel_captured SET begun = ?1 WHERE begun < ?1", c.begun); err != nil {
		return err
	}
	if c.lapsed {
		if err := c.d.exec("UPDATE satchel_capture SET lapsed = 1"); err != nil {
			return err
		}
	}
	if err := c.d.exec("DELETE FROM satchel_choosing"); err != nil {
		return err
	}
	if c.keepsLog && !c.lapsed {
		return c.d.markLogCut()
	}
	return c.d.emptyLog()
}
