package routing

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/value"
)

// link finds rows of a table by some of its columns.
type link struct {
	table *routedTable
	// columns are indexes in the table, and places the same columns as indexes in a Row.
	columns []int
	places  []int
	// kinds are the kinds of the parent's columns, by which values are compared.
	kinds []value.Kind
}

func (t *routedTable) newLink(columns []int, kinds []value.Kind) *link {
	l := &link{table: t, columns: columns, kinds: kinds}
	for _, column := range columns {
		l.places = append(l.places, slices.Index(t.plan.Routing, column))
	}
	return l
}

// sharedLink lets the rules that come the same way share what is looked up.
func (t *routedTable) sharedLink(columns []int, kinds []value.Kind) *link {
	for _, l := range t.links {
		if slices.Equal(l.columns, columns) && slices.Equal(l.kinds, kinds) {
			return l
		}
	}
	t.links = append(t.links, t.newLink(columns, kinds))
	return t.links[len(t.links)-1]
}

// key returns the key of a row's values, or false if one is NULL, which belongs
// with nothing.
func (l *link) key(row Row) (value.Key, bool) {
	switch len(l.places) {
	case 0:
		return value.Key{}, true
	case 1:
		return l.kinds[0].Key(row[l.places[0]]), row[l.places[0]] != nil
	}
	parts := make([]value.Key, len(l.places))
	for i, place := range l.places {
		if row[place] == nil {
			return value.Key{}, false
		}
		parts[i] = l.kinds[i].Key(row[place])
	}
	return value.Join(parts), true
}

// values returns a row's values in the link's columns.
func (l *link) values(row Row) []any {
	values := make([]any, len(l.places))
	for i, place := range l.places {
		values[i] = row[place]
	}
	return values
}

// narrow limits a selection of the link's table to the rows with these values.
func (l *link) narrow(s engine.Selection, values [][]any) engine.Selection {
	s.By, s.Values = l.columns, values
	for _, kind := range l.kinds {
		s.Collations = append(s.Collations, kind.Collation)
	}
	return s
}

// matches reports whether a row that narrow selected has one of the wanted keys. The
// database may hold more values equal than keys do.
func (l *link) matches(row Row, wanted *tupleSet) bool {
	if !l.comparesText() {
		return true
	}
	key, _ := l.key(row)
	return wanted.seen[key]
}

func (l *link) comparesText() bool {
	isText := func(k value.Kind) bool { return k.HasCustomCollation() || k.Affinity == value.Text }
	return slices.ContainsFunc(l.kinds, isText)
}

// isKey reports whether the link's keys are the keys of its table's rows.
func (l *link) isKey() bool {
	caseless := func(k value.Kind) bool { return k.Collation == value.Caseless }
	return slices.Equal(l.columns, l.table.plan.Key) && !slices.ContainsFunc(l.kinds, caseless)
}

// tupleSet collects distinct values for a Selection.
type tupleSet struct {
	seen   map[value.Key]bool
	keys   []value.Key
	values [][]any
}

func (t *tupleSet) add(key value.Key, values []any) {
	if t.seen == nil {
		t.seen = map[value.Key]bool{}
	}
	if !t.seen[key] {
		t.seen[key] = true
		t.keys = append(t.keys, key)
		t.values = append(t.values, values)
	}
}

// addRow adds the values that a row has in the link's columns.
func (t *tupleSet) addRow(l *link, row Row) {
	if key, ok := l.key(row); ok && !t.seen[key] {
		t.add(key, l.values(row))
	}
}

// collector returns addRow for rows that each come once, for a set that serves only narrow and matches.
// It keeps no keys where the values are distinct anyway, and matches does not need them.
func (t *tupleSet) collector(l *link) func(Row) {
	if !l.isKey() || l.table.plan.KeyUndeclared || l.comparesText() {
		return func(row Row) { t.addRow(l, row) }
	}
	return func(row Row) {
		if values := l.values(row); !slices.Contains(values, nil) {
			t.values = append(t.values, values)
		}
	}
}
