package history

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/system/spool"
	"github.com/satchel/satchel/txfile"
)

// Index finds the edits of a row among any number of one table's edits. The zero value is empty.
type Index struct {
	// edits has the cycle and the rest of each edit, under the sortable form of its key.
	edits spool.Multimap
	// key and edit are reused, to save allocations.
	key, edit []byte
}

// Add adds an edit of the row with that key. Cycles may come in any order, but the edits of one cycle may not.
func (x *Index) Add(key value.Key, e Edit) {
	x.key = key.AppendSortable(x.key[:0])
	x.edit = e.Append(binary.AppendUvarint(x.edit[:0], uint64(e.Cycle)))
	x.edits.Add(x.key, x.edit)
}

// Find returns the edits of the row with that key, oldest first.
func (x *Index) Find(key value.Key) (edits []Edit, err error) {
	x.key = key.AppendSortable(x.key[:0])
	err = x.edits.Find(x.key, func(packed []byte) error {
		cycle, size := binary.Uvarint(packed)
		e, _ := ReadEdit(packed[size:])
		e.Cycle = txfile.Cycle(cycle)
		edits = append(edits, e)
		return nil
	})
	slices.SortStableFunc(edits, func(a, b Edit) int { return cmp.Compare(a.Cycle, b.Cycle) })
	return edits, err
}

// Close empties the index.
func (x *Index) Close() { x.edits.Close() }
