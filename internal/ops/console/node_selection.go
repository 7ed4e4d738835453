package console

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/ops/roster"
)

// selectionPage previews an action on some nodes. Confirming it acts on just those, as they were shown.
type selectionPage struct {
	Action nodeAction
	// Do is the action's key in nodeActions.
	Do string
	// Nodes are the selected nodes that the action applies to. LeftOut names the other selected ones.
	Nodes   []selectedNode
	LeftOut []string
	// Typed has the parameters to set as they were typed, and params has them parsed.
	Typed  string
	params office.Params
	// Previewed is a digest of Typed, by which a confirmation shows that those parameters were previewed.
	Previewed string
	Warnings  []error
	// Changed is set if the nodes are not as the last preview showed them.
	Changed bool
	Error   string
}

type selectedNode struct {
	*nodeRow
	// After has the node's parameters as the action would leave them.
	After office.Params
	// Changed is set if the node is not as the last preview showed it.
	Changed bool
}

// fingerprint is a digest of what a preview says of a node: when it was added, its state and its parameters.
func (n *nodeRow) fingerprint() string {
	return digest(fmt.Appendf(nil, "%d %s %q", n.Added.UnixNano(), n.State, n.Params))[:8]
}

// Fingerprints lists the nodes as NAME:FINGERPRINT, for the confirmation to post.
func (p *selectionPage) Fingerprints() string {
	seen := make([]string, len(p.Nodes))
	for i, n := range p.Nodes {
		seen[i] = n.Name + ":" + n.fingerprint()
	}
	return strings.Join(seen, " ")
}

// Names lists the nodes.
func (p *selectionPage) Names() []string {
	names := make([]string, len(p.Nodes))
	for i, n := range p.Nodes {
		names[i] = n.Name
	}
	return names
}

// Shown returns the nodes that the page has room for.
func (p *selectionPage) Shown() []selectedNode { return p.Nodes[:min(len(p.Nodes), 2*perPage)] }

// Title says what confirming does.
func (p *selectionPage) Title() string { return p.Action.Verb + " " + nameNodes(p.Names()) }

// add takes a selected node. changed is set if it is not as it was previewed.
func (p *selectionPage) add(n *nodeRow, changed bool) {
	p.Changed = p.Changed || changed
	if !n.Live() || p.Action.onlyInState != "" && n.State != p.Action.onlyInState {
		p.LeftOut = append(p.LeftOut, n.Name)
		return
	}
	after := maps.Clone(n.Params)
	maps.Copy(after, p.params)
	p.Nodes = append(p.Nodes, selectedNode{nodeRow: n, After: after, Changed: changed})
}

// newSelection returns a page with no nodes yet, if the session may run the action.
func (req *request) newSelection(do string) (*selectionPage, error) {
	action, known := nodeActions[do]
	if !known {
		return nil, badForm("Choose what to do with the nodes.")
	}
	if action.needsAdmin {
		if err := req.requireRole(office.RoleAdmin); err != nil {
			return nil, err
		}
	}
	return &selectionPage{Action: action, Do: do}, nil
}

// previewSelection shows the ticked nodes, or all that the query matches.
func (req *request) previewSelection() error {
	page, err := req.newSelection(req.query("do"))
	if err != nil {
		return err
	}
	rows, _, err := req.allNodes()
	if err != nil {
		return err
	}
	if req.query("of") == "all" {
		rows = req.matchingNodes(rows)
	} else {
		ticked := req.r.URL.Query()["node"]
		rows = slices.DeleteFunc(rows, func(n *nodeRow) bool { return !slices.Contains(ticked, n.Name) })
	}
	for _, n := range rows {
		page.add(n, false)
	}
	return req.render(http.StatusOK, "selection", page.Title(), page)
}

// confirmSelection does what was previewed. If a node or the parameters have changed since, it previews again.
func (req *request) confirmSelection() error {
	page, err := req.newSelection(req.posted("do"))
	if err != nil {
		return err
	}
	var paramsErr error
	if page.Do == "set" {
		paramsErr = page.readParams(req.hub, req.posted("params"))
	}
	rows, _, err := req.allNodes()
	if err != nil {
		return err
	}
	previewed := map[string]string{} // the fingerprint of each node, by name
	for seen := range strings.FieldsSeq(req.posted("seen")) {
		name, fingerprint, _ := strings.Cut(seen, ":")
		previewed[name] = fingerprint
	}
	for _, n := range rows {
		if fingerprint, selected := previewed[n.Name]; selected {
			page.add(n, fingerprint != n.fingerprint())
		}
	}
	asPreviewed := !page.Changed && page.Previewed == req.posted("previewed")
	if paramsErr == nil && len(page.Nodes) > 0 && asPreviewed {
		return req.runNodeAction(page.Action, page.Names(), page.params, "/")
	}
	slices.SortStableFunc(page.Nodes, func(a, b selectedNode) int { return cmp.Compare(a.rank(), b.rank()) })
	var status int
	status, page.Error = formFailure(paramsErr)
	return req.render(status, "selection", page.Title(), page)
}

// rank puts first the nodes that have changed.
func (n selectedNode) rank() int {
	if n.Changed {
		return 0
	}
	return 1
}

// readParams parses the parameters to set.
func (p *selectionPage) readParams(h *office.Hub, typed string) (err error) {
	p.Typed = typed
	p.params, err = roster.ParseLines(typed)
	if err != nil {
		return err
	}
	if len(p.params) == 0 {
		return badForm("Give at least one parameter, as name=value.")
	}
	p.Previewed = digest([]byte(typed))
	p.Warnings = h.Nodes.ParamWarnings([]office.NewNode{{Params: p.params}}, false)
	return nil
}
