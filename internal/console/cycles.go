package console

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/satchel/satchel/hub"
)

// A chart has slots side by side, each an equal stretch of time. The page's
// viewBox is slots × slotWidth by chartHeight.
const (
	slots       = 48
	slotWidth   = 10
	chartHeight = 100
)

// series is one measure of a cycle.
type series struct {
	name, class string
	of          func(hub.Cycle) int64
}

type chart struct {
	Title  string
	series []series
	// peak is set if a slot shows its highest cycle, and not the sum.
	peak   bool
	format func(int64) string

	// Top is the value at full height. Legend has each series, with its total.
	Top          string
	From, To     time.Time
	Bars, Legend []bar
}

type bar struct {
	X, Y, Height int
	Class, Title string
}

func newCharts() []*chart {
	return []*chart{
		{Title: "Changes", format: humanize.Comma, series: []series{
			{"up", "up", func(c hub.Cycle) int64 { return int64(c.Changes) }}, {"down", "down", func(c hub.Cycle) int64 { return int64(c.Rows) }}}},
		{Title: "Bytes", format: size, series: []series{
			{"up", "up", func(c hub.Cycle) int64 { return c.BytesUp }}, {"down", "down", func(c hub.Cycle) int64 { return c.BytesDown }}}},
		{Title: "Time to distribute", peak: true, format: func(n int64) string { return took(time.Duration(n)) }, series: []series{
			{"at most", "down", func(c hub.Cycle) int64 { return int64(c.Duration) }}}},
		{Title: "Rejects", format: humanize.Comma, series: []series{
			{"rejected or held", "bad", func(c hub.Cycle) int64 { return int64(c.Rejects) }}}},
	}
}

// draw stacks the series of some cycles, of which there is at least one.
func (c *chart) draw(cycles []hub.Cycle) {
	byTime := func(a, b hub.Cycle) int { return a.At.Compare(b.At) }
	c.From, c.To = slices.MinFunc(cycles, byTime).At, slices.MaxFunc(cycles, byTime).At
	step := c.To.Sub(c.From)/slots + 1
	add := func(sum *int64, n int64) {
		if c.peak {
			*sum = max(*sum, n)
		} else {
			*sum += n
		}
	}
	values, stacked := make([][slots]int64, len(c.series)), make([]int64, slots)
	for i, s := range c.series {
		var total int64
		for _, cycle := range cycles {
			add(&values[i][cycle.At.Sub(c.From)/step], s.of(cycle))
			add(&total, s.of(cycle))
		}
		for slot, n := range values[i] {
			stacked[slot] += n
		}
		c.Legend = append(c.Legend, bar{Class: s.class, Title: c.format(total) + " " + s.name})
	}
	top := slices.Max(stacked)
	c.Top = c.format(top)
	for slot := range slots {
		var below int64
		y := chartHeight
		for i, s := range c.series {
			if n := values[i][slot]; n > 0 {
				below += n
				// However small, a value has a bar.
				height := max(y-chartHeight+int(math.Round(float64(below)/float64(top)*chartHeight)), 1)
				y -= height
				at := c.From.Add(time.Duration(slot) * step).Local().Format("2 Jan 15:04")
				c.Bars = append(c.Bars, bar{slot*slotWidth + 1, y, height, s.class, fmt.Sprintf("%s: %s %s", at, c.format(n), s.name)})
			}
		}
	}
}

type cyclesPage struct {
	Last   int
	Spans  []int
	Charts []*chart
	Rows   paged[hub.Cycle]
}

func (v *visit) cycles() error {
	page := cyclesPage{Spans: []int{100, 1000, 10_000}}
	if page.Last, _ = strconv.Atoi(v.query("last")); !slices.Contains(page.Spans, page.Last) {
		page.Last = 1000
	}
	cycles, err := v.hub.Cycles(v.r.Context(), page.Last)
	if err != nil {
		return err
	}
	if page.Rows = pageOf(v, "page", perPage, cycles); len(cycles) > 0 {
		page.Charts = newCharts()
		for _, c := range page.Charts {
			c.draw(cycles)
		}
	}
	return v.render(http.StatusOK, "cycles", "Cycles", page)
}
