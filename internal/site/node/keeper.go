package node

import (
	"fmt"
	"maps"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// keeper holds what the node has attached to the rows that its transactions made,
// from their taking back until they return: by redo, with the hub's verdict, or when
// a reject is applied. The attachments go by the transaction as well as the key,
// so that they follow a renumbering, and never go to a stranger with that key.
type keeper struct {
	*Node
	tables *writer
	byTx   map[uint64]map[schema.Row]*store.SavedRow
	// added has those that this post-comms has stored.
	added []*store.SavedRow
	// named has those of them for which the application named the key of a row that it had deleted.
	named map[*store.SavedRow]bool
	// moving has the rows whose change of key by the node comes back with the cycle in hand.
	moving map[schema.Row]bool
}

func newKeeper(n *Node) (*keeper, error) {
	k := &keeper{Node: n, byTx: map[uint64]map[schema.Row]*store.SavedRow{}, named: map[*store.SavedRow]bool{}}
	all, err := n.db.SavedRows()
	for _, kept := range all {
		k.index(kept)
	}
	return k, err
}

// start gives the keeper its writer, and reserves the referrers of the rows that are out.
func (k *keeper) start(tables *writer) error {
	k.tables = tables
	for _, rows := range k.byTx {
		for _, kept := range rows {
			t := k.schema.Table(kept.Table)
			if t == nil || !tables.links.LeadTo(t) {
				continue
			}
			own, err := k.db.OwnDataOf(kept)
			if err != nil {
				return err
			}
			k.reserve(kept, own)
		}
	}
	return nil
}

func (k *keeper) reserve(kept *store.SavedRow, own *store.OwnData) {
	if (kept.KeyState == store.KeyVacant || kept.KeyState == store.KeyReplacedAndOut) && !own.Moved {
		k.tables.links.Reserve(own)
	}
}

// row names the row of an entry. If its table has gone, or has another key, no row has that name.
func (k *keeper) row(kept *store.SavedRow) (schema.Row, bool) {
	if t := k.schema.Table(kept.Table); t != nil && len(t.Key) == len(kept.Key) {
		return t.Row(kept.Key), true
	}
	return schema.Row{Key: value.Kind{}.Key(kept.ID)}, false
}

func (k *keeper) index(kept *store.SavedRow) {
	if k.byTx[kept.Tx] == nil {
		k.byTx[kept.Tx] = map[schema.Row]*store.SavedRow{}
	}
	row, _ := k.row(kept)
	k.byTx[kept.Tx][row] = kept
}

// keep stores a row's attachments, if it has any. Where a transaction made a row
// twice, the first to be taken back is the one that lasted.
func (k *keeper) keep(kept *store.SavedRow, own *store.OwnData) error {
	if row, _ := k.row(kept); own.Empty() || k.byTx[kept.Tx][row] != nil {
		return nil
	}
	k.index(kept)
	k.reserve(kept, own)
	k.added = append(k.added, kept)
	return k.db.AddSavedRow(kept, own)
}

// findReplacing notes, once all is taken back, the rows that were deleted and saved again.
// ended has those that pending work had deleted.
func (k *keeper) findReplacing(ended map[schema.Row]bool) error {
	for _, kept := range k.added {
		t, there, err := k.find(kept)
		if err != nil {
			return err
		}
		if !ended[t.Row(kept.Key)] {
			continue
		}
		kept.KeyState = store.KeyReplacedAndOut
		if there {
			kept.KeyState = store.KeyReplaced
		}
		if err := k.db.UpdateSavedRow(kept); err != nil {
			return err
		}
		own, err := k.db.OwnDataOf(kept)
		if err != nil {
			return err
		}
		if !there || own.Moved { // a moved row has taken its referrers back with it
			continue
		}
		if err := k.tables.attach(t, kept.Key, own); err != nil {
			return err
		}
	}
	return nil
}

// catchUp reads an entry anew if only its row's change of key was out, since the
// application may have gone on writing to that row.
func (k *keeper) catchUp(kept *store.SavedRow) error {
	t, _, err := k.find(kept)
	if t == nil {
		return err
	}
	was, err := k.db.OwnDataOf(kept)
	if err != nil || !was.Moved || k.isOut(t.Row(was.Key), kept.Tx) {
		return err
	}
	row, err := k.tables.read(t, was.Key, nil)
	if row == nil {
		return err
	}
	k.moving[t.Row(was.Key)] = true
	own, err := k.tables.ownOf(t, was.Key)
	if err != nil {
		return err
	}
	own.Moved = true
	return k.db.UpdateOwnData(kept, own)
}

// deleted returns the own values of a row that a transaction deleted. Capture lacks them until
// the first sync after such a column was added; if the row was saved again, those stand in.
func (k *keeper) deleted(tx uint64, row schema.Row) (*store.OwnData, error) {
	own, err := k.db.DeletedValues(tx, row)
	saved := k.byTx[tx][row]
	if err != nil || !own.Empty() || saved == nil || !k.named[saved] {
		return own, err
	}
	now, err := k.db.OwnDataOf(saved)
	if err != nil {
		return nil, err
	}
	return &store.OwnData{Names: now.Names, Values: now.Values}, nil
}

// isOut reports whether a transaction up to that one made the row, and has not returned.
func (k *keeper) isOut(row schema.Row, upTo uint64) bool {
	for tx, rows := range k.byTx {
		if tx <= upTo && rows[row] != nil {
			return true
		}
	}
	return false
}

// find returns the table of an entry, and whether that has a row with its key.
func (k *keeper) find(kept *store.SavedRow) (*table, bool, error) {
	if _, named := k.row(kept); !named {
		return nil, false, nil
	}
	t, err := k.tables.table(kept.Table)
	if err != nil {
		return nil, false, err
	}
	row, err := k.tables.read(t, kept.Key, nil)
	return t, row != nil, err
}

// renumber gives the entries the new keys of their rows.
func (k *keeper) renumber(keys *rejects.Renumbering) error {
	var all []*store.SavedRow
	for _, rows := range k.byTx {
		all = slices.AppendSeq(all, maps.Values(rows))
	}
	// Keys may swap, so all the entries leave before any is filed anew.
	clear(k.byTx)
	for _, kept := range all {
		renumbered := func(key []any) []any {
			insert := txfile.Change{Op: txfile.Insert, Table: kept.Table, Key: key}
			return keys.Apply(rejects.Writer{Tx: kept.Tx, Base: kept.Base}, insert).Key
		}
		own, err := k.db.OwnDataOf(kept)
		if err != nil {
			return err
		}
		if own.Moved {
			own.Key = renumbered(own.Key)
			if err := k.db.UpdateOwnData(kept, own); err != nil {
				return err
			}
		}
		if err := k.rekey(kept, renumbered(kept.Key)); err != nil {
			return err
		}
	}
	return nil
}

// correctKey follows an operator's correction of a key of several columns.
func (k *keeper) correctKey(tx uint64, row schema.Row, key []any) error {
	kept := k.byTx[tx][row]
	if kept == nil {
		return nil
	}
	delete(k.byTx[tx], row)
	return k.rekey(kept, key)
}

// rekey files an entry under a key, which may be the one that it has.
func (k *keeper) rekey(kept *store.SavedRow, key []any) error {
	if slices.EqualFunc(key, kept.Key, value.Same) {
		k.index(kept)
		return nil
	}
	if err := k.unshare(kept); err != nil {
		return err
	}
	kept.Key = key
	k.index(kept)
	return k.db.UpdateSavedRow(kept)
}

// unshare takes the values of an adopted row off the hub's, which has proved to be another.
func (k *keeper) unshare(kept *store.SavedRow) error {
	if kept.KeyState != store.KeyShared {
		return nil
	}
	kept.KeyState = store.KeyVacant
	t, there, err := k.find(kept)
	if err != nil || !there {
		return err
	}
	defaults := &store.OwnData{Names: t.Names(t.own), Values: make([]any, len(t.own))}
	for i, column := range t.own {
		// A default that is no expression leaves NULL.
		if v, err := k.db.Evaluate(t.Columns[column].Default); err == nil {
			defaults.Values[i] = v
		}
	}
	return engine.Trouble(k.tables.setOwn(t, kept.Key, defaults))
}

// decided is an entry whose change the hub has applied or discarded.
type decided struct {
	row  schema.Row
	kept *store.SavedRow
	// state is that of its reject, or empty if it had none.
	state rejects.State
}

// decided lists them, those of the oldest transaction first.
func (k *keeper) decided() (all []decided, err error) {
	if len(k.byTx) == 0 {
		return nil, nil
	}
	spans, err := k.db.RejectedSpans(0)
	for _, tx := range slices.Sorted(maps.Keys(k.byTx)) {
		for row, kept := range k.byTx[tx] {
			state := stateOfChange(spans[tx], kept.Change)
			if tx <= k.state.Verdicts && (state == "" || state.Closed()) {
				all = append(all, decided{row, kept, state})
			}
		}
	}
	return all, err
}

// during runs what applies a cycle's rows, among which are those of the transactions
// that the hub has applied. apply reports whether it did, or set them aside.
func (k *keeper) during(apply func() (applied bool, err error)) error {
	all, err := k.decided()
	if err != nil {
		return err
	}
	owed := map[schema.Row]*store.SavedRow{}
	k.moving = map[schema.Row]bool{}
	for _, d := range all {
		if d.state == rejects.Discarded || d.kept.KeyState == store.KeyShared {
			continue
		}
		owed[d.row], k.tables.takenBack[d.row] = d.kept, true
		if err := k.catchUp(d.kept); err != nil {
			return err
		}
	}
	k.tables.owe(owed)
	applied, err := apply()
	if err != nil || !applied {
		return err
	}
	for _, d := range all {
		if err := k.close(d, owed[d.row] == d.kept); err != nil {
			return err
		}
		if len(k.byTx[d.kept.Tx]) == 0 {
			delete(k.byTx, d.kept.Tx)
		}
	}
	k.tables.owe(nil)
	return nil
}

// close ends the entry of a decided transaction. If the row of a reject has not come
// back, its attachments are copied to satchel_overwritten.
func (k *keeper) close(d decided, owed bool) error {
	kept := d.kept
	returned := k.tables.returned[kept] || kept.KeyState == store.KeyShared
	if !returned && owed && k.state.Refused != nil && kept.KeyState == store.KeyVacant {
		return nil // its row may be among those set aside
	}
	// The hub sends a row that was saved again as an update.
	saved := owed && (kept.KeyState == store.KeyReplaced || kept.KeyState == store.KeyReplacedAndOut)
	if !returned && (d.state != "" || saved) {
		if err := k.placeOrCopy(kept, saved); err != nil {
			return err
		}
	}
	delete(k.byTx[kept.Tx], d.row)
	return k.db.DropSavedRow(kept)
}

// placeOrCopy puts an entry's values into the row with its key, if that is wanted and
// can be done, and else into satchel_overwritten.
func (k *keeper) placeOrCopy(kept *store.SavedRow, place bool) error {
	own, err := k.db.OwnDataOf(kept)
	if err != nil {
		return err
	}
	t, there, err := k.find(kept)
	if err != nil {
		return err
	}
	if place && there {
		if err := k.tables.setOwnOrCopy(t, kept.Key, own); err != nil || kept.KeyState == store.KeyReplaced {
			return err
		}
		return k.tables.attach(t, kept.Key, own)
	}
	if own.Moved && (t == nil || !k.moving[t.Row(own.Key)]) {
		return nil // the row has kept its key, and all that it had
	}
	name := fmt.Sprint("#", kept.Table)
	if t != nil {
		name = t.Name
	}
	return k.tables.copyOwn(name, kept.Key, own)
}

// redone ends the entries of a transaction that is back in the tables.
func (k *keeper) redone(tx uint64) error {
	for _, kept := range k.byTx[tx] {
		if err := k.db.DropSavedRow(kept); err != nil {
			return err
		}
	}
	delete(k.byTx, tx)
	return nil
}
