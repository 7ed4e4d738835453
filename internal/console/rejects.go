package console

import (
	"net/http"
	"slices"

	"github.com/satchel/satchel/rejects"
)

// matching returns the rejects that the query selects, oldest first, and the
// causes of those that are open.
func (v *visit) matching() (matched []rejects.Reject, causes []rejects.Group, err error) {
	state, kind, code, matches := rejects.State(v.query("state")), rejects.Kind(v.query("kind")), v.query("cause"), v.search()
	all, err := v.hub.Rejects(v.r.Context(), rejects.Filter{Node: v.query("node"), Closed: state.Closed() || state == "all"})
	counted := all[:0]
	for _, r := range all {
		match := (state == "" || state == "all" || r.State == state) && (kind == "" || r.Kind == kind) &&
			(code == "" || r.CauseCode() == code) && matches(r.Node, r.Table, r.Label, r.Message, r.Detail)
		if match {
			matched = append(matched, r)
		}
		if match || r.State == rejects.Held {
			counted = append(counted, r)
		}
	}
	return matched, rejects.Summarize(counted), err
}

type rejectsPage struct {
	Kinds  []rejects.Kind
	Causes paged[rejects.Group]
	Rows   paged[rejects.Reject]
	// Open counts the matching rejects that are. Unclosed is set if any can still be settled.
	Open     int
	Unclosed bool
}

func (v *visit) rejects() error {
	const causesPerPage = 10
	matched, causes, err := v.matching()
	if err != nil {
		return err
	}
	page := rejectsPage{Kinds: rejects.Kinds, Causes: pageOf(v, "causes", causesPerPage, causes), Open: len(openIDs(matched)),
		Unclosed: slices.ContainsFunc(matched, func(r rejects.Reject) bool { return !r.State.Closed() })}
	if slices.ContainsFunc(matched, func(r rejects.Reject) bool { return r.State.Closed() }) {
		slices.Reverse(matched) // history is read from its end
	}
	page.Rows = pageOf(v, "page", perPage, matched)
	return v.render(http.StatusOK, "rejects", "Rejects", page)
}

func openIDs(all []rejects.Reject) (ids []int64) {
	for _, r := range all {
		if r.State == rejects.Open {
			ids = append(ids, r.ID)
		}
	}
	return ids
}
