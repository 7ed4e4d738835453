package routing

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/access"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// Tables is what routing reads of the user's tables and of their log.
type Tables interface {
	Select(s engine.Selection, each engine.Each) error
	Entries(c engine.Captured, only engine.Mask, each func(engine.Entry) error) error
	PutBack(c engine.Captured, each func(key []any, differ engine.Columns) error) error
}

// Row holds the values of a table's Routing columns, then the results of its Tests.
type Row []any

// Records is the hub's own tables. A router asks for them at each read, so it can outlive a transaction.
type Records interface {
	RoutingRecords() access.Records
}

// Router routes by one plan. It is for one goroutine.
type Router struct {
	// ListsBehind is set where a list may have changed since it was frozen.
	ListsBehind bool

	source  Tables
	records Records
	types   engine.Types
	plan    *plan.Plan
	sets    audienceCache
	tables  map[txfile.TableID]*routedTable
	frozen  map[string]map[value.Key]*access.Audience
	// asked counts the reads of each frozen list.
	asked map[string]int
	// whole has the lists that are read in full.
	whole map[string]bool
	// changedPairs has, by list, the values whose audience this cycle changes.
	changedPairs map[string]map[value.Key]*access.Audience
	// then is the hub as of the last cycle.
	then *view
	// now is the hub as it is.
	now *view
}

// routedTable is a plan.Table, ready for routing.
type routedTable struct {
	plan *plan.Table
	// rules are the present rules.
	rules []rule
	// oldRules are the rules of the last cycle.
	oldRules []rule
	// links has the column sets by which other tables' rules find its rows.
	links []*link
	// referred has, for each of links, the links to the rows that are `referenced_by` it.
	referred map[*link][]*link
	// identifying has the table's references that are a part of its key.
	identifying []schema.Link
	// following is set while the identifying references are being followed.
	following bool
	// routingMask has the columns that decide who holds a row.
	routingMask engine.Mask
	log         tableLog
	// duplicateKey is a key that several of the table's rows were found to have, or nil.
	duplicateKey []any
}

// rule is a plan.Rule with its columns as places in a Row.
type rule struct {
	plan.Rule
	// ownLink finds the rule's own rows by By.
	ownLink *link
	// viaLink finds the rows of Via by Theirs. Both links give the same keys for rows that belong together.
	viaLink *link
}

// givesToAll reports whether the rule goes by neither a list nor another table.
func (r *rule) givesToAll() bool { return r.List == "" && r.viaLink == nil }

// isReferencedBy reports whether the rule gives a row to the holders of the rows that refer to it.
func (r *rule) isReferencedBy() bool { return r.viaLink != nil && !r.Follow }

// link finds rows of a table by some of its columns.
type link struct {
	table   *routedTable
	columns []int
	places  []int
	// kinds are the kinds of the parent's columns, which rule a comparison.
	kinds []value.Kind
}

// New returns a router that reads from source.
func New(p *plan.Plan, types engine.Types, source Tables, records Records) *Router {
	r := &Router{
		source: source, records: records, types: types, plan: p,
		sets:   audienceCache{map[string]*access.Audience{}, map[combination]*access.Audience{}},
		tables: map[txfile.TableID]*routedTable{},
		frozen: map[string]map[value.Key]*access.Audience{},
		asked:  map[string]int{},
		whole:  map[string]bool{},
	}
	described := make([]*schema.Table, len(p.Tables))
	for i, t := range p.Tables {
		r.tables[t.ID] = &routedTable{plan: t, referred: map[*link][]*link{}}
		described[i] = t.Table
	}
	for _, l := range schema.Links(described) {
		if child := r.tables[l.Child.ID]; l.Identifies() {
			child.identifying = append(child.identifying, l)
		}
	}
	for _, t := range r.tables {
		t.rules = r.compile(t, t.plan.Rules)
		for _, rule := range t.rules {
			if l := rule.viaLink; l != nil && !rule.Follow {
				l.table.referred[l] = append(l.table.referred[l], rule.ownLink)
			}
		}
		if !t.plan.Reload {
			t.oldRules = r.compile(t, t.plan.Was)
		}
		for _, column := range t.plan.Routing {
			t.routingMask |= engine.Bit(t.plan.Columns[column].ID)
			if t.plan.Columns[column].Generated {
				t.routingMask = engine.Every
			}
		}
	}
	r.then, r.now = r.newView(true), r.newView(false)
	return r
}

func (r *Router) compile(t *routedTable, written []plan.Rule) []rule {
	compiled := make([]rule, len(written))
	for i, w := range written {
		parent, columns := t, w.By
		via := r.tables[w.Via]
		if w.Follow {
			parent, columns = via, w.Theirs
		}
		kinds := make([]value.Kind, len(columns))
		for j, column := range columns {
			kinds[j] = parent.plan.Columns[column].RuleKind()
		}
		compiled[i] = rule{Rule: w, ownLink: t.newLink(w.By, kinds)}
		if via != nil {
			compiled[i].viaLink = via.sharedLink(w.Theirs, kinds)
		}
	}
	return compiled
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

func (l *link) values(row Row) []any {
	values := make([]any, len(l.places))
	for i, place := range l.places {
		values[i] = row[place]
	}
	return values
}

// choose narrows a selection of the link's table to the rows with these values.
func (l *link) choose(s engine.Selection, values [][]any) engine.Selection {
	s.By, s.Values = l.columns, values
	for _, kind := range l.kinds {
		s.Collations = append(s.Collations, kind.Collation)
	}
	return s
}

// finds reports whether a row that choose gave has one of the wanted keys. The
// database may hold more values equal than keys do.
func (l *link) finds(row Row, wanted *tuples) bool {
	if !slices.ContainsFunc(l.kinds, func(k value.Kind) bool { return k.Foreign() || k.Affinity == value.Text }) {
		return true
	}
	key, _ := l.key(row)
	return wanted.seen[key]
}

// isKey reports whether the link's keys are the keys of its table's rows.
func (l *link) isKey() bool {
	caseless := func(k value.Kind) bool { return k.Collation == value.Caseless }
	return slices.Equal(l.columns, l.table.plan.Key) && !slices.ContainsFunc(l.kinds, caseless)
}

// routingSelection returns the selection that gives the table's rows as Rows.
func (t *routedTable) routingSelection() engine.Selection {
	return engine.Selection{Table: t.plan.Table, Columns: t.plan.Routing, Tests: t.plan.Tests}
}

func (t *routedTable) keyOf(row Row) value.Key { return t.plan.Identify(t.plan.Key, row) }

// passes reports whether a row passes the rule's `where`.
func (t *routedTable) passes(r *rule, row Row) bool {
	return r.Test < 0 || row[len(t.plan.Routing)+r.Test] == int64(1)
}

// tuples collects distinct values for a Selection.
type tuples struct {
	seen   map[value.Key]bool
	keys   []value.Key
	values [][]any
}

func (t *tuples) add(key value.Key, values []any) {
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
func (t *tuples) addRow(l *link, row Row) {
	if key, ok := l.key(row); ok && !t.seen[key] {
		t.add(key, l.values(row))
	}
}
