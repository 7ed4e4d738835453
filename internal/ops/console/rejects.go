package console

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/rejects"
)

func init() {
	route("GET /rejects", (*visit).rejects)
	route("POST /rejects", (*visit).settleSelection)
}

func rejectEntry(r *rejects.Reject) entry {
	detail, _, _ := strings.Cut(r.Detail, "\n") // the rest may quote a whole row
	e := entry{
		id: strconv.FormatInt(r.ID, 10), node: r.Node, table: r.Table, key: keyOfMessage(r.Message),
		kind: string(r.Kind), label: r.Label, said: r.Message + "\n" + detail,
	}
	if len(r.Columns) == 1 {
		e.column = r.Columns[0]
	}
	return e
}

// matching returns the rejects that the query selects, oldest first, and the
// causes of those that are open.
func (v *visit) matching() (matched []rejects.Reject, causes []rejects.Group, err error) {
	state, kind, code := rejects.State(v.query("state")), rejects.Kind(v.query("kind")), v.query("cause")
	filter := rejects.Filter{Node: v.query("node"), Closed: state.Closed() || state == "all"}
	all, err := v.hub.Rejects.List(v.r.Context(), filter)
	if err != nil {
		return nil, nil, err
	}
	found, err := searched(v, all, rejectEntry)
	isMatched := map[int64]bool{}
	for _, r := range found {
		inState := state == "" || state == "all" || r.State == state
		if inState && (kind == "" || r.Kind == kind) && (code == "" || r.CauseCode() == code) {
			matched, isMatched[r.ID] = append(matched, r), true
		}
	}
	uncounted := func(r rejects.Reject) bool { return !isMatched[r.ID] && r.State != rejects.Held }
	return matched, rejects.Summarize(slices.DeleteFunc(all, uncounted)), err
}

type rejectsPage struct {
	Kinds  []rejects.Kind
	Causes paged[rejects.Group]
	Rows   paged[rejects.Reject]
	// Open counts the matching rejects that are. Unclosed is set if any can still be settled.
	Open     int
	Unclosed bool
	// Ticked has the ids that the form has posted, and Elsewhere those of them that are not on this page.
	Ticked    map[int64]bool
	Elsewhere []int64
}

func (v *visit) rejects() error { return v.listRejects(nil) }

func (v *visit) listRejects(ticked []int64) error {
	const causesPerPage = 10
	matched, causes, err := v.matching()
	if err != nil {
		return err
	}
	page := rejectsPage{
		Kinds: rejects.Kinds, Causes: pageOf(v, "causes", causesPerPage, causes), Open: len(openIDs(matched)),
		Unclosed: slices.ContainsFunc(matched, func(r rejects.Reject) bool { return !r.State.Closed() }),
		Ticked:   map[int64]bool{},
	}
	if slices.ContainsFunc(matched, func(r rejects.Reject) bool { return r.State.Closed() }) {
		slices.Reverse(matched) // history is read from its end
	}
	page.Rows = pageOf(v, "page", perPage, matched)
	for _, id := range ticked {
		page.Ticked[id] = true
		if !slices.ContainsFunc(page.Rows.Items, func(r rejects.Reject) bool { return r.ID == id }) {
			page.Elsewhere = append(page.Elsewhere, id)
		}
	}
	v.keepForBack()
	return v.render(http.StatusOK, "rejects", "Rejects", page)
}

// keepForBack lets the browser keep the page, so that Back shows it with all that was typed.
func (v *visit) keepForBack() { v.w.Header().Set("Cache-Control", "private, no-cache") }

func openIDs(all []rejects.Reject) (ids []int64) {
	for _, r := range all {
		if r.State == rejects.Open {
			ids = append(ids, r.ID)
		}
	}
	return ids
}

// postedIDs returns the ids in a form's fields of that name, in order.
func (v *visit) postedIDs(name string) (ids []int64, err error) {
	for text := range strings.FieldsSeq(strings.Join(v.r.PostForm[name], " ")) {
		id, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return nil, badForm("A reject's id is a number.")
		}
		ids = append(ids, id)
	}
	slices.Sort(ids)
	return slices.Compact(ids), nil
}

type outcomesPage struct {
	*result
	Verb string
	// Ticked has the ids that were ticked in the list, for going back to it.
	Ticked []int64
}

// settleSelection runs a trial on the ticked rejects, or on all that the query matches, and once
// that is confirmed, settles them. With no such order, it shows the list with its ticks.
func (v *visit) settleSelection() error {
	do := v.posted("do")
	ticked, err := v.postedIDs("id")
	if err != nil {
		return err
	}
	if do == "" {
		return v.listRejects(ticked)
	}
	ids, err := v.selection(do, ticked)
	if err != nil {
		return err
	}
	if len(ids) == 0 {
		return v.redirect(v.r.URL.RequestURI(), "No reject is selected. Tick some, or take all that match.")
	}
	order, verb, err := v.orderForSelection(ids)
	if err != nil {
		return err
	}
	page := outcomesPage{Ticked: ticked}
	if do == "confirm" {
		page.result = v.confirm(ids, order)
	} else {
		page.result = v.try(ids, order)
	}
	if page.Done() && page.Counts["closed"] == 0 {
		return v.redirect("/rejects", page.Summary())
	}
	page.Verb = fmt.Sprintf(verb, count(int64(len(page.IDs)), "reject"))
	if order.WithHeld {
		page.Verb += ", and what is held behind"
	}
	v.keepForBack()
	return v.render(page.status(), "outcomes", page.Verb, page)
}

// selection returns the rejects that a button is for. Confirming is for those of the trial, whatever has arrived since.
func (v *visit) selection(do string, ticked []int64) ([]int64, error) {
	switch do {
	case "all":
		matched, _, err := v.matching()
		return openIDs(matched), err
	case "confirm":
		return v.postedIDs("chosen")
	}
	return ticked, nil
}

// orderForSelection returns the posted order, and what it is called, with a %s for the rejects.
func (v *visit) orderForSelection(ids []int64) (order office.Order, verb string, err error) {
	how := strings.Fields(v.posted("how"))
	if len(how) == 0 || verbs[how[0]] == "" {
		return order, "", badForm("Choose what to do with the rejects.")
	}
	if v.posted("held") != "" {
		how = append(how, "held")
	}
	order = v.orderOf(how)
	if slices.Contains(how, "skip") {
		number, err := v.failedChange(ids)
		if err != nil {
			return order, "", err
		}
		order.Correction.Skip = []rejects.Target{{Change: number}}
	}
	return order, verbs[how[0]], nil
}

// failedChange returns the number of the change at which all the rejects failed.
// One order has one correction, so they must agree.
func (v *visit) failedChange(ids []int64) (int, error) {
	chosen, err := v.hub.Rejects.List(v.r.Context(), rejects.Filter{IDs: ids})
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
