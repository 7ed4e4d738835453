package console

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/satchel/satchel/hub"
	"github.com/satchel/satchel/internal/value"
	"github.com/satchel/satchel/rejects"
)

const changesPerPage = 20

type rejectPage struct {
	hub.RejectDetail
	// Editable is set if its values can be corrected.
	Editable bool
	Rows     []changeForm
	Pager    pager
	Waiting  paged[rejects.Reject]
	// Next is another open reject, or 0.
	Next int64
	// Result is that of the form that was just posted, if one was.
	Result *result
}

func (v *visit) loadReject() (*rejectPage, error) {
	ctx := v.r.Context()
	id, err := strconv.ParseInt(v.r.PathValue("id"), 10, 64)
	if err != nil {
		return nil, problem{http.StatusNotFound, "A reject's id is a number."}
	}
	found, err := v.hub.Rejects(ctx, rejects.Filter{IDs: []int64{id}})
	if err != nil {
		return nil, err
	}
	page := &rejectPage{Pager: v.pager("page", found[0].Changes, changesPerPage)}
	if page.RejectDetail, err = v.hub.Reject(ctx, id, page.Pager.First-1, changesPerPage); err != nil {
		return nil, err
	}
	page.Waiting = pageOf(v, "held", perPage, page.Behind)
	page.Editable = !page.State.Closed() && page.Site == rejects.AtHub
	for _, change := range page.Shown {
		page.Rows = append(page.Rows, newChangeForm(change, page.Editable, v.r.PostForm))
	}
	health, err := v.hub.Health(ctx)
	if others := slices.DeleteFunc(health.OpenRejects, func(other int64) bool { return other == id }); len(others) > 0 {
		at, _ := slices.BinarySearch(others, id)
		page.Next = others[at%len(others)]
	}
	return page, err
}

func (v *visit) reject() error {
	page, err := v.loadReject()
	if err != nil {
		return err
	}
	return v.render(http.StatusOK, "reject", fmt.Sprint("Reject ", page.ID), page)
}

// settleOne tries a reject as its form corrects it. Unless that closes it, the
// page comes back with all that was typed.
func (v *visit) settleOne() error {
	page, err := v.loadReject()
	if err != nil {
		return err
	}
	order := hub.Order{By: v.session.name, Note: v.note(), DryRun: v.posted("do") != "retry"}
	if v.posted("do") == "discard" {
		return v.settle([]int64{page.ID}, "discard", true)
	}
	if order.Correction, err = readCorrection(page.Rows, v.r.PostForm); err != nil {
		page.Result = &result{Trial: true, Error: err.Error()}
	} else if page.Result = v.order([]int64{page.ID}, order); page.Result.Done() {
		return v.redirect(v.r.URL.EscapedPath(), page.Result.Summary())
	}
	if result := page.Result; result.Uncovered > 0 && !result.Trial {
		if page, err = v.loadReject(); err != nil { // it has another cause now
			return err
		}
		page.Result = result
	}
	return v.render(page.Result.status(), "reject", fmt.Sprint("Reject ", page.ID), page)
}

// describe says what a correction does, a phrase for each part.
func describe(c *rejects.Correction) (parts []string) {
	if c == nil {
		return nil
	}
	target := func(t rejects.Target) string {
		if t.Change != 0 {
			return fmt.Sprint("change ", t.Change)
		} else if t.Key != nil {
			return t.Table + " " + *t.Key
		}
		return t.Table
	}
	for _, edit := range c.Set {
		parts = append(parts, fmt.Sprintf("set %s to %s in %s", edit.Column, value.Show(edit.Value.Value), target(edit.Target)))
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

func (v *visit) note() string {
	return strings.ToValidUTF8(strings.TrimSpace(v.posted("note")), "\uFFFD")
}
