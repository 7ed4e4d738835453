package routing

import (
	"cmp"
	"slices"

	"github.com/satchel/satchel/internal/headoffice/access"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// Subsets reads whole subsets, as they are now.
type Subsets struct {
	router *Router
	// values has, by list and node, the values that they are paired with.
	values map[string]map[int64]*tuples
}

// Subsets prepares to read the subsets of these nodes, with one pass over each list.
func (r *Router) Subsets(nodes []int64) (*Subsets, error) {
	s := &Subsets{r, map[string]map[int64]*tuples{}}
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
		for key, a := range r.thawed[l.ID] {
			pair(key, a)
		}
		err := r.records.RoutingRecords().Pairs(l.ID, nil, func(key value.Key, nodes []byte) {
			if _, changed := r.thawed[l.ID][key]; !changed {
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
func (s *Subsets) Each(node int64, each func(t *plan.Table, key value.Key, c txfile.Change) error) error {
	held := map[*link]*tuples{}
	for _, planned := range s.router.plan.Tables {
		t := s.router.tables[planned.ID]
		w := newWide(t)
		for _, l := range t.links {
			held[l] = &tuples{}
		}
		seen := map[value.Key]bool{}
		for i := range t.rules {
			r := &t.rules[i]
			// The values that lead to the node, unless the rule gives rows to all.
			wanted, selection := cmp.Or(held[r.theirs], s.values[r.List][node], &tuples{}), w.selection
			if len(wanted.values) == 0 && (r.List != "" || r.theirs != nil) {
				continue
			}
			if len(r.By) > 0 {
				selection = r.mine.choose(selection, wanted.values)
			}
			err := s.router.source.Select(selection, func(row []any) error {
				key := t.keyOf(row)
				if r.Test >= 0 && row[len(row)-len(t.Tests)+r.Test] != int64(1) || seen[key] || !r.mine.finds(row, wanted) {
					return nil
				}
				if i < len(t.rules)-1 {
					seen[key] = true
				}
				for _, l := range t.links {
					held[l].addRow(l, row)
				}
				return each(planned, key, w.whole(txfile.Copy, row))
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}
