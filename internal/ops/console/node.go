package console

import (
	"net/http"
	"slices"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/ops/monitor"
	"github.com/satchel/satchel/rejects"
)

type nodePage struct {
	*nodeRow
	Report *monitor.Report
	// Conditions are those that the node is a subject of, except its rejects and stalls, which are shown apart.
	Conditions []monitor.Condition
	// Rejects are the node's open and held ones.
	Rejects paged[rejects.Reject]
}

func (req *request) showNode() error {
	name := req.r.PathValue("name")
	unclosed, err := req.hub.Rejects.List(req.ctx, rejects.Filter{Node: name})
	if err != nil {
		return err
	}
	rows, report, err := req.allNodes()
	if err != nil {
		return err
	}
	at := slices.IndexFunc(rows, func(n *nodeRow) bool { return n.Name == name })
	if at < 0 {
		return office.ErrNotFound
	}
	page := nodePage{nodeRow: rows[at], Report: report, Rejects: pageOf(req, "page", perPage, unclosed)}
	for _, c := range report.Conditions {
		if c.Kind != monitor.Rejects && c.Kind != monitor.Stalled && page.inView(string(c.Kind)) {
			page.Conditions = append(page.Conditions, c)
		}
	}
	return req.render(http.StatusOK, "node", name, page)
}
