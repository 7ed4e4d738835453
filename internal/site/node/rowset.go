package node

import (
	"maps"
	"slices"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// rowSet is a set of rows, which may include whole tables.
type rowSet struct {
	rows   map[schema.Row]bool
	tables map[txfile.TableID]bool
}

func newRowSet() rowSet {
	return rowSet{rows: map[schema.Row]bool{}, tables: map[txfile.TableID]bool{}}
}

func (s rowSet) has(row schema.Row) bool { return s.rows[row] || s.tables[row.Table] }

// hasParentOf reports whether a change writes a reference to a row of the set. links are
// the foreign keys of the change's table.
func (s rowSet) hasParentOf(c txfile.Change, links []schema.Link) bool {
	for _, l := range links {
		values, known := l.Child.After(c, l.Columns)
		if known && l.ToKey && l.Child.Writes(c, l.Columns) && s.has(l.Parent.Row(values)) {
			return true
		}
	}
	return false
}

// isReloadedBy reports whether a reload may write rows of the set.
func (s rowSet) isReloadedBy(reload protocol.Reload) bool {
	if s.tables[reload.Table] {
		return true
	}
	if reload.Compare != protocol.Overwrite {
		return false // a comparison passes over single rows that are set aside
	}
	for row := range s.rows {
		if row.Table == reload.Table {
			return true
		}
	}
	return false
}

// scope returns the reloads that would bring all the rows of the set.
func (s rowSet) scope() (scope []protocol.Reload) {
	buckets := map[txfile.TableID]map[int]bool{}
	for row := range s.rows {
		if buckets[row.Table] == nil {
			buckets[row.Table] = map[int]bool{}
		}
		buckets[row.Table][protocol.Bucket(row.Key, protocol.MaxBuckets)] = true
	}
	for table := range s.tables {
		delete(buckets, table)
		scope = append(scope, protocol.Reload{Table: table})
	}
	for table, set := range buckets {
		sorted := slices.Sorted(maps.Keys(set))
		scope = append(scope, protocol.Reload{Table: table, Of: protocol.MaxBuckets, Buckets: sorted})
	}
	return scope
}

// isCoveredBy reports whether some reloads bring all the rows of the set.
func (s rowSet) isCoveredBy(reloads []protocol.Reload) bool {
	rows := maps.Clone(s.rows)
	tables := maps.Clone(s.tables)
	for _, reload := range reloads {
		if reload.Of == 0 {
			delete(tables, reload.Table)
		}
		covers := reload.Covers()
		maps.DeleteFunc(rows, func(row schema.Row, _ bool) bool { return row.Table == reload.Table && covers(row.Key) })
	}
	return len(rows)+len(tables) == 0
}
