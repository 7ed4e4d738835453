package apply

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/merge"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// A survivor is a row as a node or an old hub had it, where that differs from a restored
// hub's. This file takes survivors in, and applies their rejects. review.go makes those.

// A survivor's reject is no work of any node's database, so its Writer has no incarnation.
func isSurvivor(w rejects.Writer) bool { return w.Incarnation == 0 }

// bySurvivor reports whether an edit is the retry of such a reject.
func bySurvivor(e history.Edit) bool {
	first, _ := history.Transactions(e.Writer.Stamp)
	return history.Has(e.Writer.Stamp, history.Retried) && first == 0
}

// takeSurvivors keeps the rows that a node had, and that its refresh after a restore has replaced.
func (in *intake) takeSurvivors(tx *Transaction) error {
	i := in.incarnation
	if !i.TakeSurvivors() {
		return nil
	}
	from := ledger.Survivor{Node: in.work.node.Name, Seen: min(i.Recovery.Cycle, tx.Base, ledger.MaxSeen-1), Branch: in.branchOfSurvivors()}
	from.Found = in.upload.Up.Epoch
	names := in.namesFor(tx)
	err := txfile.Each(tx.changes, func(c txfile.Change) error {
		survivor := from
		survivor.Change = in.catalog.onlySent(c)
		return in.session.offer(survivor, names)
	})
	if err != nil {
		return err
	}
	return in.ledger.AskReview()
}

// branchOfSurvivors returns where the past of the upload's survivors left the hub's history. Those of an
// earlier restore, which come again after a later one, are older than the backup of the later.
func (in *intake) branchOfSurvivors() ledger.Branch {
	present, found := in.incarnation.Recovery.Branch, in.upload.Up.Epoch
	at := slices.IndexFunc(in.session.State.Branches, func(b ledger.Branch) bool { return b.Epoch == found })
	if at < 0 || !present.Epoch.After(found) {
		return present
	}
	return in.session.State.Branches[at]
}

// onlySent returns a change without the hub's columns that nodes lack, of which they cannot speak.
func (cat *catalog) onlySent(c txfile.Change) txfile.Change {
	t := cat.tables[c.Table]
	if t == nil || !wellFormed(c) {
		return c
	}
	sent := txfile.Change{Op: c.Op, Table: c.Table, Key: c.Key}
	for i, id := range c.Columns {
		if t.field(id) == nil && id&columnPlaceholder == 0 {
			continue
		}
		sent.Columns = append(sent.Columns, id)
		if c.Op != txfile.Insert {
			sent.Old = append(sent.Old, c.Old[i])
		}
		if c.Op != txfile.Delete {
			sent.New = append(sent.New, c.New[i])
		}
	}
	return sent
}

// offer stores a survivor whose change is translated already.
func (s *Session) offer(survivor ledger.Survivor, f forgotten) (err error) {
	c := survivor.Change
	if !wellFormed(c) {
		return nil
	}
	survivor.Names, _, err = f.missing((&Transaction{Memory: []txfile.Change{c}}).changes)
	switch t := s.catalog.tables[c.Table]; {
	case err != nil:
		return err
	case t != nil && t.Query == nil && len(c.Key) == len(t.Key):
		survivor.Table = t.nodeName
	case t == nil && survivor.Names != nil:
		survivor.Table = clip(survivor.Names.Tables[0].Name)
	default:
		return nil // the hub works that table out, or has dropped it since
	}
	return s.ledger.OfferSurvivor(&survivor, s.State)
}

// restore applies the change of a survivor's reject. The hub's own applications wrote it, so it is
// not merged, and needs no right to write. But a node can speak only of rows that it holds.
func (a *attempt) restore(t *table, c txfile.Change) error {
	key, err := a.catalog.canonicalKey(t, c.Key)
	if err != nil {
		return refused(err, t, c.Key)
	}
	if c.Op == txfile.Insert {
		c, err = a.overTriggersRow(t, key, c)
		if err != nil {
			return err
		}
	}
	if c.Op == txfile.Insert {
		return a.restoreRow(t, key, c)
	}
	before, err := a.get(t, key, c.Columns)
	switch {
	case err != nil || before == nil && c.Op == txfile.Delete:
		return err
	case before == nil:
		return t.failDeleted(key)
	}
	c, err = a.overNewer(t, key, c, before)
	if err != nil {
		return err
	}
	if err := a.checkHeld(t, key); err != nil {
		return err
	}
	write := engine.Write{Op: c.Op, Key: key}
	if c.Op == txfile.Delete {
		err = a.checkChildless(t, key, before)
	} else {
		write.Columns, write.Values, err = a.restoredValues(t, key, c)
		a.pointAt(t, key, before.with(write), write.Columns)
	}
	if err != nil || c.Op == txfile.Update && len(write.Columns) == 0 {
		return err
	}
	return a.write(t, key, write)
}

// overTriggersRow turns a survivor's insert into an update, if its key names the row, and a trigger has
// made that row again for another survivor.
func (a *attempt) overTriggersRow(t *table, key []any, c txfile.Change) (txfile.Change, error) {
	if history.GeneratesKeys(t.Table.Table) {
		return c, nil
	}
	made, err := a.get(t, key, c.Columns)
	if err != nil || made == nil {
		return c, err
	}
	edits, err := a.editsSinceReject(t, key)
	byOthers := func(e history.Edit) bool { return e.Kind != history.Arrived && !bySurvivor(e) }
	if err != nil || !slices.ContainsFunc(edits, insertedForSurvivor) || slices.ContainsFunc(edits, byOthers) {
		return c, err
	}
	c.Op, c.Old = txfile.Update, make([]any, len(c.Columns))
	for i, id := range c.Columns {
		if column := t.stored(id); column >= 0 {
			c.Old[i] = made.values[column]
		}
	}
	return c, nil
}

// editsSinceReject returns a row's since the reject in hand was made.
func (a *attempt) editsSinceReject(t *table, key []any) ([]history.Edit, error) {
	recent, err := a.searchLog(t, [][]any{key})
	if err != nil {
		return nil, err
	}
	return a.session.editsAfter(t, key, a.tx.until-1, recent)
}

func (a *attempt) restoreRow(t *table, key []any, c txfile.Change) error {
	if err := a.checkFree(t, key, nil); err != nil {
		return err
	}
	columns, values, err := a.restoredValues(t, key, c)
	if err != nil {
		return err
	}
	write := engine.Write{Op: txfile.Insert, Columns: slices.Concat(t.Key, columns), Values: slices.Concat(key, values)}
	write.AsIs = true
	if err := a.write(t, key, write); err != nil {
		return err
	}
	a.pointAt(t, key, t.spread(write.Columns, write.Values), write.Columns)
	a.authority.Refresh()
	return a.checkHeld(t, key)
}

// with returns a copy of a row as a write leaves it.
func (r *row) with(w engine.Write) *row {
	after := *r
	after.values = slices.Clone(r.values)
	for i, column := range w.Columns {
		after.values[column] = w.Values[i]
	}
	return &after
}

// stored returns the index of a column that the hub can write, or -1.
func (t *table) stored(id txfile.ColumnID) int {
	column := t.ColumnByID(id)
	if column < 0 || t.Columns[column].Generated || t.Columns[column].Unusable != "" || slices.Contains(t.Key, column) {
		return -1
	}
	return column
}

func (a *attempt) restoredValues(t *table, key []any, c txfile.Change) (columns []int, values []any, err error) {
	for i, id := range c.Columns {
		column := t.stored(id)
		if column < 0 && c.New[i] != nil && t.ColumnByID(id) < 0 && t.field(id) == nil {
			err = a.checkGone(t, key, id, c.New[i])
		} else if column >= 0 {
			var v any
			v, err = a.session.DB.Canonical(&t.Columns[column], c.New[i])
			columns, values = append(columns, column), append(values, v)
		}
		if err != nil {
			return nil, nil, refused(err, t, key)
		}
	}
	return columns, values, nil
}

func (a *attempt) checkHeld(t *table, key []any) error {
	if a.node.Name == OldHub {
		return nil
	}
	holds, err := a.authority.HoldsKey(t.Table, key, false)
	if holds || err != nil {
		return err
	}
	return a.deny(t, key, "the rules do not give this row to the node that had it")
}

// overNewer returns a survivor's change as it goes on top of what has been written since its reject
// was made. A sum takes its difference. Any other clash fails, unless the operator prefers the node.
func (a *attempt) overNewer(t *table, key []any, c txfile.Change, before *row) (txfile.Change, error) {
	edits, err := a.editsSinceReject(t, key)
	if err != nil {
		return c, err
	}
	c.New = slices.Clone(c.New)
	for i, id := range c.Columns {
		column := t.stored(id)
		if column < 0 {
			continue
		}
		values := merge.Values{Base: c.Old[i], Hub: before.values[column]}
		if c.Op == txfile.Update {
			values.Incoming = c.New[i]
		}
		changes := func(e history.Edit) bool { return !bySurvivor(e) && (e.Kind == history.Inserted || e.Changed.Has(id)) }
		clashes := !value.Same(values.Hub, values.Base) && (a.tx.until <= a.session.State.Horizon || slices.ContainsFunc(edits, changes))
		sum, noSum := values.Decide(merge.Add, nil)
		switch {
		case a.tx.patch.Sets(a.number, id): // the operator's value stands
		case a.tx.correction.Prefer == rejects.PreferNode:
			a.logConflict(t, key, t.Columns[column].Name, "prefer node", values, values.Incoming)
		case !clashes:
		case t.isSum(id) && noSum == nil:
			c.New[i] = sum
		default:
			f := t.fail(rejects.Conflict, key, "the hub has changed it since; to overwrite that, prefer the node")
			f.columns = []string{t.Columns[column].Name}
			return c, f
		}
	}
	return c, nil
}

func (t *table) isSum(id txfile.ColumnID) bool {
	return t.field(id) != nil && t.field(id).Merge.Rule == merge.Add
}

// editsAfter returns a row's edits in the cycles after one, and then those of the log.
func (s *Session) editsAfter(t *table, key []any, cycle uint64, recent map[value.Key][]history.Edit) ([]history.Edit, error) {
	past, err := s.past(t, false, cycle)
	if err != nil {
		return nil, err
	}
	id := t.Row(key).Key
	edits := slices.DeleteFunc(slices.Clone(past.rows[id]), func(e history.Edit) bool { return e.Cycle <= cycle })
	return append(edits, recent[id]...), nil
}

// checkChildless fails a delete that would take other rows with it. Those that were deleted
// with it before have rejects of their own.
func (a *attempt) checkChildless(t *table, key []any, r *row) error {
	if a.tx.correction.Prefer == rejects.PreferNode {
		return nil
	}
	for _, l := range t.children {
		child, targets := a.catalog.tables[l.Child.ID], r.pick(l.Targets)
		if slices.Contains(targets, nil) || l.Undeclared && len(child.Rules) == 0 {
			continue
		}
		children := engine.Selection{Table: child.Table.Table, Columns: child.Key, By: l.Columns, Values: [][]any{targets}}
		err := a.ledger.Tx.Select(children, func(childKey []any) error {
			if child.Row(childKey) == t.Row(key) {
				return nil
			}
			return t.fail(rejects.Conflict, key, "rows of %s refer to it", child.nodeName)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
