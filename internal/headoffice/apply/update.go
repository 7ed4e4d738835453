package apply

import (
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/model/correct"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// update applies a node's update: it finds the hub's row, merges the node's values into it, and writes the result.
func (a *attempt) update(t *table, key []any, c txfile.Change) error {
	before, err := a.heldRow(t, key, c)
	if err != nil {
		return err
	}
	if before == nil {
		key, before, err = a.findMovedRow(t, key, c)
		if err != nil {
			return err
		}
	}
	var buffer [8]cell
	cells, err := a.appendCells(buffer[:0], t, key, c, before)
	if err != nil || len(cells) == 0 {
		return err
	}
	if before == nil {
		return a.updateMissingRow(t, key, cells)
	}
	n, err := a.updateNews(t, key, before, cells)
	if err != nil {
		return err
	}
	if err := a.tx.checkSameRow(t, key, n); err != nil {
		return a.dropOrFailUpdate(t, key, cells, err)
	}
	if n.ended {
		n = news{reloaded: true} // an operator says that it is the same row
	}
	return a.mergeAndWrite(t, key, c, cells, n, before)
}

// mergeAndWrite merges the cells of an update into the hub's row, and writes the columns that change.
func (a *attempt) mergeAndWrite(t *table, key []any, c txfile.Change, cells []cell, n news, before *row) error {
	after := *before
	after.values = slices.Clone(before.values)
	columns, err := a.mergeRow(t, key, cells, n, &after)
	if err != nil {
		return err
	}
	if a.tx.correction.Prefer == rejects.PreferHub && t.lacksNewKey(cells, &after) {
		a.dropUpdate(t, key, cells) // later work names the row by a key that it does not get
		return nil
	}
	if len(columns) == 0 {
		return nil
	}
	n.mayBeNew = false // the node had the row, or it could not have changed its key
	if n.any() && overlaps(columns, t.Key) {
		return a.rekeyWithNews(t, key, c, columns, before, &after)
	}
	return a.writeUpdate(t, key, c, columns, before, &after)
}

// lacksNewKey reports whether a merged row lacks a value that the cells gave its key.
func (t *table) lacksNewKey(cells []cell, merged *row) bool {
	return slices.ContainsFunc(cells, func(c cell) bool {
		return slices.Contains(t.Key, c.field.Column) && !value.Same(merged.values[c.field.Column], c.Incoming)
	})
}

// rekeyWithNews is writeUpdate where the key changes and the row has news. It flags the write in the log,
// since the node's next changes name only the new key, and would not find that news.
func (a *attempt) rekeyWithNews(t *table, key []any, c txfile.Change, columns []int, before, after *row) error {
	if !a.stepwise {
		return startAgain()
	}
	return a.withFlags(history.Unaware, func() error { return a.writeUpdate(t, key, c, columns, before, after) })
}

// failDeleted returns the failure of a change that needs a row which the hub has deleted.
func (t *table) failDeleted(key []any) *failure {
	f := t.fail(rejects.Conflict, key, rejects.CauseDeleted)
	f.mayNeedRemoval = true
	return f
}

// findMovedRow looks for a row that is missing from its key because of what the node's own work set off at
// the hub, while the node had foreign keys off. It returns the row with its present key, or else key and nil.
func (a *attempt) findMovedRow(t *table, key []any, c txfile.Change) ([]any, *row, error) {
	deleteNumber, cascaded := a.progress.cascadedBy[t.Row(key)]
	if cascaded && !a.tx.revision.lateDeletes[deleteNumber] {
		a.tx.revise().lateDeletes[deleteNumber] = true
		return key, nil, startAgain()
	}
	if !t.Writes(c, t.Key) {
		return key, nil, nil
	}
	// The update may be moving the row to where ON UPDATE CASCADE has moved it already.
	written, _ := t.After(c, t.Key)
	newKey, err := a.catalog.canonicalKey(t, written)
	if err != nil {
		return key, nil, engine.IgnoreRefusal(err)
	}
	both, err := a.searchNews(t, [][]any{key, newKey})
	if err != nil {
		return key, nil, err
	}
	atOld, atNew := both[0], both[1]
	if !atOld.deletedByOwnWork || atOld.ended || atOld.changed.Mask != 0 || !atNew.insertedByOwnWork {
		return key, nil, nil
	}
	r, err := a.getRow(t, newKey, c.Columns)
	if err != nil || r == nil {
		return key, nil, err
	}
	return newKey, r, nil
}

// updateMissingRow handles the update of a key that no row has.
func (a *attempt) updateMissingRow(t *table, key []any, cells []cell) error {
	if err := a.checkNotRemovedAbove(t, key); err != nil {
		return err
	}
	return a.dropOrFailUpdate(t, key, cells, t.failDeleted(key))
}

// dropOrFailUpdate handles the update of a row that the hub no longer has. It returns why, unless
// the operator prefers the hub.
func (a *attempt) dropOrFailUpdate(t *table, key []any, cells []cell, why error) error {
	if a.tx.correction.Prefer != rejects.PreferHub {
		return why
	}
	a.dropUpdate(t, key, cells)
	return nil
}

// dropUpdate keeps the cells of an update in the conflict log, in place of writing them.
func (a *attempt) dropUpdate(t *table, key []any, cells []cell) {
	for _, c := range cells {
		if c.Base != (correct.Unseen{}) {
			c.Hub = nil
			a.logCell(t, key, &c, rulePreferHub, nil)
		}
		// Nothing may build on values that other rows would have referred to.
		if slices.Contains(t.Key, c.field.Column) || t.isTarget(c.field.Column) {
			a.tx.revise().overruled[a.number] = true
		}
	}
}

// updateNews returns as much of a row's news as is needed to judge the cells.
func (a *attempt) updateNews(t *table, key []any, r *row, cells []cell) (news, error) {
	var needed, withOwn bool
	for i := range cells {
		if cells[i].needsHistory(t) {
			needed = true
			withOwn = withOwn || cells[i].differs()
		}
	}
	if needed {
		return a.rowNews(t, key, r, withOwn)
	}
	// All that matters is whether the key still names the node's row.
	if a.stepwise {
		return a.newsIfEnded(t, key)
	}
	a.checks.references = append(a.checks.references, rowReference{tx: a.tx, number: a.number, table: t, key: key})
	return news{}, nil
}

// writeUpdate authorises and makes a merged update, which changes the given columns.
func (a *attempt) writeUpdate(t *table, key []any, c txfile.Change, columns []int, before, after *row) error {
	if err := a.checkMove(t, key, columns, before, after); err != nil {
		return err
	}
	if err := a.validate(t, txfile.Update, key, columns, before, after); err != nil {
		return err
	}
	hasInstead := t.hasInstead(txfile.Update)
	if hasInstead || t.routedByHubValue || t.routedBy(columns) {
		a.authority.RecordPastRow(t.Table, t.routed(before))
	}
	a.noteReferences(t, key, after, columns)
	if hasInstead {
		return a.changeInstead(t, txfile.Update, key, columns, after)
	}
	if a.reinserts.removed[t.Row(key)] != nil {
		a.queueChecks(t, key, c)
		*before = *after // putBack writes the row
		return nil
	}
	return a.updateRow(t, key, c, columns, before, after)
}

// updateRow judges what an update sets off, and then writes it.
func (a *attempt) updateRow(t *table, key []any, c txfile.Change, columns []int, before, after *row) error {
	newKey := after.pick(t.Key)
	rekeyed := t.Row(newKey) != t.Row(key)
	if rekeyed {
		if err := a.checkKeyIsFree(t, newKey, key); err != nil {
			return err
		}
	}
	cascades := t.updateSetsOffActions(columns)
	if cascades {
		leftOut, err := a.judgeActions(t, key, transition{before, after}, columns, nil)
		if err != nil || leftOut {
			return err
		}
	}
	write := engine.Write{
		Op: txfile.Update, Key: key,
		Columns: columns, Values: after.pick(columns), Expect: before.pick(columns),
	}
	if err := a.write(t, key, write); err != nil {
		return err
	}
	a.queueChecks(t, newKey, c)
	if err := a.queueOrphanChecks(t, key, t, before, columns); err != nil {
		return err
	}
	if rekeyed {
		a.authority.RecordInsert(t.Table, newKey)
	}
	switch {
	case rekeyed || cascades:
		return a.flushAndDropRows() // the new values may cascade to cached rows
	case t.routedByHubValue:
		return a.checkWrittenMove(t, key, before)
	}
	a.noteOwnEdit(t, after, history.Updated, columns)
	*before = *after
	return nil
}

// checkWrittenMove is checkMove for an updated row, once the hub has filled in what routes it.
func (a *attempt) checkWrittenMove(t *table, key []any, before *row) error {
	after, err := a.reread(t, key)
	if err != nil || after == nil {
		return err
	}
	return a.checkMove(t, key, t.Routing, before, after)
}

// checkMove fails if changing the columns would take the row from a node, or give it to one.
func (a *attempt) checkMove(t *table, key []any, columns []int, before, after *row) error {
	if !t.routedBy(columns) {
		return nil
	}
	moving, err := a.authority.ForbiddenMove(t.Table, t.routed(before), t.routed(after))
	if err != nil {
		return err
	}
	if len(moving) == 0 {
		return a.checkForwardReferences()
	}
	var names []string
	for _, column := range moving {
		if f := t.fieldAt(column); f != nil {
			names = append(names, f.Name)
		}
	}
	what := "it"
	if len(names) > 0 {
		what = "changing " + strings.Join(names, ", ")
	}
	return a.deny(t, key, "%s would move the row between nodes, which takes a request", what)
}
