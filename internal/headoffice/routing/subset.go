package routing

import (
	"cmp"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/access"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// Subsets reads whole subsets, as they are now.
type Subsets struct {
	router *Router
	// values has, by list and node, the values that the node is paired with.
	values map[string]map[engine.NodeID]*tupleSet
}

// Subsets prepares to read the subsets of these nodes, with one pass over each list.
func (r *Router) Subsets(nodes []engine.NodeID) (*Subsets, error) {
	s := &Subsets{router: r, values: map[string]map[engine.NodeID]*tupleSet{}}
	wanted := r.sets.of(slices.Clone(nodes)...)
	for _, l := range r.plan.Lists {
		if err := s.loadList(l.ID, wanted); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// loadList finds the values that a list, as this cycle has frozen it, pairs with each of the wanted nodes.
func (s *Subsets) loadList(list string, wanted *access.Audience) error {
	r := s.router
	values := innerMap(s.values, list)
	pair := func(key value.Key, nodes *access.Audience) {
		nodes = r.sets.combine(nodes, intersect, wanted)
		if nodes == nil {
			return
		}
		for _, node := range nodes.Nodes {
			values[node] = cmp.Or(values[node], &tupleSet{})
			values[node].add(key, []any{key.Value()})
		}
	}
	for key, nodes := range r.changedPairs[list] {
		pair(key, nodes)
	}
	return r.records.RoutingRecords().Pairs(list, nil, func(key value.Key, stored []byte) {
		if _, changed := r.changedPairs[list][key]; !changed {
			pair(key, r.sets.read(stored))
		}
	})
}

// Each gives every row of a node's subset as a Copy, table by table. It costs
// what the node holds.
func (s *Subsets) Each(node engine.NodeID, each func(t *plan.Table, key value.Key, c txfile.Change) error) error {
	held := map[*link]*tupleSet{}
	for _, planned := range s.router.plan.Tables {
		if err := s.eachOfTable(node, s.router.tables[planned.ID], held, each); err != nil {
			return err
		}
	}
	return nil
}

// eachOfTable gives the node's rows of one table. held has, by link, the values of the rows that were given
// so far, which lead to the rows of later tables.
func (s *Subsets) eachOfTable(
	node engine.NodeID, t *routedTable, held map[*link]*tupleSet,
	each func(*plan.Table, value.Key, txfile.Change) error,
) error {
	reader := newFullRowReader(t)
	collectors := make([]func(Row), len(t.links))
	for i, l := range t.links {
		held[l] = &tupleSet{}
		collectors[i] = held[l].collector(l)
	}
	seen := map[value.Key]bool{}
	for i := range t.rules {
		r := &t.rules[i]
		// The values that lead to the node, unless the rule gives rows to all.
		wanted := cmp.Or(held[r.viaLink], s.values[r.List][node], &tupleSet{})
		if len(wanted.values) == 0 && !r.givesToAll() {
			continue
		}
		selection := reader.selection
		if len(r.By) > 0 {
			selection = r.ownLink.narrow(selection, wanted.values)
		}
		err := s.router.source.Select(selection, func(row []any) error {
			key := t.keyOf(row)
			if !reader.passes(r, row) || seen[key] || !r.ownLink.matches(row, wanted) {
				return nil
			}
			if i < len(t.rules)-1 {
				seen[key] = true
			}
			for _, collect := range collectors {
				collect(row)
			}
			return each(t.plan, key, reader.wholeChange(txfile.Copy, row))
		})
		if err != nil {
			return err
		}
	}
	return nil
}
