package node

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/txfile"
)

// waitingRow is a whole row, and if an update made it so, the row as it was before.
type waitingRow struct {
	row txfile.Change
	was *txfile.Change
}

// updateAbsent deals with an update that found no row.
func (w *writer) updateAbsent(t *table, c txfile.Change) error {
	name := t.Row(c.Key)
	waiting, waits := w.waiting[name]
	if !waits {
		w.missed = w.missed || !w.unlogged[name]
		return w.unlessThere(t, c.Key)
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

// overlay returns a whole row with an update made to it.
func (t *table) overlay(row, update txfile.Change) txfile.Change {
	row.Key, _ = t.After(update, t.Key)
	row.New = slices.Clone(row.New)
	for i, id := range update.Columns {
		if at := slices.Index(row.Columns, id); at >= 0 {
			row.New[at] = update.New[i]
		}
	}
	return row
}

func (w *writer) wait(t *table, waiting waitingRow) {
	name := t.Row(waiting.row.Key)
	w.waiting[name], w.order = waiting, append(w.order, name)
}

// eachWaiting gives the waiting rows, which then wait no more.
func (w *writer) eachWaiting(each func(*table, waitingRow) error) error {
	order := w.order
	w.order = nil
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

// settle puts the waiting rows in, and returns the one that still does not fit.
func (w *writer) settle() (unfit txfile.Change, err error) {
	err = w.eachWaiting(func(t *table, waiting waitingRow) error {
		unfit = waiting.row
		return w.insert(t, waiting.row)
	})
	return unfit, err
}

// settleOrRevert is settle, but for each row that does not fit it calls unfit, and puts
// back what the row was before, if it can.
func (w *writer) settleOrRevert(unfit func()) error {
	return w.eachWaiting(func(t *table, waiting waitingRow) error {
		err := w.insert(t, waiting.row)
		if err == nil || engine.Trouble(err) != nil {
			return err
		}
		unfit()
		own := w.arriving[t.Row(waiting.row.Key)]
		delete(w.arriving, t.Row(waiting.row.Key))
		if waiting.was == nil {
			return nil
		}
		w.arriving[t.Row(waiting.was.Key)] = own
		return engine.Trouble(w.insert(t, *waiting.was))
	})
}
