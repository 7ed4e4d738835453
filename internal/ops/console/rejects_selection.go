package console

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/rejects"
)

// outcomesPage shows what an order on a selection of rejects has done, or in a trial would do.
type outcomesPage struct {
	*orderResult
	// Verb says what the order is, as in "Retry 3 rejects".
	Verb string
	// Ticked has the ids that were ticked in the list, for going back to it.
	Ticked []int64
}

// settleRejects runs a trial on the ticked rejects, or on all that the query matches, and once
// that is confirmed, settles them. With no such order, it shows the list with its ticks.
func (req *request) settleRejects() error {
	do := req.posted("do")
	ticked, err := req.postedIDs("id")
	if err != nil {
		return err
	}
	if do == "" {
		return req.renderRejects(ticked)
	}
	ids, err := req.selectedRejects(do, ticked)
	if err != nil {
		return err
	}
	if len(ids) == 0 {
		return req.redirect(req.r.URL.RequestURI(), "No reject is selected. Tick some, or take all that match.")
	}
	order, verb, err := req.orderForSelection(ids)
	if err != nil {
		return err
	}
	page := outcomesPage{Ticked: ticked}
	if do == "confirm" {
		page.orderResult = req.confirmOrder(ids, order)
	} else {
		page.orderResult = req.tryOrder(ids, order)
	}
	if page.Done() && page.Counts["closed"] == 0 {
		return req.redirect("/rejects", page.Summary())
	}
	page.Verb = fmt.Sprintf(verb, spellCount(int64(len(page.IDs)), "reject"))
	if order.WithHeld {
		page.Verb += ", and what is held behind"
	}
	req.allowBrowserCache()
	return req.render(page.status(), "outcomes", page.Verb, page)
}

// selectedRejects returns the rejects that a button is for. A confirmation is for the rejects
// of its trial, whatever has arrived since.
func (req *request) selectedRejects(do string, ticked []int64) ([]int64, error) {
	switch do {
	case "all":
		matched, _, err := req.matchingRejects()
		if err != nil {
			return nil, err
		}
		return openIDs(matched), nil
	case "confirm":
		return req.postedIDs("chosen")
	}
	return ticked, nil
}

// orderForSelection returns the posted order, and what it is called, with a %s for the rejects.
func (req *request) orderForSelection(ids []int64) (order office.Order, verb string, err error) {
	how := strings.Fields(req.posted("how"))
	if len(how) == 0 || orderVerbs[how[0]] == "" {
		return order, "", badForm("Choose what to do with the rejects.")
	}
	if req.posted("held") != "" {
		how = append(how, "held")
	}
	order = req.orderFromWords(how)
	if slices.Contains(how, "skip") {
		number, err := req.failedChange(ids)
		if err != nil {
			return order, "", err
		}
		order.Correction.Skip = []rejects.Target{{Change: number}}
	}
	return order, orderVerbs[how[0]], nil
}

// failedChange returns the number of the change at which all the rejects failed.
// One order has one correction, so they must agree.
func (req *request) failedChange(ids []int64) (int, error) {
	chosen, err := req.hub.Rejects.List(req.ctx, rejects.Filter{IDs: ids})
	if err != nil {
		return 0, err
	}
	for _, r := range chosen {
		if r.Failed == 0 {
			return 0, badForm("Reject %d did not fail at any one change. Open it, and tick what to skip.", r.ID)
		}
		if first := chosen[0]; r.Failed != first.Failed {
			return 0, badForm("Reject %d failed at its change %d, and reject %d at its change %d. "+
				"Select rejects that failed at the same place.", first.ID, first.Failed, r.ID, r.Failed)
		}
	}
	return chosen[0].Failed, nil
}

// postedIDs returns the ids in a form's fields of that name, sorted and without repeats.
func (req *request) postedIDs(name string) (ids []int64, err error) {
	for text := range strings.FieldsSeq(strings.Join(req.r.PostForm[name], " ")) {
		id, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return nil, badForm("A reject's id is a number.")
		}
		ids = append(ids, id)
	}
	slices.Sort(ids)
	return slices.Compact(ids), nil
}
