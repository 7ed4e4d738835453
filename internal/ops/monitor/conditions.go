// Package monitor decides what about a hub needs a person, and tells of it: to
// the console and `hub status --check` as a Report, to Prometheus as metrics,
// and to a webhook or a command as alerts.
package monitor

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/sequence"
)

// Kind names a condition.
type Kind string

// The kinds.
const (
	Drift      Kind = "drift"
	Failures   Kind = "failures"
	Stalled    Kind = "stalled"
	Unreadable Kind = "unreadable"
	Rejects    Kind = "rejects"
	Misfits    Kind = "misfits"
	Overdue    Kind = "overdue"
	TableKeys  Kind = "table-keys"
	NodeKeys   Kind = "node-keys"
	Fork       Kind = "fork"
)

// kinds lists them, the gravest first.
var kinds = []Kind{Drift, Failures, Stalled, Unreadable, Rejects, Misfits, Overdue, TableKeys, NodeKeys, Fork}

// DefaultOverdue lets a node rest from Friday morning to Monday morning.
const DefaultOverdue = 72 * time.Hour

const (
	// repeated is how many failures in a row make a condition.
	repeated = 3
	// forkLasts is how long a fork is a condition. What it left to decide is a reject.
	forkLasts = 24 * time.Hour
	// lowShare is the part of a table's keys, or of a node's reserve, that counts as low.
	lowShare = 10
	// maxError is how many characters of an error a condition quotes.
	maxError = 500
)

// Condition is something that needs a person. Its texts are printable, on one line.
type Condition struct {
	Kind Kind `json:"condition"`
	// Text says what is wrong, and Advice what to do.
	Text   string `json:"text"`
	Advice string `json:"advice"`
	// Subjects are the nodes, the tables or the ids of the rejects that it is about.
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
	return c.Text + ": " + some(subjects)
}

func some(subjects []string) string {
	const few = 5
	if len(subjects) <= few {
		return strings.Join(subjects, ", ")
	}
	return fmt.Sprintf("%s and %s more", strings.Join(subjects[:few], ", "), humanize.Comma(int64(len(subjects)-few)))
}

// Report is the state of a hub at one time, and its conditions, the gravest first.
type Report struct {
	At time.Time
	office.Status
	Health     office.Health
	Conditions []Condition
}

// Subjects returns those of the condition of a kind, if it holds.
func (r *Report) Subjects(kind Kind) []string { return r.Condition(kind).Subjects }

// Condition returns the one of that kind, or the zero Condition.
func (r *Report) Condition(kind Kind) Condition {
	if at := slices.IndexFunc(r.Conditions, func(c Condition) bool { return c.Kind == kind }); at >= 0 {
		return r.Conditions[at]
	}
	return Condition{}
}

// Check reads a hub, and decides its conditions. A node is overdue after that
// long a silence, or with 0, never.
func Check(ctx context.Context, h *office.Hub, overdue time.Duration) (*Report, error) {
	r := &Report{At: time.Now()}
	var err error
	r.Health, err = h.Health(ctx)
	if err != nil {
		return nil, err
	}
	// With the nodes read, it is only the mailbox that has failed.
	r.Status, err = h.Status(ctx)
	if err != nil && (r.Nodes == nil || ctx.Err() != nil) {
		return nil, err
	}
	r.decide(overdue, err)
	return r, nil
}

func (r *Report) decide(overdue time.Duration, mailbox error) {
	if r.Drift != "" {
		r.Conditions = append(r.Conditions, Condition{Kind: Drift, Text: "Cycles have stopped: " + quote(r.Drift),
			Advice: "Run `satchel hub setup`. The nodes' work waits in the mailbox."})
	}
	if f := r.Health.Failures; f.Count >= repeated {
		r.Conditions = append(r.Conditions, failing(fmt.Sprintf("%d cycles in a row have failed", f.Count), f.Last))
	} else if mailbox != nil {
		r.Conditions = append(r.Conditions, failing("The mailbox cannot be read", mailbox.Error()))
	}
	r.addStalled()
	var ids, newer, silent, tables, short, forked []string
	for _, id := range r.Health.OpenRejects {
		ids = append(ids, strconv.FormatInt(id, 10))
	}
	// A node reports only its lowest count, so the smallest reserve is the measure.
	var reserves []int64
	for _, t := range r.Health.Tables {
		if t.Rising {
			reserves = append(reserves, sequence.LeastRise/2)
		} else if sequence.Block(t.Space).Size() > 0 {
			reserves = append(reserves, t.Space.Need(0, 0)/2)
		}
		if LowOnKeys(t, r.KeysLeft[t.Name]) {
			tables = append(tables, value.Printable(t.Name))
		}
	}
	for _, n := range r.Nodes {
		if n.State == "revoked" {
			continue
		}
		if slices.ContainsFunc(n.Stalls, needsUpgrade) {
			newer = append(newer, n.Name)
		}
		if n.State == "active" && overdue > 0 && r.At.Sub(SilentSince(n)) > overdue {
			silent = append(silent, n.Name)
		}
		if n.Keys != nil && len(reserves) > 0 && *n.Keys < slices.Min(reserves)/lowShare {
			short = append(short, n.Name)
		}
		if r.At.Sub(n.Forked) < forkLasts {
			forked = append(forked, n.Name)
		}
	}
	r.add(Unreadable, newer, "node sends", "nodes send", "files that need a later Satchel",
		"Upgrade Satchel at the hub. The work waits in the mailbox.")
	r.add(Rejects, ids, "reject is", "rejects are", "open", "Correct and retry, or discard. Until then the work is not in the hub's tables.")
	r.add(Misfits, r.misfits(), "column has", "columns have", "values that do not fit the form at nodes",
		"Correct the values, or choose another form under `types`; then run `satchel hub setup`.")
	r.add(Overdue, silent, "node has", "nodes have", "not called in for over "+span(overdue),
		"Have them sync; their work is accepted however late. Pause a node that is meant to be away.")
	r.add(TableKeys, tables, "table is", "tables are", "running out of keys",
		"Make the key a BIGINT if it is narrower, set `ids: {bits: 64}` in satchel.yaml, and run `satchel hub setup`.")
	r.add(NodeKeys, short, "node is", "nodes are", "low on keys", "Have them sync: their next files bring more.")
	r.add(Fork, forked, "node was", "nodes were", "restored or copied in the last day",
		"After a restore, settle any fork rejects. If two machines share a database, give one a node of its own.")
}

func (r *Report) misfits() (columns []string) {
	for _, t := range r.Health.Tables {
		for column := range t.Misfits {
			columns = append(columns, value.Printable(t.Name+"."+column))
		}
	}
	slices.Sort(columns)
	return columns
}

// theCycle is the subject that stands for a cycle that hangs. No node can have this name.
const theCycle = "the cycle"

func needsUpgrade(s office.Stall) bool { return s.Reason == string(ledger.StallNewer) }

// addStalled adds all that stands still, but for what Unreadable has.
func (r *Report) addStalled() {
	c := Condition{Kind: Stalled, Text: "Work stands still", Causes: map[string]string{}}
	var advice []string
	add := func(subject string, stall office.Stall) {
		if c.Causes[subject] == "" {
			c.Subjects = append(c.Subjects, subject)
		} else {
			c.Causes[subject] += "; "
		}
		c.Causes[subject] += stall.Cause
		if !slices.Contains(advice, stall.Advice) {
			advice = append(advice, stall.Advice)
		}
	}
	if r.Stalled != nil {
		add(theCycle, *r.Stalled)
	}
	for _, n := range r.Nodes {
		for _, stall := range n.Stalls {
			if n.State != "revoked" && !needsUpgrade(stall) {
				add(n.Name, stall)
			}
		}
	}
	if len(c.Subjects) > 0 {
		c.Advice = strings.Join(advice, " ")
		r.Conditions = append(r.Conditions, c)
	}
}

// LowOnKeys reports whether a table with that many keys left to lease is running out.
func LowOnKeys(t office.TableHealth, left int64) bool {
	return left < sequence.Block(t.Space).Size()/lowShare
}

func (r *Report) add(kind Kind, subjects []string, one, many, what, advice string) {
	if len(subjects) > 0 {
		text := humanize.Comma(int64(len(subjects))) + " " + english.PluralWord(len(subjects), one, many) + " " + what
		r.Conditions = append(r.Conditions, Condition{Kind: kind, Text: text, Advice: advice, Subjects: subjects})
	}
}

func failing(what, cause string) Condition {
	return Condition{Kind: Failures, Text: what + ": " + quote(cause), Advice: "Remove the cause; nothing is lost meanwhile. `satchel hub cycle` tries at once."}
}

func quote(text string) string { return value.Printable(fmt.Sprintf("%.*s", maxError, text)) }

// SilentSince returns a node's last contact, or when it was added if it has had none since.
func SilentSince(n office.NodeStatus) time.Time {
	if n.LastContact.After(n.Added) {
		return n.LastContact
	}
	return n.Added
}

func span(d time.Duration) string {
	switch day := 24 * time.Hour; {
	case d%day == 0:
		return english.Plural(int(d/day), "day", "")
	case d%time.Hour == 0:
		return english.Plural(int(d/time.Hour), "hour", "")
	}
	return d.String()
}
