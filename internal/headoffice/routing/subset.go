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
	values map[string]map[engine.NodeID]*tuples
}

// Subsets prepares to read the subsets of these nodes, with one pass over each list.
func (r *Router) Subsets(nodes []engine.NodeID) (*Subsets, error) {
	s := &Subsets{r, map[string]map[engine.NodeID]*tuples{}}
	wanted := r.sets.of(slices.Clone(nodes)...)
	for _, l := range r.plan.Lists {
		values := inner(s.values, l.ID)
		pair := func(key value.Key, a *access.Audience) {
			a = r.sets.combine(a, intersect, wanted)
			if a != nil {
				for _, node := range a.Nodes {
					values[node] = cmp.Or(values[node], &tuples{})
					values[node].add(key, []any{key.Value()})
				}
			}
		}
		for key, a := range r.changedPairs[l.ID] {
			pair(key, a)
		}
		err := r.records.RoutingRecords().Pairs(l.ID, nil, func(key value.Key, nodes []byte) {
			if _, changed := r.changedPairs[l.ID][key]; !changed {
				pair(key, r.sets.read(nodes))
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return s, nil
}

// Each gives every row of a node's subset as a Copy, table by table. It costs
// what the node holds.
func (s *Subsets) Each(node engine.NodeID, each func(t *plan.Table, key value.Key, c txfile.Change) error) error {
	held := map[*link]*tuples{}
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
	node engine.NodeID, t *routedTable, held map[*link]*tuples, each func(*plan.Table, value.Key, txfile.Change) error,
) error {
	w := newFullRowReader(t)
	for _, l := range t.links {
		held[l] = &tuples{}
	}
	seen := map[value.Key]bool{}
	for i := range t.rules {
		r := &t.rules[i]
		// The values that lead to the node, unless the rule gives rows to all.
		wanted := cmp.Or(held[r.viaLink], s.values[r.List][node], &tuples{})
		if len(wanted.values) == 0 && !r.givesToAll() {
			continue
		}
		selection := w.selection
		if len(r.By) > 0 {
			selection = r.ownLink.choose(selection, wanted.values)
		}
		err := s.router.source.Select(selection, func(row []any) error {
			key := t.keyOf(row)
			if !w.passes(r, row) || seen[key] || !r.ownLink.finds(row, wanted) {
				return nil
			}
			if i < len(t.rules)-1 {
				seen[key] = true
			}
			for _, l := range t.links {
				held[l].addRow(l, row)
			}
			return each(t.plan, key, w.whole(txfile.Copy, row))
		})
		if err != nil {
			return err
		}
	}
	return nil
}
