package node

import (
	"errors"
	"slices"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// takeBack returns the tables to the node's subset as of its last cycle. What
// the application has written since the last post-comms goes first, and then
// what that post-comms redid.
func (p *postComms) takeBack(pending []store.Tx) error {
	bases := map[txfile.TxNumber]txfile.Cycle{}
	for _, tx := range slices.Backward(pending) {
		bases[tx.Number] = tx.Base
		err := p.takeBackWritten(tx)
		if errors.Is(err, store.ErrLogDamaged) {
			p.rebuildSums = true
			continue
		}
		if err != nil {
			return err
		}
	}
	err := p.db.PopUndo(func(tx txfile.TxNumber, number int, c txfile.Change) error {
		return p.undo(tx, bases[tx], number, c)
	})
	if err != nil {
		return err
	}
	if err := p.writer.insertWaitingOrRevert(p.skipUndo); err != nil {
		return err
	}
	if err := p.db.ForgetDeletedValues(); err != nil {
		return err
	}
	return p.saved.findReplacing(p.deletedByPending)
}

// takeBackWritten takes back a transaction that is in the tables as the application wrote it.
func (p *postComms) takeBackWritten(tx store.Tx) error {
	switch tx.State {
	case store.TxLive:
		number := tx.Changes + 1
		return p.db.Changes(tx, true, func(c txfile.Change) error {
			number--
			return p.undo(tx.Number, tx.Base, number, c)
		})
	case store.TxUnlogged:
		p.rebuildSums = true
		return p.db.Changes(tx, true, func(c txfile.Change) error {
			if slices.ContainsFunc(c.Old, isUnknown) {
				return nil // the hub sends those rows with its verdict
			}
			return p.undo(tx.Number, tx.Base, 0, c)
		})
	}
	return nil
}

// undo takes back one change of a transaction. number counts its changes from 1, or is 0 if that is not known.
func (p *postComms) undo(tx txfile.TxNumber, base txfile.Cycle, number int, c txfile.Change) error {
	t, err := p.writer.table(c.Table)
	if err != nil {
		return err
	}
	if t == nil {
		return nil // a request leaves nothing to take back
	}
	inverse := txfile.Change{Op: c.Op, Table: c.Table, Key: c.Key, Columns: c.Columns, Old: c.New, New: c.Old}
	if c.Op == txfile.Update {
		inverse.Key, _ = t.After(c, t.Key)
	}
	if err := p.net.noteTakingBack(t, tx, c, inverse.Key); err != nil {
		return err
	}
	p.writer.takenBack[t.Row(c.Key)] = true
	p.writer.takenBack[t.Row(inverse.Key)] = true
	if t.Writes(c, t.Key) {
		p.madeByPending[t.Row(inverse.Key)] = true
	}
	made := &store.SavedRow{Tx: tx, Base: base, Change: number, Table: t.ID, Key: inverse.Key}
	switch c.Op {
	case txfile.Insert:
		inverse.Op = txfile.Delete
		if c.KeyNamed {
			p.saved.named[made] = true
		}
		err = p.undoInsert(t, inverse, made)
	case txfile.Delete:
		inverse.Op = txfile.Insert
		err = p.undoDelete(t, inverse, tx)
	default:
		err = p.undoUpdate(t, inverse, made)
	}
	if isRefusal(err) {
		p.skipUndo()
		return nil
	}
	return err
}

// skipUndo goes on without taking back a change, because a constraint that the
// node has added since refuses the old row. If the hub accepts the change, all is
// as it should be. If not, a comparison finds the row.
func (p *postComms) skipUndo() {
	p.rebuildSums = true
	p.writer.missed = true
}

// undoInsert deletes a row, and saves what was attached to it under made.
func (p *postComms) undoInsert(t *localTable, removal txfile.Change, made *store.SavedRow) error {
	if err := p.salvagePending(t, removal); err != nil {
		return err
	}
	own, err := p.writer.takeOut(t, removal.Key)
	if err != nil {
		return err
	}
	return p.saved.add(made, own)
}

// undoDelete inserts a row again, with the values that it had in the node's own columns.
func (p *postComms) undoDelete(t *localTable, insert txfile.Change, tx txfile.TxNumber) error {
	p.deletedByPending[t.Row(insert.Key)] = true
	if len(t.own) > 0 {
		own, err := p.saved.deletedValues(tx, t.Row(insert.Key))
		if err != nil {
			return err
		}
		p.writer.arriving[t.Row(insert.Key)] = own
	}
	return p.writer.put(t, insert)
}

// undoUpdate restores a row's old values. If that changes its key, it saves what is attached under made.
func (p *postComms) undoUpdate(t *localTable, update txfile.Change, made *store.SavedRow) error {
	if err := p.salvagePending(t, update); err != nil {
		return err
	}
	if err := p.writer.startTrace(t, update.Key); err != nil {
		return err
	}
	if err := p.writer.update(t, update); err != nil {
		return err
	}
	if !t.Writes(update, t.Key) {
		return nil
	}
	// Once the hub has accepted the new key, it may send the row as another.
	key, _ := t.After(update, t.Key)
	own, err := p.writer.readOwnData(t, key)
	if err != nil {
		return err
	}
	moved := *own
	moved.Moved = true
	return p.saved.add(made, &moved)
}

// findUnlogged notes the rows of the pending transactions that capture missed. verdicts is the
// last transaction that gets its verdict in this post-comms.
func (p *postComms) findUnlogged(pending []store.Tx, verdicts txfile.TxNumber) error {
	p.unlogged = map[schema.Row]bool{}
	for _, tx := range pending {
		mayBeUnlogged := tx.State == store.TxUnlogged || tx.State == store.TxOut ||
			tx.Number <= p.node.state.LastMigratedTx
		if !mayBeUnlogged {
			continue
		}
		err := p.eachUnloggedRow(tx, func(row schema.Row) {
			p.writer.unlogged[row] = true
			p.writer.takenBack[row] = true
			if tx.Number <= verdicts {
				p.unlogged[row] = true
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// eachUnloggedRow gives the rows that a transaction updates or deletes, if it starts with an Unlogged report.
func (p *postComms) eachUnloggedRow(tx store.Tx, each func(schema.Row)) error {
	unlogged := false
	err := p.db.IntactChanges(tx, func(c txfile.Change) error {
		if c.Op == txfile.Report {
			report, err := protocol.ReadReport(c)
			unlogged = err == nil && report.Unlogged != nil
		}
		if !unlogged {
			return errLogged
		}
		if t := p.node.schema.Table(c.Table); t != nil && len(c.Key) == len(t.Key) && c.Op != txfile.Insert {
			each(t.Row(c.Key))
		}
		return nil
	})
	if errors.Is(err, errLogged) {
		return nil
	}
	return err
}

// errLogged ends the reading of a transaction that does not start with an Unlogged report.
var errLogged = errors.New("the transaction was logged")
