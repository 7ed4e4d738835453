package hubdb

import (
	"errors"
	"slices"
	"strings"

	"github.com/mattn/go-sqlite3"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
)

// refuseUnrunnable makes a Refusal of a write that failed in the user's own SQL: in a
// trigger, check, index or foreign key that names what is gone, or what only the application
// has. Trying again would fail again, and hold up all of a node's later work.
//
// Failures of the machine, and of Satchel's own triggers and of the statement itself pass unchanged.
func refuseUnrunnable(err error) error {
	failure, ok := errors.AsType[sqlite3.Error](err)
	if !ok || strings.Contains(failure.Error(), "satchel_") {
		return err
	}
	// SQLite names a table with its schema when a trigger names it. Otherwise the statement itself does.
	table, gone := strings.CutPrefix(failure.Error(), "no such table: ")
	if gone && !strings.HasPrefix(table, "main.") {
		return err
	}
	// A search table says that it is corrupt when a trigger removes what it does not hold.
	if failure.Code != sqlite3.ErrError && failure.ExtendedCode != sqlite3.ErrCorruptVTab {
		return err
	}
	return &engine.Refusal{Detail: sqlite.WithRemedy(err).Error()}
}

// refuseIfUserSQL is refuseUnrunnable for the error of some writes. It passes unchanged if a table or
// column that they name is itself gone: that is drift, which the next cycle reports.
func (tx *transaction) refuseIfUserSQL(writes []engine.Write, err error) error {
	if _, unsorted := errors.AsType[sqlite3.Error](err); !unsorted {
		return err
	}
	actual := map[*schema.Table]*schema.Table{}
	for _, w := range writes {
		if actual[w.Table] == nil {
			t, failed := tx.conn.DescribeTable(w.Table.Name)
			if t == nil {
				return errors.Join(err, failed)
			}
			actual[w.Table] = t
		}
		gone := func(name string) bool { return actual[w.Table].Column(name) < 0 }
		if slices.ContainsFunc(w.Table.Names(slices.Concat(w.Table.Key, w.Columns)), gone) {
			return err
		}
	}
	return refuseUnrunnable(err)
}
