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

// DefaultOverdue lets a node rest from Friday morning to Monday morning.
const DefaultOverdue = 72 * time.Hour

const (
	// failuresInARow is how many failures make a condition.
	failuresInARow = 3
	// forkLasts is how long a fork is a condition. What it has left to decide is a reject, and lasts longer.
	forkLasts = 24 * time.Hour
	// Keys are low when less than 1/lowKeysDivisor of a table's, or of a node's reserve, is left.
	lowKeysDivisor = 10
	// maxErrorLength is how many characters of an error a condition quotes.
	maxErrorLength = 500
)

// Check reads a hub, and decides its conditions. A node is overdue once it has been
// silent for longer than overdue; with 0, none ever is.
func Check(ctx context.Context, h *office.Hub, overdue time.Duration) (*Report, error) {
	now := time.Now()
	health, err := h.Health(ctx)
	if err != nil {
		return nil, err
	}
	// If Status fails but has read the nodes, it is only the mailbox that has failed.
	status, statusErr := h.Status(ctx)
	if statusErr != nil && (status.Nodes == nil || ctx.Err() != nil) {
		return nil, statusErr
	}
	r := &Report{At: now, Status: status, Health: health}
	r.decide(overdue, statusErr)
	return r, nil
}

// decide fills in the report's conditions, in the order of kinds.
func (r *Report) decide(overdue time.Duration, mailboxErr error) {
	r.addDrift()
	r.addFailures(mailboxErr)
	r.addStalled()
	r.addCounted(Unreadable, r.unreadableNodes(), "node sends", "nodes send", "files that need a later Satchel",
		"Upgrade Satchel at the hub. The work waits in the mailbox.")
	r.addUpstream(overdue)
	r.addBrokenRules()
	r.addCounted(Rejects, r.openRejects(), "reject is", "rejects are", "open",
		"Correct and retry, or discard. Until then the work is not in the hub's tables.")
	r.addCounted(BranchRejects, r.branchesWithRejects(), "branch has", "branches have", "open rejects",
		"Settle them there, with `satchel rejects` or its console. Until then the work stays at the branch.")
	r.addCounted(Misfits, r.misfitColumns(), "column has", "columns have", "values that do not fit the form at nodes",
		"Correct the values, or choose another form under `types`; then run `satchel hub setup`.")
	r.addCounted(Overdue, append(r.overdueNodes(overdue), r.overdueBelow(overdue)...), "node has", "nodes have",
		"not called in for over "+spellDuration(overdue),
		"Have them sync; their work is accepted however late. Pause a node that is meant to be away.")
	r.addCounted(TableKeys, r.tablesLowOnKeys(), "table is", "tables are", "running out of keys",
		"Make the key a BIGINT if it is narrower, set `ids: {bits: 64}` in satchel.yaml, and run `satchel hub setup`.")
	r.addBranchKeys()
	r.addCounted(NodeKeys, r.nodesLowOnKeys(), "node is", "nodes are", "low on keys",
		"Have them sync: their next files bring more.")
	r.addCounted(Fork, r.forkedNodes(), "node was", "nodes were", "restored or copied in the last day",
		"After a restore, settle any fork rejects. If two machines share a database, give one a node of its own.")
}

// addCounted adds a condition if it has any subjects. Its text is their number, the singular or
// the plural, and the predicate: "2 nodes are low on keys".
func (r *Report) addCounted(kind Kind, subjects []string, singular, plural, predicate, advice string) {
	n := len(subjects)
	if n == 0 {
		return
	}
	text := humanize.Comma(int64(n)) + " " + english.PluralWord(n, singular, plural) + " " + predicate
	r.Conditions = append(r.Conditions, Condition{Kind: kind, Text: text, Advice: advice, Subjects: subjects})
}

func (r *Report) addDrift() {
	if r.Status.Drift == "" {
		return
	}
	r.Conditions = append(r.Conditions, Condition{
		Kind:   Drift,
		Text:   "Cycles have stopped: " + excerpt(r.Status.Drift),
		Advice: "Run `satchel hub setup`. The nodes' work waits in the mailbox.",
	})
}

func (r *Report) addBrokenRules() {
	if len(r.Status.BrokenRules) == 0 {
		return
	}
	r.Conditions = append(r.Conditions, Condition{
		Kind:   BrokenRules,
		Text:   "After a change above, " + excerpt(strings.Join(r.Status.BrokenRules, "; ")),
		Advice: "Correct the branch's satchel.yaml, and run `satchel hub setup`.",
	})
}

func (r *Report) addFailures(mailboxErr error) {
	switch failures := r.Health.Failures; {
	case failures.Count >= failuresInARow:
		what := fmt.Sprintf("%d cycles in a row have failed", failures.Count)
		r.Conditions = append(r.Conditions, failureCondition(what, failures.Last))
	case mailboxErr != nil:
		r.Conditions = append(r.Conditions, failureCondition("The mailbox cannot be read", mailboxErr.Error()))
	}
}

func failureCondition(what, cause string) Condition {
	return Condition{
		Kind:   Failures,
		Text:   what + ": " + excerpt(cause),
		Advice: "Remove the cause; nothing is lost meanwhile. `satchel hub cycle` tries at once.",
	}
}

// cycleSubject is the subject that stands for a cycle that hangs. No node can have this name.
const cycleSubject = "the cycle"

func needsUpgrade(s office.Stall) bool { return s.Reason == string(ledger.StallNewer) }

// addStalled adds one condition for every stall, except those that Unreadable reports.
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
	if r.Status.Stalled != nil {
		add(cycleSubject, *r.Status.Stalled)
	}
	for _, n := range r.Status.Nodes {
		for _, stall := range n.Stalls {
			if n.State != "revoked" && !needsUpgrade(stall) {
				add(n.Name, stall)
			}
		}
	}
	r.eachTreeStall(add)
	if len(c.Subjects) > 0 {
		c.Advice = strings.Join(advice, " ")
		r.Conditions = append(r.Conditions, c)
	}
}

// nodesWhere returns the names of the nodes that are not revoked, and that match.
func (r *Report) nodesWhere(matches func(*office.NodeStatus) bool) (names []string) {
	for i := range r.Status.Nodes {
		if n := &r.Status.Nodes[i]; n.State != "revoked" && matches(n) {
			names = append(names, n.Name)
		}
	}
	return names
}

func (r *Report) unreadableNodes() []string {
	return r.nodesWhere(func(n *office.NodeStatus) bool { return slices.ContainsFunc(n.Stalls, needsUpgrade) })
}

func (r *Report) overdueNodes(overdue time.Duration) []string {
	return r.nodesWhere(func(n *office.NodeStatus) bool {
		return n.State == "active" && overdue > 0 && r.At.Sub(SilentSince(*n)) > overdue
	})
}

func (r *Report) forkedNodes() []string {
	return r.nodesWhere(func(n *office.NodeStatus) bool { return r.At.Sub(n.Forked) < forkLasts })
}

// nodesLowOnKeys measures each node against the smallest reserve of any table, since
// a node reports only its lowest count of keys.
func (r *Report) nodesLowOnKeys() []string {
	var reserves []int64
	for _, t := range r.Health.Tables {
		if t.Rising {
			reserves = append(reserves, sequence.LeastRise/2)
		} else if sequence.Block(t.Space).Size() > 0 {
			reserves = append(reserves, t.Space.Need(0, 0)/2)
		}
	}
	if len(reserves) == 0 {
		return nil
	}
	low := slices.Min(reserves) / lowKeysDivisor
	return r.nodesWhere(func(n *office.NodeStatus) bool { return n.Keys != nil && *n.Keys < low })
}

func (r *Report) tablesLowOnKeys() (tables []string) {
	for _, t := range r.Health.Tables {
		if LowOnKeys(t, r.Status.KeysLeft[t.Name]) {
			tables = append(tables, value.Printable(t.Name))
		}
	}
	return tables
}

func (r *Report) openRejects() (ids []string) {
	for _, id := range r.Health.OpenRejects {
		ids = append(ids, strconv.FormatInt(id, 10))
	}
	return ids
}

func (r *Report) misfitColumns() (columns []string) {
	for _, t := range r.Health.Tables {
		for column := range t.Misfits {
			columns = append(columns, value.Printable(t.Name+"."+column))
		}
	}
	slices.Sort(columns)
	return columns
}

// LowOnKeys reports whether a table with that many keys left to lease is running out.
func LowOnKeys(t office.TableHealth, left int64) bool {
	return left < sequence.Block(t.Space).Size()/lowKeysDivisor
}

// SilentSince returns a node's last contact, or when it was added if it has had none since.
func SilentSince(n office.NodeStatus) time.Time {
	if n.LastContact.After(n.Added) {
		return n.LastContact
	}
	return n.Added
}

// spellDuration writes whole days and whole hours in words.
func spellDuration(d time.Duration) string {
	switch day := 24 * time.Hour; {
	case d%day == 0:
		return english.Plural(int(d/day), "day", "")
	case d%time.Hour == 0:
		return english.Plural(int(d/time.Hour), "hour", "")
	}
	return d.String()
}

// excerpt returns the start of an error's text, fit for one line.
func excerpt(text string) string { return value.Printable(fmt.Sprintf("%.*s", maxErrorLength, text)) }
