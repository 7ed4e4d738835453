package rejects

import (
	"slices"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// NewKey is another key for a row that the marked transaction inserted. The
// table's key has one column.
type NewKey struct {
	Mark
	Table    txfile.TableID
	Old, New any
}

// Renumbering carries new keys through keys, foreign keys and `references`.
type Renumbering struct {
	shape *Shape
	keys  []NewKey
	// byRow has indexes in keys, oldest first.
	byRow map[schema.Row][]int
	// sources has, for a column, the tables whose keys it holds.
	sources map[place][]*schema.Table
}

type place struct {
	table  txfile.TableID
	column int
}

// NewRenumbering returns one that changes nothing yet.
func NewRenumbering(shape *Shape) *Renumbering {
	return &Renumbering{shape: shape, byRow: map[schema.Row][]int{}, sources: map[place][]*schema.Table{}}
}

// Add records a new key. It is ignored if the table is gone.
func (r *Renumbering) Add(k NewKey) {
	if t := r.shape.tables[k.Table]; t != nil && len(t.Key) == 1 {
		row := t.Row([]any{k.Old})
		r.byRow[row], r.keys = append(r.byRow[row], len(r.keys)), append(r.keys, k)
	}
}

// Len counts the new keys.
func (r *Renumbering) Len() int { return len(r.keys) }

// Truncate forgets all but the first n new keys.
func (r *Renumbering) Truncate(n int) {
	for _, k := range r.keys[n:] {
		row := r.shape.tables[k.Table].Row([]any{k.Old})
		r.byRow[row] = r.byRow[row][:len(r.byRow[row])-1]
	}
	r.keys = r.keys[:n]
}

// Key returns what the writer's key for a row of the table has become.
func (r *Renumbering) Key(w Writer, table txfile.TableID, key any) any {
	if t := r.shape.tables[table]; t != nil && len(t.Key) == 1 {
		return r.value(w, t, t.Key[0], key)
	}
	return key
}

// Apply returns the change with new keys for old. c itself stays as it is.
func (r *Renumbering) Apply(w Writer, c txfile.Change) txfile.Change {
	if len(r.keys) == 0 {
		return c
	}
	t := r.shape.table(c)
	if t == nil {
		return c
	}
	c.Key, c.Old, c.New = slices.Clone(c.Key), slices.Clone(c.Old), slices.Clone(c.New)
	for i, column := range t.Key {
		c.Key[i] = r.value(w, t, column, c.Key[i])
	}
	for i, id := range c.Columns {
		if column := t.ColumnByID(id); column >= 0 {
			for _, values := range [][]any{c.Old, c.New} {
				if values != nil {
					values[i] = r.value(w, t, column, values[i])
				}
			}
		}
	}
	return c
}

func (r *Renumbering) value(w Writer, t *schema.Table, column int, v any) any {
	for _, source := range r.sourcesOf(t, column) {
		var latest *NewKey
		for _, i := range r.byRow[source.Row([]any{v})] {
			if k := &r.keys[i]; w.Saw(k.Mark) && (latest == nil || k.Tx >= latest.Tx) {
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
func (r *Renumbering) sourcesOf(t *schema.Table, column int) []*schema.Table {
	at := place{t.ID, column}
	sources, known := r.sources[at]
	if known {
		return sources
	}
	r.sources[at] = nil // references may go round in a circle
	if len(t.Key) == 1 && t.Key[0] == column {
		sources = append(sources, t)
	}
	for _, l := range r.shape.from[t.ID] {
		if i := slices.Index(l.Columns, column); i >= 0 {
			sources = append(sources, r.sourcesOf(l.Parent, l.Targets[i])...)
		}
	}
	r.sources[at] = sources
	return sources
}
