package postgres

import (
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/txfile"
)

var _ engine.StagedInstaller = (*transaction)(nil)

// Stage installs capture on the tables of queries, which no application uses. For each
// other table whose capture is to change, it installs a copy of the log, which Install drops.
func (tx *transaction) Stage(c engine.Capture) error {
	changes, err := tx.beginInstall(c)
	if err != nil {
		return err
	}
	tx.staged = map[txfile.TableID]bool{}
	for _, ch := range changes {
		switch {
		case !ch.isDue() || ch.tracked.captured == nil:
		case ch.actual.OID == 0 || strings.HasPrefix(ch.tracked.table.Name, "satchel_"):
			err = tx.installTable(ch)
		default:
			err = tx.stageLog(*ch.tracked.captured)
		}
		if err != nil {
			return ch.wrapError(err)
		}
	}
	return tx.session.flush()
}

// stageLog copies a table's log, and has the transaction read the copy, with the columns of c.
func (tx *transaction) stageLog(c engine.Captured) error {
	log := logName(c.Table.ID)
	exists, err := tx.exists(log)
	if err != nil {
		return err
	}
	tx.staged[c.Table.ID] = true
	if exists {
		tx.session.queue("CREATE TABLE " + tx.db.ownName(tx.logName(c.Table.ID)) + " AS TABLE " + tx.db.ownName(log))
	}
	return tx.installLog(c)
}

// logName names the log that this transaction uses for a table.
func (tx *transaction) logName(id txfile.TableID) string {
	if tx.staged[id] {
		return numbered("satchel_staged_", id)
	}
	return logName(id)
}
