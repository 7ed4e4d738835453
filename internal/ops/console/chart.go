package console

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/satchel/satchel/internal/headoffice/office"
)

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
	// name follows a figure in the legend, and class is the CSS class of the bars.
	name, class string
	valueOf     func(office.Cycle) int64
}

// chart is a bar chart of cycles, with its series stacked. draw fills in the fields from Top on.
type chart struct {
	Title  string
	series []series
	// peak is set if a slot shows its highest cycle, and not the sum.
	peak   bool
	format func(int64) string

	// Top is the value at full height. Legend has each series, with its total.
	Top          string
	Bars, Legend []bar
	// First and Last are the cycles at either end.
	First, Last   office.Cycle
	CyclesPerSlot int
	Width         int
}

type bar struct {
	X, Y, Height int
	Class, Title string
}

// newCharts returns the charts of the page, not yet drawn.
func newCharts() []*chart {
	changes := &chart{Title: "Changes", format: humanize.Comma, series: []series{
		{"up", "up", func(c office.Cycle) int64 { return int64(c.Changes) }},
		{"down", "down", func(c office.Cycle) int64 { return int64(c.Rows) }},
	}}
	bytes := &chart{Title: "Bytes", format: spellSize, series: []series{
		{"up", "up", func(c office.Cycle) int64 { return c.BytesUp }},
		{"down", "down", func(c office.Cycle) int64 { return c.BytesDown }},
	}}
	spellNanoseconds := func(n int64) string { return spellDuration(time.Duration(n)) }
	durations := &chart{Title: "Time taken", peak: true, format: spellNanoseconds, series: []series{
		{"at most", "down", func(c office.Cycle) int64 { return int64(c.Duration) }},
	}}
	rejected := &chart{Title: "Rejects", format: humanize.Comma, series: []series{
		{"rejected or held", "bad", func(c office.Cycle) int64 { return int64(c.Rejects) }},
	}}
	return []*chart{changes, bytes, durations, rejected}
}

// measure sums a series over some cycles or, for a chart of peaks, finds its highest.
func (c *chart) measure(s series, cycles []office.Cycle) (n int64) {
	for _, cycle := range cycles {
		if c.peak {
			n = max(n, s.valueOf(cycle))
		} else {
			n += s.valueOf(cycle)
		}
	}
	return n
}

// draw stacks the series of some cycles. There must be at least one, with the newest first.
func (c *chart) draw(cycles []office.Cycle) {
	cycles = slices.Clone(cycles)
	slices.Reverse(cycles)
	c.First, c.Last = cycles[0], cycles[len(cycles)-1]
	c.CyclesPerSlot = (len(cycles) + maxSlots - 1) / maxSlots
	slots := slices.Collect(slices.Chunk(cycles, c.CyclesPerSlot))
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
		c.drawSlot(at*c.Width/len(slots)+1, slot, top)
	}
}

// drawSlot stacks the bars of one slot. top is the value at full height.
func (c *chart) drawSlot(x int, slot []office.Cycle, top int64) {
	name := fmt.Sprint("Cycle ", slot[0].Number)
	if len(slot) > 1 {
		name = fmt.Sprintf("Cycles %d to %d", slot[0].Number, slot[len(slot)-1].Number)
	}
	name += slot[0].At.Local().Format(", 2 Jan 15:04")
	var stacked int64
	y := chartHeight
	for _, s := range c.series {
		n := c.measure(s, slot)
		if n == 0 {
			continue
		}
		stacked += n
		topY := chartHeight - int(math.Round(float64(stacked)/float64(top)*chartHeight))
		height := max(y-topY, 1) // however small, a value has a bar
		y -= height
		title := fmt.Sprintf("%s: %s %s", name, c.format(n), s.name)
		c.Bars = append(c.Bars, bar{X: x, Y: y, Height: height, Class: s.class, Title: title})
	}
}
