package office

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/headoffice/distribute"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/rules"
)

// Params are a node's parameters. A name may have several values.
type Params = map[string][]string

func checkParams(params Params) error {
	for name, values := range params {
		if name == "" || name == "name" {
			return fmt.Errorf("a parameter cannot be called %q; `name` is always the node's own", name)
		}
		isBad := func(text string) bool { return !isStorableText(text) }
		if isBad(name) || slices.ContainsFunc(values, isBad) {
			return fmt.Errorf("the parameter %q must be UTF-8 text", name)
		}
	}
	return nil
}

// SetParams replaces the values of the given parameters of a node, and removes a parameter that is given
// no values. Waiting files that hold what the node loses are withdrawn at once, and the next cycle moves the rows.
func (ns *Nodes) SetParams(ctx context.Context, node string, params Params) error {
	return ns.SetParamsOf(ctx, params, node)
}

// SetParamsOf is SetParams for several nodes, all of them or none.
func (ns *Nodes) SetParamsOf(ctx context.Context, params Params, nodes ...string) error {
	if err := checkParams(params); err != nil {
		return err
	}
	err := ns.changeLive(ctx, nodes, func(v *view, n *ledger.Node) error {
		if err := v.markRegistryChanged(); err != nil {
			return err
		}
		if err := v.ledger.Params().Set(n.Name, params); err != nil {
			return err
		}
		return ns.withdrawOutdated(v, n)
	})
	if err != nil {
		return err
	}
	ns.pipeline.removeWithdrawn(ctx)
	return nil
}

// withdrawOutdated withdraws the waiting files that hold what a change to a node's
// parameters has taken away, so that they cannot be fetched before the next cycle.
func (ns *Nodes) withdrawOutdated(v *view, n *ledger.Node) error {
	waiting, err := v.ledger.Files().WaitingFor(n.ID)
	if err != nil || len(waiting) == 0 {
		return err
	}
	p, err := v.plan()
	if err != nil {
		return err
	}
	preview, err := distribute.NewPreview(v.ledger, p, ns.store.db)
	if err != nil { // while the schema has drifted the rules may not run, and the change must still be made
		ns.options.Warn(fmt.Errorf("the files that wait for %s stay until the next cycle: %w", n.Name, err))
		return nil
	}
	return preview.Withdraw(v.state)
}

// CheckParams tells Options.Warn of the ParamWarnings for one node's parameters.
func (ns *Nodes) CheckParams(params Params, newNode bool) {
	for _, warning := range ns.ParamWarnings([]NewNode{{Params: params}}, newNode) {
		ns.options.Warn(warning)
	}
}

// ParamNames returns the parameters that Satchel and the rules in satchel.yaml go by.
func (ns *Nodes) ParamNames() []string {
	file, _ := ns.rulesFile.current()
	return append(slices.Sorted(maps.Keys(tablesByParam(file))), "priority")
}

// tablesByParam returns the tables whose rules read each parameter.
func tablesByParam(file *rules.File) map[string][]string {
	tables := map[string][]string{}
	for _, t := range file.Tables {
		for _, rule := range t.Send {
			if rule.Param != "" && rule.Param != "name" {
				tables[rule.Param] = append(tables[rule.Param], t.Name)
			}
		}
	}
	return tables
}

// ParamWarnings names the nodes' parameters that nothing in satchel.yaml reads, which are
// likely mistyped. With complete, the nodes have no others, and it also names those that
// the rules go by and that are missing.
func (ns *Nodes) ParamWarnings(nodes []NewNode, complete bool) (warnings []error) {
	file, _ := ns.rulesFile.current()
	tables := tablesByParam(file)
	read := slices.Sorted(maps.Keys(tables))
	// The user's own SQL may read any parameter.
	text, _ := json.Marshal([]any{file.Lists, file.Tables, file.Requests}) // these always marshal
	bySQL := strings.Contains(strings.ToLower(string(text)), "satchel_params")
	given := map[string]int{}
	for _, n := range nodes {
		for name, values := range n.Params {
			given[name] += min(len(values), 1)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if bySQL || name == "priority" || given[name] == 0 || tables[name] != nil {
			continue
		}
		remedy := "it has no effect until a rule such as {param: " + rules.Quote(name) + ", by: COLUMN} does"
		if len(read) > 0 {
			remedy = rules.Suggest(name, read)
		}
		warnings = append(warnings, fmt.Errorf("no rule reads the parameter %q; %s", name, remedy))
	}
	for _, name := range read {
		if complete && given[name] < len(nodes) {
			warnings = append(warnings, fmt.Errorf("without the parameter %q, %s no rows of %s by it; "+
				"`satchel node set NAME %[1]s=VALUE` gives it one",
				name, whoLacks(nodes, name), strings.Join(slices.Compact(tables[name]), ", ")))
		}
	}
	return warnings
}

// whoLacks returns the subject and the verb of a sentence about the nodes that lack a parameter.
func whoLacks(nodes []NewNode, param string) string {
	lacking := slices.DeleteFunc(slices.Clone(nodes), func(n NewNode) bool { return len(n.Params[param]) > 0 })
	switch {
	case len(nodes) == 1:
		return "the node gets"
	case len(lacking) == 1:
		return lacking[0].Name + " gets"
	}
	return fmt.Sprintf("%s and %d more get", lacking[0].Name, len(lacking)-1)
}
