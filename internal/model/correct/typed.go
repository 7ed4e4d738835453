package correct

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/satchel/satchel/internal/model/spelling"
	"github.com/satchel/satchel/rejects"
)

// parseTyped returns the correction with its typed text turned into edits and targets.
func (p *picker) parseTyped(c rejects.Correction) (rejects.Correction, error) {
	typed := c.Typed
	c.Typed = rejects.Typed{}
	c.Set = slices.Clone(c.Set)
	c.Skip = slices.Clip(c.Skip)
	if err := typed.Check(); err != nil {
		return c, err
	}
	for _, text := range typed.Skip {
		reading, err := best(text, p.targets(text), func(t rejects.Target) (int, string) { return p.fit(t), t.String() })
		c.Skip = append(c.Skip, reading)
		if err != nil {
			return c, err
		}
	}
	for i, text := range slices.Concat(typed.Set, typed.Null) {
		reading, err := best(text, p.edits(text, i < len(typed.Set)), p.fitEdit)
		c.Set = append(c.Set, reading)
		if err != nil {
			return c, err
		}
	}
	return c, nil
}

// How much of a reading exists.
const (
	fitsNothing = iota
	fitsTable
	fitsRow
	fitsWholly
)

// best returns the reading that fits. If none does, best returns the nearest, so that
// picking it gives an error that explains.
func best[R any](text string, readings []R, fit func(R) (int, string)) (chosen R, err error) {
	highest := -1
	var first string
	for _, reading := range readings {
		switch level, name := fit(reading); {
		case level > highest:
			chosen, highest, first = reading, level, name
		case level == fitsWholly:
			const format = "%q can mean %q or %q; name the change as @N, or use `rejects edit`"
			return chosen, fmt.Errorf(format, text, first, name)
		}
	}
	return chosen, nil
}

// maxCuts bounds the places at which typed text is tried, since a value may be long.
const maxCuts = 16

// cuts returns the first offsets of a separator.
func cuts(text string, separator byte) (offsets []int) {
	for i := 0; i < len(text) && len(offsets) < maxCuts; i++ {
		if text[i] == separator {
			offsets = append(offsets, i)
		}
	}
	return offsets
}

// targets returns every way to read TABLE[:KEY].
func (p *picker) targets(text string) (readings []rejects.Target) {
	if number := changeNumber(text); number > 0 {
		return []rejects.Target{{Change: number}}
	}
	for _, colon := range cuts(text, ':') {
		key := text[colon+1:]
		readings = append(readings, rejects.Target{Table: text[:colon], Key: &key})
	}
	return append(readings, rejects.Target{Table: text})
}

// changeNumber reads @N, and returns 0 for any other text.
func changeNumber(text string) int {
	digits, marked := strings.CutPrefix(text, "@")
	if !marked {
		return 0
	}
	number, err := strconv.Atoi(digits)
	if err != nil {
		return 0
	}
	return number
}

// edits returns every way to read TABLE[:KEY].COLUMN, with or without =VALUE.
func (p *picker) edits(text string, valued bool) (readings []rejects.Edit) {
	for _, dot := range cuts(text, '.') {
		rest := text[dot+1:]
		for _, target := range p.targets(text[:dot]) {
			if !valued {
				readings = append(readings, rejects.Edit{Target: target, Column: rest})
				continue
			}
			for _, equals := range cuts(rest, '=') {
				typed := rejects.Literal{Value: rest[equals+1:]}
				readings = append(readings, rejects.Edit{Target: target, Column: rest[:equals], Value: typed, AsTyped: true})
			}
		}
	}
	return readings
}

func (p *picker) fit(t rejects.Target) int {
	switch changes := p.changesOf(t); {
	case len(changes) > 0:
		return fitsWholly
	case t.Change != 0 || p.names.Table(t.Table) != nil:
		return fitsTable
	}
	return fitsNothing
}

func (p *picker) fitEdit(e rejects.Edit) (level int, name string) {
	name = e.String() + "." + e.Column
	level = p.fit(e.Target)
	if level < fitsWholly {
		return level, name
	}
	o := p.changesOf(e.Target)[0]
	t := p.schema.TableOf(o.change)
	isColumn := t != nil && p.names.Column(t, e.Column) >= 0
	isArgument := o.isRequest() && spelling.IsWord(e.Column)
	if isColumn || isArgument {
		return fitsWholly, name
	}
	return fitsRow, name
}
