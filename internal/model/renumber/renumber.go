// Package renumber rewrites a node's changes after the hub has given some of its rows new keys, so that
// later work follows those rows. Start with [Map].
package renumber

import (
	"slices"

	"github.com/satchel/satchel/internal/model/depend"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// NewKey is another key for a row that the marked transaction inserted. The
// table's key has one column.
type NewKey struct {
	depend.Mark
	Table    txfile.TableID
	Old, New any
}

// Map carries new keys through keys, foreign keys and `references`.
type Map struct {
	schema *depend.Schema
	keys   []NewKey
	// byRow has indexes in keys, oldest first.
	byRow map[schema.Row][]int
	// sources has, for a column, the tables whose keys it holds.
	sources map[tableColumn][]*schema.Table
}

type tableColumn struct {
	table  txfile.TableID
	column int
}

// NewMap returns a map that changes nothing yet.
func NewMap(s *depend.Schema) *Map {
	return &Map{schema: s, byRow: map[schema.Row][]int{}, sources: map[tableColumn][]*schema.Table{}}
}

// Add records a new key. The key is ignored if the table is gone.
func (m *Map) Add(k NewKey) {
	if t := m.schema.Table(k.Table); t != nil && len(t.Key) == 1 {
		row := t.Row([]any{k.Old})
		m.byRow[row] = append(m.byRow[row], len(m.keys))
		m.keys = append(m.keys, k)
	}
}

// Len counts the new keys.
func (m *Map) Len() int { return len(m.keys) }

// Truncate forgets all but the first n new keys.
func (m *Map) Truncate(n int) {
	for _, k := range m.keys[n:] {
		row := m.schema.Table(k.Table).Row([]any{k.Old})
		m.byRow[row] = m.byRow[row][:len(m.byRow[row])-1]
	}
	m.keys = m.keys[:n]
}

// Key returns what the writer's key for a row of the table has become.
func (m *Map) Key(w depend.Writer, table txfile.TableID, key any) any {
	if t := m.schema.Table(table); t != nil && len(t.Key) == 1 {
		return m.newValue(w, t, t.Key[0], key)
	}
	return key
}

// Apply returns the change with new keys for old. c itself stays as it is.
func (m *Map) Apply(w depend.Writer, c txfile.Change) txfile.Change {
	if len(m.keys) == 0 {
		return c
	}
	t := m.schema.TableOf(c)
	if t == nil {
		return c
	}
	c.Key, c.Old, c.New = slices.Clone(c.Key), slices.Clone(c.Old), slices.Clone(c.New)
	for i, column := range t.Key {
		c.Key[i] = m.newValue(w, t, column, c.Key[i])
	}
	for i, id := range c.Columns {
		column := t.ColumnByID(id)
		if column < 0 {
			continue
		}
		if c.Old != nil {
			c.Old[i] = m.newValue(w, t, column, c.Old[i])
		}
		if c.New != nil {
			c.New[i] = m.newValue(w, t, column, c.New[i])
		}
	}
	return c
}

// newValue returns what a value of a column has become: the latest new key that the writer saw, or else v.
func (m *Map) newValue(w depend.Writer, t *schema.Table, column int, v any) any {
	for _, source := range m.sourcesOf(t, column) {
		var latest *NewKey
		for _, i := range m.byRow[source.Row([]any{v})] {
			if k := &m.keys[i]; w.Saw(k.Mark) && (latest == nil || k.Tx >= latest.Tx) {
				latest = k
			}
		}
		if latest != nil {
			return t.Columns[column].Affinity.Convert(latest.New)
		}
	}
	return v
}

// sourcesOf follows a column's references as far as they go.
func (m *Map) sourcesOf(t *schema.Table, column int) []*schema.Table {
	at := tableColumn{t.ID, column}
	sources, known := m.sources[at]
	if known {
		return sources
	}
	m.sources[at] = nil // references may go round in a circle
	if len(t.Key) == 1 && t.Key[0] == column {
		sources = append(sources, t)
	}
	for _, l := range m.schema.References(t.ID) {
		if i := slices.Index(l.Columns, column); i >= 0 {
			sources = append(sources, m.sourcesOf(l.Parent, l.Targets[i])...)
		}
	}
	m.sources[at] = sources
	return sources
}
