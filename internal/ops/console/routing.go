package console

import (
	"cmp"
	"errors"
	"net/http"
	"strconv"
	"strings"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/rejects"
)

func init() {
	route("GET /lists", (*visit).lists)
	route("GET /explain", (*visit).explain)
}

type listsPage struct {
	Lists []office.List
	Rows  paged[listRow]
	Error string
}

type listRow struct {
	List string
	office.Pair
}

func (v *visit) lists() error {
	var page listsPage
	cycle, err := v.cycle()
	if err == nil {
		page.Lists, err = v.hub.Routing.Lists(v.r.Context(), cycle)
	}
	if err != nil {
		page.Error = err.Error()
		return v.render(statusOf(err), "lists", "Lists", page)
	}
	var rows []listRow
	name, sought := v.query("list"), v.query("q")
	for _, list := range page.Lists {
		if name != "" && name != list.Name {
			continue
		}
		for _, p := range list.Pairs {
			hasValue := p.Value != nil && rejects.KeyText([]any{p.Value.Value}) == sought
			if sought == "" || strings.EqualFold(p.Node, sought) || hasValue {
				rows = append(rows, listRow{list.Name, p})
			}
		}
	}
	page.Rows = pageOf(v, "page", perPage, rows)
	return v.render(http.StatusOK, "lists", "Lists", page)
}

type explainPage struct {
	Tables  []office.TableHealth
	Holding *office.Holding
	// Explanation is nil for an earlier cycle, and for a row that the hub no longer has.
	Explanation *office.Explanation
	Error       string
}

func (v *visit) explain() error {
	health, err := v.hub.Health(v.r.Context())
	if err != nil {
		return err
	}
	page, status := explainPage{Tables: health.Tables}, http.StatusOK
	if v.query("table") != "" {
		err = v.findRow(&page)
	}
	if err != nil {
		page.Holding, page.Error, status = nil, err.Error(), min(statusOf(err), http.StatusUnprocessableEntity)
	}
	return v.render(status, "explain", "Who holds a row", page)
}

// findRow fills in the page for the row that the query names.
func (v *visit) findRow(page *explainPage) error {
	ctx, table, key := v.r.Context(), v.query("table"), v.r.URL.Query().Get("key")
	cycle, err := v.cycle()
	if err != nil {
		return err
	}
	holding, err := v.hub.Routing.Holders(ctx, cycle, table, key)
	page.Holding = &holding
	if err != nil || cycle != 0 {
		return err
	}
	explanation, err := v.hub.Routing.Explain(ctx, table, key)
	if err == nil {
		page.Explanation = &explanation
	} else if errors.Is(err, office.ErrNotFound) && len(holding.Leaving) > 0 {
		return nil
	}
	return err
}

// cycle returns the one that the query names, or 0.
func (v *visit) cycle() (uint64, error) {
	cycle, err := strconv.ParseUint(cmp.Or(v.query("cycle"), "0"), 10, 63)
	if err != nil {
		return 0, badForm("Give the number of a cycle, or leave it empty.")
	}
	return cycle, nil
}
