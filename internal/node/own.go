package node

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/satchel/satchel/internal/engine"
	"github.com/satchel/satchel/internal/schema"
	"github.com/satchel/satchel/internal/sqlite/nodedb"
	"github.com/satchel/satchel/internal/value"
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
}

func newKeeper(n *Node) (*keeper, error) {
	k := &keeper{Node: n, byTx: map[uint64]map[schema.Row]*nodedb.Kept{}}
	all, err := n.db.AllKept()
	for _, kept := range all {
		k.index(kept)
	}
	return k, err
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
	k.added = append(k.added, kept)
	return k.db.Keep(kept, own)
}

// findReplacing notes, once all is taken back, the rows that were deleted and saved again.
func (k *keeper) findReplacing() error {
	for _, kept := range k.added {
		t, there, err := k.find(kept)
		if err != nil {
			return err
		} else if !there {
			continue
		}
		kept.Standing = nodedb.Replacing
		own, err := k.db.OwnOf(kept)
		if err != nil {
			return err
		}
		if err := k.db.SaveKept(kept); err != nil {
			return err
		}
		if t.Row(own.Key) != t.Row(kept.Key) {
			continue // its key was changed, and it has taken its referrers back with it
		}
		if err := k.tables.attach(t, kept.Key, own); err != nil {
			return err
		}
	}
	return nil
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
	var moved []*nodedb.Kept
	for _, rows := range k.byTx {
		for row, kept := range rows {
			insert := txfile.Change{Op: txfile.Insert, Table: kept.Table, Key: kept.Key}
			key := keys.Apply(rejects.Writer{Tx: kept.Tx, Base: kept.Base}, insert).Key
			if slices.EqualFunc(key, kept.Key, value.Same) {
				continue
			}
			if err := k.unshare(kept); err != nil {
				return err
			}
			kept.Key, kept.Standing = key, nodedb.Vacant
			delete(rows, row)
			moved = append(moved, kept)
		}
	}
	for _, kept := range moved {
		k.index(kept)
		if err := k.db.SaveKept(kept); err != nil {
			return err
		}
	}
	return nil
}

// unshare takes the values of an adopted row off the hub's, which has proved to be another.
func (k *keeper) unshare(kept *nodedb.Kept) error {
	if kept.Standing != nodedb.Shared {
		return nil
	}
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

// decided is a transaction that has entries, and that the hub has applied or discarded.
type decided struct {
	tx uint64
	// state is that of its reject, or empty if it had none.
	state rejects.State
}

// decided lists them, oldest first.
func (k *keeper) decided() (all []decided, err error) {
	if len(k.byTx) == 0 {
		return nil, nil
	}
	states := map[uint64]rejects.State{}
	err = k.conn.Query("SELECT tx, state FROM satchel_rejects WHERE tx > 0", func(row []any) error {
		states[uint64(row[0].(int64))] = rejects.State(row[1].(string))
		return nil
	})
	for _, tx := range slices.Sorted(maps.Keys(k.byTx)) {
		if state := states[tx]; tx <= k.state.Verdicts && (state == "" || state.Closed()) {
			all = append(all, decided{tx, state})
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
	for _, d := range all {
		for _, kept := range k.byTx[d.tx] {
			if row, _ := k.row(kept); d.state != rejects.Discarded && kept.Standing != nodedb.Shared {
				owed[row], k.tables.takenBack[row] = kept, true
			}
		}
	}
	k.tables.owe(owed)
	applied, err := apply()
	if err != nil || !applied {
		return err
	}
	for _, d := range all {
		for row, kept := range k.byTx[d.tx] {
			if err := k.close(d, row, kept, owed[row] == kept); err != nil {
				return err
			}
		}
		if len(k.byTx[d.tx]) == 0 {
			delete(k.byTx, d.tx)
		}
	}
	k.tables.owe(nil)
	return nil
}

// close ends the entry of a decided transaction. If the row of a reject has not come
// back, its attachments are copied to satchel_overwritten.
func (k *keeper) close(d decided, row schema.Row, kept *nodedb.Kept, owed bool) error {
	returned := k.tables.returned[kept] || kept.Standing == nodedb.Shared
	if !returned && owed && k.state.Refused != nil && kept.Standing == nodedb.Vacant {
		return nil // its row may be among those set aside
	}
	if !returned && (d.state != "" || kept.Standing == nodedb.Replacing) {
		if err := k.placeOrCopy(kept, owed && kept.Standing == nodedb.Replacing); err != nil {
			return err
		}
	}
	delete(k.byTx[d.tx], row)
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
		if err := k.tables.setOwn(t, kept.Key, own); err == nil || engine.Trouble(err) != nil {
			return err
		}
	}
	name := fmt.Sprint("#", kept.Table)
	if t != nil {
		name = t.Name
	}
	if err := k.copyRow(name, kept.Key, own.Names, own.Values); err != nil {
		return err
	}
	return k.copyReferrers(own.Gone())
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

// copyRow puts the values that are not NULL into satchel_overwritten.
func (n *Node) copyRow(table string, key []any, names []string, values []any) error {
	for i, v := range values {
		if v == nil {
			continue
		}
		if err := n.copyValue(table, key, names[i], v); err != nil {
			return err
		}
	}
	return nil
}

func (n *Node) copyReferrers(referrers []nodedb.Referrer) error {
	for _, r := range referrers {
		if err := n.copyRow(r.Table, r.Values[:1], r.Names, r.Values); err != nil {
			return err
		}
	}
	return nil
}
