package distribute

import (
	"bytes"
	"cmp"
	"errors"
	"slices"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// maxNetWeight bounds the memory of netChanges.
const maxNetWeight = 32 << 20

// errUnmergeable says that some changes must stay in the files that they are in.
var errUnmergeable = errors.New("the changes cannot be merged")

// netChanges takes the changes of consecutive cycles, and drops those that later changes make needless.
// Each change that stays keeps its cycle. A node that has applied any of the cycles gets to the last one
// by the changes of the later cycles.
type netChanges struct {
	// rows goes by the keys as they are spelled. A key that is spelled anew comes with an Insert.
	rows map[schema.Row]*netRow
	// added counts the changes that were taken, and weight is about the bytes of those that are kept.
	added, weight int
}

// netRow has what stays of the changes under one key. Each field may be nil, and they apply in this order.
type netRow struct {
	// deleted and left are both kept, since only a deletion runs the actions of the node's own foreign keys.
	deleted, left *datedChange
	insert        *datedChange
	// update has the last value of each column that was updated after the others.
	update *datedChange
}

// datedChange is a change with its cycle, and its place among all the changes.
type datedChange struct {
	txfile.Change
	cycle txfile.Cycle
	place int
}

func newNetChanges() *netChanges { return &netChanges{rows: map[schema.Row]*netRow{}} }

// isMergeable reports whether a change means the same among the changes of later cycles. A new key does not: the
// node finds the row's Insert by its values. Nor does a patch, which needs the value before it.
func isMergeable(c *txfile.Change) bool {
	if c.Patched {
		return false
	}
	if c.Op == txfile.Delete {
		return protocol.RemovalOf(*c) != protocol.Rekeyed
	}
	return c.Op == txfile.Insert || c.Op == txfile.Update
}

// add takes the next change, or returns errUnmergeable.
func (n *netChanges) add(cycle txfile.Cycle, c txfile.Change) error {
	if !isMergeable(&c) || n.weight > maxNetWeight {
		return errUnmergeable
	}
	n.added++
	name := spelledRow(&c)
	row := n.rows[name]
	if row == nil {
		row = &netRow{}
		n.rows[name] = row
	}
	n.weight -= row.weight()
	row.add(&datedChange{Change: c, cycle: cycle, place: n.added})
	n.weight += row.weight()
	return nil
}

func spelledRow(c *txfile.Change) schema.Row {
	parts := make([]value.Key, len(c.Key))
	for n, v := range c.Key {
		parts[n] = value.Kind{}.Key(v)
	}
	return schema.Row{Table: c.Table, Key: value.Join(parts)}
}

func (r *netRow) add(c *datedChange) {
	switch {
	case c.Op == txfile.Update:
		if r.update != nil {
			c.Change = withEarlierColumns(c.Change, r.update.Change)
		}
		r.update = c
	case c.Op == txfile.Insert:
		r.insert, r.update = c, nil
	case protocol.RemovalOf(c.Change) == protocol.Deleted:
		*r = netRow{deleted: c}
	default:
		*r = netRow{deleted: r.deleted, left: c}
	}
}

// withEarlierColumns returns an update that also sets the columns which only an earlier update sets.
func withEarlierColumns(update, earlier txfile.Change) txfile.Change {
	if slices.Equal(update.Columns, earlier.Columns) {
		return update
	}
	both := update
	both.Columns = slices.Concat(update.Columns, earlier.Columns)
	slices.Sort(both.Columns)
	both.Columns = slices.Compact(both.Columns)
	both.New = make([]any, len(both.Columns))
	for _, source := range []txfile.Change{earlier, update} {
		for n, column := range source.Columns {
			place, _ := slices.BinarySearch(both.Columns, column)
			both.New[place] = source.New[n]
		}
	}
	return both
}

func (r *netRow) changes() [4]*datedChange {
	return [...]*datedChange{r.deleted, r.left, r.insert, r.update}
}

func (r *netRow) weight() (weight int) {
	for _, c := range r.changes() {
		if c != nil {
			weight += 2*changeOverhead + value.Size(c.Key) + value.Size(c.New)
		}
	}
	return weight
}

// inOrder returns the changes that stay, in the order in which they came.
func (n *netChanges) inOrder() (changes []*datedChange) {
	for _, row := range n.rows {
		for _, c := range row.changes() {
			if c != nil {
				changes = append(changes, c)
			}
		}
	}
	slices.SortFunc(changes, func(a, b *datedChange) int { return cmp.Compare(a.place, b.place) })
	return changes
}

// encode returns the changes as a stream. A Begin stands before the changes of each cycle other than 0.
func (n *netChanges) encode() ([]byte, error) {
	var stream bytes.Buffer
	encoder := txfile.NewEncoder(&stream)
	var cycle txfile.Cycle
	for _, c := range n.inOrder() {
		if c.cycle != cycle {
			cycle = c.cycle
			if err := encoder.Write(txfile.Change{Op: txfile.Begin, Tx: &txfile.Tx{Base: cycle}}); err != nil {
				return nil, err
			}
		}
		if err := encoder.Write(c.Change); err != nil {
			return nil, err
		}
	}
	err := encoder.Flush()
	return stream.Bytes(), err
}
