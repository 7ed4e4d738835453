package console

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"

	"github.com/satchel/satchel/hub"
	"github.com/satchel/satchel/internal/monitor"
	"github.com/satchel/satchel/rejects"
)

// nodeRow is a node with the conditions that it is a subject of.
type nodeRow struct {
	hub.Node
	Overdue, LowKeys, Fork bool
	// OldSchema is set if it has said which version it has, and that is not the hub's.
	OldSchema bool
}

// Stalled reports whether work from the node or for it stands still.
func (n *nodeRow) Stalled() bool { return n.State != "revoked" && len(n.Stalls) > 0 }

// rank puts first the nodes that most need a look.
func (n *nodeRow) rank() int {
	return slices.Index([]bool{n.Overdue, n.State != "revoked" && (n.Stalled() || n.LowKeys || n.Fork || n.Open > 0), n.State != "revoked", true}, true)
}

func nodeRows(r *monitor.Report) []*nodeRow {
	rows, byName := make([]*nodeRow, len(r.Nodes)), map[string]*nodeRow{}
	for i, n := range r.Nodes {
		rows[i] = &nodeRow{Node: n, OldSchema: n.Schema != 0 && n.Schema != r.Schema}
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
			return monitor.SilentSince(a.Node).Compare(monitor.SilentSince(b.Node))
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
	Rows       paged[*nodeRow]
}

func (v *visit) fleet() error {
	const fewNodes, fewCauses = 5, 3
	report, err := monitor.Check(v.r.Context(), v.hub, v.overdue)
	if err != nil {
		return err
	}
	page := fleetPage{Report: report}
	page.Glance = v.query("q")+v.query("show")+v.query("page") == ""
	if page.Glance && len(report.Subjects(monitor.Rejects)) > 0 {
		unclosed, err := v.hub.Rejects(v.r.Context(), rejects.Filter{})
		if err != nil {
			return err
		}
		all := rejects.Summarize(unclosed)
		page.Causes, page.MoreCauses = all[:min(len(all), fewCauses)], max(len(all)-fewCauses, 0)
	}
	rows, matches, view := nodeRows(report), v.search(), v.query("show")
	page.Overdue = slices.Clone(rows[:min(len(report.Subjects(monitor.Overdue)), fewNodes)])
	rows = slices.DeleteFunc(rows, func(n *nodeRow) bool {
		texts := []string{n.Name}
		for name, values := range n.Params {
			for _, value := range values {
				texts = append(texts, name+"="+value)
			}
		}
		return !n.is(view) || !matches(texts...)
	})
	page.Rows = pageOf(v, "page", perPage, rows)
	return v.render(http.StatusOK, "fleet", "Fleet", page)
}

type nodePage struct {
	*nodeRow
	Report *monitor.Report
	// Conditions are those that the node is a subject of.
	Conditions []monitor.Condition
	Rejects    paged[rejects.Reject]
}

func (v *visit) node() error {
	name := v.r.PathValue("name")
	unclosed, err := v.hub.Rejects(v.r.Context(), rejects.Filter{Node: name})
	if err != nil {
		return err
	}
	report, err := monitor.Check(v.r.Context(), v.hub, v.overdue)
	if err != nil {
		return err
	}
	rows := nodeRows(report)
	at := slices.IndexFunc(rows, func(n *nodeRow) bool { return n.Name == name })
	if at < 0 {
		return hub.ErrNotFound
	}
	page := nodePage{nodeRow: rows[at], Report: report, Rejects: pageOf(v, "page", perPage, unclosed)}
	for _, c := range report.Conditions {
		if c.Kind != monitor.Rejects && c.Kind != monitor.Stalled && page.is(string(c.Kind)) {
			page.Conditions = append(page.Conditions, c)
		}
	}
	return v.render(http.StatusOK, "node", name, page)
}

func (v *visit) orderNode() (err error) {
	ctx, name := v.r.Context(), v.r.PathValue("name")
	var notice string
	switch order := v.posted("do"); order {
	case "pause":
		notice, err = "%s is paused. Its work waits, and nothing is lost.", v.hub.Pause(ctx, name)
	case "resume":
		notice, err = "%s is resumed.", v.hub.Resume(ctx, name)
	case "refresh":
		notice, err = "The next cycle sends %s all its rows anew.", v.hub.Refresh(ctx, name)
	case "verify", "repair":
		notice = "%s compares its rows with the hub's over its next syncs."
		_, err = v.hub.Verify(ctx, order == "repair", name)
	default:
		return badForm("A node can be paused, resumed, refreshed, verified or repaired.")
	}
	if err != nil {
		return err
	}
	return v.redirect(v.r.URL.EscapedPath(), fmt.Sprintf(notice, name))
}
