package node

import (
	"slices"

	"github.com/satchel/satchel/internal/engine"
	"github.com/satchel/satchel/internal/value"
	"github.com/satchel/satchel/txfile"
)

// keepOverwritten copies the values that an update or a delete is about to replace.
// During a lapse any of them may be an unlogged edit, which no comparison could find
// afterwards. Nearly all are merely out of date, so they make no reject.
func (w *writer) keepOverwritten(t *table, change engine.Write) error {
	columns := change.Columns
	if change.Op == txfile.Delete {
		columns = slices.Concat(t.Key, places(t.Table, t.fields))
	}
	row, err := w.read(t, change.Key, columns)
	for i := 0; row != nil && err == nil && i < len(columns); i++ {
		err = w.node.exec("INSERT INTO satchel_overwritten (at, name, key, col, value) VALUES (datetime(?, 'unixepoch'), ?, ?, ?, ?)",
			w.node.Now().Unix(), t.Name, value.ShowKey(change.Key), t.Columns[columns[i]].Name, row[len(t.Key)+i])
	}
	return err
}

// forgetOverwritten drops the copies that are older than `retain`.
func (p *postComms) forgetOverwritten() error {
	return p.exec("DELETE FROM satchel_overwritten WHERE at < datetime(?, 'unixepoch')", p.Now().Add(-p.state.Retain).Unix())
}
