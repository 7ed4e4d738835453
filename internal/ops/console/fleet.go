package console

import (
	"context"
	"net/http"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/ops/monitor"
	"github.com/satchel/satchel/rejects"
)

type fleetPage struct {
	Report *monitor.Report
	// ShowSummary is set unless the operator is searching or paging. The page then shows Overdue and Causes.
	ShowSummary bool
	// Overdue has the first few overdue nodes, and Causes the first few causes of rejects.
	// MoreCauses counts the other causes.
	Overdue    []*nodeRow
	Causes     []rejects.Group
	MoreCauses int
	// OverdueBelow has the first few overdue nodes of branches. MoreOverdue is set if the page leaves any out.
	OverdueBelow []*belowRow
	MoreOverdue  bool
	// Behind counts the nodes with an older Satchel than the hub's.
	Behind int
	Rows   paged[*nodeRow]
	// Ticked has the nodes that are ticked on this page, and TickedElsewhere those on others.
	Ticked          map[string]bool
	TickedElsewhere []string
}

func (req *request) showFleet() error {
	const fewNodes = 5
	page := fleetPage{ShowSummary: req.query("q")+req.query("show")+req.query("page") == ""}
	reading, ctx := errgroup.WithContext(req.ctx)
	reading.Go(func() (err error) {
		page.Report, err = monitor.Check(ctx, req.hub, req.console.overdue)
		return err
	})
	if page.ShowSummary {
		reading.Go(func() error { return page.readCauses(ctx, req.hub) })
	}
	if err := reading.Wait(); err != nil {
		return err
	}
	rows := nodeRows(page.Report)
	for _, n := range rows {
		if n.Overdue && len(page.Overdue) < fewNodes {
			page.Overdue = append(page.Overdue, n)
		}
		page.OverdueBelow = append(page.OverdueBelow, n.overdueBelow()...)
		if n.Behind {
			page.Behind++
		}
	}
	page.OverdueBelow = page.OverdueBelow[:min(len(page.OverdueBelow), fewNodes-len(page.Overdue))]
	page.MoreOverdue = len(page.Report.Subjects(monitor.Overdue)) > fewNodes
	page.Rows = pageOf(req, "page", perPage, req.matchingNodes(rows))
	page.keepTicks(req.r.URL.Query()["node"])
	return req.render(http.StatusOK, "fleet", "Fleet", page)
}

func (p *fleetPage) readCauses(ctx context.Context, h *office.Hub) error {
	const few = 3
	all, err := h.Rejects.Summary(ctx, rejects.Filter{})
	if err != nil {
		return err
	}
	p.Causes = all[:min(len(all), few)]
	p.MoreCauses = len(all) - len(p.Causes)
	return nil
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
