package starter

import (
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/model/form"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/system/lazyregexp"
)

var (
	countColumn = lazyregexp.New(
		`(^|_)(stock|on_hand|balance|count|counter|tally|points|credits|views|hits|likes|`+
			`votes|remaining|available|inventory|reserved|sold|owed)$`,
		`^(num|number_of|n)_.+s$`,
	)
	moneyColumn = lazyregexp.New(`(^|_)(amount|price|total|subtotal|cost|fee|balance|salary|tax|value|cents)(_|$)`)
	// measureColumn matches what a unit goes with.
	measureColumn = lazyregexp.New(`(^|_)(quantity|qty|amount|value|weight|size|dose|length|volume)$`)
	// currencyColumn and unitColumn capture what comes before that word, as price_ in price_currency.
	currencyColumn = lazyregexp.New(`^(|.+_)currency(_(code|id))?$`)
	unitColumn     = lazyregexp.New(`^(|.+_)(unit|uom)(_(code|id))?$`)
)

// pairWords are the words in which the two names of a pair differ.
var pairWords = [][2]string{
	{"latitude", "longitude"}, {"lat", "lng"}, {"lat", "lon"}, {"lat", "long"},
	{"start", "end"}, {"starts", "ends"}, {"begin", "end"}, {"start", "finish"}, {"from", "until"}, {"from", "to"},
}

// isNumeric reports whether a column holds numbers, and not flags or times.
func isNumeric(c schema.Column) bool {
	if c.Decimal {
		return true
	}
	declared := strings.ToUpper(c.Type)
	if strings.Contains(declared, "BOOL") || strings.Contains(declared, "DATE") || strings.Contains(declared, "TIME") {
		return false
	}
	return c.Affinity == value.Integer || c.Affinity == value.Real || c.Affinity == value.Numeric
}

// isCount reports whether a column looks like a number that sites add to and take from.
func isCount(t *schema.Table, column int) bool {
	c := t.Columns[column]
	name := plan.Words(c.Name)
	if !isNumeric(c) || c.Generated || isInForeignKey(t, column) {
		return false
	}
	return countColumn().MatchString(name) && !plan.IsFlagName(name)
}

// findCounters records the columns in which Rails counts the rows that refer to a row, such as comments_count.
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

// findGroups returns the groups, among some columns, that make sense only together, such as an amount and its
// currency.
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

// findUnitGroup returns the numbers whose currency or unit a column holds, and last that column; or nil. name
// is the column's plan.Words.
func findUnitGroup(t *schema.Table, columns []int, column int, name string) (group []int) {
	match := currencyColumn().FindStringSubmatch(name)
	numbers := moneyColumn
	if match == nil {
		match = unitColumn().FindStringSubmatch(name)
		numbers = measureColumn
	}
	if match == nil {
		return nil
	}
	prefix := match[1]
	for _, c := range columns {
		other := plan.Words(t.Columns[c].Name)
		belongs := prefix == "" && numbers().MatchString(other) || prefix != "" && strings.HasPrefix(other+"_", prefix)
		if c != column && belongs && isNumeric(t.Columns[c]) {
			group = append(group, c)
		}
	}
	if group == nil {
		return nil
	}
	return append(group, column)
}
