package apply

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// A table's `check` tests a row as its transaction leaves the hub. In sets, the test waits for as long as the
// transactions that follow cannot change its result, so that one statement tests the rows of many.

// uncheckedRows are rows of one table that have yet to pass its `check`.
type uncheckedRows struct {
	table *table
	keys  [][]any
	names map[schema.Row]bool
}

// checkInputs is what a table's `check` depends on, beside the row that it tests.
type checkInputs struct {
	// tables has the FullName of each table that the check reads.
	tables []string
	// unknown is set if any write may change the result.
	unknown bool
}

// maxRowsPerCheck bounds the rows that one statement tests.
const maxRowsPerCheck = 100

// queueTableCheck leaves a row to runQueuedTableChecks.
func (a *attempt) queueTableCheck(t *table, key []any) {
	at := slices.IndexFunc(a.checks.unchecked, func(u *uncheckedRows) bool { return u.table == t })
	if at < 0 {
		at = len(a.checks.unchecked)
		a.checks.unchecked = append(a.checks.unchecked, &uncheckedRows{table: t, names: map[schema.Row]bool{}})
	}
	rows := a.checks.unchecked[at]
	if name := t.Row(key); !rows.names[name] {
		rows.names[name] = true
		rows.keys = append(rows.keys, key)
	}
}

// runQueuedTableChecks fails the attempt if a queued row does not pass its table's `check`.
func (a *attempt) runQueuedTableChecks() error {
	if err := a.flush(); err != nil {
		return err
	}
	for _, rows := range a.checks.unchecked {
		t := rows.table
		for keys := range slices.Chunk(rows.keys, maxRowsPerCheck) {
			fails, err := engine.FailsCheck(a.ledger.Tx, t.Table.Table, t.Check, a.node.Name, keys...)
			if err != nil {
				return wrapRefusal(err, nil, nil)
			}
			if fails {
				return startAgain()
			}
		}
	}
	a.checks.unchecked = nil
	return nil
}

// runTableChecksBefore runs the queued checks if a transaction might change the result of any.
func (a *attempt) runTableChecksBefore(tx *Transaction) error {
	if len(a.checks.unchecked) == 0 {
		return nil
	}
	if err := a.work.readTriggers(); err != nil {
		return err
	}
	for _, rows := range a.checks.unchecked {
		if err := a.inspectCheck(rows.table); err != nil {
			return err
		}
	}
	affects := func(c txfile.Change) bool { return a.mayAffectChecks(a.work.renumbering.Apply(tx.writer, c)) }
	if tx.Stream == nil && !slices.ContainsFunc(tx.Memory, affects) {
		return nil
	}
	return a.runQueuedTableChecks()
}

// mayAffectChecks reports whether a change might alter an unchecked row, or anything that its check reads.
func (a *attempt) mayAffectChecks(c txfile.Change) bool {
	t := a.catalog.tableOf(c)
	if t == nil || !a.session.writesOnlyItsRow(t, c) {
		return true
	}
	key, err := a.catalog.canonicalKey(t, c.Key)
	if err != nil {
		return true
	}
	return slices.ContainsFunc(a.checks.unchecked, func(rows *uncheckedRows) bool {
		inputs := rows.table.checkInputs
		return inputs.unknown || slices.Contains(inputs.tables, t.FullName()) || rows.names[t.Row(key)]
	})
}

// writesOnlyItsRow reports whether a change is an insert, or an update that keeps its key, and sets off no
// other write. The session must have read the hub's triggers.
func (s *Session) writesOnlyItsRow(t *table, c txfile.Change) bool {
	if c.Op == txfile.Delete || t.hasInstead(c.Op) {
		return false
	}
	if c.Op == txfile.Update && t.Writes(c, t.Key) {
		return false
	}
	var effects schema.Effects
	if len(s.triggers.triggers.All) > 0 {
		effects = s.triggers.effectsOf(t.WriteOf(c))
	}
	if effects.Opaque || slices.ContainsFunc(effects.Writes, func(w schema.Write) bool { return !w.InPlace }) {
		return false
	}
	setsOffAction := func(act action) bool {
		// A trigger or a generated column may change a target that the change does not name.
		isGenerated := func(column int) bool { return t.Columns[column].Generated }
		mayChangeUnnamed := len(effects.Writes) > 0 || slices.ContainsFunc(act.targets, isGenerated)
		return act.onUpdate != "" && (mayChangeUnnamed || t.Writes(c, act.targets))
	}
	return c.Op == txfile.Insert || !slices.ContainsFunc(t.actions, setsOffAction)
}

// inspectCheck sets a table's checkInputs, unless the session has them already.
func (a *attempt) inspectCheck(t *table) error {
	if t.checkInputs != nil {
		return nil
	}
	var columns []int
	for _, id := range t.columnIDs() {
		columns = append(columns, t.ColumnByID(id))
	}
	tx := a.ledger.Tx
	if err := tx.Savepoint(); err != nil {
		return err
	}
	// With parameters for its row, the check reads its own table only if it looks at other rows.
	// A check that needs the real table, as for its rowid, does not compile so.
	found, err := tx.Inspect(tx.Syntax().SelectValueOfParameters(t.Table.Table, columns, t.Check))
	t.checkInputs = &checkInputs{tables: found.Reads, unknown: err != nil || found.Volatile || found.Inherits}
	return tx.Undo()
}
