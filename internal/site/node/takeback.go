package node

import (
	"errors"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// pending returns the application's transactions that have no verdict.
func (n *Node) pending() ([]store.Tx, error) {
	txs, err := n.db.Txs(n.state.Verdicts)
	return slices.DeleteFunc(txs, func(tx store.Tx) bool { return tx.State == store.TxReport }), err
}

// takeBack returns the tables to the node's subset as of its last cycle. What
// the application has written since the last post-comms goes first, and then
// what that post-comms redid.
func (p *postComms) takeBack(pending []store.Tx) error {
	bases := map[uint64]uint64{}
	for _, tx := range slices.Backward(pending) {
		bases[tx.Number] = tx.Base
		if err := p.takeBackWritten(tx); errors.Is(err, store.ErrLogDamaged) {
			p.resum = true
		} else if err != nil {
			return err
		}
	}
	err := p.db.PopUndo(func(tx uint64, number int, c txfile.Change) error { return p.undo(tx, bases[tx], number, c) })
	if err != nil {
		return err
	}
	if err := p.tables.settleOrRevert(p.leaveAsItIs); err != nil {
		return err
	}
	if err := p.db.ForgetDeletedValues(); err != nil {
		return err
	}
	return p.own.findReplacing(p.ended)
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
		p.resum = true
		return p.db.Changes(tx, true, func(c txfile.Change) error {
			if slices.ContainsFunc(c.Old, unknown) {
				return nil // the hub sends those rows with its verdict
			}
			return p.undo(tx.Number, tx.Base, 0, c)
		})
	}
	return nil
}

func unknown(v any) bool {
	_, unknown := protocol.UnknownSum(v)
	return unknown
}

func (p *postComms) undo(tx, base uint64, number int, c txfile.Change) error {
	t, err := p.tables.table(c.Table)
	if t == nil {
		return err // a request leaves nothing to take back
	}
	inverse := txfile.Change{Op: c.Op, Table: c.Table, Key: c.Key, Columns: c.Columns, Old: c.New, New: c.Old}
	if c.Op == txfile.Update {
		inverse.Key, _ = t.After(c, t.Key)
	}
	p.tables.takenBack[t.Row(c.Key)], p.tables.takenBack[t.Row(inverse.Key)] = true, true
	if t.Writes(c, t.Key) {
		p.made[t.Row(inverse.Key)] = true
	}
	made := &store.SavedRow{Tx: tx, Base: base, Change: number, Table: t.ID, Key: inverse.Key}
	switch c.Op {
	case txfile.Insert:
		inverse.Op = txfile.Delete
		if c.KeyNamed {
			p.own.named[made] = true
		}
		err = p.undoInsert(t, inverse, made)
	case txfile.Delete:
		inverse.Op = txfile.Insert
		err = p.undoDelete(t, inverse, tx)
	default:
		err = p.undoUpdate(t, inverse, made)
	}
	if err != nil && engine.Trouble(err) == nil {
		p.leaveAsItIs()
		return nil
	}
	return err
}

// leaveAsItIs goes on without taking back a change, because a constraint that the
// node has added since refuses the old row. If the hub accepts the change, all is
// as it should be. If not, a comparison finds the row.
func (p *postComms) leaveAsItIs() { p.resum, p.tables.missed = true, true }

func (p *postComms) undoInsert(t *table, removal txfile.Change, made *store.SavedRow) error {
	if err := p.salvagePending(t, removal); err != nil {
		return err
	}
	own, err := p.tables.takeOut(t, removal.Key)
	if err != nil {
		return err
	}
	return p.own.keep(made, own)
}

func (p *postComms) undoDelete(t *table, insert txfile.Change, tx uint64) error {
	p.ended[t.Row(insert.Key)] = true
	if len(t.own) > 0 {
		own, err := p.own.deleted(tx, t.Row(insert.Key))
		if err != nil {
			return err
		}
		p.tables.arriving[t.Row(insert.Key)] = own
	}
	return p.tables.put(t, insert)
}

func (p *postComms) undoUpdate(t *table, update txfile.Change, made *store.SavedRow) error {
	if err := p.salvagePending(t, update); err != nil {
		return err
	}
	if err := p.tables.startTrace(t, update.Key); err != nil {
		return err
	}
	if err := p.tables.update(t, update); err != nil || !t.Writes(update, t.Key) {
		return err
	}
	// Once the hub has accepted the new key, it may send the row as another.
	key, _ := t.After(update, t.Key)
	own, err := p.tables.ownOf(t, key)
	if err != nil {
		return err
	}
	moved := *own
	moved.Moved = true
	return p.own.keep(made, &moved)
}

// findUnlogged notes the rows of the pending transactions that capture missed.
func (p *postComms) findUnlogged(pending []store.Tx, verdicts uint64) error {
	p.unlogged = map[schema.Row]bool{}
	for _, tx := range pending {
		if tx.State != store.TxUnlogged && tx.State != store.TxOut && tx.Number > p.state.Migrated {
			continue
		}
		unlogged := false
		err := p.db.IntactChanges(tx, func(c txfile.Change) error {
			if c.Op == txfile.Report {
				report, err := protocol.ReadReport(c)
				unlogged = err == nil && report.Unlogged != nil
			}
			if !unlogged {
				return errLogged
			}
			if t := p.schema.Table(c.Table); t != nil && len(c.Key) == len(t.Key) && c.Op != txfile.Insert {
				row := t.Row(c.Key)
				p.tables.unlogged[row], p.tables.takenBack[row] = true, true
				if tx.Number <= verdicts {
					p.unlogged[row] = true
				}
			}
			return nil
		})
		if err != nil && !errors.Is(err, errLogged) {
			return err
		}
	}
	return nil
}

// errLogged ends the reading of a transaction that does not start with an Unlogged report.
var errLogged = errors.New("the transaction was logged")
