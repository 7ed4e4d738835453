// Package monitor decides what about a hub needs a person, and tells of it: to
// the console and `hub status --check` as a Report, to Prometheus as metrics,
// and to a webhook or a command as alerts.
//
// Read conditions.go first, and then check.go, which decides the conditions. monitor.go
// checks a served hub again and again; outbox.go and sender.go turn its reports into alerts.
package monitor

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/satchel/satchel/internal/headoffice/office"
)

// Kind names a condition.
type Kind string

// The kinds of condition.
const (
	Drift       Kind = "drift"
	Failures    Kind = "failures"
	Stalled     Kind = "stalled"
	Unreadable  Kind = "unreadable"
	BrokenRules Kind = "broken-rules"
	Rejects     Kind = "rejects"
	Misfits     Kind = "misfits"
	Overdue     Kind = "overdue"
	TableKeys   Kind = "table-keys"
	NodeKeys    Kind = "node-keys"
	Fork        Kind = "fork"

	Upstream      Kind = "upstream"
	BranchRejects Kind = "branch-rejects"
	BranchKeys    Kind = "branch-keys"
)

// kinds lists every Kind, the gravest first.
var kinds = []Kind{
	Drift, Failures, Stalled, Unreadable, Upstream, BrokenRules, Rejects, BranchRejects, Misfits, Overdue,
	TableKeys, BranchKeys, NodeKeys, Fork,
}

// Condition is something that needs a person. Its texts are printable, on one line.
type Condition struct {
	Kind Kind `json:"condition"`
	// Text says what is wrong, and Advice what to do.
	Text   string `json:"text"`
	Advice string `json:"advice"`
	// Subjects are the nodes, the tables or the ids of the rejects that the condition is about.
	Subjects []string `json:"subjects,omitempty"`
	// Causes has what is wrong with each subject, where that differs between them.
	Causes map[string]string `json:"causes,omitempty"`
}

// String is Text with the first few subjects.
func (c Condition) String() string {
	if len(c.Subjects) == 0 {
		return c.Text
	}
	subjects := slices.Clone(c.Subjects)
	for i, subject := range subjects {
		if cause := c.Causes[subject]; cause != "" {
			subjects[i] += " (" + cause + ")"
		}
	}
	return c.Text + ": " + listFirstFew(subjects)
}

func listFirstFew(subjects []string) string {
	const few = 5
	if len(subjects) <= few {
		return strings.Join(subjects, ", ")
	}
	return fmt.Sprintf("%s and %s more", strings.Join(subjects[:few], ", "), humanize.Comma(int64(len(subjects)-few)))
}

// Report is the state of a hub at one time, and its conditions, the gravest first.
type Report struct {
	At         time.Time
	Status     office.Status
	Health     office.Health
	Conditions []Condition
}

// Subjects returns the subjects of the condition of a kind, or nil if that does not hold.
func (r *Report) Subjects(kind Kind) []string { return r.Condition(kind).Subjects }

// Condition returns the condition of a kind, or the zero Condition if that does not hold.
func (r *Report) Condition(kind Kind) Condition {
	if at := slices.IndexFunc(r.Conditions, func(c Condition) bool { return c.Kind == kind }); at >= 0 {
		return r.Conditions[at]
	}
	return Condition{}
}
