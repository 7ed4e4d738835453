package console

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/ops/monitor"
	"github.com/satchel/satchel/rejects"
)

func init() { route("GET /{$}", (*visit).fleet) }

// nodeRow is a node with the conditions that it is a subject of.
type nodeRow struct {
	office.NodeStatus
	Overdue, LowKeys, Fork bool
	// OldSchema is set if it has said which version it has, and that is not the hub's.
	OldSchema bool
}

// Stalled reports whether work from the node or for it stands still.
func (n *nodeRow) Stalled() bool { return n.State != "revoked" && len(n.Stalls) > 0 }

// Live reports whether the node has a key, or a ticket for one.
func (n *nodeRow) Live() bool { return n.State != "revoked" && n.State != "waiting" }

// Repairing reports whether a repair of the node is under way.
func (n *nodeRow) Repairing() bool {
	return n.Verify != nil && n.Verify.Repair && n.Verify.Finished.IsZero()
}

// rank puts first the nodes that most need a look.
func (n *nodeRow) rank() int {
	switch {
	case n.Overdue:
		return 0
	case n.State == "revoked":
		return 3
	case n.Stalled() || n.LowKeys || n.Fork || n.Open > 0:
		return 1
	}
	return 2
}

func nodeRows(r *monitor.Report) []*nodeRow {
	rows, byName := make([]*nodeRow, len(r.Status.Nodes)), map[string]*nodeRow{}
	for i, n := range r.Status.Nodes {
		rows[i] = &nodeRow{NodeStatus: n, OldSchema: n.Schema != 0 && n.Schema != r.Status.Schema}
		byName[n.Name] = rows[i]
	}
	for _, name := range r.Subjects(monitor.Overdue) {
		byName[name].Overdue = true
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

// is reports whether the node belongs in a view of the fleet: a condition or a state.
func (n *nodeRow) is(view string) bool {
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

type fleetPage struct {
	*monitor.Report
	// Glance is set unless the operator is searching or paging. It shows Overdue and Causes.
	Glance bool
	// Overdue and Causes are the first few, and MoreCauses counts the rest.
	Overdue    []*nodeRow
	Causes     []rejects.Group
	MoreCauses int
	// Behind counts the nodes with an older Satchel than the hub's.
	Behind int
	Rows   paged[*nodeRow]
	// Ticked has the nodes that are ticked on this page, and TickedElsewhere those on others.
	Ticked          map[string]bool
	TickedElsewhere []string
}

func (v *visit) fleet() error {
	const fewNodes = 5
	page := fleetPage{Glance: v.query("q")+v.query("show")+v.query("page") == ""}
	reading, ctx := errgroup.WithContext(v.r.Context())
	reading.Go(func() (err error) {
		page.Report, err = monitor.Check(ctx, v.hub, v.overdue)
		return err
	})
	if page.Glance {
		reading.Go(func() error { return page.readCauses(ctx, v.hub) })
	}
	if err := reading.Wait(); err != nil {
		return err
	}
	rows := nodeRows(page.Report)
	page.Overdue = slices.Clone(rows[:min(len(page.Subjects(monitor.Overdue)), fewNodes)])
	for _, n := range rows {
		if n.Behind {
			page.Behind++
		}
	}
	page.Rows = pageOf(v, "page", perPage, v.matchingNodes(rows))
	page.keepTicks(v.r.URL.Query()["node"])
	return v.render(http.StatusOK, "fleet", "Fleet", page)
}

func (p *fleetPage) readCauses(ctx context.Context, h *office.Hub) error {
	const few = 3
	all, err := h.Rejects.Summary(ctx, rejects.Filter{})
	p.Causes, p.MoreCauses = all[:min(len(all), few)], max(len(all)-few, 0)
	return err
}

// keepTicks carries the ticks of other pages of the table through this one.
func (p *fleetPage) keepTicks(names []string) {
	p.Ticked = map[string]bool{}
	for _, name := range names {
		if slices.ContainsFunc(p.Rows.Items, func(n *nodeRow) bool { return n.Name == name }) {
			p.Ticked[name] = true
		} else {
			p.TickedElsewhere = append(p.TickedElsewhere, name)
		}
	}
}

// matchingNodes removes those that the query's view and search leave out.
func (v *visit) matchingNodes(rows []*nodeRow) []*nodeRow {
	view, search := v.query("show"), parseNodeSearch(v.query("q"))
	return slices.DeleteFunc(rows, func(n *nodeRow) bool { return !n.is(view) || !search.matches(&n.NodeStatus) })
}

// allNodes returns the whole fleet, in the order of its table.
func (v *visit) allNodes() ([]*nodeRow, *monitor.Report, error) {
	report, err := monitor.Check(v.r.Context(), v.hub, v.overdue)
	if err != nil {
		return nil, nil, err
	}
	return nodeRows(report), report, nil
}
