package hubdb

import (
	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/txfile"
)

// movedCursor is a cursor that a transaction has moved. SQLite uses the ids of entries
// that were rolled back again, so the cursor must go back with them.
type movedCursor struct {
	log txfile.TableID
	// began is where the cursor stood before the transaction.
	began engine.Cursor
}

// advanceCursor moves a cursor to the end of a log, and returns where it stood.
func (tx *transaction) advanceCursor(cursor *engine.Cursor, log txfile.TableID) (engine.Cursor, error) {
	before := *cursor
	last, err := tx.lastEntry(log)
	if err != nil {
		return before, err
	}
	if _, moved := tx.movedCursors[cursor]; !moved {
		tx.movedCursors[cursor] = movedCursor{log, before}
	}
	*cursor = engine.Cursor(last)
	return before, nil
}

// rewindCursors follows the undoing of a savepoint.
func (tx *transaction) rewindCursors() error {
	for cursor, r := range tx.movedCursors {
		last, err := tx.lastEntry(r.log)
		if err != nil {
			return err
		}
		*cursor = min(*cursor, engine.Cursor(last))
	}
	return nil
}
