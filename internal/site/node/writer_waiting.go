package node

import (
	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/txfile"
)

// waitingRow is a row that is out of its table, because another row still has one of its unique values.
type waitingRow struct {
	// row is an Insert of the whole row.
	row txfile.Change
	// was is the row before the update that made it wait, or nil after an insert.
	was *txfile.Change
}

func (w *writer) wait(t *localTable, waiting waitingRow) {
	name := t.Row(waiting.row.Key)
	w.waiting[name] = waiting
	w.waitingOrder = append(w.waitingOrder, name)
}

// updateAbsent deals with an update that found no row, as it does when the row is waiting.
func (w *writer) updateAbsent(t *localTable, c txfile.Change) error {
	name := t.Row(c.Key)
	waiting, waits := w.waiting[name]
	if !waits {
		w.missed = w.missed || !w.unlogged[name]
		return w.refuseIfPresent(t, c.Key)
	}
	own := w.arriving[name]
	delete(w.waiting, name)
	delete(w.arriving, name)
	waiting.row = t.overlay(waiting.row, c)
	if own != nil {
		w.arriving[t.Row(waiting.row.Key)] = own
	}
	w.wait(t, waiting)
	return nil
}

// eachWaiting gives the waiting rows, which then wait no more.
func (w *writer) eachWaiting(each func(*localTable, waitingRow) error) error {
	order := w.waitingOrder
	w.waitingOrder = nil
	for _, name := range order {
		waiting, waits := w.waiting[name]
		if !waits {
			continue
		}
		delete(w.waiting, name)
		if err := each(w.tables[name.Table], waiting); err != nil {
			return err
		}
	}
	return nil
}

// insertWaiting puts the waiting rows in. With an error, it returns the row that still does not fit.
func (w *writer) insertWaiting() (unfit txfile.Change, err error) {
	err = w.eachWaiting(func(t *localTable, waiting waitingRow) error {
		unfit = waiting.row
		return w.insert(t, waiting.row)
	})
	return unfit, err
}

// insertWaitingOrRevert is insertWaiting, but for each row that does not fit it calls unfit, and puts
// back what the row was before, if it can.
func (w *writer) insertWaitingOrRevert(unfit func()) error {
	return w.eachWaiting(func(t *localTable, waiting waitingRow) error {
		err := w.insert(t, waiting.row)
		if !isRefusal(err) {
			return err
		}
		unfit()
		own := w.arriving[t.Row(waiting.row.Key)]
		delete(w.arriving, t.Row(waiting.row.Key))
		if waiting.was == nil {
			return nil
		}
		w.arriving[t.Row(waiting.was.Key)] = own
		return engine.IgnoreRefusal(w.insert(t, *waiting.was))
	})
}
