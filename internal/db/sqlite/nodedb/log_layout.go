package nodedb

import (
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// logLayout is how the rows of one table lie in the log's slots. First comes the key. The rowid
// follows if the key can be NULL, and so may not tell rows apart. Then come the other columns.
type logLayout struct {
	table *schema.Table // nil for requests
	// code tells this layout from any other, so that rows from a trigger of
	// another version of the schema are never misread.
	code int64
	// slots holds indexes in table.Columns, or rowidSlot.
	slots []int
	// keys counts the slots of the key.
	keys int
	// identity counts the slots that tell rows apart: the key's, and the rowid's if it has one.
	identity int
	// columns has the ids of the slots after the identity.
	columns []txfile.ColumnID
}

// rowidSlot stands for the rowid in logLayout.slots.
const rowidSlot = -1

// requestLayout is the layout of satchel_requests: id, name and args.
var requestLayout = &logLayout{
	code: int64(kindCount), slots: []int{0, 1, 2}, keys: 1, identity: 1, columns: []txfile.ColumnID{0, 1},
}

func layoutOf(t *schema.Table) *logLayout {
	l := &logLayout{table: t, slots: slices.Clone(t.Key), keys: len(t.Key)}
	isNullable := func(column int) bool { return !t.Columns[column].NotNull }
	if !t.RowID && !t.WithoutRowID && slices.ContainsFunc(t.Key, isNullable) {
		l.slots = append(l.slots, rowidSlot)
	}
	l.identity = len(l.slots)
	for i, c := range t.Columns {
		if c.Expression == "" && !slices.Contains(t.Key, i) {
			l.slots = append(l.slots, i)
			l.columns = append(l.columns, c.ID)
		}
	}
	spelled := fmt.Append(nil, l.identity, l.columns)
	for _, c := range t.Key {
		spelled = fmt.Append(spelled, " ", t.Columns[c].ID)
	}
	l.code = (int64(t.ID)<<16 | int64(crc32.ChecksumIEEE(spelled)&0xffff)) * int64(kindCount)
	return l
}

// whatOf returns the value of the column `what` for the table's rows of one kind.
func (l *logLayout) whatOf(k logKind) int64 { return l.code + int64(k) }

// width returns how many slots the table's rows may use: those of an update, or of an ownValue signal.
func (l *logLayout) width() int { return max(2*len(l.slots), 3+l.keys) }

// identify returns what tells a row from the others of its table.
func (l *logLayout) identify(row []any) value.Key {
	key := l.table.Identify(l.table.Key, row)
	if l.identity == l.keys || row[l.keys] == nil {
		return key
	}
	return value.Join([]value.Key{key, value.Kind{}.Key(row[l.keys])})
}

// changeBetween returns the upward form of the change between two states of a row, either of which
// may be nil. It also reports whether the states differ.
func (l *logLayout) changeBetween(before, after []any) (txfile.Change, bool) {
	switch {
	case l.table == nil:
		return txfile.Change{Op: txfile.Request, Key: after[:1], Columns: l.columns, New: after[1:]}, true
	case before == nil:
		key, values := after[:l.keys], after[l.identity:]
		return txfile.Change{Op: txfile.Insert, Table: l.table.ID, Key: key, Columns: l.columns, New: values}, true
	case after == nil:
		key, values := before[:l.keys], before[l.identity:]
		return txfile.Change{Op: txfile.Delete, Table: l.table.ID, Key: key, Columns: l.columns, Old: values}, true
	}
	c := txfile.Change{Op: txfile.Update, Table: l.table.ID, Key: before[:l.keys]}
	for i, column := range l.slots {
		if column != rowidSlot && !value.Same(before[i], after[i]) {
			c.Columns = append(c.Columns, l.table.Columns[column].ID)
			c.Old = append(c.Old, before[i])
			c.New = append(c.New, after[i])
		}
	}
	return c, c.Columns != nil
}
