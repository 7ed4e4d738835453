package apply

import (
	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// rowCheck is what must be checked about one changed row at the end of its transaction.
type rowCheck struct {
	table *table
	key   []any
	// number is that of the change.
	number  int
	deleted bool
	// links are the deferred foreign keys that the change may have broken.
	links []schema.Link
	// unlistedParents has, in a probe, the row's foreign keys that lead to unlisted tables.
	unlistedParents []schema.Reference
	// removedTargets has, in a probe, the values that the change took away, and that others may refer to.
	removedTargets []removedTarget
}

// runsTableCheck reports whether the row must pass its table's `check`.
func (c *rowCheck) runsTableCheck() bool { return c.table.Check != "" && !c.deleted }

// queueChecks notes what must be checked later about the row of the current change, which now has that key.
func (a *attempt) queueChecks(t *table, key []any, c txfile.Change) {
	check := rowCheck{table: t, key: key, number: a.number, deleted: c.Op == txfile.Delete}
	if check.runsTableCheck() && !a.stepwise {
		a.queueTableCheck(t, key)
	}
	switch {
	case a.stepwise:
		check.links = a.deferredLinks(t, c)
	case a.work.caution.level >= checkDeferredEarly:
		for _, l := range a.deferredLinks(t, c) {
			a.queueForeignKeyCheck(l, check.deleted, key)
		}
	}
	if a.tx.probe && !check.deleted {
		check.unlistedParents = t.unlistedReferences(c)
	}
	if len(check.links)+len(check.unlistedParents) > 0 || check.runsTableCheck() && a.stepwise {
		a.progress.rowChecks = append(a.progress.rowChecks, check)
	}
}

// checkWrittenRows checks the rows as the current transaction leaves them.
func (a *attempt) checkWrittenRows() error {
	for _, check := range a.progress.rowChecks {
		a.number = check.number
		if err := a.checkRow(check); err != nil {
			return err
		}
	}
	a.number = 0
	if a.tx.probe {
		return a.endProbe()
	}
	return nil
}

func (a *attempt) checkRow(check rowCheck) error {
	if err := a.flush(); err != nil {
		return err
	}
	if check.runsTableCheck() {
		if err := a.runTableCheck(check.table, check.key); err != nil {
			return err
		}
	}
	for _, l := range check.links {
		if err := a.checkForeignKey(check, l); err != nil {
			return err
		}
	}
	for _, r := range check.unlistedParents {
		if err := a.checkUnlistedParent(check, r); err != nil {
			return err
		}
	}
	for _, removed := range check.removedTargets {
		if err := a.checkNoOrphans(check, removed); err != nil {
			return err
		}
	}
	return nil
}

// runTableCheck fails a row that does not pass its table's `check`.
func (a *attempt) runTableCheck(t *table, key []any) error {
	fails, err := engine.FailsCheck(a.ledger.Tx, t.Table.Table, t.Check, a.node.Name, key)
	if err != nil || !fails {
		return wrapRefusal(err, t, key)
	}
	f := t.fail(rejects.Constraint, key, "it fails the table's check")
	f.detail = "check: " + t.Check
	return f
}

// validate fails a change that the embedding program's Validate refuses. before or after is nil for no row.
func (a *attempt) validate(t *table, op txfile.Op, key []any, columns []int, before, after *row) error {
	if a.session.validator == nil {
		return nil
	}
	err := a.session.validator(Change{
		Node: a.node.Name, Table: t.Label, Op: op.String(), Key: key,
		Old: t.valuesByName(columns, before), New: t.valuesByName(columns, after),
	})
	if err == nil {
		return nil
	}
	f := t.fail(rejects.Constraint, key, "the hub's validator refused it")
	f.detail = err.Error()
	return f
}

// valuesByName returns some values of a row by their columns' names, or nil for no row.
func (t *table) valuesByName(columns []int, r *row) map[string]any {
	if r == nil {
		return nil
	}
	values := make(map[string]any, len(columns))
	for _, column := range columns {
		values[t.Columns[column].Name] = r.values[column]
	}
	return values
}
