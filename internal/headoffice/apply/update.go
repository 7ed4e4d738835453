package apply

import (
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/model/correct"
	"github.com/satchel/satchel/internal/model/merge"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// heldRow returns the hub's row, or nil, once the node has shown its right to it.
// A node without that right does not learn whether the row exists.
func (a *attempt) heldRow(t *table, key []any, c txfile.Change) (*row, error) {
	r, err := a.getRow(t, key, c.Columns)
	if err != nil {
		return nil, err
	}
	holds, err := a.authority.Holds(t.Table, key, t.routed(r), rights[c.Op])
	if err == nil && !holds {
		err = a.deny(t, key, "this node may not %s that row", c.Op)
	}
	return r, err
}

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
	var room [8]cell
	cells, err := a.cells(room[:0], t, key, c, before)
	if err != nil || len(cells) == 0 {
		return err
	}
	if before == nil {
		return a.updateGone(t, key, cells, t.failDeleted(key))
	}
	n, err := a.updateNews(t, key, before, cells)
	if err != nil {
		return err
	}
	if err := a.tx.checkSame(t, key, n); err != nil {
		return a.updateGone(t, key, cells, err)
	} else if n.ended {
		n = news{reloaded: true} // an operator says that it is the same row
	}
	after := *before
	after.values = slices.Clone(before.values)
	columns, err := a.mergeRow(t, key, cells, n, &after)
	if err == nil && a.tx.correction.Prefer == rejects.PreferHub && t.keepsKey(cells, &after) {
		return a.updateGone(t, key, cells, nil) // later work names the row by a key that it does not get
	}
	if err != nil || len(columns) == 0 {
		return err
	}
	n.mayBeNew = false // the node had the row, or it could not have moved it
	if n.any() && overlaps(columns, t.Key) {
		return a.rekeyWithNews(t, key, c, columns, before, &after)
	}
	return a.writeUpdate(t, key, c, columns, before, &after)
}

// keepsKey reports whether a merged row lacks a value that the cells gave its key.
func (t *table) keepsKey(cells []cell, merged *row) bool {
	return slices.ContainsFunc(cells, func(c cell) bool {
		return slices.Contains(t.Key, c.field.Column) && !value.Same(merged.values[c.field.Column], c.Incoming)
	})
}

// rekeyWithNews is writeUpdate for a new key of a row that has news. The log says so, since
// the node's next changes name only the new key.
func (a *attempt) rekeyWithNews(t *table, key []any, c txfile.Change, columns []int, before, after *row) error {
	if !a.stepwise {
		return startAgain()
	}
	return a.withFlags(history.Unaware, func() error { return a.writeUpdate(t, key, c, columns, before, after) })
}

func (t *table) failDeleted(key []any) *failure {
	f := t.fail(rejects.Conflict, key, rejects.CauseDeleted)
	f.mayNeedRemoval = true
	return f
}

// findMovedRow looks for a row that is not at its key because of what the node's own work set
// off at the hub, with foreign keys off at the node. It returns the key and the row, or nil.
func (a *attempt) findMovedRow(t *table, key []any, c txfile.Change) ([]any, *row, error) {
	if by, cascaded := a.cascadedBy[t.Row(key)]; cascaded && !a.tx.revision.late[by] {
		a.tx.revise().late[by] = true
		return key, nil, startAgain()
	}
	if !t.Writes(c, t.Key) {
		return key, nil, nil
	}
	// The update may be moving the row to where ON UPDATE CASCADE has moved it already.
	moved, _ := t.After(c, t.Key)
	moved, err := a.catalog.canonicalKey(t, moved)
	if err != nil {
		return key, nil, engine.Trouble(err)
	}
	all, err := a.searchNews(t, [][]any{key, moved})
	if err != nil || !all[0].deleted || all[0].ended || all[0].changed.Mask != 0 || !all[1].made {
		return key, nil, err
	}
	r, err := a.getRow(t, moved, c.Columns)
	if r == nil {
		return key, nil, err
	}
	return moved, r, nil
}

// updateGone fails the update of a row that the hub no longer has, unless the operator
// prefers the hub.
func (a *attempt) updateGone(t *table, key []any, cells []cell, why error) error {
	if a.tx.correction.Prefer != rejects.PreferHub {
		return why
	}
	for _, c := range cells {
		if c.Base != (correct.Unseen{}) {
			a.logCell(t, key, &cell{c.field, merge.Values{Base: c.Base, Incoming: c.Incoming}, c.chosen}, "prefer hub", nil)
		}
		// Nothing may build on values that other rows would have referred to.
		if slices.Contains(t.Key, c.field.Column) || t.isTarget(c.field.Column) {
			a.tx.revise().overruled[a.number] = true
		}
	}
	return nil
}

// updateNews returns as much of a row's news as judging the cells takes.
func (a *attempt) updateNews(t *table, key []any, r *row, cells []cell) (news, error) {
	needed, withOwn := false, false
	for i := range cells {
		if cells[i].needsHistory(t) {
			needed, withOwn = true, withOwn || cells[i].differs()
		}
	}
	if needed {
		return a.rowNews(t, key, r, withOwn)
	}
	if a.stepwise {
		return a.endNews(t, key)
	}
	a.references = append(a.references, rowReference{tx: a.tx, number: a.number, table: t, key: key})
	return news{}, nil
}

// writeUpdate makes a merged update, which changes those columns.
func (a *attempt) writeUpdate(t *table, key []any, c txfile.Change, columns []int, before, after *row) error {
	if err := a.checkMove(t, key, columns, before, after); err != nil {
		return err
	}
	if err := a.validate(t, txfile.Update, key, columns, before, after); err != nil {
		return err
	}
	_, replaced := t.Instead[txfile.Update]
	if replaced || t.routedByHubValue || t.routedBy(columns) {
		a.authority.RecordPastRow(t.Table, t.routed(before))
	}
	a.noteReferences(t, key, after, columns)
	if replaced {
		return a.runInstead(t, txfile.Update, key, columns, after)
	}
	if a.removed[t.Row(key)] != nil {
		a.queueChecks(t, key, c)
		*before = *after // putBack writes it
		return nil
	}
	newKey := after.pick(t.Key)
	rekeyed := t.Row(newKey) != t.Row(key)
	if rekeyed {
		if err := a.checkFree(t, newKey, key); err != nil {
			return err
		}
	}
	acts := slices.ContainsFunc(t.actions, func(l action) bool { return l.onUpdate != "" && overlaps(l.targets, columns) })
	if acts {
		if kept, err := a.judgeActions(t, key, effect{before, after}, columns, nil); kept || err != nil {
			return err
		}
	}
	write := engine.Write{Op: txfile.Update, Key: key, Columns: columns, Values: after.pick(columns), Expect: before.pick(columns)}
	if err := a.write(t, key, write); err != nil {
		return err
	}
	a.queueChecks(t, newKey, c)
	if err := a.noteVacated(t, key, t, before, columns); err != nil {
		return err
	}
	if rekeyed {
		a.authority.RecordInsert(t.Table, newKey)
	}
	if rekeyed || acts {
		return a.flushAndDropRows() // the new values may have cascaded
	}
	if !t.routedByHubValue {
		a.noteWritten(t, after, history.Updated, columns)
		*before = *after
		return nil
	}
	after, err := a.reread(t, key)
	if after == nil {
		return err
	}
	return a.checkMove(t, key, t.Routing, before, after)
}

// noteWritten keeps the edits of a row that was read ahead up to date with a write.
func (a *attempt) noteWritten(t *table, r *row, kind history.Kind, columns []int) {
	if !r.searched && kind != history.Inserted {
		return
	}
	e := history.Edit{Kind: kind, Writer: engine.Writer{Node: a.node.ID, Stamp: a.stamp}}
	if kind == history.Updated {
		ids := make([]txfile.ColumnID, len(columns))
		for i, column := range columns {
			ids[i] = t.Columns[column].ID
		}
		e.Changed = engine.ColumnsOf(ids...)
	}
	if last := len(r.edits) - 1; last >= 0 && r.edits[last].Kind == kind && r.edits[last].Writer == e.Writer {
		r.edits[last].Changed = r.edits[last].Changed.Union(e.Changed)
		return
	}
	r.edits, r.searched = append(r.edits, e), true
}

// checkMove fails if changing the columns would take the row from someone, or
// hand it to someone.
func (a *attempt) checkMove(t *table, key []any, columns []int, before, after *row) error {
	if !t.routedBy(columns) {
		return nil
	}
	by, err := a.authority.ForbiddenMove(t.Table, t.routed(before), t.routed(after))
	if err != nil {
		return err
	}
	if len(by) == 0 {
		return a.checkForwardReferences()
	}
	var names []string
	for _, column := range by {
		if f := t.field(t.Columns[column].ID); f != nil {
			names = append(names, f.Name)
		}
	}
	what := "it"
	if len(names) > 0 {
		what = "changing " + strings.Join(names, ", ")
	}
	return a.deny(t, key, "%s would move the row between nodes, which takes a request", what)
}
