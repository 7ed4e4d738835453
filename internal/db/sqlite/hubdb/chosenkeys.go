package hubdb

import (
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/db/sqlite"
)

// A rowid that SQLite is about to choose is -1 in a BEFORE INSERT trigger, and no later
// trigger can tell it from one that the application named. So the BEFORE trigger leaves
// the key as it saw it in the log's sentinel, and the AFTER trigger takes any other key for
// chosen. An insert that is ignored, or becomes an update, leaves nothing to clean up.
//
// The sentinel is NULL until a key is chosen, so that neither a run of named keys nor one
// of chosen keys has to write it. After that, if a trigger of the user's inserts another row
// between the two, a named key counts as chosen. A chosen one never counts as named.

// choosesKey reports whether the rowid is among the columns of the captured key.
func (s capturedTable) choosesKey() bool {
	return s.actual.RowID && slices.ContainsFunc(s.Table.Key, func(i int) bool {
		return s.column(i) == &s.actual.Columns[s.actual.Key[0]]
	})
}

func (s capturedTable) newRowID() string {
	return "new." + sqlite.Quote(s.actual.Columns[s.actual.Key[0]].Name)
}

// noteKey returns the statement for the BEFORE trigger.
func (s capturedTable) noteKey() string {
	return fmt.Sprintf("UPDATE %s SET mask = %[2]s WHERE id = 0 AND (mask <> %[2]s OR mask IS NULL AND %[2]s = -1)",
		logName(s.Table.ID), s.newRowID())
}

// chosenMark returns the expression for the marks of the AFTER trigger's entry.
func (s capturedTable) chosenMark() string {
	return fmt.Sprintf("(SELECT %d FROM %s WHERE id = 0 AND mask <> %s)",
		markKeyChosen, logName(s.Table.ID), s.newRowID())
}

// forgetKey returns the statement that puts the sentinel back to NULL.
func forgetKey(log string) string {
	return "UPDATE " + log + " SET mask = NULL WHERE id = 0 AND mask NOT NULL"
}
