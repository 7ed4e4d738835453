package node

import (
	"slices"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// referredFirst orders rows, given the parents of each, so that each follows those that
// it refers to. Rows that refer to one another in a circle share a group, and the rest
// have one each.
func referredFirst(parents [][]int) (groups [][]int) {
	// This is Tarjan's search for strongly connected components.
	const unseen, grouped = 0, -1
	depth := make([]int, len(parents))
	var open []int
	var visit func(row int) (reaches int)
	visit = func(row int) int {
		open = append(open, row)
		depth[row] = len(open)
		reaches := depth[row]
		for _, parent := range parents[row] {
			if depth[parent] == unseen {
				reaches = min(reaches, visit(parent))
			} else if depth[parent] != grouped {
				reaches = min(reaches, depth[parent])
			}
		}
		if reaches == depth[row] {
			var group []int
			for _, member := range slices.Backward(open[reaches-1:]) {
				group, depth[member] = append(group, member), grouped
			}
			groups, open = append(groups, group), open[:reaches-1]
		}
		return reaches
	}
	for row := range parents {
		if depth[row] == unseen {
			visit(row)
		}
	}
	return groups
}

// parentsOf returns, for each of the inserts, those that it refers to.
func parentsOf(rows []txfile.Change, links []schema.Link) [][]int {
	parents := make([][]int, len(rows))
	for _, l := range links {
		each := func(t *schema.Table, columns []int, visit func(row int, key value.Key)) {
			for i, row := range rows {
				if row.Table != t.ID {
					continue
				}
				if values, ok := t.After(row, columns); ok && !slices.Contains(values, nil) {
					visit(i, l.Parent.Identify(l.Targets, values))
				}
			}
		}
		targets := map[value.Key]int{}
		each(l.Parent, l.Targets, func(row int, key value.Key) { targets[key] = row })
		each(l.Child, l.Columns, func(row int, key value.Key) {
			if parent, among := targets[key]; among {
				parents[row] = append(parents[row], parent)
			}
		})
	}
	return parents
}
