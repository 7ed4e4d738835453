package hub

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/rules"
)

// CheckParams tells Options.Warn of parameters that nothing in satchel.yaml
// reads, which are likely mistyped. For a new node, it also tells of those that
// the rules go by and that are missing.
func (h *Hub) CheckParams(params Params, newNode bool) {
	tables := map[string][]string{}
	for _, t := range h.rules.Tables {
		for _, rule := range t.Send {
			if rule.Param != "" && rule.Param != "name" {
				tables[rule.Param] = append(tables[rule.Param], t.Name)
			}
		}
	}
	read := slices.Sorted(maps.Keys(tables))
	// The user's own SQL may read any parameter.
	text, _ := json.Marshal([]any{h.rules.Lists, h.rules.Tables, h.rules.Requests}) // these always marshal
	bySQL := strings.Contains(strings.ToLower(string(text)), "satchel_params")
	for _, name := range slices.Sorted(maps.Keys(params)) {
		if bySQL || name == "priority" || len(params[name]) == 0 || tables[name] != nil {
			continue
		}
		remedy := "it has no effect until a rule such as {param: " + rules.Quote(name) + ", by: COLUMN} does"
		if len(read) > 0 {
			remedy = rules.Suggest(name, read)
		}
		h.options.Warn(fmt.Errorf("no rule reads the parameter %q; %s", name, remedy))
	}
	for _, name := range read {
		if newNode && len(params[name]) == 0 {
			h.options.Warn(fmt.Errorf("without the parameter %q, the node gets no rows of %s by it; `satchel node set NAME %[1]s=VALUE` gives it one",
				name, strings.Join(slices.Compact(tables[name]), ", ")))
		}
	}
}
