package apply

import (
	"encoding/json"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/merge"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// A trigger at the hub may do something else in place of a write, or nothing: flag a row as deleted,
// send it to another table, or drop a duplicate. A node's change then has the same result as a change by
// the hub's own application, and the conflict log keeps what was not written.

// handleSuppressed handles a write of the current change that changed no row, or several.
func (a *attempt) handleSuppressed(t *table, key []any, w engine.Write) error {
	found := 0
	err := a.readRows(t, t.Key, t.Key, [][]any{key}, func(*row) error {
		found++
		return nil
	})
	if err != nil {
		return err
	}
	keyMayRepeat := t.KeyUndeclared || slices.Contains(key, nil)
	isDelete := w.Op == txfile.Delete
	switch {
	case found > 1, keyMayRepeat && isDelete && found == 0:
		return t.fail(rejects.Constraint, key, "several rows at the hub have that key")
	case len(a.reinserts.removed) > 0, a.reinserts.numbers[a.number] && w.Op != txfile.Update:
		return t.fail(rejects.Constraint, key, "a trigger at the hub kept the row from being deleted and put back")
	case w.Op == txfile.Insert && found == 1, isDelete && found == 0:
		return nil // the trigger has made the change itself
	case isDelete && len(t.actions) > 0 && !a.tx.revision.suppressed[a.number]:
		a.tx.revise().suppressed[a.number] = true // the rows that it cascaded to at the node must stay
	}
	return a.logUnwritten(t, key, w)
}

// logUnwritten keeps, in the conflict log, a write that the hub's triggers have cancelled or not made.
func (a *attempt) logUnwritten(t *table, key []any, w engine.Write) error {
	object := map[string]any{}
	for i, name := range t.Names(w.Columns) {
		object[name] = value.JSON(w.Values[i])
	}
	text, err := json.Marshal(map[string]any{w.Op.String(): object})
	if err != nil {
		return err
	}
	a.logConflict(t, key, allColumns, ruleTrigger, merge.Values{Incoming: string(text)}, nil)
	return nil
}
