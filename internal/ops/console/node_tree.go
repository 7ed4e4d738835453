package console

import (
	"slices"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/ops/monitor"
)

// belowRow is a node below a branch.
type belowRow struct {
	office.NodeBelow
	// Root names the hub's own node that it is below.
	Root    string
	Overdue bool
}

// belowRows returns the nodes below a node. overdue has the paths of all that are overdue.
func belowRows(n office.NodeStatus, overdue map[string]bool) (rows []*belowRow) {
	for _, below := range n.Below() {
		rows = append(rows, &belowRow{NodeBelow: below, Root: n.Name, Overdue: overdue[below.Name]})
	}
	return rows
}

// belowWhere returns the nodes below a node that match.
func (n *nodeRow) belowWhere(matches func(*belowRow) bool) []*belowRow {
	return slices.DeleteFunc(slices.Clone(n.Tree), func(below *belowRow) bool { return !matches(below) })
}

// Troubled returns the nodes below a node that need attention.
func (n *nodeRow) Troubled() []*belowRow {
	return n.belowWhere(func(b *belowRow) bool { return b.Overdue || b.Open > 0 || b.Stall != "" || b.LowKeys })
}

func (n *nodeRow) overdueBelow() []*belowRow {
	return n.belowWhere(func(b *belowRow) bool { return b.Overdue })
}

// treeInView reports whether the node, or one below it, belongs in a view of the fleet.
func (n *nodeRow) treeInView(view string) bool {
	kind := monitor.Kind(view)
	return n.inView(view) || slices.ContainsFunc(n.Tree, func(b *belowRow) bool {
		return kind == monitor.Overdue && b.Overdue || kind == monitor.Stalled && b.Stall != "" ||
			kind == monitor.BranchRejects && b.Open > 0
	})
}
