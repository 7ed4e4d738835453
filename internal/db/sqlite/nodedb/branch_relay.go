package nodedb

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// Capture logs what a branch's hub half applies, as it logs any writer. Among those rows the hub half puts records of
// its own, which tell Cut where each relayed transaction starts and ends, and what capture cannot see of it.

// relayRecord is the `what` of such a record. Its first slot has one of the kinds below, and its second any content.
var relayRecord = requestLayout.whatOf(signalled)

const (
	// relayBegins has the values of an engine.Relay.
	relayBegins = iota
	// relayChange has a stored change to append.
	relayChange
	// relayMark has a stored change, without values, whose marks are to be passed on.
	relayMark
	relayEnds
)

// originsTable has the origin of each kept transaction that was relayed, and the Cycle of its engine.Relay.
const originsTable = `
CREATE TABLE satchel_origins (tx INTEGER PRIMARY KEY, path TEXT NOT NULL, incarnation INTEGER NOT NULL,
  number INTEGER NOT NULL, unapplied INTEGER NOT NULL, cycle INTEGER NOT NULL);
`

var logRelayRecord = logRow(relayRecord, []string{"?", "?"}, "")

// BeginRelay implements engine.Branch.
func (h Half) BeginRelay(r engine.Relay) error {
	stored, err := encodeRelay(r)
	if err != nil {
		return err
	}
	return h.exec(logRelayRecord, relayBegins, stored)
}

// Append implements engine.Branch.
func (h Half) Append(c txfile.Change) error { return h.logChange(relayChange, c) }

// Mark implements engine.Branch.
func (h Half) Mark(c txfile.Change) error {
	c.Columns, c.Old, c.New = nil, nil, nil
	return h.logChange(relayMark, c)
}

// EndRelay implements engine.Branch.
func (h Half) EndRelay() error { return h.exec(logRelayRecord, relayEnds, nil) }

func (h Half) logChange(kind int, c txfile.Change) error {
	stored, err := encode(c)
	if err != nil {
		return err
	}
	return h.exec(logRelayRecord, kind, stored)
}

// FirstProvisional implements engine.Branch. The node keeps a transaction until its verdict is final.
func (h Half) FirstProvisional() (txfile.Cycle, error) {
	cycle, err := h.d.conn.Int("SELECT cycle FROM satchel_origins ORDER BY tx LIMIT 1")
	if err != nil || cycle != 0 {
		return txfile.Cycle(cycle), err
	}
	const uncut = "SELECT v1 FROM satchel_log WHERE id > " + lastCutRow + " AND what = ? AND v0 = ? ORDER BY id LIMIT 1"
	row, err := h.d.conn.Row(uncut, relayRecord, relayBegins)
	if err != nil || row == nil {
		return 0, err
	}
	r, _ := h.d.decoder.relay(row[0])
	return r.Cycle, nil
}

// RelayedAs implements store.Below.
func (d *DB) RelayedAs(o txfile.Origin) (txfile.TxNumber, error) {
	const sql = "SELECT max(tx) FROM satchel_origins WHERE path = ? AND incarnation = ? AND number = ?"
	tx, err := d.conn.Int(sql, originValues(&o)[:3]...)
	return txfile.TxNumber(tx), err
}

// originValues returns the values of the columns path, incarnation, number and unapplied.
func originValues(o *txfile.Origin) []any {
	return []any{o.Path, int64(o.Incarnation), int64(o.Tx), flagValue(o.Unapplied)}
}

// originOf reverses originValues. It returns nil for NULLs.
func originOf(values []any) *txfile.Origin {
	if values[0] == nil {
		return nil
	}
	return &txfile.Origin{
		Path:        text(values[0]),
		Incarnation: txfile.Incarnation(integer(values[1])),
		Tx:          txfile.TxNumber(integer(values[2])),
		Unapplied:   integer(values[3]) != 0,
	}
}

func flagValue(set bool) int64 {
	if set {
		return 1
	}
	return 0
}

// The numbers of values in the two lists of a stored engine.Relay.
const (
	relayWidth  = 5
	originWidth = 4
)

func encodeRelay(r engine.Relay) ([]byte, error) {
	origin := make([]any, originWidth)
	if r.Origin != nil {
		origin = originValues(r.Origin)
	}
	head := []any{r.Label, int64(r.Digest), int64(r.Base), int64(r.Cycle), flagValue(r.IsReport)}
	return appendLists(nil, head, origin)
}

// relay reverses encodeRelay, and reports whether it could.
func (r *decoder) relay(stored any) (engine.Relay, bool) {
	r.start(stored)
	head := r.values()
	origin := r.values()
	if r.bad || len(head) != relayWidth || len(origin) != originWidth {
		return engine.Relay{}, false
	}
	tx := txfile.Tx{
		Label: text(head[0]), Digest: uint32(integer(head[1])), Base: txfile.Cycle(integer(head[2])),
		Origin: originOf(origin),
	}
	return engine.Relay{Tx: tx, Cycle: txfile.Cycle(integer(head[3])), IsReport: integer(head[4]) != 0}, true
}

// isRelayBoundary reports whether a row of the log starts or ends a relayed transaction.
func isRelayBoundary(what int64, slots []any) bool {
	return what == relayRecord && (integer(slots[0]) == relayBegins || integer(slots[0]) == relayEnds)
}

// readRelayRecord reads one of the hub half's records.
func (c *cutter) readRelayRecord(tag uint32, slots []any) error {
	c.marked = nil
	kind := integer(slots[0])
	switch kind {
	case relayEnds:
		c.declared = false
		return nil
	case relayBegins:
		r, readable := c.d.decoder.relay(slots[1])
		c.markDamagedIf(!readable)
		c.writer.beginRelay(r)
		return nil
	}
	change, err := c.d.decoder.decode(slots[1])
	if err != nil {
		c.markDamagedIf(true)
		return nil
	}
	if kind == relayMark {
		c.marked = &change
		return c.addPause(change.Pause.Length())
	}
	if err := c.order.flush(); err != nil {
		return err
	}
	_, err = c.writer.add(change, tag)
	return err
}

// passMarksOn gives an event the marks that the hub half has logged for its row, if any.
func (c *cutter) passMarksOn(e *rowEvent) {
	t := e.layout.table
	if c.marked == nil || c.marked.Table != t.ID || len(c.marked.Key) != len(t.Key) {
		return
	}
	row := e.before
	if row == nil {
		row = e.after
	}
	if t.Row(row[:len(t.Key)]) != t.Row(c.marked.Key) {
		return
	}
	e.trigger = c.marked.Trigger
	if c.marked.KeyChosen && e.before == nil {
		e.chosen = true
		e.named = false
	}
}

// beginRelay makes the open transaction, which is empty, a relayed one.
func (w *txWriter) beginRelay(r engine.Relay) {
	w.relay = r
	w.tx.Label = r.Label
}

// asRelayed returns the open transaction as its relay, if any, describes it.
func (w *txWriter) asRelayed() store.Tx {
	tx, r := w.tx, w.relay
	if r.IsReport {
		tx.State = store.TxReport
	}
	if r.Origin == nil {
		return tx
	}
	tx.Origin = r.Origin
	tx.Digest = r.Digest
	if r.Origin.Unapplied {
		tx.State = store.TxOut
		tx.Base = r.Base
	}
	return tx
}

// storeOrigin stores the origin of the open transaction, if it has one.
func (w *txWriter) storeOrigin() error {
	if w.relay.Origin == nil {
		return nil
	}
	values := slices.Concat([]any{w.tx.Number}, originValues(w.relay.Origin), []any{w.relay.Cycle})
	return w.exec("INSERT INTO satchel_origins VALUES (?, ?, ?, ?, ?, ?)", values...)
}
