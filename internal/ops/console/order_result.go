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

// orderResult is what an order has done to some rejects, or in a trial would do.
type orderResult struct {
	office.Order
	// IDs are the rejects that the order was for. Digests has the digests of all its outcomes.
	IDs     []int64
	Digests string
	// Rows are the first outcomes, those that need a person before the others. More counts the rest.
	Rows []outcomeRow
	More int
	// Counts counts all the outcomes, by action.
	Counts map[string]int
	// Uncovered counts the rejects that get past their cause and fail for a further one, which becomes their cause.
	Uncovered int
	Error     string
	// Before is set in a new trial of the rejects that had changed when their order was confirmed.
	// It has what that confirmation did to the other rejects.
	Before *orderResult
}

// outcomeRow is one outcome as a page shows it.
type outcomeRow struct {
	office.Outcome
	// Abridged is set if Effects may lack some changes, which are applied as the node wrote them.
	Abridged bool
	// New is set if the earlier trial did not have the reject. Was has the lines of that trial which no longer hold.
	New bool
	Was []string
}

const (
	// maxOutcomes is how many outcomes a page shows.
	maxOutcomes = 2 * perPage
	// maxEffects is how many effects an outcome shows. If the order is for several rejects, each
	// shows fewEffects, beside those in which something was decided.
	maxEffects = 200
	fewEffects = 5
)

func newOrderResult(ids []int64, order office.Order, outcomes []office.Outcome, err error) *orderResult {
	r := &orderResult{Order: order, IDs: ids, Counts: map[string]int{}, More: max(len(outcomes)-maxOutcomes, 0)}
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
	urgency := func(o office.Outcome) int {
		return slices.Index([]string{"closed", "opened", "part rejected", "failed"}, o.Action)
	}
	outcomes = slices.Clone(outcomes)
	slices.SortStableFunc(outcomes, func(a, b office.Outcome) int { return cmp.Compare(urgency(b), urgency(a)) })
	effects := fewEffects
	if len(ids) == 1 {
		effects = maxEffects
	}
	for _, o := range outcomes[:len(outcomes)-r.More] {
		r.Rows = append(r.Rows, newOutcomeRow(o, effects))
	}
	return r
}

// newOutcomeRow keeps that many of an outcome's effects, beside those in which something was decided.
func newOutcomeRow(o office.Outcome, effects int) outcomeRow {
	row := outcomeRow{Outcome: o}
	notable := rejects.Notable(o.Effects, effects)
	row.Effects = notable[:min(len(notable), maxEffects)]
	row.Abridged = len(row.Effects) < len(o.Effects) || len(o.Effects) > 0 && o.Reject.Changes > maxEffects
	return row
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

// linePrefix starts each of the row's Lines, and tells them from those of other rows.
func (o outcomeRow) linePrefix() string {
	if o.IsPart() {
		return fmt.Sprint(o.Subject(), ".", o.Reject.Part.First, " ")
	}
	return o.Subject() + " "
}

// Lines returns what the row shows, for a later trial to be compared with.
func (o outcomeRow) Lines() []string {
	heading := strings.TrimSuffix(actionWords(o.Action)+": "+o.Reason(), ": ")
	lines := []string{o.linePrefix() + printableLine(heading)}
	for _, e := range o.Effects {
		lines = append(lines, o.linePrefix()+printableLine(e.String()))
	}
	return lines
}

// markDifferences marks in each row how it differs from an earlier trial, which had those digests and lines.
func (r *orderResult) markDifferences(digests map[string]bool, lines []string) {
	subjects := map[string]bool{}
	for digest := range digests {
		id, _, _ := strings.Cut(digest, ":")
		subjects[id] = true
	}
	for i := range r.Rows {
		row := &r.Rows[i]
		row.New = !subjects[row.Subject()]
		now := row.Lines()
		prefix := row.linePrefix()
		for _, line := range lines {
			if was, ours := strings.CutPrefix(line, prefix); ours && !slices.Contains(now, line) {
				row.Was = append(row.Was, was)
			}
		}
	}
}

// Succeeds reports whether all that was ordered works.
func (r *orderResult) Succeeds() bool { return r.Error == "" && r.Counts["failed"] == 0 }

// Confirmable reports whether this is a trial in which anything works, or a reject gets to its next cause.
func (r *orderResult) Confirmable() bool {
	outcomes := len(r.Rows) + r.More
	unmoved := r.Counts["failed"] + r.Counts["closed"] - r.Uncovered
	return r.DryRun && r.Error == "" && unmoved < outcomes
}

// Done reports whether the whole order has taken effect.
func (r *orderResult) Done() bool { return r.Succeeds() && !r.DryRun }

func (r *orderResult) status() int {
	if r.Error != "" {
		return http.StatusUnprocessableEntity
	}
	return http.StatusOK
}

// outcomeActions has the values of an outcome's Action, in the order of a summary, with the words for each.
var outcomeActions = []struct{ name, words string }{
	{"applied", "applied"},
	{"discarded", "discarded"},
	{"split", "split"},
	{"sent again", "sent to the node again"},
	{"failed", "rejected again"},
	{"released", "released from hold and applied"},
	{"opened", "moved from held to open"},
	{"part applied", "applied"},
	{"part rejected", "rejected"},
	{"part held", "held"},
	{"part discarded", "discarded"},
	{"changed", "left alone, having changed since the trial"},
	{"closed", "closed already"},
}

// actionWords returns the words by which a page says an outcome's Action.
func actionWords(name string) string {
	for _, action := range outcomeActions {
		if action.name == name {
			return action.words
		}
	}
	return name
}

// Summary counts the outcomes in a sentence.
func (r *orderResult) Summary() string {
	var parts []string
	for _, action := range outcomeActions {
		n := int64(r.Counts[action.name])
		if n == 0 {
			continue
		}
		words := action.words
		if r.DryRun && action.name != "closed" {
			words = "would be " + words
		}
		if strings.HasPrefix(action.name, "part ") {
			parts = append(parts, spellCount(n, "part")+" "+words)
		} else {
			parts = append(parts, humanize.Comma(n)+" "+words)
		}
	}
	if len(parts) == 0 {
		return "Nothing was done."
	}
	return strings.Join(parts, ", ") + "."
}
