package postgres

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
)

// lockChanged locks the tables whose capture is to change, and their logs.
func (tx *transaction) lockChanged(changes []captureChange) error {
	var statements, names []string
	for _, ch := range changes {
		if !ch.isDue() || ch.actual.OID == 0 {
			continue
		}
		names = append(names, ch.tracked.table.FullName())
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
	timeout, err := tx.session.row("SELECT current_setting('statement_timeout')")
	if err != nil {
		return err
	}
	err = tx.session.exec(numbered("SET LOCAL statement_timeout = ", longestWait.Milliseconds()),
		"DO "+literal("BEGIN "+strings.Join(statements, "\n")+" END"),
		"SET LOCAL statement_timeout = "+literal(asText(timeout[0])))
	if slices.Contains([]string{queryCanceled, lockNotAvailable, deadlockDetected}, sqlState(err)) {
		return fmt.Errorf("%w: %s: try again once they have ended", engine.ErrTransient, failure)
	}
	return err
}

// lockStatements returns PL/pgSQL that takes the locks for one change.
func (tx *transaction) lockStatements(ch captureChange) (statements []string) {
	mode := "SHARE ROW EXCLUSIVE"
	if ch.recreate && len(ch.actual.Triggers) > 0 {
		mode = "ACCESS EXCLUSIVE"
	}
	var tables []string
	for _, t := range ch.triggers {
		if !ch.triggersOnly || ch.present[t.id()] != t.fires() {
			tables = append(tables, "ONLY "+t.table)
		}
	}
	if len(tables) > 0 {
		statements = append(statements, "LOCK "+commas(slices.Compact(tables))+" IN "+mode+" MODE;")
	}
	if ch.altersLog() {
		log := tx.db.ownName(logName(ch.tracked.table.ID))
		statements = append(statements, "IF to_regclass("+literal(log)+") IS NOT NULL THEN LOCK "+log+"; END IF;")
	}
	return statements
}
