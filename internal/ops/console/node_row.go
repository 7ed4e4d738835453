package console

import (
	"cmp"
	"slices"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/ops/monitor"
)

// nodeRow is a node with the conditions that it is a subject of.
type nodeRow struct {
	office.NodeStatus
	Overdue, LowKeys, Fork bool
	// OldSchema is set if the node has reported a version of the schema that is not the hub's.
	OldSchema bool
	// Tree has the nodes below it, if it is a branch.
	Tree []*belowRow
}

// Stalled reports whether work from the node or for it stands still.
func (n *nodeRow) Stalled() bool { return n.State != "revoked" && len(n.Stalls) > 0 }

// Live reports whether the node has a key, or a ticket for one.
func (n *nodeRow) Live() bool { return n.State != "revoked" && n.State != "waiting" }

// Repairing reports whether a repair of the node is under way.
func (n *nodeRow) Repairing() bool {
	return n.Verify != nil && n.Verify.Repair && n.Verify.Finished.IsZero()
}

// rank orders the fleet's table. It is lowest for the nodes that most need attention.
func (n *nodeRow) rank() int {
	switch {
	case n.Overdue:
		return 0
	case n.State == "revoked":
		return 3
	case n.Stalled() || n.LowKeys || n.Fork || n.Open > 0 || len(n.Troubled()) > 0:
		return 1
	}
	return 2
}

// nodeRows returns the nodes of a report by rank, and the overdue ones by the length of their silence.
func nodeRows(r *monitor.Report) []*nodeRow {
	rows := make([]*nodeRow, len(r.Status.Nodes))
	byName := map[string]*nodeRow{}
	for i, n := range r.Status.Nodes {
		rows[i] = &nodeRow{NodeStatus: n, OldSchema: n.Schema != 0 && n.Schema != r.Status.Schema}
		byName[n.Name] = rows[i]
	}
	overdue := map[string]bool{}
	for _, name := range r.Subjects(monitor.Overdue) {
		overdue[name] = true
	}
	for _, row := range rows {
		row.Overdue = overdue[row.Name]
		row.Tree = belowRows(row.NodeStatus, overdue)
	}
	for _, name := range r.Subjects(monitor.NodeKeys) {
		byName[name].LowKeys = true
	}
	for _, name := range r.Subjects(monitor.Fork) {
		byName[name].Fork = true
	}
	slices.SortStableFunc(rows, func(a, b *nodeRow) int {
		if a.Overdue && b.Overdue {
			return monitor.SilentSince(a.NodeStatus).Compare(monitor.SilentSince(b.NodeStatus))
		}
		return cmp.Compare(a.rank(), b.rank())
	})
	return rows
}

// inView reports whether the node belongs in a view of the fleet: a condition or a state.
func (n *nodeRow) inView(view string) bool {
	switch monitor.Kind(view) {
	case monitor.Overdue:
		return n.Overdue
	case monitor.NodeKeys:
		return n.LowKeys
	case monitor.Fork:
		return n.Fork
	case monitor.Rejects:
		return n.Open > 0
	case monitor.Stalled:
		return n.Stalled()
	case "behind":
		return n.Behind
	case "old-schema":
		return n.OldSchema
	case "expired":
		return n.TicketExpired
	}
	return view == "" || view == n.State
}

// allNodes returns the whole fleet, in the order of its table.
func (req *request) allNodes() ([]*nodeRow, *monitor.Report, error) {
	report, err := monitor.Check(req.ctx, req.hub, req.console.overdue)
	if err != nil {
		return nil, nil, err
	}
	return nodeRows(report), report, nil
}

// matchingNodes removes the rows that the query's view and search leave out.
func (req *request) matchingNodes(rows []*nodeRow) []*nodeRow {
	view := req.query("show")
	search := parseNodeSearch(req.query("q"))
	return slices.DeleteFunc(rows, func(n *nodeRow) bool {
		return !n.treeInView(view) || !search.matches(&n.NodeStatus)
	})
}
