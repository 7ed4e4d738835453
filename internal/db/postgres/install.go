package postgres

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
)

// The objects that all capture shares. The applications' transactions only ever
// append, so none waits for another, or for a cycle.
const (
	// stateTable has, by the name of its function, the tableState of each table as Install left it.
	stateTable = "satchel_capture"
	// lapsesTable names the functions that could not log a change.
	lapsesTable = "satchel_lapses"
	// touchedTable has the name of a watched table for each statement that has written to it.
	touchedTable = "satchel_touched"
	// logSequence numbers the calls of capture functions.
	logSequence = "satchel_log_seq"
)

// captureVersion must change whenever what Install makes does. It is part of the
// Fingerprint, so that a new release checks capture, and renews it.
const captureVersion = "4"

// trackedTable is a table that has Satchel's triggers: a captured one, or else a watched one.
type trackedTable struct {
	table *schema.Table
	// function names the function that its triggers run.
	function string
	// captured is nil for a watched table.
	captured *engine.Captured
}

func trackedTables(c engine.Capture) []trackedTable {
	var all []trackedTable
	for i, captured := range c.Tables {
		t := captured.Table
		all = append(all, trackedTable{table: t, function: captureName(t.ID), captured: &c.Tables[i]})
	}
	for _, t := range c.Watched {
		all = append(all, trackedTable{table: t, function: "satchel_watch_" + digest(t.FullName())})
	}
	return all
}

// digest returns a short hash, fit for a name in SQL.
func digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%x", sum[:8])
}

// beginInstall makes the objects that all capture shares, and finds what else is to change.
func (tx *transaction) beginInstall(c engine.Capture) ([]captureChange, error) {
	tx.migration = nil
	tx.staged = nil
	tx.forgetSchema()
	own := tx.db.ownName
	tx.session.queue("SET CONSTRAINTS ALL IMMEDIATE", // a table with checks outstanding cannot be altered
		"CREATE TABLE IF NOT EXISTS "+own(stateTable)+" (name text PRIMARY KEY, state text NOT NULL)",
		"CREATE TABLE IF NOT EXISTS "+own(lapsesTable)+" (name text NOT NULL)",
		"CREATE TABLE IF NOT EXISTS "+own(touchedTable)+" (name text NOT NULL)",
		"CREATE SEQUENCE IF NOT EXISTS "+own(logSequence),
		tx.db.textFunctionSQL())
	return tx.captureChanges(c)
}

func (tx *transaction) Install(c engine.Capture) error {
	changes, err := tx.beginInstall(c)
	if err != nil {
		return err
	}
	if err := tx.lockChanged(changes); err != nil {
		return err
	}
	if err := tx.setReplicaIdentities(); err != nil {
		return err
	}
	own := tx.db.ownName
	tx.session.queue("DELETE FROM " + own(stateTable))
	var wanted []string // the names of the objects that are to stay
	for _, ch := range changes {
		if err := tx.installTable(ch); err != nil {
			return ch.wrapError(err)
		}
		t := ch.tracked.table
		wanted = append(wanted, ch.tracked.function, t.Name)
		if ch.tracked.captured != nil {
			wanted = append(wanted, logName(t.ID), counterName(t.ID))
		}
	}
	tx.session.queue("DELETE FROM " + own(lapsesTable))
	if err := tx.installNextID(c); err != nil {
		return err
	}
	if err := tx.dropObjects("^satchel_(capture|watch|log|staged|counter)_[0-9a-f]+$", wanted); err != nil {
		return err
	}
	return tx.revokeGrants()
}

// installTable makes a table's capture as it should be, and records its state. It leaves alone,
// and unlocked, a table that needs no change.
func (tx *transaction) installTable(ch captureChange) error {
	state := ch.actual
	if state.OID == 0 {
		return fmt.Errorf("there is no table %s", qualified(ch.tracked.table))
	}
	if ch.isDue() {
		err := tx.renewCapture(ch)
		if err != nil {
			return err
		}
		state, err = tx.readTableState(state.OID, ch.tracked.function)
		if err != nil {
			return err
		}
	}
	state.Digest = ch.digest
	encoded, err := json.Marshal(state)
	if err != nil {
		return err
	}
	upsert := "INSERT INTO " + tx.db.ownName(stateTable) + " VALUES ($1, $2) " +
		"ON CONFLICT (name) DO UPDATE SET state = excluded.state"
	_, err = tx.session.rows(upsert, ch.tracked.function, string(encoded))
	return err
}

// renewCapture installs a table's triggers and then, once those have shut out its writers, its log.
func (tx *transaction) renewCapture(ch captureChange) error {
	if err := tx.installTriggers(ch); err != nil {
		return err
	}
	if !ch.altersLog() {
		return nil
	}
	return tx.installLog(*ch.tracked.captured)
}

func (tx *transaction) Uninstall() error {
	tx.forgetSchema()
	const query = `SELECT DISTINCT format('LOCK ONLY %s;', tgrelid::regclass)
		FROM pg_trigger JOIN pg_proc p ON p.oid = tgfoid
		WHERE proname LIKE ` + ownPattern + ` AND pronamespace = $1::regnamespace`
	locks, err := tx.session.texts(query, quote(tx.db.namespace))
	if err != nil {
		return err
	}
	if err := tx.lockAll(locks, "capture cannot be removed while open transactions use its tables"); err != nil {
		return err
	}
	return tx.dropObjects("^satchel_", nil)
}
