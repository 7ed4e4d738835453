package console

import (
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/rejects"
)

type conflictRow struct {
	office.Conflict
	// Row is the row's key as text.
	Row string
}

func (c *conflictRow) entry() entry {
	return entry{node: c.Node, table: c.Table, key: c.Row, column: c.Column, kind: c.Rule}
}

// conflictsSince returns the time from which the query asks for conflicts. The default is a week ago.
func (req *request) conflictsSince() time.Time {
	if req.query("days") == "all" {
		return time.Time{}
	}
	days, err := strconv.ParseUint(req.query("days"), 10, 16)
	if err != nil {
		days = 7
	}
	return time.Now().AddDate(0, 0, -int(days))
}

// showConflicts shows the conflict log, newest first.
func (req *request) showConflicts() error {
	all, err := req.hub.Rejects.ConflictsOf(req.ctx, req.conflictsSince(), req.query("node"), "")
	if err != nil {
		return err
	}
	rows := make([]conflictRow, 0, len(all))
	for _, c := range slices.Backward(all) {
		key := make([]any, len(c.Key))
		for i, part := range c.Key {
			key[i] = part.Value
		}
		rows = append(rows, conflictRow{Conflict: c, Row: rejects.KeyText(key)})
	}
	rows, err = filterBySearch(req, rows, (*conflictRow).entry)
	if err != nil {
		return err
	}
	if req.query("lost") != "" {
		rows = slices.DeleteFunc(rows, func(c conflictRow) bool { return len(c.Lost) == 0 })
	}
	return req.render(http.StatusOK, "conflicts", "Conflict log", pageOf(req, "page", perPage, rows))
}
