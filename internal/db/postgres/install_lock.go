package postgres

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
)

// lockChanged locks the tables whose capture is to change, and their logs.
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
	return tx.lockAll(statements, "capture cannot be installed while open transactions use "+commas(names))
}

// lockAll runs PL/pgSQL that takes locks. Applications queue behind each lock from when it
// is asked for, so it fails unless it has them all within the time of one wait.
func (tx *transaction) lockAll(statements []string, failure string) error {
	timeout, err := tx.row("SELECT current_setting('statement_timeout')")
	if err != nil {
		return err
	}
	err = tx.exec(numbered("SET LOCAL statement_timeout = ", longestWait.Milliseconds()),
		"DO "+literal("BEGIN "+strings.Join(statements, "\n")+" END"),
		"SET LOCAL statement_timeout = "+literal(text(timeout[0])))
	if slices.Contains([]string{queryCanceled, lockNotAvailable, deadlockDetected}, code(err)) {
		return fmt.Errorf("%w: %s: try again once they have ended", engine.ErrTransient, failure)
	}
	return err
}

// lockStatements returns PL/pgSQL that takes the locks for one change.
func (tx *transaction) lockStatements(ch change) (statements []string) {
	mode := "SHARE ROW EXCLUSIVE"
	if ch.anew && len(ch.found.Triggers) > 0 {
		mode = "ACCESS EXCLUSIVE"
	}
	var tables []string
	for _, t := range ch.triggers {
		if !ch.inPlace || ch.present[t.id()] != t.fires() {
			tables = append(tables, "ONLY "+t.table)
		}
	}
	if len(tables) > 0 {
		statements = append(statements, "LOCK "+commas(slices.Compact(tables))+" IN "+mode+" MODE;")
	}
	if ch.captured != nil && !ch.inPlace {
		log := tx.db.own(logName(ch.table.ID))
		statements = append(statements, "IF to_regclass("+literal(log)+") IS NOT NULL THEN LOCK "+log+"; END IF;")
	}
	return statements
}
