package console

import (
	"net/http"
	"slices"
	"strconv"

	"github.com/satchel/satchel/internal/headoffice/office"
)

type cyclesPage struct {
	// Last is how many cycles the page shows, and Spans are the choices for that.
	Last   int
	Spans  []int
	Charts []*chart
	Rows   paged[office.Cycle]
}

func (req *request) showCycles() error {
	page := cyclesPage{Spans: []int{maxSlots, 1000, 10_000}}
	page.Last, _ = strconv.Atoi(req.query("last"))
	if !slices.Contains(page.Spans, page.Last) {
		page.Last = maxSlots
	}
	cycles, err := req.hub.Cycles(req.ctx, page.Last)
	if err != nil {
		return err
	}
	page.Rows = pageOf(req, "page", perPage, cycles)
	if len(cycles) > 0 {
		page.Charts = newCharts()
		for _, c := range page.Charts {
			c.draw(cycles)
		}
	}
	return req.render(http.StatusOK, "cycles", "Cycles", page)
}
