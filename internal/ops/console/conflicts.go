package console

import (
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/rejects"
)

func init() { route("GET /conflicts", (*visit).conflicts) }

type conflictRow struct {
	office.Conflict
	Row string
}

func (c *conflictRow) entry() entry {
	return entry{node: c.Node, table: c.Table, key: c.Row, column: c.Column, kind: c.Rule}
}

func (v *visit) conflicts() error {
	since := time.Now().AddDate(0, 0, -7)
	if days, err := strconv.ParseUint(v.query("days"), 10, 16); err == nil {
		since = time.Now().AddDate(0, 0, -int(days))
	} else if v.query("days") == "all" {
		since = time.Time{}
	}
	all, err := v.hub.Rejects.ConflictsOf(v.r.Context(), since, v.query("node"), "")
	if err != nil {
		return err
	}
	rows := make([]conflictRow, 0, len(all))
	for _, c := range slices.Backward(all) {
		key := make([]any, len(c.Key))
		for i, part := range c.Key {
			key[i] = part.Value
		}
		rows = append(rows, conflictRow{c, rejects.KeyText(key)})
	}
	rows, err = searched(v, rows, (*conflictRow).entry)
	if err != nil {
		return err
	}
	if v.query("lost") != "" {
		rows = slices.DeleteFunc(rows, func(c conflictRow) bool { return len(c.Lost) == 0 })
	}
	return v.render(http.StatusOK, "conflicts", "Conflict log", pageOf(v, "page", perPage, rows))
}
