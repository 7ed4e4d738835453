package node

import (
	"errors"
	"slices"

	"github.com/satchel/satchel/internal/model/delta"
	"github.com/satchel/satchel/txfile"
)

// expand returns an update of the hub's with its values whole. With pending work taken back, the row has the values
// that the patches were made against. If it has not, the error is delta.ErrNoBase: the cycle is then set
// aside, and the hub sends its rows anew.
func (p *postComms) expand(c *comparison, t *localTable, update txfile.Change) (txfile.Change, error) {
	whole, err := delta.Expand(update, func(id txfile.ColumnID) (any, error) {
		column := t.ColumnByID(id)
		if column < 0 {
			return nil, nil
		}
		values, err := p.writer.readValues(t, update.Key, []int{column})
		if err != nil || values == nil {
			return nil, err
		}
		return values[0], nil
	})
	if errors.Is(err, delta.ErrNoBase) && c.replaces(t.Row(update.Key)) {
		return withoutLacking(update, whole), nil // the whole row follows in this cycle
	}
	return whole, err
}

// withoutLacking returns an expanded update without the columns whose patches gave no value.
func withoutLacking(patched, whole txfile.Change) txfile.Change {
	whole.Columns = slices.Clone(whole.Columns)
	for i, v := range slices.Backward(patched.New) {
		if v != nil && whole.New[i] == nil {
			whole.Columns = slices.Delete(whole.Columns, i, i+1)
			whole.New = slices.Delete(whole.New, i, i+1)
		}
	}
	return whole
}
