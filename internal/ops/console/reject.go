package console

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/rejects"
)

// A reject's page is one form, and every button on it posts all of that, the pager's too. A
// change that has been corrected stays in the form on the other pages.

const changesPerPage = 20

type rejectPage struct {
	office.RejectDetail
	// Actionable is set if the operator can settle the reject, and Editable if they can also correct it.
	Actionable, Editable bool
	// Rows are the changes of this page and the one that failed. Elsewhere has those of other
	// pages that are corrected or at fault.
	Rows, Elsewhere []changeForm
	Pager           pager
	// Waiting has the rejects that are held behind this one.
	Waiting paged[rejects.Reject]
	// Next is another open reject, or 0.
	Next int64
	// Result is the result of the order that was just posted, or nil. How has the words that confirm that order.
	Result *orderResult
	How    string
}

// loadReject returns the page of the reject that the path names. Beside one page of its changes, that
// has the changes which the posted form corrects, and those which have faults.
func (req *request) loadReject(faults map[int][]string) (*rejectPage, error) {
	id, err := strconv.ParseInt(req.r.PathValue("id"), 10, 64)
	if err != nil {
		return nil, pageError{http.StatusNotFound, "A reject's id is a number."}
	}
	found, err := req.hub.Rejects.List(req.ctx, rejects.Filter{IDs: []int64{id}})
	if err != nil {
		return nil, err
	}
	page := &rejectPage{Pager: req.readPager("page", found[0].Changes, changesPerPage)}
	numbers := correctedChanges(req.r.PostForm)
	for number := range faults {
		numbers = append(numbers, number)
	}
	page.RejectDetail, err = req.hub.Rejects.Detail(req.ctx, id, page.Pager.First-1, changesPerPage, numbers...)
	if err != nil {
		return nil, err
	}
	page.Waiting = pageOf(req, "held", perPage, page.Behind)
	page.Actionable = !page.State.Closed() && req.session.role.Includes(office.RoleOperator)
	page.Editable = page.Actionable && page.Site == rejects.AtHub
	for _, change := range page.Shown {
		form := newChangeForm(change, req.r.PostForm)
		form.Faults = faults[change.Number]
		onPage := page.Pager.First <= change.Number && change.Number <= page.Pager.Last
		if change.Failed || onPage {
			page.Rows = append(page.Rows, form)
		} else {
			page.Elsewhere = append(page.Elsewhere, form)
		}
	}
	return page, nil
}

// renderReject shows a reject's page, with a link to the next open reject.
func (req *request) renderReject(status int, page *rejectPage) error {
	health, err := req.hub.Health(req.ctx)
	if err != nil {
		return err
	}
	others := slices.DeleteFunc(health.OpenRejects, func(other int64) bool { return other == page.ID })
	if len(others) > 0 {
		at, _ := slices.BinarySearch(others, page.ID)
		page.Next = others[at%len(others)]
	}
	req.allowBrowserCache()
	return req.render(status, "reject", fmt.Sprint("Reject ", page.ID), page)
}

func (req *request) showReject() error {
	page, err := req.loadReject(nil)
	if err != nil {
		return err
	}
	return req.renderReject(http.StatusOK, page)
}

// giveFormBack shows a form of an earlier session again, with the token of this one. It tries and settles nothing.
func (req *request) giveFormBack() error {
	page, err := req.loadReject(nil)
	if err != nil {
		return err
	}
	const text = "That form is not from this session, so nothing was done. " +
		"Here it is as it was sent: check it, and go on."
	page.Result = &orderResult{Error: text}
	return req.renderReject(http.StatusForbidden, page)
}

// settleReject tries a reject as its form corrects it, or confirms that trial. Unless that
// closes the reject, the page comes back with all that was typed.
func (req *request) settleReject() error {
	page, err := req.loadReject(nil)
	if err != nil {
		return err
	}
	words := strings.Fields(cmp.Or(req.posted("confirm"), req.posted("try")))
	if len(words) == 0 { // a button of a pager
		return req.renderReject(http.StatusOK, page)
	}
	order, err := req.orderForReject(page, words)
	var result *orderResult
	switch ids := []int64{page.ID}; {
	case err != nil:
		result = &orderResult{Error: err.Error()}
	case req.posted("confirm") != "":
		result = req.confirmOrder(ids, order)
	default:
		result = req.tryOrder(ids, order)
	}
	if result.Done() {
		return req.redirect(req.r.URL.EscapedPath(), result.Summary())
	}
	page, err = req.loadReject(faultsOf(page.ID, result))
	if err != nil {
		return err
	}
	page.Result = result
	page.How = confirmingWords(order)
	return req.renderReject(result.status(), page)
}

// orderForReject returns the order that a button's words and the rest of the form give.
// It returns the order even beside an error, so that the page can offer it again.
func (req *request) orderForReject(page *rejectPage, words []string) (office.Order, error) {
	order := req.orderFromWords(words)
	if order.Discard {
		return order, nil
	}
	req.tickRemedy(order)
	if slices.Contains(words, "skip") {
		req.r.PostForm.Set(fmt.Sprint("skip.", page.Failed), "on")
	}
	order.WithHeld = req.posted("held") != ""
	var err error
	order.Correction, err = readCorrection(slices.Concat(page.Rows, page.Elsewhere), req.r.PostForm)
	return order, err
}

// tickRemedy ticks the boxes of the posted form that a remedy stands for, beside all that was typed into it.
func (req *request) tickRemedy(remedy office.Order) {
	form := req.r.PostForm
	if side := remedy.Correction.Prefer; side != "" {
		form.Set("prefer", string(side))
	}
	if remedy.Correction.Renumber {
		form.Set("renumber", "on")
	}
	if remedy.Correction.Approve {
		form.Set("approve", "on")
	}
	if remedy.WithHeld {
		form.Set("held", "on")
	}
}

// faultsOf returns what a result says is wrong with a reject, by the number of the change.
func faultsOf(id int64, r *orderResult) map[int][]string {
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
