package console

import (
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/satchel/satchel/hub"
	"github.com/satchel/satchel/rejects"
)

type conflictRow struct {
	hub.Conflict
	Row string
}

func (v *visit) conflicts() error {
	since := time.Now().AddDate(0, 0, -7)
	if days, err := strconv.ParseUint(v.query("days"), 10, 16); err == nil {
		since = time.Now().AddDate(0, 0, -int(days))
	} else if v.query("days") == "all" {
		since = time.Time{}
	}
	all, err := v.hub.Conflicts(v.r.Context(), since)
	if err != nil {
		return err
	}
	var rows []conflictRow
	matches, lostOnly := v.search(), v.query("lost") != ""
	for _, c := range slices.Backward(all) {
		key := make([]any, len(c.Key))
		for i, part := range c.Key {
			key[i] = part.Value
		}
		if row := rejects.KeyText(key); (!lostOnly || len(c.Lost) > 0) && matches(c.Node, c.Table, row, c.Column, c.Rule) {
			rows = append(rows, conflictRow{c, row})
		}
	}
	return v.render(http.StatusOK, "conflicts", "Conflict log", pageOf(v, "page", perPage, rows))
}
