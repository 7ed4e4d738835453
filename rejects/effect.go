package rejects

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/model/merge"
	"github.com/satchel/satchel/internal/model/value"
)

// Effect is what a reject does to one row at the hub, after merge rules, corrections and triggers.
type Effect struct {
	// Change numbers the first change to the row, from 1.
	Change int `json:"change,omitempty"`
	// Op, Table and Key are as in a Change. The Op "lose" is for what a change takes with it, and
	// "write" for a change that a trigger does not let happen.
	Op    string `json:"op"`
	Table string `json:"table"`
	Key   string `json:"key"`
	// NewKey is the row's key at the hub, if that differs from Key.
	NewKey string `json:"new_key,omitempty"`
	// Renumbered is set in place of NewKey in a trial, which cannot know the key that renumbering will give.
	Renumbered bool `json:"renumbered,omitempty"`
	// LeftOut is set if the change is skipped, or gives way to the hub.
	LeftOut bool     `json:"left_out,omitempty"`
	Results []Result `json:"results,omitempty"`
}

// Result is what becomes of one column.
type Result struct {
	Column string `json:"column"`
	// Before and After are the hub's values. Each is nil where there is no row.
	Before *Literal `json:"before,omitempty"`
	After  *Literal `json:"after,omitempty"`
	// Renumbered is set if After is the node's key of a row that gets a new one, which the column follows.
	Renumbered bool `json:"renumbered,omitempty"`
	// Rule is what decided the value, if anything did: a merge rule, "set", "prefer hub" or "prefer node".
	Rule string `json:"rule,omitempty"`
}

// Heading says on one line what is done to which row.
func (e Effect) Heading() string {
	row := value.Printable(strings.TrimSpace(e.Table + " " + e.Key))
	switch {
	case e.Op == "lose":
		return "lose what the node had not seen at " + row
	case e.LeftOut:
		return fmt.Sprintf("leave out the %s of %s", e.Op, row)
	case e.Renumbered:
		return fmt.Sprintf("%s %s under a new key", e.Op, row)
	case e.NewKey != "":
		return fmt.Sprintf("%s %s as %s", e.Op, row, value.Printable(e.NewKey))
	}
	return e.Op + " " + row
}

// String gives the heading and the results on one line.
func (e Effect) String() string {
	results := make([]string, len(e.Results))
	for i, r := range e.Results {
		results[i] = value.Printable(r.Column) + " " + r.String()
	}
	return strings.TrimSuffix(e.Heading()+": "+strings.Join(results, ", "), ": ")
}

// Notable returns the first n effects, and the later ones that a correction or a rule has decided.
func Notable(effects []Effect, n int) (notable []Effect) {
	decided := func(r Result) bool { return r.Rule != "" && r.Rule != merge.Add }
	for i, e := range effects {
		if i < n || e.LeftOut || e.Renumbered || e.NewKey != "" || slices.ContainsFunc(e.Results, decided) {
			notable = append(notable, e)
		}
	}
	return notable
}

// String says on one line what becomes of the value.
func (r Result) String() string {
	var text string
	switch {
	case r.After == nil:
		text = fmt.Sprint("had ", r.Before)
	case r.Renumbered:
		text = fmt.Sprint("becomes the new key of ", r.After)
	case r.Before == nil:
		text = fmt.Sprint("is ", r.After)
	case value.Same(r.Before.Value, r.After.Value):
		text = fmt.Sprint("stays ", r.After)
	default:
		text = fmt.Sprint(r.Before, " → ", r.After)
	}
	if r.Rule != "" {
		text += " (" + r.Rule + ")"
	}
	return text
}

// Fault is one reason for which a transaction cannot be applied.
type Fault struct {
	// Change numbers the change at fault, from 1, or is 0.
	Change int  `json:"change,omitempty"`
	Kind   Kind `json:"kind"`
	// Message and Detail are as in a Reject.
	Message string `json:"message"`
	Detail  string `json:"detail,omitempty"`
}
