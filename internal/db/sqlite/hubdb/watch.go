package hubdb

import (
	"errors"
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
)

var errWatchEnded = errors.New("the watch of deleted rows has ended")

// deleteWatch reads on in the logs and tallies of the tables that a trigger can delete from.
type deleteWatch struct {
	tx     *transaction
	tables []*watchedTable
	// depth is the number of savepoints that are open around the watch.
	depth int
}

type watchedTable struct {
	table *schema.Table
	// captured is nil for a table that has a tally in place of a log.
	captured *engine.Captured
	// log names the log or the tally.
	log string
	// read is the id of the last row that has been read there.
	read int64
}

func (tx *transaction) WatchDeletes(c engine.Capture) (engine.DeleteWatch, error) {
	if err := tx.writable(); err != nil {
		return nil, err
	}
	tx.watch = nil
	targets, err := tx.deleteTargets()
	if err != nil {
		return nil, err
	}
	if len(targets) == 0 {
		return nil, nil
	}
	watch := &deleteWatch{tx: tx, depth: tx.savepoints.open}
	for i, t := range targets {
		w := &watchedTable{table: t, log: tallyName(i)}
		at := slices.IndexFunc(c.Tables, func(c engine.Captured) bool { return sqlite.SameName(c.Table.Name, t.Name) })
		if at >= 0 {
			w.captured = &c.Tables[at]
			w.table, w.log = w.captured.Table, logName(w.captured.Table.ID)
		} else {
			err := tx.createTally(w.log, t)
			if err != nil {
				return nil, fmt.Errorf("count the rows that %s loses: %w", t.Name, err)
			}
		}
		w.read, err = tx.lastRow(w.log)
		if err != nil {
			return nil, err
		}
		watch.tables = append(watch.tables, w)
	}
	tx.watch = watch
	return watch, nil
}

func (watch *deleteWatch) Unforeseen(foreseen map[string]int) (deleted []engine.Deleted, err error) {
	tx := watch.tx
	if err := tx.usable(); err != nil {
		return nil, err
	}
	if tx.watch != watch {
		return nil, errWatchEnded
	}
	for _, w := range watch.tables {
		after := w.read
		w.read, err = tx.lastRow(w.log)
		if err != nil {
			return nil, err
		}
		if w.read == after {
			continue
		}
		d := engine.Deleted{Table: w.table.FullName()}
		var gross, net int
		if w.captured != nil {
			d.Entries, err = tx.unforeseenDeletes(*w.captured, after, foreseen[d.Table])
		} else {
			gross, net, err = tx.countLostRows(w.log, w.table, after)
			d.Count = max(net-foreseen[d.Table], 0)
		}
		if err != nil {
			return nil, err
		}
		if len(d.Entries) > 0 || gross > foreseen[d.Table] {
			deleted = append(deleted, d)
		}
	}
	return deleted, nil
}

// unforeseenDeletes returns the Deletes after an entry, unless they are just as many as
// foreseen. Fewer are returned too: a trigger has spared some rows, and may have taken others.
// A change of key loses no row.
func (tx *transaction) unforeseenDeletes(c engine.Captured, after int64, foreseen int) ([]engine.Entry, error) {
	deletes := logPart{"(SELECT * FROM " + logName(c.Table.ID) + " WHERE id > ?1 AND " + isDelete + ")", []any{after}}
	count, err := tx.conn.Int("SELECT count(*) FROM "+deletes.from+" WHERE mask IS "+noMarks, after)
	if err != nil {
		return nil, err
	}
	if count == 0 || count == int64(foreseen) {
		return nil, nil
	}
	var entries []engine.Entry
	err = tx.readPart(c, deletes, 0, nil, func(e engine.Entry) error {
		entries = append(entries, e)
		return nil
	})
	return entries, err
}

// rewindWatch follows the undoing of a savepoint.
func (tx *transaction) rewindWatch() error {
	if tx.watch == nil || tx.watch.depth > tx.savepoints.open {
		tx.watch = nil
		return nil
	}
	for _, w := range tx.watch.tables {
		last, err := tx.lastRow(w.log)
		if err != nil {
			return err
		}
		w.read = min(w.read, last)
	}
	return nil
}
