package postgres

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/engine"
)

// Applications queue behind a statement that waits for a table's lock. So Install
// asks for all its locks at once, and lets go of them unless it has them all within
// lockTry. That is below the default deadlock_timeout, so that no application is
// made the victim of a deadlock.
const (
	lockTry  = 400 * time.Millisecond
	lockRest = 200 * time.Millisecond
)

// lockChanged locks the tables whose capture is to change, and their logs. It goes
// on trying for as long as lock_timeout.
func (tx *transaction) lockChanged(changes []change) error {
	var statements, names []string
	for _, ch := range changes {
		if !ch.due() || ch.found.OID == 0 {
			continue
		}
		names = append(names, ch.table.FullName())
		statements = append(statements, tx.lockStatements(ch)...)
	}
	if len(statements) == 0 {
		return nil
	}
	settings, err := tx.row(`SELECT (SELECT setting::bigint FROM pg_settings WHERE name = 'lock_timeout'),
		current_setting('statement_timeout')`)
	if err != nil {
		return err
	}
	patience, began := time.Duration(integer(settings[0]))*time.Millisecond, time.Now()
	for {
		tx.queue("SAVEPOINT satchel_lock", numbered("SET LOCAL statement_timeout = ", lockTry.Milliseconds()))
		tx.queue("DO " + literal("BEGIN "+strings.Join(statements, "\n")+" END"))
		err := tx.exec("SET LOCAL statement_timeout = "+literal(text(settings[1])), "RELEASE satchel_lock")
		if !slices.Contains([]string{queryCanceled, lockNotAvailable, deadlockDetected}, code(err)) {
			return err
		}
		if err := tx.exec("ROLLBACK TO satchel_lock", "RELEASE satchel_lock"); err != nil {
			return err
		}
		if patience > 0 && time.Since(began) >= patience {
			return fmt.Errorf("%w: capture cannot be installed while open transactions use %s: "+
				"try again once they have ended", engine.ErrTransient, commas(names))
		}
		select {
		case <-time.After(lockRest):
		case <-tx.ctx.Done():
			return tx.ctx.Err()
		}
	}
}

// lockStatements returns PL/pgSQL that takes the locks for one change.
func (tx *transaction) lockStatements(ch change) (statements []string) {
	mode := "SHARE ROW EXCLUSIVE"
	if ch.anew && len(ch.found.Triggers) > 0 {
		mode = "ACCESS EXCLUSIVE"
	}
	tables := slices.Compact(mapped(ch.triggers, func(t trigger) string { return "ONLY " + t.table }))
	statements = append(statements, "LOCK "+commas(tables)+" IN "+mode+" MODE;")
	if ch.captured != nil {
		log := tx.db.own(logName(ch.table.ID))
		statements = append(statements, "IF to_regclass("+literal(log)+") IS NOT NULL THEN LOCK "+log+"; END IF;")
	}
	return statements
}
