package node

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/sqlite/nodedb"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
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
	byTx   map[uint64]map[schema.Row]*nodedb.Kept
	// added has those that this post-comms has stored.
	added []*nodedb.Kept
	// named has those of them for which the application named the key of a row that it had deleted.
	named map[*nodedb.Kept]bool
	// moving has the rows whose change of key by the node comes back with the cycle in hand.
	moving map[schema.Row]bool
}

func newKeeper(n *Node) (*keeper, error) {
	k := &keeper{Node: n, byTx: map[uint64]map[schema.Row]*nodedb.Kept{}, named: map[*nodedb.Kept]bool{}}
	all, err := n.db.AllKept()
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
			if t == nil || !tables.links.Lead(t) {
				continue
			}
			own, err := k.db.OwnOf(kept)
			if err != nil {
				return err
			}
			k.reserve(kept, own)
		}
	}
	return nil
}

func (k *keeper) reserve(kept *nodedb.Kept, own *nodedb.Own) {
	if (kept.Standing == nodedb.Vacant || kept.Standing == nodedb.Succeeding) && !own.Moved {
		k.tables.links.Reserve(own)
	}
}

// row names the row of an entry. If its table has gone, or has another key, no row has that name.
func (k *keeper) row(kept *nodedb.Kept) (schema.Row, bool) {
	if t := k.schema.Table(kept.Table); t != nil && len(t.Key) == len(kept.Key) {
		return t.Row(kept.Key), true
	}
	return schema.Row{Key: value.Kind{}.Key(kept.ID)}, false
}

func (k *keeper) index(kept *nodedb.Kept) {
	if k.byTx[kept.Tx] == nil {
		k.byTx[kept.Tx] = map[schema.Row]*nodedb.Kept{}
	}
	row, _ := k.row(kept)
	k.byTx[kept.Tx][row] = kept
}

// keep stores a row's attachments, if it has any. Where a transaction made a row
// twice, the first to be taken back is the one that lasted.
func (k *keeper) keep(kept *nodedb.Kept, own *nodedb.Own) error {
	if row, _ := k.row(kept); own.Empty() || k.byTx[kept.Tx][row] != nil {
		return nil
	}
	k.index(kept)
	k.reserve(kept, own)
	k.added = append(k.added, kept)
	return k.db.Keep(kept, own)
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
		kept.Standing = nodedb.Succeeding
		if there {
			kept.Standing = nodedb.Replacing
		}
		if err := k.db.SaveKept(kept); err != nil {
			return err
		}
		own, err := k.db.OwnOf(kept)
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
func (k *keeper) catchUp(kept *nodedb.Kept) error {
	t, _, err := k.find(kept)
	if t == nil {
		return err
	}
	was, err := k.db.OwnOf(kept)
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
	return k.db.SaveOwn(kept, own)
}

// deleted returns the own values of a row that a transaction deleted. Capture lacks them until
// the first sync after such a column was added; if the row was saved again, those stand in.
func (k *keeper) deleted(tx uint64, row schema.Row) (*nodedb.Own, error) {
	own, err := k.db.Deleted(tx, row)
	saved := k.byTx[tx][row]
	if err != nil || !own.Empty() || saved == nil || !k.named[saved] {
		return own, err
	}
	now, err := k.db.OwnOf(saved)
	if err != nil {
		return nil, err
	}
	return &nodedb.Own{Names: now.Names, Values: now.Values}, nil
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
func (k *keeper) find(kept *nodedb.Kept) (*table, bool, error) {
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
	var all []*nodedb.Kept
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
		own, err := k.db.OwnOf(kept)
		if err != nil {
			return err
		}
		if own.Moved {
			own.Key = renumbered(own.Key)
			if err := k.db.SaveOwn(kept, own); err != nil {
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
func (k *keeper) rekey(kept *nodedb.Kept, key []any) error {
	if slices.EqualFunc(key, kept.Key, value.Same) {
		k.index(kept)
		return nil
	}
	if err := k.unshare(kept); err != nil {
		return err
	}
	kept.Key = key
	k.index(kept)
	return k.db.SaveKept(kept)
}

// unshare takes the values of an adopted row off the hub's, which has proved to be another.
func (k *keeper) unshare(kept *nodedb.Kept) error {
	if kept.Standing != nodedb.Shared {
		return nil
	}
	kept.Standing = nodedb.Vacant
	t, there, err := k.find(kept)
	if err != nil || !there {
		return err
	}
	defaults := &nodedb.Own{Names: t.Names(t.own), Values: make([]any, len(t.own))}
	for i, column := range t.own {
		// A default that is no expression leaves NULL.
		if row, err := k.conn.Row("SELECT " + cmp.Or(t.Columns[column].Default, "NULL")); err == nil {
			defaults.Values[i] = row[0]
		}
	}
	return engine.Trouble(k.tables.setOwn(t, kept.Key, defaults))
}

// decided is an entry whose change the hub has applied or discarded.
type decided struct {
	row  schema.Row
	kept *nodedb.Kept
	// state is that of its reject, or empty if it had none.
	state rejects.State
}

// decided lists them, those of the oldest transaction first.
func (k *keeper) decided() (all []decided, err error) {
	if len(k.byTx) == 0 {
		return nil, nil
	}
	spans, err := k.rejectedSpans(0)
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
	owed := map[schema.Row]*nodedb.Kept{}
	k.moving = map[schema.Row]bool{}
	for _, d := range all {
		if d.state == rejects.Discarded || d.kept.Standing == nodedb.Shared {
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
	returned := k.tables.returned[kept] || kept.Standing == nodedb.Shared
	if !returned && owed && k.state.Refused != nil && kept.Standing == nodedb.Vacant {
		return nil // its row may be among those set aside
	}
	// The hub sends a row that was saved again as an update.
	saved := owed && (kept.Standing == nodedb.Replacing || kept.Standing == nodedb.Succeeding)
	if !returned && (d.state != "" || saved) {
		if err := k.placeOrCopy(kept, saved); err != nil {
			return err
		}
	}
	delete(k.byTx[kept.Tx], d.row)
	return k.db.DropKept(kept)
}

// placeOrCopy puts an entry's values into the row with its key, if that is wanted and
// can be done, and else into satchel_overwritten.
func (k *keeper) placeOrCopy(kept *nodedb.Kept, place bool) error {
	own, err := k.db.OwnOf(kept)
	if err != nil {
		return err
	}
	t, there, err := k.find(kept)
	if err != nil {
		return err
	}
	if place && there {
		if err := k.tables.setOwnOrCopy(t, kept.Key, own); err != nil || kept.Standing == nodedb.Replacing {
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
		if err := k.db.DropKept(kept); err != nil {
			return err
		}
	}
	delete(k.byTx, tx)
	return nil
}
