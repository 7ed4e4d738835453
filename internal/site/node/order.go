package node

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// parentsFirst orders tables so that each follows the tables that it refers to, except within a circle.
func parentsFirst(tables []*schema.Table) (ordered []*schema.Table) {
	links := schema.Links(tables)
	visited := map[*schema.Table]bool{}
	var visit func(*schema.Table)
	visit = func(t *schema.Table) {
		if visited[t] {
			return
		}
		visited[t] = true
		for _, l := range links {
			if l.Child == t {
				visit(l.Parent)
			}
		}
		ordered = append(ordered, t)
	}
	for _, t := range tables {
		visit(t)
	}
	return slices.Clip(ordered)
}

// parentsOf returns, for each of some inserts, the indexes of the inserts that it refers to.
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

// referredFirst orders rows, given the parents of each, so that each follows the rows that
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
				group = append(group, member)
				depth[member] = grouped
			}
			groups = append(groups, group)
			open = open[:reaches-1]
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

// groupRows returns the groups of referredFirst, but joins groups that have only joinable rows if they
// depend on the same other groups. An operator then has few transactions to deal with.
func groupRows(parents [][]int, joinable func(row int) bool) (groups [][]int) {
	// Groups are numbered from 1. byNeeds has the joinable groups, by the groups that a row may need to join them.
	groupOf := make([]int, len(parents))
	byNeeds := map[string]int{}
	for _, circle := range referredFirst(parents) {
		number := len(groups) + 1
		if !slices.ContainsFunc(circle, func(row int) bool { return !joinable(row) }) {
			needs := fmt.Sprint(neededGroups(circle, parents, groupOf))
			number = cmp.Or(byNeeds[needs], number)
			byNeeds[needs] = number
			byNeeds[fmt.Sprint([]int{number})] = number // a row that needs only this group joins it too
		}
		if number > len(groups) {
			groups = append(groups, nil)
		}
		groups[number-1] = append(groups[number-1], circle...)
		for _, row := range circle {
			groupOf[row] = number
		}
	}
	return groups
}

// neededGroups returns, in order, the groups that have parents of some rows.
func neededGroups(rows []int, parents [][]int, groupOf []int) (needs []int) {
	for _, row := range rows {
		for _, parent := range parents[row] {
			if groupOf[parent] != 0 {
				needs = append(needs, groupOf[parent])
			}
		}
	}
	slices.Sort(needs)
	return slices.Compact(needs)
}
