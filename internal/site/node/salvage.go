package node

import (
	"slices"

	"github.com/satchel/satchel/txfile"
)

// A node of format 1 has no checksums until its first post-comms. After a lapse before
// that, it cannot tell an unlogged edit from a value that is out of date, so it keeps
// every value that post-comms replaces, and sends those as a reject.

// salvagePending keeps the unlogged edits in a row that a change is about to take back,
// at a node that has no checksums yet. The change's Old is what the row should hold.
func (p *postComms) salvagePending(t *localTable, c txfile.Change) error {
	if p.salvaged == nil || c.Old == nil { // an undo record of format 1 has only an insert's key
		return nil
	}
	key, _ := t.After(c, t.Key)
	for _, id := range c.Columns {
		p.takenBackCells[cell{t.Row(key), id}] = true
	}
	return p.salvage(t, txfile.Change{Op: txfile.Update, Key: c.Key, Columns: c.Columns, New: c.Old})
}

// salvageSent keeps what an Update or a Delete of the hub's is about to replace, after a
// lapse at a node that has no checksums yet. Any value may then be an unlogged edit.
func (p *postComms) salvageSent(t *localTable, c txfile.Change) error {
	s := p.node.state
	if p.salvaged == nil || !s.Lapsed {
		return nil
	}
	if s.LapsedTables != nil && !slices.Contains(s.LapsedTables, t.ID) {
		return nil
	}
	// What taking back has just written is no edit.
	row := t.Row(c.Key)
	if p.deletedByPending[row] {
		return nil
	}
	others := txfile.Change{Op: c.Op, Table: c.Table, Key: c.Key}
	for i, id := range c.Columns {
		if !p.takenBackCells[cell{row, id}] {
			others.Columns = append(others.Columns, id)
			others.New = append(others.New, c.New[i])
		}
	}
	return p.salvage(t, others)
}

// salvage keeps the change that would reverse an Update or a Delete, if it has any effect.
func (p *postComms) salvage(t *localTable, c txfile.Change) error {
	mine, there, err := p.writer.readWhole(t, c.Key)
	if err != nil {
		return err
	}
	if !there {
		return nil
	}
	if c.Op == txfile.Update {
		mine = t.difference(txfile.Change{Key: mine.Key, Columns: c.Columns, New: c.New}, mine)
		if mine.Columns == nil {
			return nil
		}
	}
	if err := p.node.copyValues(t.Table, mine); err != nil {
		return err
	}
	return p.salvaged.Write(mine)
}

func (p *postComms) reportSalvaged() error {
	if p.salvaged == nil || p.salvaged.Len() == 0 {
		return nil
	}
	p.applied.Urgent = true
	return p.node.reportDifferences(p.salvaged)
}
