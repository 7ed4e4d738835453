package office

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/headoffice/rules"
)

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

// whoLacks is the subject and the verb of a sentence about the nodes that lack a parameter.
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
