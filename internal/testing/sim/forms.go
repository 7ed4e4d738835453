package sim

import "strconv"

// feeForms are the forms of a PostgreSQL hub's fee at nodes, one for each of accountRules. So a
// change of the rules also changes the form, under the nodes' pending work.
var feeForms = []string{"number", "text", "number"}

// typesYAML returns the line of satchel.yaml that chooses forms.
func (w *world) typesYAML() string {
	if w.config.Postgres == "" {
		return ""
	}
	return "types: {numeric: " + feeForms[w.model.state.routes.rule] + "}\n"
}

// asModelled returns a value as the model holds it, in which a fee is text with two places.
// A number that is not exactly such a fee stays as it is, and so equals none.
func asModelled(column string, value any) any {
	number, isNumber := value.(float64)
	if column != "fee" || !isNumber {
		return value
	}
	text := strconv.FormatFloat(number, 'f', 2, 64)
	if get(strconv.ParseFloat(text, 64)) != number {
		return value
	}
	return text
}
