package postgres

import (
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/txfile"
)

// Stage installs capture on the tables of queries, which no application uses. For each
// other table whose capture is to change, it fits a copy of the log, which Install drops.
func (tx *transaction) Stage(c engine.Capture) error {
	changes, err := tx.beginInstall(c)
	if err != nil {
		return err
	}
	tx.staged = map[txfile.TableID]bool{}
	for _, ch := range changes {
		switch {
		case !ch.due() || ch.captured == nil:
		case ch.found.OID == 0 || strings.HasPrefix(ch.table.Name, "satchel_"):
			err = tx.installPost(ch)
		default:
			err = tx.stageLog(*ch.captured)
		}
		if err != nil {
			return ch.failed(err)
		}
	}
	return tx.flush()
}

func (tx *transaction) stageLog(c engine.Captured) error {
	log := logName(c.Table.ID)
	there, err := tx.exists(log)
	if err != nil {
		return err
	}
	tx.staged[c.Table.ID] = true
	if there {
		tx.queue("CREATE TABLE " + tx.db.own(tx.logName(c.Table.ID)) + " AS TABLE " + tx.db.own(log))
	}
	return tx.fitLog(c)
}

// logName names the log that this transaction uses for a table.
func (tx *transaction) logName(id txfile.TableID) string {
	if tx.staged[id] {
		return numbered("satchel_staged_", id)
	}
	return logName(id)
}
