package node

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// writer changes the sent tables during post-comms, uncaptured and with cascades off.
type writer struct {
	node   *Node
	tables map[txfile.TableID]*table
	fence  store.TriggerFilter
	attachments
	// replays is set if there is work of the application's to take back or to repeat,
	// which the node's triggers may not stop. That is every write while replaying is
	// set, and else those to the rows in takenBack.
	replays, replaying bool
	takenBack          map[schema.Row]bool
	// quiet has the tables whose triggers must not fire for such writes.
	quiet map[txfile.TableID]bool
	// sums is kept up to date with the writes, if it is not nil.
	sums store.Checksums
	// waiting has the rows that are out of their tables until the end of the
	// cycle, because another row still has one of their unique values.
	waiting map[schema.Row]waitingRow
	order   []schema.Row
	// moved has the rows that came or went, if it is not nil.
	moved map[schema.Row]bool
	// missed is set if a row to be updated was not there, and is not in unlogged, which
	// has the rows that are known to differ from the hub's.
	missed   bool
	unlogged map[schema.Row]bool
	wrote    map[string]bool
	// skipped has the triggers that could not run, by their tables.
	skipped map[string][]error
}

// table is a sent table, as it really is at the node.
type table struct {
	*schema.Table
	sent *schema.Table
	// fields has the ids of the columns that travel beside the key.
	fields []txfile.ColumnID
	// own has the node's own columns, and triggered is set if it has triggers here.
	own       []int
	triggered bool
	// ids and columns are the shape of the last insert.
	ids     []txfile.ColumnID
	columns []int
}

func newWriter(n *Node, replays bool, quiet map[txfile.TableID]bool) (*writer, error) {
	w := &writer{
		node: n, replays: replays, quiet: quiet, takenBack: map[schema.Row]bool{}, waiting: map[schema.Row]waitingRow{},
		unlogged: map[schema.Row]bool{}, wrote: map[string]bool{}, skipped: map[string][]error{},
		attachments: newAttachments(),
	}
	return w, w.open()
}

// open starts on the node's present schema.
func (w *writer) open() (err error) {
	w.tables = map[txfile.TableID]*table{}
	w.links, err = w.node.db.OwnLinks(w.node.schema, w.links)
	if err != nil {
		return err
	}
	w.fence, err = w.node.db.FilterTriggers(w.node.schema, w.replays)
	if err != nil {
		return err
	}
	maps.Copy(w.skipped, w.fence.Skipped())
	return nil
}

// unfence must come before a change of schema, and before the commit. After a
// failure, the rollback removes the fence.
func (w *writer) unfence() error { return w.fence.Remove() }

// replay runs work that only takes back or repeats the application's own.
func (w *writer) replay(work func() error) error {
	w.replaying = true
	defer func() { w.replaying = false }()
	return work()
}

func (w *writer) written() (names []string) {
	for _, t := range w.node.schema.Tables {
		if w.wrote[t.Name] {
			names = append(names, t.Name)
		}
	}
	return names
}

// table returns the one with that id, or nil if the node has none.
func (w *writer) table(id txfile.TableID) (*table, error) {
	sent := w.node.schema.Table(id)
	if t := w.tables[id]; t != nil || sent == nil {
		return t, nil
	}
	real, own, err := w.node.db.LocalTable(sent)
	if err != nil {
		return nil, err
	}
	t := &table{Table: real, sent: sent, own: own, triggered: w.fence.Triggered(sent)}
	for i, c := range sent.Columns {
		if !c.Generated && !slices.Contains(sent.Key, i) {
			t.fields = append(t.fields, c.ID)
		}
	}
	w.tables[id] = t
	return t, w.node.db.SuspendCapture(sent)
}

// places returns the indexes of the columns with these ids.
func places(t *schema.Table, ids []txfile.ColumnID) []int {
	columns := make([]int, len(ids))
	for i, id := range ids {
		columns[i] = t.ColumnByID(id)
	}
	return columns
}

// write makes a change by a statement, and keeps the checksums up to date.
func (w *writer) write(t *table, c txfile.Change, statement engine.Write) error {
	if slices.Contains(statement.Columns, -1) {
		return fmt.Errorf("%w: the hub has sent a column that %s lacks; ask for `satchel node refresh`", ErrSchema, t.Name)
	}
	if err := w.execute(t, c.Key, statement); err != nil {
		return err
	}
	return w.sum(t, c)
}

func (w *writer) sum(t *table, c txfile.Change) (err error) {
	if w.sums == nil {
		return nil
	}
	if c.Op == txfile.Insert {
		c, err = w.withDefaults(t, c)
		if err != nil {
			return err
		}
	}
	return w.sums.Apply(t.sent, c)
}

// withDefaults returns an Insert that has been made, with the columns that it left out.
func (w *writer) withDefaults(t *table, insert txfile.Change) (txfile.Change, error) {
	if len(insert.Columns) == len(t.fields) {
		return insert, nil
	}
	whole, there, err := w.whole(t, insert.Key)
	if !there {
		return insert, err
	}
	return whole, nil
}

// execute runs a statement on the row with that key, through the fence.
func (w *writer) execute(t *table, key []any, statement engine.Write) error {
	if w.replaying || w.node.state.Adopt || len(w.takenBack) > 0 && w.takenBack[t.Row(key)] {
		return w.executeReplay(t, statement, false)
	}
	return w.fence.Write(w.prepare(t, statement))
}

// executeReplay runs a statement that no trigger may stop, and with quiet, that none sees.
func (w *writer) executeReplay(t *table, statement engine.Write, quiet bool) error {
	return w.unlessEnded(t.ID, w.fence.Replay(t.sent, quiet || w.quiet[t.ID], w.prepare(t, statement)))
}

func (w *writer) prepare(t *table, statement engine.Write) (run func() error) {
	statement.Table, w.wrote[t.Name] = t.Table, true
	return func() error { return w.node.db.Write(statement) }
}

// unlessEnded returns the error of a write that no trigger may stop. If one has rolled
// back the whole transaction, post-comms starts again without that table's triggers.
func (w *writer) unlessEnded(table txfile.TableID, err error) error {
	if err == nil || w.node.db.InTransaction() {
		return err
	}
	if w.quiet[table] || engine.Trouble(err) != nil {
		return fmt.Errorf("%w: %s", engine.ErrEnded, err.Error())
	}
	w.quiet[table] = true
	return errAgain
}

// read returns a row's key as it is spelled, then the given columns, or nil.
func (w *writer) read(t *table, key []any, columns []int) (found []any, err error) {
	s := engine.Selection{Table: t.Table, Columns: slices.Concat(t.Key, columns), By: t.Key, Values: [][]any{key}}
	err = w.node.db.Select(s, func(row []any) error {
		found = row
		return nil
	})
	return found, err
}

// whole returns a row as the Insert that would make it, if it is there.
func (w *writer) whole(t *table, key []any) (txfile.Change, bool, error) {
	row, err := w.read(t, key, places(t.Table, t.fields))
	if row == nil {
		return txfile.Change{}, false, err
	}
	return t.insertOf(row), true, err
}

func (t *table) insertOf(row []any) txfile.Change {
	return txfile.Change{Op: txfile.Insert, Table: t.ID, Key: row[:len(t.Key):len(t.Key)], Columns: t.fields, New: row[len(t.Key):]}
}

// insert adds a row, with what the node had attached to it if it was there before.
func (w *writer) insert(t *table, c txfile.Change) error {
	if t.columns == nil || !slices.Equal(t.ids, c.Columns) {
		t.ids, t.columns = c.Columns, slices.Concat(t.Key, places(t.Table, c.Columns))
	}
	c.Op = txfile.Insert
	statement := engine.Write{Op: txfile.Insert, Columns: t.columns, Values: slices.Concat(c.Key, c.New)}
	if slices.Contains(c.Key, nil) { // no index refuses a second NULL
		if row, err := w.read(t, c.Key, nil); err != nil {
			return err
		} else if row != nil {
			return &engine.Refusal{Cause: engine.Unique, Detail: "another row has that key"}
		}
	}
	if w.moved != nil {
		w.moved[t.Row(c.Key)] = true
	}
	own, kept, err := w.ownFor(t, c)
	if err != nil {
		return err
	}
	if own == nil {
		return w.write(t, c, statement)
	}
	if err := w.insertWithOwn(t, c, statement, own); err != nil {
		return err
	}
	delete(w.arriving, t.Row(c.Key))
	if kept != nil {
		w.returned[kept] = true
	}
	return nil
}

// remove deletes a row, if it is there.
func (w *writer) remove(t *table, key []any) error {
	if len(w.waiting)+len(w.arriving)+len(w.traces) > 0 {
		delete(w.waiting, t.Row(key))
		delete(w.arriving, t.Row(key))
		delete(w.traces, t.Row(key))
	}
	if w.moved != nil {
		w.moved[t.Row(key)] = true
	}
	err := w.write(t, txfile.Change{Op: txfile.Delete, Key: key}, engine.Write{Op: txfile.Delete, Key: key})
	if errors.Is(err, engine.ErrMissed) {
		return w.unlessThere(t, key)
	}
	return err
}

// unlessThere returns a refusal if the row exists, although a write missed it.
func (w *writer) unlessThere(t *table, key []any) error {
	row, err := w.read(t, key, nil)
	if row != nil {
		return &engine.Refusal{Detail: "a trigger of the node's own skipped the change"}
	}
	return err
}

func clashes(err error) bool {
	var refusal *engine.Refusal
	return errors.As(err, &refusal) && refusal.Cause == engine.Unique
}

// put makes the row of an Insert, whether or not there is one with its key.
func (w *writer) put(t *table, c txfile.Change) error {
	if len(w.waiting) > 0 {
		delete(w.waiting, t.Row(c.Key))
	}
	err := w.insert(t, c)
	if errors.Is(err, engine.ErrMissed) {
		return &engine.Refusal{Detail: "a trigger of the node's own skipped the change"}
	}
	if !clashes(err) {
		return err
	}
	has, there, err := w.whole(t, c.Key)
	if err != nil {
		return err
	}
	if !there {
		w.wait(t, waitingRow{row: c})
		return nil
	}
	delete(w.arriving, t.Row(c.Key))
	// The row may be the one just inserted, if a trigger failed and left it there.
	if err := w.sum(t, has); err != nil {
		return err
	}
	return w.update(t, t.difference(has, c))
}

// difference returns the Update that turns one whole row into another.
func (t *table) difference(from, to txfile.Change) txfile.Change {
	update := txfile.Change{Op: txfile.Update, Table: t.ID, Key: from.Key}
	add := func(id txfile.ColumnID, was, is any) {
		if !value.Same(was, is) && (was != 0.0 || is != 0.0) { // a REAL column does not keep the sign of a zero
			update.Columns, update.Old, update.New = append(update.Columns, id), append(update.Old, was), append(update.New, is)
		}
	}
	for i, column := range t.Key {
		add(t.Columns[column].ID, from.Key[i], to.Key[i])
	}
	for i, id := range to.Columns {
		if at := slices.Index(from.Columns, id); at >= 0 {
			add(id, from.New[at], to.New[i])
		}
	}
	return update
}

// update sets some columns of a row. Net changes can swap unique values, so a
// row that clashes leaves its table until settle.
func (w *writer) update(t *table, c txfile.Change) error {
	if len(c.Columns) == 0 {
		return nil
	}
	err := w.set(t, c)
	if errors.Is(err, engine.ErrMissed) {
		return w.updateAbsent(t, c)
	}
	if !clashes(err) {
		return err
	}
	was, _, err := w.whole(t, c.Key)
	if err != nil {
		return err
	}
	own, err := w.takeOut(t, c.Key)
	if err != nil {
		return err
	}
	row := t.overlay(was, c)
	w.arriving[t.Row(row.Key)] = own
	w.wait(t, waitingRow{row, &was})
	return nil
}

// set runs an update. If it changes the key, the node's own references follow.
func (w *writer) set(t *table, c txfile.Change) (err error) {
	own := &store.OwnData{Key: c.Key}
	if w.links.LeadTo(t.sent) && t.Writes(c, t.Key) {
		own.Referrers, err = w.links.Referrers(t.sent, c.Key)
		if err != nil {
			return err
		}
	}
	statement := engine.Write{Op: txfile.Update, Key: c.Key, Columns: places(t.Table, c.Columns), Values: c.New}
	err = w.traceUpdate(t, c, func() error { return w.write(t, c, statement) })
	if err != nil || own.Empty() {
		return err
	}
	for i := range own.Referrers {
		own.Referrers[i].State = store.ReferrerUnchanged
	}
	key, _ := t.After(c, t.Key)
	return w.attach(t, key, own)
}
