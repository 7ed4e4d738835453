package console

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/headoffice/office"
)

// nodeAction is something that an operator can do to one node or to many.
type nodeAction struct {
	// Verb and Effect are what a preview says.
	Verb, Effect string
	// notice is shown afterwards, with %s for the nodes.
	notice string
	// command names the action in the audit log.
	command string
	// needsAdmin is set if the action takes an admin, and a preview even for one node.
	needsAdmin bool
	// onlyInState, if set, is the only state in which the action does anything to a node.
	onlyInState string
	// run is nil for the action that sets parameters, which needs more than the nodes' names.
	run func(fleet *office.Nodes, ctx context.Context, nodes ...string) error
}

// nodeActions has the actions by the value of the form's field "do".
var nodeActions = map[string]nodeAction{
	"pause": {
		Verb:    "Pause",
		Effect:  "Their exchange stops. They can go on working, and nothing is lost.",
		notice:  "Paused %s. The work waits, and nothing is lost.",
		command: "node pause",
		run:     (*office.Nodes).Pause,
	},
	"resume": {
		Verb:        "Resume",
		Effect:      "Their exchange starts again, and the next cycle applies the work that has waited.",
		notice:      "Resumed %s. The next cycle catches up.",
		command:     "node resume",
		onlyInState: "paused",
		run:         (*office.Nodes).Resume,
	},
	"refresh": {
		Verb:    "Refresh",
		Effect:  "They get all their rows anew. Their pending work is kept.",
		notice:  "The next cycle sends all rows anew to %s.",
		command: "node refresh",
		run:     (*office.Nodes).Refresh,
	},
	"verify": {
		Verb:    "Verify",
		Effect:  "They compare their rows with the hub's, over their next syncs.",
		notice:  "Asked %s to compare rows with the hub. A repair that is under way goes on.",
		command: "hub verify",
		run:     startVerify,
	},
	"repair": {
		Verb:    "Repair",
		Effect:  "They get the hub's rows. What each had instead becomes one reject.",
		notice:  "Asked %s to take the hub's rows, over the next syncs.",
		command: "hub verify --repair",
		run:     startRepair,
	},
	"set": {
		Verb:       "Set parameters of",
		Effect:     "The next cycle moves the rows. Parameters that you do not name stay.",
		notice:     "Set the parameters of %s. The next cycle moves the rows.",
		command:    "node set",
		needsAdmin: true,
	},
	"revoke": {
		Verb: "Revoke",
		Effect: "Their keys end for good. Work that they have delivered, " +
			"and that no cycle has applied, becomes rejects.",
		notice:     "Revoked %s, for good.",
		command:    "node revoke",
		needsAdmin: true,
		run:        (*office.Nodes).Revoke,
	},
}

func startVerify(fleet *office.Nodes, ctx context.Context, nodes ...string) error {
	_, err := fleet.Verify(ctx, false, nodes...)
	return err
}

func startRepair(fleet *office.Nodes, ctx context.Context, nodes ...string) error {
	_, err := fleet.Verify(ctx, true, nodes...)
	return err
}

// actOnNode runs an action from the node's own page, with no preview.
func (req *request) actOnNode() error {
	action, known := nodeActions[req.posted("do")]
	if !known || action.needsAdmin {
		return badForm("A node can be paused, resumed, refreshed, verified or repaired.")
	}
	return req.runNodeAction(action, []string{req.r.PathValue("name")}, nil, req.r.URL.EscapedPath())
}

// runNodeAction runs an action on at least one node, and goes on to the next page.
// params are the parameters to set, for the action that sets them.
func (req *request) runNodeAction(action nodeAction, nodes []string, params office.Params, next string) error {
	detail := strings.Join(slices.Concat(spellParams(params), nodes), " ")
	err := req.audited(action.command, detail, func() error {
		if action.run == nil {
			return req.hub.Nodes.SetParamsOf(req.ctx, params, nodes...)
		}
		return action.run(req.hub.Nodes, req.ctx, nodes...)
	})
	if err != nil {
		return err
	}
	return req.redirect(next, fmt.Sprintf(action.notice, nameNodes(nodes)))
}

// nameNodes names one node, and counts several.
func nameNodes(nodes []string) string {
	if len(nodes) == 1 {
		return nodes[0]
	}
	return spellCount(int64(len(nodes)), "node")
}
