package node

import (
	"errors"
	"maps"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// writer changes the sent tables during post-comms, uncaptured and with foreign keys off. It carries
// the node's own columns, and the node's own rows that refer to sent ones, over the deleting
// and inserting of sent rows.
type writer struct {
	node *Node
	db   store.DB
	// tables has the tables that have been opened, and whose capture is suspended.
	tables map[txfile.TableID]*localTable
	// sums is kept up to date with the writes, if it is not nil.
	sums store.Checksums

	// filter stands between the writes and the node's own triggers.
	filter store.TriggerFilter
	// replays is set if there is work of the application's to take back or to repeat,
	// which the node's triggers may not stop. That is every write while replaying is
	// set, and otherwise the writes to the rows in takenBack.
	replays, replaying bool
	takenBack          map[schema.Row]bool
	// quiet has the tables whose triggers must not fire for such writes.
	quiet map[txfile.TableID]bool
	// traces has the rows whose own columns a trigger may change only because the
	// application's work is taken back and repeated.
	traces map[schema.Row]*trace

	// waiting has the rows that are out of their tables until the end of the
	// cycle, because another row still has one of their unique values.
	waiting      map[schema.Row]waitingRow
	waitingOrder []schema.Row

	// links are the node's own foreign keys.
	links store.OwnLinks
	// arriving has what is attached to the rows that are about to be inserted again.
	arriving map[schema.Row]*store.OwnData
	// expected has the saved rows that may now be inserted, and returned the saved rows that have been.
	expected map[schema.Row]*store.SavedRow
	returned map[*store.SavedRow]bool
	// departed has the rows that the hub has removed, and to which something was attached.
	departed map[schema.Row]*departure

	// cameOrWent has the rows that were inserted or deleted. It is nil unless work stays pending.
	cameOrWent map[schema.Row]bool
	// unlogged has the rows that are known to differ from the hub's.
	unlogged map[schema.Row]bool
	// missed is set if a row that is not in unlogged has proved to differ, as when an update did not find it.
	missed bool
	// wrote has the names of the tables that were written to.
	wrote map[string]bool
	// skipped has, by table name, the errors of the triggers that could not run.
	skipped map[string][]error
	// copied counts the values that have gone to satchel_overwritten.
	copied int
}

func newWriter(n *Node, replays bool, quiet map[txfile.TableID]bool) (*writer, error) {
	w := &writer{
		node:      n,
		db:        n.db,
		replays:   replays,
		takenBack: map[schema.Row]bool{},
		quiet:     quiet,
		traces:    map[schema.Row]*trace{},
		waiting:   map[schema.Row]waitingRow{},
		arriving:  map[schema.Row]*store.OwnData{},
		returned:  map[*store.SavedRow]bool{},
		departed:  map[schema.Row]*departure{},
		unlogged:  map[schema.Row]bool{},
		wrote:     map[string]bool{},
		skipped:   map[string][]error{},
	}
	if err := w.open(); err != nil {
		return nil, err
	}
	return w, nil
}

// open makes the writer ready for the node's present schema, and installs the trigger filter.
func (w *writer) open() (err error) {
	w.tables = map[txfile.TableID]*localTable{}
	w.links, err = w.db.OwnLinks(w.node.schema, w.links)
	if err != nil {
		return err
	}
	w.filter, err = w.db.FilterTriggers(w.node.schema, w.replays)
	if err != nil {
		return err
	}
	maps.Copy(w.skipped, w.filter.Skipped())
	return nil
}

// removeFilter must come before a change of schema, and before the commit. After a
// failure, the rollback removes the filter.
func (w *writer) removeFilter() error { return w.filter.Remove() }

// replay runs work that only takes back or repeats the application's own.
func (w *writer) replay(work func() error) error {
	w.replaying = true
	defer func() { w.replaying = false }()
	return work()
}

// writtenTables returns the names of the sent tables that were written to.
func (w *writer) writtenTables() (names []string) {
	for _, t := range w.node.schema.Tables {
		if w.wrote[t.Name] {
			names = append(names, t.Name)
		}
	}
	return names
}

// skippedTriggers returns an error for each trigger that would have fired, but that Satchel cannot run.
func (w *writer) skippedTriggers() (skipped []error) {
	for _, name := range slices.Sorted(maps.Keys(w.wrote)) {
		skipped = append(skipped, w.skipped[name]...)
	}
	return skipped
}

// insert adds a row, with what the node had attached to it if it was there before.
func (w *writer) insert(t *localTable, c txfile.Change) error {
	c.Op = txfile.Insert
	statement := engine.Write{Op: txfile.Insert, Columns: t.insertColumns(c), Values: slices.Concat(c.Key, c.New)}
	if slices.Contains(c.Key, nil) { // no index refuses a second NULL
		taken, err := w.exists(t, c.Key)
		if err != nil {
			return err
		}
		if taken {
			return &engine.Refusal{Cause: engine.Unique, Detail: "another row has that key"}
		}
	}
	if w.cameOrWent != nil {
		w.cameOrWent[t.Row(c.Key)] = true
	}
	own, saved, err := w.ownDataFor(t, c)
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
	if saved != nil {
		w.returned[saved] = true
	}
	return nil
}

// put makes the row of an Insert, whether or not there is one with its key.
func (w *writer) put(t *localTable, c txfile.Change) error {
	if len(w.waiting) > 0 {
		delete(w.waiting, t.Row(c.Key))
	}
	err := w.insert(t, c)
	if errors.Is(err, engine.ErrNoRowChanged) {
		return skippedByTrigger()
	}
	if !isUniqueViolation(err) {
		return err
	}
	has, there, err := w.readWhole(t, c.Key)
	if err != nil {
		return err
	}
	if !there {
		w.wait(t, waitingRow{row: c})
		return nil
	}
	delete(w.arriving, t.Row(c.Key))
	// The row may be the one just inserted, if a trigger failed and left it there.
	if err := w.updateSums(t, has); err != nil {
		return err
	}
	return w.update(t, t.difference(has, c))
}

// update sets some columns of a row. Net changes can swap unique values, so a
// row that violates a unique index leaves its table until insertWaiting.
func (w *writer) update(t *localTable, c txfile.Change) error {
	if len(c.Columns) == 0 {
		return nil
	}
	err := w.set(t, c)
	if errors.Is(err, engine.ErrNoRowChanged) {
		return w.updateAbsent(t, c)
	}
	if !isUniqueViolation(err) {
		return err
	}
	was, _, err := w.readWhole(t, c.Key)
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

// set runs an update. If that changes the key, the node's own references follow.
func (w *writer) set(t *localTable, c txfile.Change) (err error) {
	own := &store.OwnData{Key: c.Key}
	if w.links.LeadTo(t.sent) && t.Writes(c, t.Key) {
		own.Referrers, err = w.links.Referrers(t.sent, c.Key)
		if err != nil {
			return err
		}
	}
	statement := engine.Write{Op: txfile.Update, Key: c.Key, Columns: columnIndexes(t.Table, c.Columns), Values: c.New}
	err = w.traceUpdate(t, c, func() error { return w.write(t, c, statement) })
	if err != nil {
		return err
	}
	if own.Empty() {
		return nil
	}
	for i := range own.Referrers {
		own.Referrers[i].State = store.ReferrerUnchanged
	}
	key, _ := t.After(c, t.Key)
	return w.attach(t, key, own)
}

// remove deletes a row, if it is there.
func (w *writer) remove(t *localTable, key []any) error {
	if len(w.waiting)+len(w.arriving)+len(w.traces) > 0 {
		delete(w.waiting, t.Row(key))
		delete(w.arriving, t.Row(key))
		delete(w.traces, t.Row(key))
	}
	if w.cameOrWent != nil {
		w.cameOrWent[t.Row(key)] = true
	}
	err := w.write(t, txfile.Change{Op: txfile.Delete, Key: key}, engine.Write{Op: txfile.Delete, Key: key})
	if errors.Is(err, engine.ErrNoRowChanged) {
		return w.refuseIfPresent(t, key)
	}
	return err
}

// refuseIfPresent follows a write that found no row. If the row exists, a trigger has skipped the write.
func (w *writer) refuseIfPresent(t *localTable, key []any) error {
	there, err := w.exists(t, key)
	if err != nil {
		return err
	}
	if there {
		return skippedByTrigger()
	}
	return nil
}

func skippedByTrigger() error {
	return &engine.Refusal{Detail: "a trigger of the node's own skipped the change"}
}

// isRefusal reports whether a constraint or a trigger has refused a write.
func isRefusal(err error) bool {
	_, refused := errors.AsType[*engine.Refusal](err)
	return refused
}

// isUniqueViolation reports whether a write was refused because another row has one of its unique values.
func isUniqueViolation(err error) bool {
	var refusal *engine.Refusal
	return errors.As(err, &refusal) && refusal.Cause == engine.Unique
}
