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

func init() {
	routeFor(office.RoleOperator, "GET /selection", (*visit).previewSelection)
	route("POST /selection", (*visit).confirmSelection)
}

// selectionPage previews an action on some nodes. Confirming it acts on just those, as they were shown.
type selectionPage struct {
	nodeAction
	Do string
	// Nodes are those that it would act on, and Left those selected that it would do nothing to.
	Nodes []selectedNode
	Left  []string
	// Typed has the parameters to set, as they were typed. Previewed stands for those that the page shows.
	Typed, Previewed string
	params           office.Params
	Warnings         []error
	// Changed is set if the nodes are not as the last preview showed them.
	Changed bool
	Error   string
}

type selectedNode struct {
	*nodeRow
	// After has its parameters once they are set.
	After   office.Params
	Changed bool
}

// mark stands for what a preview says of a node: which database has the name, its state and its parameters.
func (n *nodeRow) mark() string {
	return digest(fmt.Appendf(nil, "%d %s %q", n.Added.UnixNano(), n.State, n.Params))[:8]
}

// Seen lists the nodes with their marks, for the confirmation.
func (p *selectionPage) Seen() string {
	seen := make([]string, len(p.Nodes))
	for i, n := range p.Nodes {
		seen[i] = n.Name + ":" + n.mark()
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
func (p *selectionPage) Title() string { return p.Verb + " " + nameNodes(p.Names()) }

// add takes a selected node. changed is set if it is not as it was previewed.
func (p *selectionPage) add(n *nodeRow, changed bool) {
	p.Changed = p.Changed || changed
	if !n.Live() || p.state != "" && n.State != p.state {
		p.Left = append(p.Left, n.Name)
		return
	}
	after := maps.Clone(n.Params)
	maps.Copy(after, p.params)
	p.Nodes = append(p.Nodes, selectedNode{n, after, changed})
}

func (v *visit) newSelection(do string) (*selectionPage, error) {
	action, known := nodeActions[do]
	if !known {
		return nil, badForm("Choose what to do with the nodes.")
	}
	page := &selectionPage{nodeAction: action, Do: do}
	if action.Grave {
		return page, v.need(office.RoleAdmin)
	}
	return page, nil
}

// previewSelection shows the ticked nodes, or all that the query matches.
func (v *visit) previewSelection() error {
	page, err := v.newSelection(v.query("do"))
	if err != nil {
		return err
	}
	rows, _, err := v.allNodes()
	if err != nil {
		return err
	}
	if v.query("of") == "all" {
		rows = v.matchingNodes(rows)
	} else {
		ticked := v.r.URL.Query()["node"]
		rows = slices.DeleteFunc(rows, func(n *nodeRow) bool { return !slices.Contains(ticked, n.Name) })
	}
	for _, n := range rows {
		page.add(n, false)
	}
	return v.render(http.StatusOK, "selection", page.Title(), page)
}

// confirmSelection does what was previewed. If a node or the parameters have changed since, it previews again.
func (v *visit) confirmSelection() error {
	page, err := v.newSelection(v.posted("do"))
	if err != nil {
		return err
	}
	var mistake error
	if page.Do == "set" {
		mistake = page.readParams(v.hub, v.posted("params"))
	}
	rows, _, err := v.allNodes()
	if err != nil {
		return err
	}
	marks := map[string]string{}
	for seen := range strings.FieldsSeq(v.posted("seen")) {
		name, mark, _ := strings.Cut(seen, ":")
		marks[name] = mark
	}
	for _, n := range rows {
		if mark, selected := marks[n.Name]; selected {
			page.add(n, mark != n.mark())
		}
	}
	if mistake == nil && len(page.Nodes) > 0 && !page.Changed && page.Previewed == v.posted("previewed") {
		return v.act(page.nodeAction, page.Names(), page.params, "/")
	}
	slices.SortStableFunc(page.Nodes, func(a, b selectedNode) int { return cmp.Compare(a.order(), b.order()) })
	var status int
	status, page.Error = refused(mistake)
	return v.render(status, "selection", page.Title(), page)
}

// order puts first the nodes that have changed.
func (n selectedNode) order() int {
	if n.Changed {
		return 0
	}
	return 1
}

func (p *selectionPage) readParams(h *office.Hub, typed string) (err error) {
	p.Typed = typed
	p.params, err = roster.ParseLines(typed)
	if err != nil {
		return err
	}
	if len(p.params) == 0 {
		return badForm("Give at least one parameter, as name=value.")
	}
	p.Previewed, p.Warnings = digest([]byte(typed)), h.Nodes.ParamWarnings([]office.NewNode{{Params: p.params}}, false)
	return nil
}

// spellParams writes each value of some parameters as NAME=VALUE, and one that has none as NAME=.
func spellParams(params office.Params) (words []string) {
	for _, name := range slices.Sorted(maps.Keys(params)) {
		if len(params[name]) == 0 {
			words = append(words, name+"=")
		}
		for _, value := range params[name] {
			words = append(words, name+"="+value)
		}
	}
	return words
}
