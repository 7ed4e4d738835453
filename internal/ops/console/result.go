package console

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/rejects"
)

// result is what came of an order, or in a trial would.
type result struct {
	office.Order
	// IDs are the rejects that it chose, and Digests those of all its outcomes.
	IDs     []int64
	Digests string
	// Rows are the first outcomes, those that need a person before the others. More counts the rest.
	Rows []outcomeRow
	More int
	// Counts has them all, by action.
	Counts map[string]int
	// Uncovered counts those that fail for a further cause, which they then have.
	Uncovered int
	Error     string
	// Before is set on the trial of what had changed since an earlier one, to what was done with the rest.
	Before *result
}

type outcomeRow struct {
	office.Outcome
	// Abridged is set if Effects may lack some changes, which are applied as the node wrote them.
	Abridged bool
	// New is set if the earlier trial did not have it. Was has what that showed, and no longer holds.
	New bool
	Was []string
}

// How many outcomes a page shows, and how many effects of each beside those that were decided.
const (
	mostOutcomes = 2 * perPage
	mostEffects  = 200
	fewEffects   = 5
)

func newResult(ids []int64, order office.Order, outcomes []office.Outcome, err error) *result {
	r := &result{Order: order, IDs: ids, Counts: map[string]int{}, More: max(len(outcomes)-mostOutcomes, 0)}
	if err != nil {
		r.Error = err.Error()
	}
	digests := make([]string, len(outcomes))
	for i, o := range outcomes {
		digests[i] = o.Digest
		r.Counts[o.Action]++
		if o.Uncovered {
			r.Uncovered++
		}
	}
	r.Digests = strings.Join(digests, " ")
	rank := func(o office.Outcome) int {
		return slices.Index([]string{"closed", "opened", "part rejected", "failed"}, o.Action)
	}
	outcomes = slices.Clone(outcomes)
	slices.SortStableFunc(outcomes, func(a, b office.Outcome) int { return cmp.Compare(rank(b), rank(a)) })
	for _, o := range outcomes[:len(outcomes)-r.More] {
		row, most := outcomeRow{Outcome: o}, fewEffects
		if len(ids) == 1 {
			most = mostEffects
		}
		row.Effects = rejects.Notable(o.Effects, most)
		row.Effects = row.Effects[:min(len(row.Effects), mostEffects)]
		row.Abridged = len(row.Effects) < len(o.Effects) || len(o.Effects) > 0 && o.Reject.Changes > mostEffects
		r.Rows = append(r.Rows, row)
	}
	return r
}

// Subject returns the id of the reject that the row is about, or about a part of.
func (o outcomeRow) Subject() string {
	id, _, _ := strings.Cut(o.Digest, ":")
	return cmp.Or(id, fmt.Sprint(o.Reject.ID))
}

// IsPart reports whether the row is about a part that the order splits off.
func (o outcomeRow) IsPart() bool { return strings.HasPrefix(o.Action, "part ") }

// Reason returns why the row is or would be a reject, or "".
func (o outcomeRow) Reason() string {
	if o.Failed() || o.Action == "opened" || o.Action == "part rejected" {
		return o.Reject.Message
	}
	return ""
}

func (o outcomeRow) linePrefix() string {
	if o.IsPart() {
		return fmt.Sprint(o.Subject(), ".", o.Reject.Part.First, " ")
	}
	return o.Subject() + " "
}

// Lines returns what the row shows, for a later trial to be compared with.
func (o outcomeRow) Lines() []string {
	lines := []string{o.linePrefix() + text(strings.TrimSuffix(actionWords(o.Action)+": "+o.Reason(), ": "))}
	for _, e := range o.Effects {
		lines = append(lines, o.linePrefix()+text(e.String()))
	}
	return lines
}

// compare marks in each row how it differs from an earlier trial, which had those digests and lines.
func (r *result) compare(digests map[string]bool, lines []string) {
	subjects := map[string]bool{}
	for digest := range digests {
		id, _, _ := strings.Cut(digest, ":")
		subjects[id] = true
	}
	for i := range r.Rows {
		row := &r.Rows[i]
		row.New = !subjects[row.Subject()]
		now, prefix := row.Lines(), row.linePrefix()
		for _, line := range lines {
			if was, ours := strings.CutPrefix(line, prefix); ours && !slices.Contains(now, line) {
				row.Was = append(row.Was, was)
			}
		}
	}
}

// Good reports whether all that was ordered works.
func (r *result) Good() bool { return r.Error == "" && r.Counts["failed"] == 0 }

// Confirmable reports whether it is a trial of which anything works, or brings a reject on to its next cause.
func (r *result) Confirmable() bool {
	return r.DryRun && r.Error == "" && r.Counts["failed"]+r.Counts["closed"]-r.Uncovered < len(r.Rows)+r.More
}

// Done reports whether all of it has taken effect.
func (r *result) Done() bool { return r.Good() && !r.DryRun }

func (r *result) status() int {
	if r.Error != "" {
		return http.StatusUnprocessableEntity
	}
	return http.StatusOK
}

// actions has those of outcomes, in the order of a summary, with the words for each.
var actions = [][2]string{
	{"applied", "applied"}, {"discarded", "discarded"}, {"split", "split"}, {"sent again", "sent to the node again"},
	{"failed", "rejected again"}, {"released", "released from hold and applied"}, {"opened", "moved from held to open"},
	{"part applied", "applied"}, {"part rejected", "rejected"}, {"part held", "held"}, {"part discarded", "discarded"},
	{"changed", "left alone, having changed since the trial"}, {"closed", "closed already"},
}

func actionWords(action string) string {
	if at := slices.IndexFunc(actions, func(a [2]string) bool { return a[0] == action }); at >= 0 {
		return actions[at][1]
	}
	return action
}

// Summary counts the outcomes in a sentence.
func (r *result) Summary() string {
	var parts []string
	for _, action := range actions {
		n, words := int64(r.Counts[action[0]]), action[1]
		if n == 0 {
			continue
		}
		if r.DryRun && action[0] != "closed" {
			words = "would be " + words
		}
		if strings.HasPrefix(action[0], "part ") {
			parts = append(parts, count(n, "part")+" "+words)
		} else {
			parts = append(parts, humanize.Comma(n)+" "+words)
		}
	}
	if len(parts) == 0 {
		return "Nothing was done."
	}
	return strings.Join(parts, ", ") + "."
}
