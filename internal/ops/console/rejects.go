package console

import (
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/satchel/satchel/rejects"
)

// rejectEntry returns a reject as it is searched.
func rejectEntry(r *rejects.Reject) entry {
	detail, _, _ := strings.Cut(r.Detail, "\n") // the rest may quote a whole row
	e := entry{
		id:      strconv.FormatInt(r.ID, 10),
		node:    r.Node,
		table:   r.Table,
		key:     keyOfMessage(r.Message),
		kind:    string(r.Kind),
		label:   r.Label,
		message: r.Message + "\n" + detail,
	}
	if len(r.Columns) == 1 {
		e.column = r.Columns[0]
	}
	return e
}

// matchingRejects returns the rejects that the query selects, oldest first, and the
// causes of those that are open.
func (req *request) matchingRejects() (matched []rejects.Reject, causes []rejects.Group, err error) {
	state := rejects.State(req.query("state"))
	kind := rejects.Kind(req.query("kind"))
	code := req.query("cause")
	filter := rejects.Filter{Node: req.query("node"), Closed: state.Closed() || state == "all"}
	all, err := req.hub.Rejects.List(req.ctx, filter)
	if err != nil {
		return nil, nil, err
	}
	found, err := filterBySearch(req, all, rejectEntry)
	if err != nil {
		return nil, nil, err
	}
	isMatched := map[int64]bool{}
	for _, r := range found {
		inState := state == "" || state == "all" || r.State == state
		if inState && (kind == "" || r.Kind == kind) && (code == "" || r.CauseCode() == code) {
			matched = append(matched, r)
			isMatched[r.ID] = true
		}
	}
	// The held rejects stay, so that each cause can count those behind it.
	uncounted := func(r rejects.Reject) bool { return !isMatched[r.ID] && r.State != rejects.Held }
	return matched, rejects.Summarize(slices.DeleteFunc(all, uncounted)), nil
}

type rejectsPage struct {
	Kinds  []rejects.Kind
	Causes paged[rejects.Group]
	Rows   paged[rejects.Reject]
	// Open counts the matching rejects that are open. Unclosed is set if any can still be settled.
	Open     int
	Unclosed bool
	// Ticked has the ids that the form has posted, and Elsewhere those of them that are not on this page.
	Ticked    map[int64]bool
	Elsewhere []int64
}

func (req *request) showRejects() error { return req.renderRejects(nil) }

// renderRejects lists the rejects that the query selects, with some of them ticked.
func (req *request) renderRejects(ticked []int64) error {
	const causesPerPage = 10
	matched, causes, err := req.matchingRejects()
	if err != nil {
		return err
	}
	page := rejectsPage{
		Kinds:    rejects.Kinds,
		Causes:   pageOf(req, "causes", causesPerPage, causes),
		Open:     len(openIDs(matched)),
		Unclosed: slices.ContainsFunc(matched, func(r rejects.Reject) bool { return !r.State.Closed() }),
		Ticked:   map[int64]bool{},
	}
	if slices.ContainsFunc(matched, func(r rejects.Reject) bool { return r.State.Closed() }) {
		slices.Reverse(matched) // history is read from its end
	}
	page.Rows = pageOf(req, "page", perPage, matched)
	for _, id := range ticked {
		page.Ticked[id] = true
		if !slices.ContainsFunc(page.Rows.Items, func(r rejects.Reject) bool { return r.ID == id }) {
			page.Elsewhere = append(page.Elsewhere, id)
		}
	}
	req.allowBrowserCache()
	return req.render(http.StatusOK, "rejects", "Rejects", page)
}

func openIDs(all []rejects.Reject) (ids []int64) {
	for _, r := range all {
		if r.State == rejects.Open {
			ids = append(ids, r.ID)
		}
	}
	return ids
}
