package console

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/ops/monitor"
	"github.com/satchel/satchel/rejects"
)

func init() {
	route("GET /nodes/{name}", (*visit).node)
	route("POST /nodes/{name}", (*visit).orderNode)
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
	unclosed, err := v.hub.Rejects.List(v.r.Context(), rejects.Filter{Node: name})
	if err != nil {
		return err
	}
	rows, report, err := v.allNodes()
	if err != nil {
		return err
	}
	at := slices.IndexFunc(rows, func(n *nodeRow) bool { return n.Name == name })
	if at < 0 {
		return office.ErrNotFound
	}
	page := nodePage{nodeRow: rows[at], Report: report, Rejects: pageOf(v, "page", perPage, unclosed)}
	for _, c := range report.Conditions {
		if c.Kind != monitor.Rejects && c.Kind != monitor.Stalled && page.is(string(c.Kind)) {
			page.Conditions = append(page.Conditions, c)
		}
	}
	return v.render(http.StatusOK, "node", name, page)
}

// nodeAction is something that an operator can do to one node or to many.
type nodeAction struct {
	// Verb and Effect are what a preview says. notice is said afterwards, with %s for the nodes.
	Verb, Effect, notice string
	// command names it in the audit log.
	command string
	// Grave is set if it takes an admin and a preview, even for one node.
	Grave bool
	// state, if set, is the only one in which it does anything to a node.
	state string
	run   func(fleet *office.Nodes, ctx context.Context, nodes ...string) error
}

var nodeActions = map[string]nodeAction{
	"pause": {
		Verb: "Pause", Effect: "Their exchange stops. They can go on working, and nothing is lost.",
		notice: "Paused %s. The work waits, and nothing is lost.", command: "node pause", run: (*office.Nodes).Pause,
	},
	"resume": {
		Verb: "Resume", Effect: "Their exchange starts again, and the next cycle applies the work that has waited.",
		notice: "Resumed %s. The next cycle catches up.", command: "node resume", state: "paused", run: (*office.Nodes).Resume,
	},
	"refresh": {
		Verb: "Refresh", Effect: "They get all their rows anew. Their pending work is kept.",
		notice: "The next cycle sends all rows anew to %s.", command: "node refresh", run: (*office.Nodes).Refresh,
	},
	"verify": {
		Verb: "Verify", Effect: "They compare their rows with the hub's, over their next syncs.",
		notice:  "Asked %s to compare rows with the hub. A repair that is under way goes on.",
		command: "hub verify", run: verifier(false),
	},
	"repair": {
		Verb: "Repair", Effect: "They get the hub's rows. What each had instead becomes one reject.",
		notice: "Asked %s to take the hub's rows, over the next syncs.", command: "hub verify --repair", run: verifier(true),
	},
	"set": {
		Verb: "Set parameters of", Effect: "The next cycle moves the rows. Parameters that you do not name stay.",
		notice: "Set the parameters of %s. The next cycle moves the rows.", command: "node set", Grave: true,
	},
	"revoke": {
		Verb:   "Revoke",
		Effect: "Their keys end for good. Work that they have delivered, and that no cycle has applied, becomes rejects.",
		notice: "Revoked %s, for good.", command: "node revoke", Grave: true, run: (*office.Nodes).Revoke,
	},
}

func verifier(repair bool) func(*office.Nodes, context.Context, ...string) error {
	return func(fleet *office.Nodes, ctx context.Context, nodes ...string) error {
		_, err := fleet.Verify(ctx, repair, nodes...)
		return err
	}
}

func (v *visit) orderNode() error {
	action, known := nodeActions[v.posted("do")]
	if !known || action.Grave {
		return badForm("A node can be paused, resumed, refreshed, verified or repaired.")
	}
	return v.act(action, []string{v.r.PathValue("name")}, nil, v.r.URL.EscapedPath())
}

// act does an action to at least one node, and goes on to a page. params are those to set, if it sets any.
func (v *visit) act(action nodeAction, nodes []string, params office.Params, next string) error {
	detail := strings.Join(slices.Concat(spellParams(params), nodes), " ")
	err := v.auditedPlainly(action.command, detail, func() error {
		if action.run == nil {
			return v.hub.Nodes.SetParamsOf(v.r.Context(), params, nodes...)
		}
		return action.run(v.hub.Nodes, v.r.Context(), nodes...)
	})
	if err != nil {
		return err
	}
	return v.redirect(next, fmt.Sprintf(action.notice, nameNodes(nodes)))
}

// nameNodes names one node, and counts several.
func nameNodes(nodes []string) string {
	if len(nodes) == 1 {
		return nodes[0]
	}
	return count(int64(len(nodes)), "node")
}
