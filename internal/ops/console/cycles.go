package console

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/satchel/satchel/internal/headoffice/office"
)

func init() { route("GET /cycles", (*visit).cycles) }

// A chart has slots side by side: one for each cycle or, with more than maxSlots cycles, for
// each run of as many. The page's viewBox is the chart's Width by chartHeight.
const (
	minSlots    = 24
	maxSlots    = 100
	slotWidth   = 10
	chartHeight = 100
)

// series is one measure of a cycle.
type series struct {
	name, class string
	of          func(office.Cycle) int64
}

type chart struct {
	Title  string
	series []series
	// peak is set if a slot shows its highest cycle, and not the sum.
	peak   bool
	format func(int64) string

	// Top is the value at full height. Legend has each series, with its total.
	Top          string
	Bars, Legend []bar
	// First and Last are its cycles at either end, and Each is how many a slot has.
	First, Last office.Cycle
	Each, Width int
}

type bar struct {
	X, Y, Height int
	Class, Title string
}

func newCharts() []*chart {
	return []*chart{
		{Title: "Changes", format: humanize.Comma, series: []series{
			{"up", "up", func(c office.Cycle) int64 { return int64(c.Changes) }},
			{"down", "down", func(c office.Cycle) int64 { return int64(c.Rows) }}}},
		{Title: "Bytes", format: size, series: []series{
			{"up", "up", func(c office.Cycle) int64 { return c.BytesUp }},
			{"down", "down", func(c office.Cycle) int64 { return c.BytesDown }}}},
		{Title: "Time taken", peak: true, format: func(n int64) string { return took(time.Duration(n)) }, series: []series{
			{"at most", "down", func(c office.Cycle) int64 { return int64(c.Duration) }}}},
		{Title: "Rejects", format: humanize.Comma, series: []series{
			{"rejected or held", "bad", func(c office.Cycle) int64 { return int64(c.Rejects) }}}},
	}
}

// measure sums a series over some cycles or, for a chart of peaks, finds its highest.
func (c *chart) measure(s series, cycles []office.Cycle) (n int64) {
	for _, cycle := range cycles {
		if c.peak {
			n = max(n, s.of(cycle))
		} else {
			n += s.of(cycle)
		}
	}
	return n
}

// draw stacks the series of some cycles. There is at least one, and the newest comes first.
func (c *chart) draw(cycles []office.Cycle) {
	cycles = slices.Clone(cycles)
	slices.Reverse(cycles)
	c.First, c.Last = cycles[0], cycles[len(cycles)-1]
	c.Each = (len(cycles) + maxSlots - 1) / maxSlots
	slots := slices.Collect(slices.Chunk(cycles, c.Each))
	c.Width = max(len(slots), minSlots) * slotWidth
	for _, s := range c.series {
		c.Legend = append(c.Legend, bar{Class: s.class, Title: c.format(c.measure(s, cycles)) + " " + s.name})
	}
	var top int64
	for _, slot := range slots {
		var stacked int64
		for _, s := range c.series {
			stacked += c.measure(s, slot)
		}
		top = max(top, stacked)
	}
	c.Top = c.format(top)
	for at, slot := range slots {
		c.stack(at*c.Width/len(slots)+1, slot, top)
	}
}

// stack draws the bars of one slot.
func (c *chart) stack(x int, slot []office.Cycle, top int64) {
	name := fmt.Sprint("Cycle ", slot[0].Number)
	if len(slot) > 1 {
		name = fmt.Sprintf("Cycles %d to %d", slot[0].Number, slot[len(slot)-1].Number)
	}
	name += slot[0].At.Local().Format(", 2 Jan 15:04")
	var below int64
	y := chartHeight
	for _, s := range c.series {
		n := c.measure(s, slot)
		if n == 0 {
			continue
		}
		below += n
		// However small, a value has a bar.
		height := max(y-chartHeight+int(math.Round(float64(below)/float64(top)*chartHeight)), 1)
		y -= height
		c.Bars = append(c.Bars, bar{x, y, height, s.class, fmt.Sprintf("%s: %s %s", name, c.format(n), s.name)})
	}
}

type cyclesPage struct {
	Last   int
	Spans  []int
	Charts []*chart
	Rows   paged[office.Cycle]
}

func (v *visit) cycles() error {
	page := cyclesPage{Spans: []int{maxSlots, 1000, 10_000}}
	page.Last, _ = strconv.Atoi(v.query("last"))
	if !slices.Contains(page.Spans, page.Last) {
		page.Last = maxSlots
	}
	cycles, err := v.hub.Cycles(v.r.Context(), page.Last)
	if err != nil {
		return err
	}
	page.Rows = pageOf(v, "page", perPage, cycles)
	if len(cycles) > 0 {
		page.Charts = newCharts()
		for _, c := range page.Charts {
			c.draw(cycles)
		}
	}
	return v.render(http.StatusOK, "cycles", "Cycles", page)
}
