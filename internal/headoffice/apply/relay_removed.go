package apply

import "github.com/satchel/satchel/rejects"

const causeRemovedAbove = "the row has left the branch, but may still be at the hub above; " +
	"retry when it is back, or skip the change"

// checkNotRemovedAbove is for a row that is gone. At a branch, it fails a retry that prefers a side, unless history
// shows that the row was deleted there. The preference would drop the change as one to a deleted row, though the row
// may only have left the branch's subset.
func (a *attempt) checkNotRemovedAbove(t *table, key []any) error {
	if a.branch == nil || a.tx.correction.Prefer == "" {
		return nil
	}
	a.ignoresAbove = true
	local, err := a.searchNews(t, [][]any{key})
	a.ignoresAbove = false
	if err != nil || local[0].ended || local[0].deletedByOwnWork {
		return err
	}
	return t.fail(rejects.Conflict, key, causeRemovedAbove)
}
