package node

import (
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// copyValue puts a value that is about to leave the node's tables into satchel_overwritten.
func (n *Node) copyValue(table string, key []any, column string, v any) error {
	return n.db.AddOverwritten(n.now(), table, key, column, v)
}

// copyValues is copyValue for each value that a change wrote.
func (n *Node) copyValues(t *schema.Table, c txfile.Change) error {
	for i, v := range c.New {
		if err := n.copyValue(t.Name, c.Key, t.Columns[t.ColumnByID(c.Columns[i])].Name, v); err != nil {
			return err
		}
	}
	return nil
}

// copyOwn puts what has left the tables with a row into satchel_overwritten.
func (w *writer) copyOwn(table string, key []any, own *store.OwnData) error {
	if err := w.copyRow(table, key, own.Names, own.Values); err != nil {
		return err
	}
	return w.copyReferrers(own.Gone())
}

func (w *writer) copyReferrers(referrers []store.Referrer) error {
	for _, r := range referrers {
		if err := w.copyRow(r.Table, r.Values[:1], r.Names, r.Values); err != nil {
			return err
		}
	}
	return nil
}

// copyRow puts the values that are not NULL into satchel_overwritten, and counts them.
func (w *writer) copyRow(table string, key []any, names []string, values []any) error {
	for i, v := range values {
		if v == nil {
			continue
		}
		w.copied++
		if err := w.node.copyValue(table, key, names[i], v); err != nil {
			return err
		}
	}
	return nil
}
