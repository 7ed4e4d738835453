package console

import (
	"net/http"
	"strings"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/rejects"
)

type listsPage struct {
	Lists []office.List
	Rows  paged[listRow]
	Error string
}

type listRow struct {
	List string
	office.Pair
}

// showLists shows the lists as a cycle froze them, narrowed to one list and to a node or a value.
func (req *request) showLists() error {
	lists, err := req.readLists()
	if err != nil {
		return req.render(statusOf(err), "lists", "Lists", listsPage{Error: err.Error()})
	}
	var rows []listRow
	name, sought := req.query("list"), req.query("q")
	for _, list := range lists {
		if name != "" && name != list.Name {
			continue
		}
		for _, pair := range list.Pairs {
			hasValue := pair.Value != nil && rejects.KeyText([]any{pair.Value.Value}) == sought
			if sought == "" || strings.EqualFold(pair.Node, sought) || hasValue {
				rows = append(rows, listRow{List: list.Name, Pair: pair})
			}
		}
	}
	page := listsPage{Lists: lists, Rows: pageOf(req, "page", perPage, rows)}
	return req.render(http.StatusOK, "lists", "Lists", page)
}

func (req *request) readLists() ([]office.List, error) {
	cycle, err := req.queriedCycle()
	if err != nil {
		return nil, err
	}
	return req.hub.Routing.Lists(req.ctx, cycle)
}
