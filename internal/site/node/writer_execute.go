package node

import (
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/txfile"
)

// write makes a change by a statement, and keeps the checksums up to date.
func (w *writer) write(t *localTable, c txfile.Change, statement engine.Write) error {
	if slices.Contains(statement.Columns, -1) {
		return fmt.Errorf("%w: the hub has sent a column that %s lacks; ask for `satchel node refresh`",
			ErrSchema, t.Name)
	}
	if err := w.execute(t, c.Key, statement); err != nil {
		return err
	}
	return w.updateSums(t, c)
}

// updateSums makes the checksums follow a change that has been made, if they are being kept up to date.
func (w *writer) updateSums(t *localTable, c txfile.Change) (err error) {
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

// withDefaults returns an Insert that has been made, with the values of the columns that it left out.
func (w *writer) withDefaults(t *localTable, insert txfile.Change) (txfile.Change, error) {
	if len(insert.Columns) == len(t.fields) {
		return insert, nil
	}
	whole, there, err := w.readWhole(t, insert.Key)
	if err != nil {
		return insert, err
	}
	if !there {
		return insert, nil
	}
	return whole, nil
}

// execute runs a statement on the row with that key, through the trigger filter.
func (w *writer) execute(t *localTable, key []any, statement engine.Write) error {
	if w.replaying || w.node.state.Adopt || len(w.takenBack) > 0 && w.takenBack[t.Row(key)] {
		return w.executeReplay(t, statement, false)
	}
	return w.filter.Write(w.prepare(t, statement))
}

// executeReplay runs a statement that no trigger may stop. With quiet, no trigger sees it.
func (w *writer) executeReplay(t *localTable, statement engine.Write, quiet bool) error {
	err := w.filter.Replay(t.sent, quiet || w.quiet[t.ID], w.prepare(t, statement))
	return w.restartIfRolledBack(t.ID, err)
}

// prepare returns the function that runs a statement, and counts the table as written.
func (w *writer) prepare(t *localTable, statement engine.Write) (run func() error) {
	statement.Table = t.Table
	w.wrote[t.Name] = true
	return func() error { return w.db.Write(statement) }
}

// notify runs a write to one of Satchel's tables that the application reads, and may have put triggers on.
func (w *writer) notify(table string, write func() error) error {
	const satchelTables = 0 // they share the id that no sent table has
	w.wrote[table] = true
	err := w.filter.Notify(table, w.quiet[satchelTables], write)
	return w.restartIfRolledBack(satchelTables, err)
}

// restartIfRolledBack returns the error of a write that no trigger may stop. If a trigger has rolled
// back the whole transaction, post-comms starts again without that table's triggers.
func (w *writer) restartIfRolledBack(table txfile.TableID, err error) error {
	if err == nil || w.db.InTransaction() {
		return err
	}
	if w.quiet[table] || !isRefusal(err) {
		return fmt.Errorf("%w: %s", engine.ErrRolledBack, err.Error())
	}
	w.quiet[table] = true
	return errRestart
}
