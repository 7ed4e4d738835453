package node

import (
	"maps"
	"slices"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// rowList is a set of rows that keeps their keys, by table and in the order in which they were added.
type rowList struct {
	rows map[schema.Row]bool
	keys map[txfile.TableID][][]any
}

func newRowList() *rowList {
	return &rowList{rows: map[schema.Row]bool{}, keys: map[txfile.TableID][][]any{}}
}

func (l *rowList) has(row schema.Row) bool { return l.rows[row] }

func (l *rowList) add(t *schema.Table, key []any) {
	if row := t.Row(key); !l.rows[row] {
		l.rows[row] = true
		l.keys[t.ID] = append(l.keys[t.ID], slices.Clone(key))
	}
}

// addChanged adds the row of a change, under its keys before and after. It ignores a change that names no row.
func (l *rowList) addChanged(s *schema.NodeSchema, c txfile.Change) {
	t := s.Table(c.Table)
	if t == nil || len(c.Key) != len(t.Key) {
		return
	}
	l.add(t, c.Key)
	if c.Op == txfile.Update && t.Writes(c, t.Key) {
		key, _ := t.After(c, t.Key)
		l.add(t, key)
	}
}

func (l *rowList) clone() *rowList {
	copied := &rowList{rows: maps.Clone(l.rows), keys: map[txfile.TableID][][]any{}}
	for table, keys := range l.keys {
		copied.keys[table] = slices.Clip(keys)
	}
	return copied
}
