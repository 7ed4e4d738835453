package console

import (
	"encoding/csv"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/satchel/satchel/hub"
	"github.com/satchel/satchel/rejects"
)

type listsPage struct {
	Lists []hub.List
	Rows  paged[listRow]
	Error string
}

type listRow struct {
	List string
	hub.Pair
}

func (v *visit) lists() (err error) {
	var page listsPage
	var cycle uint64
	if text := v.query("cycle"); text != "" {
		if cycle, err = strconv.ParseUint(text, 10, 63); err != nil {
			err = badForm("Give the number of a cycle, or none for the last.")
		}
	}
	if err == nil {
		page.Lists, err = v.hub.Lists(v.r.Context(), cycle)
	}
	if err != nil {
		page.Error = err.Error()
		return v.render(statusOf(err), "lists", "Lists", page)
	}
	var rows []listRow
	name, matches := v.query("list"), v.search()
	for _, list := range page.Lists {
		if name != "" && name != list.Name {
			continue
		}
		for _, p := range list.Pairs {
			if matches(p.Node) || p.Value != nil && matches(p.Node, rejects.KeyText([]any{p.Value.Value})) {
				rows = append(rows, listRow{list.Name, p})
			}
		}
	}
	page.Rows = pageOf(v, "page", perPage, rows)
	return v.render(http.StatusOK, "lists", "Lists", page)
}

type explainPage struct {
	Tables      []hub.Table
	Explanation *hub.Explanation
	Error       string
}

func (v *visit) explain() error {
	health, err := v.hub.Health(v.r.Context())
	if err != nil {
		return err
	}
	page, status := explainPage{Tables: health.Tables}, http.StatusOK
	if table, text := v.query("table"), v.r.URL.Query().Get("key"); table != "" {
		key := []any{text}
		if slices.ContainsFunc(page.Tables, func(t hub.Table) bool { return t.Name == table && len(t.Key) > 1 }) {
			key = splitKey(text)
		}
		if explanation, err := v.hub.Explain(v.r.Context(), table, key...); err != nil {
			page.Error, status = err.Error(), min(statusOf(err), http.StatusUnprocessableEntity)
		} else {
			page.Explanation = &explanation
		}
	}
	return v.render(status, "explain", "Who holds a row", page)
}

// splitKey reads values with commas between. One that has a comma stands in double quotes.
func splitKey(text string) (key []any) {
	reader := csv.NewReader(strings.NewReader(text))
	reader.LazyQuotes, reader.TrimLeadingSpace = true, true
	parts, _ := reader.Read() // Explain says how many values the key needs
	for _, part := range parts {
		key = append(key, part)
	}
	return key
}
