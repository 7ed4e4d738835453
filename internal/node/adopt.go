package node

import (
	"slices"

	"github.com/satchel/satchel/internal/protocol"
	"github.com/satchel/satchel/internal/schema"
	"github.com/satchel/satchel/internal/sqlite/nodedb"
	"github.com/satchel/satchel/internal/value"
	"github.com/satchel/satchel/txfile"
)

// findLacking notes the sent columns that the tables to be adopted do not have.
func (p *postComms) findLacking(to *schema.Node) error {
	if !p.state.Adopt || p.schema.Version != 0 {
		return nil
	}
	p.lacking = map[txfile.TableID][]txfile.ColumnID{}
	for _, t := range to.Tables {
		found, err := p.conn.DescribeTable(t.Name)
		if err != nil {
			return err
		}
		for _, c := range t.Columns {
			if found != nil && found.Column(c.Name) < 0 {
				p.lacking[t.ID] = append(p.lacking[t.ID], c.ID)
			}
		}
	}
	return nil
}

// asFound returns a whole row without the columns that adoption has just added.
func (p *postComms) asFound(t *table, row txfile.Change) txfile.Change {
	if p.lacking[t.ID] == nil {
		return row
	}
	found := txfile.Change{Op: row.Op, Table: row.Table, Key: row.Key}
	for i, id := range row.Columns {
		if !slices.Contains(p.lacking[t.ID], id) {
			found.Columns, found.New = append(found.Columns, id), append(found.New, row.New[i])
		}
	}
	return found
}

// adopt makes a pending transaction of each row that the hub lacks, and a reject
// of each that differs, so that each stands or falls alone. The rows come table
// by table, parents first. Where tables refer in a circle, they are held in
// memory and ordered one by one.
func (c *comparison) adopt() error {
	c.applied.Urgent = c.applied.Urgent || c.differences.Len() > 0
	links, order := schema.Links(c.schema.Tables), parentsFirst(c.schema.Tables)
	circular := slices.ContainsFunc(links, func(l schema.Link) bool { return slices.Index(order, l.Parent) >= slices.Index(order, l.Child) })
	var rows []txfile.Change
	err := c.eachDifference(func(change txfile.Change) error {
		switch {
		case change.Op != txfile.Insert:
			return c.Node.report(protocol.Report{Differences: true}, change)
		case circular:
			rows = append(rows, change)
			return nil
		}
		return c.offer([]txfile.Change{change})
	})
	for _, group := range referredFirst(rows, links) {
		if err == nil {
			err = c.offer(group)
		}
	}
	return err
}

// offer logs inserts as one pending transaction, for redo to put in the tables.
func (c *comparison) offer(rows []txfile.Change) error {
	err := c.db.Append(c.schema, c.state.Cycle.Number, func(add func(txfile.Change) error) (err error) {
		for i := 0; err == nil && i < len(rows); i++ {
			err = add(rows[i])
		}
		return err
	})
	if err != nil {
		return err
	}
	last, err := c.db.Last()
	if err != nil {
		return err
	}
	return c.db.SetState(last, nodedb.Redone)
}

// referredFirst orders inserts so that each follows those that it refers to. Rows
// that refer to one another in a circle share a group, and the rest have one each.
func referredFirst(rows []txfile.Change, links []schema.Link) (groups [][]txfile.Change) {
	parents := parentsOf(rows, links)
	// This is Tarjan's search for strongly connected components.
	const unseen, grouped = 0, -1
	depth := make([]int, len(rows))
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
			var group []txfile.Change
			for _, member := range slices.Backward(open[reaches-1:]) {
				group, depth[member] = append(group, rows[member]), grouped
			}
			groups, open = append(groups, group), open[:reaches-1]
		}
		return reaches
	}
	for row := range rows {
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
