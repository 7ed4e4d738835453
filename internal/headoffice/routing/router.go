// Package routing works out who holds a row: from a row to its nodes when it
// changes, from a node to its rows when it is filled, and as of an earlier
// cycle when a node's work is authorised.
//
// Start at Router, in this file. Its Distribute, Subsets and Authority do these three
// jobs. Distribute and Authority compare two views of the hub, which view.go describes.
package routing

import (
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
	// frozen has, by list and value, what has been read of the lists as the last cycle froze them.
	frozen map[string]map[value.Key]*access.Audience
	// listReads counts the reads of each frozen list.
	listReads map[string]int
	// listIsCached has the lists that are read in full.
	listIsCached map[string]bool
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
	// followingParents is set while the identifying references are being followed.
	followingParents bool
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

// New returns a router that reads from source.
func New(p *plan.Plan, types engine.Types, source Tables, records Records) *Router {
	r := &Router{
		source:       source,
		records:      records,
		types:        types,
		plan:         p,
		sets:         newAudienceCache(),
		tables:       map[txfile.TableID]*routedTable{},
		frozen:       map[string]map[value.Key]*access.Audience{},
		listReads:    map[string]int{},
		listIsCached: map[string]bool{},
	}
	described := make([]*schema.Table, len(p.Tables))
	for i, t := range p.Tables {
		r.tables[t.ID] = &routedTable{plan: t, referred: map[*link][]*link{}, routingMask: routingMask(t)}
		r.tables[t.ID].log.table = r.tables[t.ID]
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
			if rule.isReferencedBy() {
				referrer := rule.viaLink
				referrer.table.referred[referrer] = append(referrer.table.referred[referrer], rule.ownLink)
			}
		}
		if !t.plan.Reload {
			t.oldRules = r.compile(t, t.plan.Was)
		}
	}
	r.then = r.newPastView()
	r.now = r.newPresentView()
	return r
}

// routingMask returns the columns that decide who holds a row of a table.
func routingMask(t *plan.Table) (mask engine.Mask) {
	for _, column := range t.Routing {
		mask |= engine.Bit(t.Columns[column].ID)
		if t.Columns[column].Generated {
			mask = engine.Every // any column may change a generated one
		}
	}
	return mask
}

// compile gives each of a table's rules its links.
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

// routingSelection returns the selection that gives the table's rows as Rows.
func (t *routedTable) routingSelection() engine.Selection {
	return engine.Selection{Table: t.plan.Table, Columns: t.plan.Routing, Tests: t.plan.Tests}
}

// keyOf returns the key that a row starts with.
func (t *routedTable) keyOf(row Row) value.Key { return t.plan.Identify(t.plan.Key, row) }

// passes reports whether a row passes the rule's `where`.
func (t *routedTable) passes(r *rule, row Row) bool {
	return r.Test < 0 || row[len(t.plan.Routing)+r.Test] == int64(1)
}

// currentRow returns the row with that key, or nil.
func (r *Router) currentRow(t *routedTable, key []any) (found Row, err error) {
	s := t.routingSelection()
	s.By, s.Values = t.plan.Key, [][]any{key}
	err = r.source.Select(s, func(row []any) error {
		found = row
		return nil
	})
	return found, err
}
