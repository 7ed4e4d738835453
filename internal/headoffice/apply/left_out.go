package apply

import (
	"slices"

	"github.com/satchel/satchel/internal/model/depend"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

const causeUsesLeftOut = "it uses a row that the correction leaves out; skip it too, or set it to another"

// checkLeftOut fails a transaction that uses a key which only a skipped or overruled change would have made.
// Any row that has that key at the hub is another row.
func (a *attempt) checkLeftOut() error {
	tx := a.tx
	mayLeaveOut := len(tx.revision.overruled) > 0 || tx.correction.Particular()
	if !mayLeaveOut || slices.Contains(tx.approved, approvalOfForks) {
		return nil
	}
	if err := a.findReinserts(); err != nil {
		return err
	}
	leftOut, err := a.indexLeftOut()
	if err != nil || leftOut.Empty() {
		return err
	}
	return a.work.eachChange(tx, func(number int, c txfile.Change) error {
		if a.progress.skippedCascades[number] || tx.revision.overruled[number] || !wellFormed(c) {
			return nil
		}
		byOperator := func(column txfile.ColumnID) bool { return tx.patch.Sets(number, column) }
		if b := leftOut.Find(depend.Writer{Tx: 1}, c, byOperator); b == nil || b.Values {
			return nil
		}
		f := a.catalog.tables[c.Table].fail(rejects.Conflict, c.Key, causeUsesLeftOut)
		f.change = number
		return f
	})
}

// indexLeftOut returns an index of the inserts and updates that the current transaction leaves out.
func (a *attempt) indexLeftOut() (*depend.Index, error) {
	index := depend.NewIndex(a.catalog.dependencies)
	blocker := &depend.Blocker{Final: true}
	deleted := map[schema.Row]bool{}
	err := a.work.eachChange(a.tx.withoutPatch(), func(number int, c txfile.Change) error {
		t := a.catalog.tableOf(c)
		leftOut := a.tx.patch.Skips(number) || a.tx.revision.overruled[number]
		switch {
		case t == nil || !leftOut:
		case c.Op == txfile.Delete:
			deleted[t.Row(c.Key)] = true
		case c.Op == txfile.Insert && deleted[t.Row(c.Key)]: // with both left out, the row stays as it was
		default:
			index.Add(blocker, c)
		}
		return nil
	})
	return index, err
}
