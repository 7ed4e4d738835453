package node

import (
	"slices"

	"github.com/satchel/satchel/internal/schema"
	"github.com/satchel/satchel/internal/value"
	"github.com/satchel/satchel/txfile"
)

// copyValue puts a value that is about to leave the node's tables into satchel_overwritten.
func (n *Node) copyValue(table string, key []any, column string, v any) error {
	return n.exec("INSERT INTO satchel_overwritten (at, name, key, col, value) VALUES (datetime(?, 'unixepoch'), ?, ?, ?, ?)",
		n.Now().Unix(), table, value.ShowKey(key), column, v)
}

// copyValues does that for those that a change wrote.
func (n *Node) copyValues(t *schema.Table, c txfile.Change) error {
	for i, v := range c.New {
		if err := n.copyValue(t.Name, c.Key, t.Columns[t.ColumnByID(c.Columns[i])].Name, v); err != nil {
			return err
		}
	}
	return nil
}

// forgetOverwritten drops the copies that are older than `retain`.
func (p *postComms) forgetOverwritten() error {
	return p.exec("DELETE FROM satchel_overwritten WHERE at < datetime(?, 'unixepoch')", p.Now().Add(-p.state.Retain).Unix())
}

// salvage keeps what a change is about to replace, while capture has lapsed at a
// node that has no checksums yet. Any value may then be an unlogged edit, unless it
// is the one in Old, which only the taking back of pending work knows.
func (p *postComms) salvage(t *table, c txfile.Change) error {
	if suspects := p.state.Suspects; p.salvaged == nil || suspects != nil && !slices.Contains(suspects, t.ID) {
		return nil
	}
	mine, there, err := p.tables.whole(t, c.Key)
	if err != nil || !there {
		return err
	}
	expected := txfile.Change{Key: mine.Key, Columns: c.Columns, New: c.Old}
	if c.Old == nil {
		expected.New = c.New
	}
	if c.Op == txfile.Update || c.Old != nil {
		update := t.difference(expected, mine)
		if update.Columns == nil {
			return nil
		}
		if c.Op == txfile.Update {
			mine = update
		}
	}
	if err := p.copyValues(t.Table, mine); err != nil {
		return err
	}
	return p.salvaged.Write(mine)
}

func (p *postComms) reportSalvaged() error {
	if p.salvaged == nil || p.salvaged.Len() == 0 {
		return nil
	}
	p.applied.Urgent = true
	return p.reportDifferences(p.salvaged)
}
