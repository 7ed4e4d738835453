package console

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
)

// A reject's page is one form, and every button on it posts all of that, the pager's too. A
// change that has been corrected stays in the form on the other pages.

func init() {
	route("GET /rejects/{id}", (*visit).reject)
	route(settlingOne, (*visit).settleOne)
}

const (
	settlingOne    = "POST /rejects/{id}"
	changesPerPage = 20
)

type rejectPage struct {
	office.RejectDetail
	// Actionable is set if the visitor can settle it, and Editable if they can also correct its values.
	Actionable, Editable bool
	// Rows are the changes of this page and the one that failed. Elsewhere has those of other
	// pages that are corrected or at fault.
	Rows, Elsewhere []changeForm
	Pager           pager
	Waiting         paged[rejects.Reject]
	// Next is another open reject, or 0.
	Next int64
	// Result is that of the form that was just posted, if one was, and How the words of its order.
	Result *result
	How    string
}

// loadReject returns the page, with the changes that the form has corrected and those that have faults.
func (v *visit) loadReject(faults map[int][]string) (*rejectPage, error) {
	ctx := v.r.Context()
	id, err := strconv.ParseInt(v.r.PathValue("id"), 10, 64)
	if err != nil {
		return nil, problem{http.StatusNotFound, "A reject's id is a number."}
	}
	found, err := v.hub.Rejects.List(ctx, rejects.Filter{IDs: []int64{id}})
	if err != nil {
		return nil, err
	}
	page := &rejectPage{Pager: v.pager("page", found[0].Changes, changesPerPage)}
	numbers := correctedChanges(v.r.PostForm)
	for number := range faults {
		numbers = append(numbers, number)
	}
	page.RejectDetail, err = v.hub.Rejects.Detail(ctx, id, page.Pager.First-1, changesPerPage, numbers...)
	if err != nil {
		return nil, err
	}
	page.Waiting = pageOf(v, "held", perPage, page.Behind)
	page.Actionable = !page.State.Closed() && v.session.role.Includes(office.RoleOperator)
	page.Editable = page.Actionable && page.Site == rejects.AtHub
	for _, change := range page.Shown {
		form := newChangeForm(change, v.r.PostForm)
		form.Faults = faults[change.Number]
		if change.Failed || page.Pager.First <= change.Number && change.Number <= page.Pager.Last {
			page.Rows = append(page.Rows, form)
		} else {
			page.Elsewhere = append(page.Elsewhere, form)
		}
	}
	return page, nil
}

func (v *visit) renderReject(status int, page *rejectPage) error {
	health, err := v.hub.Health(v.r.Context())
	if err != nil {
		return err
	}
	others := slices.DeleteFunc(health.OpenRejects, func(other int64) bool { return other == page.ID })
	if len(others) > 0 {
		at, _ := slices.BinarySearch(others, page.ID)
		page.Next = others[at%len(others)]
	}
	v.keepForBack()
	return v.render(status, "reject", fmt.Sprint("Reject ", page.ID), page)
}

func (v *visit) reject() error {
	page, err := v.loadReject(nil)
	if err != nil {
		return err
	}
	return v.renderReject(http.StatusOK, page)
}

// returnTyped gives back, for this session, a form from an earlier one. It tries and settles nothing.
func (v *visit) returnTyped() error {
	page, err := v.loadReject(nil)
	if err != nil {
		return err
	}
	const text = "That form is not from this session, so nothing was done. Here it is as it was sent: check it, and go on."
	page.Result = &result{Error: text}
	return v.renderReject(http.StatusForbidden, page)
}

// settleOne tries a reject as its form corrects it, or confirms that trial. Unless that
// closes it, the page comes back with all that was typed.
func (v *visit) settleOne() error {
	page, err := v.loadReject(nil)
	if err != nil {
		return err
	}
	words := strings.Fields(cmp.Or(v.posted("confirm"), v.posted("try")))
	if len(words) == 0 {
		return v.renderReject(http.StatusOK, page)
	}
	order := v.orderOf(words)
	if !order.Discard {
		v.tickRemedy(order, slices.Contains(words, "skip"), page.Failed)
		order.WithHeld = v.posted("held") != ""
		order.Correction, err = readCorrection(slices.Concat(page.Rows, page.Elsewhere), v.r.PostForm)
	}
	var outcome *result
	switch ids := []int64{page.ID}; {
	case err != nil:
		outcome = &result{Error: err.Error()}
	case v.posted("confirm") != "":
		outcome = v.confirm(ids, order)
	default:
		outcome = v.try(ids, order)
	}
	if outcome.Done() {
		return v.redirect(v.r.URL.EscapedPath(), outcome.Summary())
	}
	page, err = v.loadReject(faultsOf(page.ID, outcome))
	if err != nil {
		return err
	}
	page.Result, page.How = outcome, confirmingWords(order)
	return v.renderReject(outcome.status(), page)
}

// tickRemedy adds a remedy to the posted form, beside all that was typed into it.
func (v *visit) tickRemedy(remedy office.Order, skips bool, failed int) {
	form, c := v.r.PostForm, remedy.Correction
	if c.Prefer != "" {
		form.Set("prefer", string(c.Prefer))
	}
	for box, ticked := range map[string]bool{
		"renumber": c.Renumber, "approve": c.Approve, "held": remedy.WithHeld, fmt.Sprint("skip.", failed): skips,
	} {
		if ticked {
			form.Set(box, "on")
		}
	}
}

// confirmingWords returns those for the part of an order that the form does not hold.
func confirmingWords(order office.Order) string {
	switch {
	case order.Discard && order.WithHeld:
		return "discard held"
	case order.Discard:
		return "discard"
	case order.Split:
		return "split"
	}
	return "retry"
}

// faultsOf returns what a result says is wrong with a reject, by the number of the change.
func faultsOf(id int64, r *result) map[int][]string {
	faults := map[int][]string{}
	for _, row := range r.Rows {
		if row.Reject.ID != id || !row.Failed() {
			continue
		}
		faults[row.Reject.Failed] = []string{row.Reject.Message}
		for _, fault := range row.Faults {
			faults[fault.Change] = append(faults[fault.Change], fault.Message)
		}
	}
	return faults
}

// describe says what a correction does, a phrase for each part.
func describe(c *rejects.Correction) (parts []string) {
	if c == nil {
		return nil
	}
	target := func(t rejects.Target) string {
		if t.Change != 0 {
			return fmt.Sprint("change ", t.Change)
		}
		if t.Key != nil {
			return t.Table + " " + *t.Key
		}
		return t.Table
	}
	for _, edit := range c.Set {
		shown := value.Show(edit.Value.Value)
		if edit.AsTyped {
			shown = fmt.Sprintf("“%s”", edit.Value.Value) // its type is yet to be known
		}
		parts = append(parts, fmt.Sprintf("set %s to %s in %s", edit.Column, shown, target(edit.Target)))
	}
	for _, skip := range c.Skip {
		parts = append(parts, "skip "+target(skip))
	}
	if c.Prefer != "" {
		parts = append(parts, "prefer the "+string(c.Prefer))
	}
	if c.Renumber {
		parts = append(parts, "renumber")
	}
	if c.Approve {
		parts = append(parts, "approve")
	}
	return parts
}
