package console

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/satchel/satchel/hub"
	"github.com/satchel/satchel/rejects"
)

// result is what came of an order, or in a trial would.
type result struct {
	Trial      bool
	Correction *rejects.Correction
	// Outcomes are the first few, those that need a person before the others. More counts the rest.
	Outcomes []hub.Outcome
	More     int
	// Counts has them all, by action.
	Counts map[string]int
	// Uncovered counts those that fail for a further cause, which they then have.
	Uncovered int
	Error     string
}

// order has the hub settle some rejects. There must be one: an empty filter selects them all.
func (v *visit) order(ids []int64, order hub.Order) *result {
	outcomes, err := v.hub.Settle(v.r.Context(), rejects.Filter{IDs: ids}, order)
	r := &result{Trial: order.DryRun, Correction: &order.Correction, Counts: map[string]int{}}
	if err != nil {
		r.Error = err.Error()
	}
	for _, o := range outcomes {
		r.Counts[o.Action]++
		if o.Uncovered {
			r.Uncovered++
		}
	}
	rank := func(o hub.Outcome) int { return slices.Index([]string{"opened", "failed"}, o.Action) }
	slices.SortStableFunc(outcomes, func(a, b hub.Outcome) int { return cmp.Compare(rank(b), rank(a)) })
	r.Outcomes, r.More = outcomes[:min(len(outcomes), 2*perPage)], max(len(outcomes)-2*perPage, 0)
	return r
}

// Good reports whether all that was ordered works.
func (r *result) Good() bool { return r.Error == "" && r.Counts["failed"] == 0 }

// Useful reports whether any of it does, or brings a reject on to its next cause.
func (r *result) Useful() bool {
	return r.Error == "" && r.Counts["failed"]-r.Uncovered < len(r.Outcomes)+r.More
}

// Done reports whether all of it has taken effect.
func (r *result) Done() bool { return r.Good() && !r.Trial }

func (r *result) status() int {
	if r.Error != "" {
		return http.StatusUnprocessableEntity
	}
	return http.StatusOK
}

// Summary counts the outcomes in a sentence.
func (r *result) Summary() string {
	var parts []string
	for _, action := range [][2]string{
		{"applied", "applied"}, {"discarded", "discarded"}, {"sent again", "sent to the node again"}, {"failed", "rejected again"},
		{"released", "released from hold and applied"}, {"opened", "moved from held to open"},
	} {
		if n := r.Counts[action[0]]; n > 0 && r.Trial {
			parts = append(parts, humanize.Comma(int64(n))+" would be "+action[1])
		} else if n > 0 {
			parts = append(parts, humanize.Comma(int64(n))+" "+action[1])
		}
	}
	if len(parts) == 0 {
		return "Nothing was done."
	}
	return strings.Join(parts, ", ") + "."
}

// treatments are what can be done with a selection, and what each is called.
var treatments = map[string]struct {
	verb  string
	order hub.Order
}{
	"retry":    {"Retry %s", hub.Order{}},
	"node":     {"Prefer the node in %s", hub.Order{Correction: rejects.Correction{Prefer: rejects.PreferNode}}},
	"hub":      {"Prefer the hub in %s", hub.Order{Correction: rejects.Correction{Prefer: rejects.PreferHub}}},
	"renumber": {"Renumber %s", hub.Order{Correction: rejects.Correction{Renumber: true}}},
	"approve":  {"Approve %s", hub.Order{Correction: rejects.Correction{Approve: true}}},
	"skip":     {"Skip the failed change of %s", hub.Order{}},
	"discard":  {"Discard %s", hub.Order{Discard: true}},
}

// treatmentOf names the one that carries out a remedy, or is empty if that needs typing.
func treatmentOf(r rejects.Remedy) string {
	switch c := r.Correction; {
	case r.Verb == "discard":
		return "discard"
	case r.Verb != "retry" || r.Blank:
		return ""
	case c.Prefer != "":
		return string(c.Prefer)
	case c.Renumber:
		return "renumber"
	case c.Approve:
		return "approve"
	case len(c.Skip) > 0:
		return "skip"
	}
	return "retry"
}

type outcomesPage struct {
	*result
	Verb, How string
	// IDs are what the trial was run on. Confirming settles just those, whatever has arrived since.
	IDs string
}

// settleSelection runs a trial on the ticked rejects, or on all that the query
// matches, and once that is confirmed, settles them.
func (v *visit) settleSelection() error {
	var ids []int64
	for text := range strings.FieldsSeq(strings.Join(v.r.PostForm["id"], " ")) {
		id, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return badForm("A reject's id is a number.")
		}
		ids = append(ids, id)
	}
	if v.posted("do") == "all" {
		matched, _, err := v.matching()
		if err != nil {
			return err
		}
		ids = openIDs(matched)
	}
	if len(ids) == 0 {
		return v.redirect(v.r.URL.RequestURI(), "No reject is selected. Tick some, or take all that match.")
	}
	return v.settle(ids, v.posted("how"), v.posted("do") != "confirm")
}

func (v *visit) settle(ids []int64, how string, trial bool) error {
	treatment, known := treatments[how]
	if !known {
		return badForm("Choose what to do with the rejects.")
	}
	order := treatment.order
	order.By, order.Note, order.DryRun, order.WithHeld = v.session.name, v.note(), trial, v.posted("held") != ""
	if how == "skip" {
		number, err := v.failedChange(ids)
		if err != nil {
			return err
		}
		order.Correction.Skip = []rejects.Target{{Change: number}}
	}
	verb := fmt.Sprintf(treatment.verb, count(int64(len(ids)), "reject"))
	if order.WithHeld {
		verb += ", and what is held behind"
	}
	page := outcomesPage{v.order(ids, order), verb, how, strings.Trim(fmt.Sprint(ids), "[]")}
	if page.Done() {
		return v.redirect("/rejects", page.Summary())
	}
	return v.render(page.status(), "outcomes", page.Verb, page)
}

// failedChange returns the number of the change at which all the rejects failed.
// One order has one correction, so they must agree.
func (v *visit) failedChange(ids []int64) (int, error) {
	chosen, err := v.hub.Rejects(v.r.Context(), rejects.Filter{IDs: ids})
	if err != nil {
		return 0, err
	}
	for _, r := range chosen {
		if r.Failed == 0 {
			return 0, badForm("Reject %d did not fail at any one change. Open it, and tick what to skip.", r.ID)
		} else if r.Failed != chosen[0].Failed {
			return 0, badForm("Reject %d failed at its change %d, and reject %d at its change %d. Select rejects that failed at the same place.",
				chosen[0].ID, chosen[0].Failed, r.ID, r.Failed)
		}
	}
	return chosen[0].Failed, nil
}
