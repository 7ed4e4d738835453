package starter

import (
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/model/form"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
)

var (
	countColumn = plan.Pattern(`(^|_)(stock|on_hand|balance|count|counter|tally|points|credits|views|` +
		`hits|likes|votes|remaining|available|` +
		`inventory|reserved|sold|owed)$|^(num|number_of|n)_.+s$`)
	moneyColumn = plan.Pattern(`(^|_)(amount|price|total|subtotal|cost|fee|balance|salary|tax|value|cents)(_|$)`)
	// measureColumn matches what a unit goes with.
	measureColumn = plan.Pattern(`(^|_)(quantity|qty|amount|value|weight|size|dose|length|volume)$`)
	// currencyColumn and unit capture what comes before that word, as price_ in price_currency.
	currencyColumn = plan.Pattern(`^(|.+_)currency(_(code|id))?$`)
	unitColumn     = plan.Pattern(`^(|.+_)(unit|uom)(_(code|id))?$`)
)

// pairWords are the words in which the two names of a pair differ.
var pairWords = [][2]string{
	{"latitude", "longitude"}, {"lat", "lng"}, {"lat", "lon"}, {"lat", "long"},
	{"start", "end"}, {"starts", "ends"}, {"begin", "end"}, {"start", "finish"}, {"from", "until"}, {"from", "to"},
}

func isNumeric(c schema.Column) bool {
	declared := strings.ToUpper(c.Type)
	other := strings.Contains(declared, "BOOL") || strings.Contains(declared, "DATE") || strings.Contains(declared, "TIME")
	return c.Decimal || !other && (c.Affinity == value.Integer || c.Affinity == value.Real || c.Affinity == value.Numeric)
}

// isCount reports whether a column looks like a number that sites add to and take from.
func isCount(t *schema.Table, column int) bool {
	c := t.Columns[column]
	name := plan.Words(c.Name)
	refers := slices.ContainsFunc(t.References, func(r schema.Reference) bool { return slices.Contains(r.Columns, column) })
	return isNumeric(c) && !c.Generated && !refers && countColumn().MatchString(name) && !question().MatchString(name)
}

// findCounters notes the columns in which Rails counts the rows that refer to a row, such as comments_count.
func findCounters(entries []*entry, framework form.Framework) {
	if framework != form.Rails {
		return
	}
	for _, e := range entries {
		for _, counted := range entries {
			if c := e.Column(counted.Name + "_count"); c >= 0 && isCount(e.Table, c) {
				e.counters = append(e.counters, c)
			}
		}
	}
}

// findGroups returns those of some columns that make sense only together, such as an amount
// and its currency.
func findGroups(t *schema.Table, columns []int) (found [][]int) {
	byName := map[string]int{}
	for _, c := range columns {
		byName[plan.Words(t.Columns[c].Name)] = c
	}
	for _, c := range columns {
		name := plan.Words(t.Columns[c].Name)
		if group := findUnitGroup(t, columns, c, name); group != nil {
			found = append(found, group)
		}
		for _, pair := range pairWords {
			parts := strings.Split(name, "_")
			at := slices.Index(parts, pair[0])
			if at < 0 {
				continue
			}
			parts[at] = pair[1]
			if other, there := byName[strings.Join(parts, "_")]; there {
				found = append(found, []int{c, other})
			}
		}
	}
	return found
}

// findUnitGroup returns the numbers of which a column names the currency or the unit, and
// that column last; or nil.
func findUnitGroup(t *schema.Table, columns []int, column int, name string) (group []int) {
	match, numbers := currencyColumn().FindStringSubmatch(name), moneyColumn
	if match == nil {
		match, numbers = unitColumn().FindStringSubmatch(name), measureColumn
	}
	if match == nil {
		return nil
	}
	prefix := match[1]
	for _, c := range columns {
		other := plan.Words(t.Columns[c].Name)
		goes := prefix == "" && numbers().MatchString(other) || prefix != "" && strings.HasPrefix(other+"_", prefix)
		if c != column && goes && isNumeric(t.Columns[c]) {
			group = append(group, c)
		}
	}
	if group == nil {
		return nil
	}
	return append(group, column)
}
