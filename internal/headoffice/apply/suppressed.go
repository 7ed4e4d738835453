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

// A trigger of the hub's may do something else in place of a write, or nothing: flag a
// row as deleted, send it to another table, or drop a duplicate. A node's change fares as
// the hub's own application's would, and the conflict log keeps what was not written.

// handleSuppressed takes a write of the change in hand that changed no row, or several.
func (a *attempt) handleSuppressed(t *table, key []any, w engine.Write) error {
	found := 0
	if err := a.readRows(t, t.Key, t.Key, [][]any{key}, func(*row) error {
		found++
		return nil
	}); err != nil {
		return err
	}
	switch shared := t.KeyUndeclared || slices.Contains(key, nil); {
	case found > 1, shared && w.Op == txfile.Delete && found == 0:
		return t.fail(rejects.Constraint, key, "several rows at the hub have that key")
	case len(a.removed) > 0 || a.reinserts[a.number] && w.Op != txfile.Update:
		return t.fail(rejects.Constraint, key, "a trigger at the hub kept the row from being deleted and put back")
	case w.Op == txfile.Insert && found == 1, w.Op == txfile.Delete && found == 0:
		return nil // the trigger did it its own way
	case w.Op == txfile.Delete && len(t.actions) > 0 && !a.tx.revision.suppressed[a.number]:
		a.tx.revise().suppressed[a.number] = true // what cascaded from it at the node must stay
	}
	return a.logUnwritten(t, key, w)
}

// logUnwritten keeps a write in the conflict log that the hub's triggers have decided against.
func (a *attempt) logUnwritten(t *table, key []any, w engine.Write) error {
	object := map[string]any{}
	for i, name := range t.Names(w.Columns) {
		object[name] = value.JSON(w.Values[i])
	}
	text, err := json.Marshal(map[string]any{w.Op.String(): object})
	a.logConflict(t, key, "*", "trigger", merge.Values{Incoming: string(text)}, nil)
	return err
}
