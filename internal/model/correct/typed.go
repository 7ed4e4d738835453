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
		reading, err := chooseReading(text, p.targetReadings(text), p.fitTarget)
		if err != nil {
			return c, err
		}
		c.Skip = append(c.Skip, reading)
	}
	for i, text := range slices.Concat(typed.Set, typed.Null) {
		hasValue := i < len(typed.Set)
		reading, err := chooseReading(text, p.editReadings(text, hasValue), p.fitEdit)
		if err != nil {
			return c, err
		}
		c.Set = append(c.Set, reading)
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

// chooseReading returns the reading that fits. If none does, it returns the nearest, so that
// picking it gives an error that explains.
func chooseReading[R any](text string, readings []R, fit func(R) (int, string)) (chosen R, err error) {
	highest := -1
	var first string
	for _, reading := range readings {
		switch level, name := fit(reading); {
		case level > highest:
			chosen = reading
			highest = level
			first = name
		case level == fitsWholly:
			const format = "%q can mean %q or %q; name the change as @N, or use `rejects edit`"
			return chosen, fmt.Errorf(format, text, first, name)
		}
	}
	return chosen, nil
}

// maxSeparators bounds the places at which typed text is tried, since a value may be long.
const maxSeparators = 16

// separatorOffsets returns the first offsets of a separator.
func separatorOffsets(text string, separator byte) (offsets []int) {
	for i := 0; i < len(text) && len(offsets) < maxSeparators; i++ {
		if text[i] == separator {
			offsets = append(offsets, i)
		}
	}
	return offsets
}

// targetReadings returns every way to read TABLE[:KEY].
func (p *picker) targetReadings(text string) (readings []rejects.Target) {
	if number := changeNumber(text); number > 0 {
		return []rejects.Target{{Change: number}}
	}
	for _, colon := range separatorOffsets(text, ':') {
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

// editReadings returns every way to read TABLE[:KEY].COLUMN, with or without =VALUE.
func (p *picker) editReadings(text string, hasValue bool) (readings []rejects.Edit) {
	for _, dot := range separatorOffsets(text, '.') {
		rest := text[dot+1:]
		for _, target := range p.targetReadings(text[:dot]) {
			if !hasValue {
				readings = append(readings, rejects.Edit{Target: target, Column: rest})
				continue
			}
			for _, equals := range separatorOffsets(rest, '=') {
				typed := rejects.Literal{Value: rest[equals+1:]}
				edit := rejects.Edit{Target: target, Column: rest[:equals], Value: typed, AsTyped: true}
				readings = append(readings, edit)
			}
		}
	}
	return readings
}

// fitTarget returns how much of a target exists in the reject, and the target's name for an error.
func (p *picker) fitTarget(t rejects.Target) (level int, name string) {
	switch {
	case len(p.changesOf(t)) > 0:
		return fitsWholly, t.String()
	case t.Change != 0 || p.names.Table(t.Table) != nil:
		return fitsTable, t.String()
	}
	return fitsNothing, t.String()
}

// fitEdit is fitTarget for an edit, whose column must exist too.
func (p *picker) fitEdit(e rejects.Edit) (level int, name string) {
	level, name = p.fitTarget(e.Target)
	name += "." + e.Column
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
