package rejects

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Typed is part of a correction as an operator types it. Names and keys may hold
// any character, so it is read against each reject, where it must fit one way.
// Wherever TABLE[:KEY] may stand, so may @N, for the change with that number.
type Typed struct {
	// Set has TABLE[:KEY].COLUMN=VALUE, Null TABLE[:KEY].COLUMN, and Skip TABLE[:KEY].
	Set, Null, Skip []string
}

// String writes the target as it is typed.
func (t Target) String() string {
	switch {
	case t.Change != 0:
		return fmt.Sprint("@", t.Change)
	case t.Key != nil:
		return t.Table + ":" + *t.Key
	}
	return t.Table
}

// Check says what is wrong with the typed text whatever the reject.
func (t Typed) Check() error {
	for _, text := range t.Set {
		if _, rest, _ := strings.Cut(text, "."); !strings.Contains(rest, "=") {
			return fmt.Errorf("--set takes TABLE[:KEY].COLUMN=VALUE, not %q", text)
		}
	}
	for _, text := range t.Null {
		if !strings.Contains(text, ".") {
			return fmt.Errorf("--null takes TABLE[:KEY].COLUMN, not %q", text)
		}
	}
	return nil
}

// spell returns the correction with its typed text turned into edits and targets.
func (p *picker) spell(c Correction) (Correction, error) {
	typed := c.Typed
	c.Typed, c.Set, c.Skip = Typed{}, slices.Clone(c.Set), slices.Clip(c.Skip)
	if err := typed.Check(); err != nil {
		return c, err
	}
	for _, text := range typed.Skip {
		reading, err := best(text, p.targets(text), func(t Target) (int, string) { return p.fit(t), t.String() })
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

// best returns the reading that fits. If none does, it returns the nearest, for
// picking to explain.
func best[R any](text string, readings []R, fit func(R) (int, string)) (chosen R, err error) {
	highest, first := -1, ""
	for _, reading := range readings {
		switch level, name := fit(reading); {
		case level > highest:
			chosen, highest, first = reading, level, name
		case level == fitsWholly:
			return chosen, fmt.Errorf("%q can mean %q or %q; name the change as @N, or use `rejects edit`", text, first, name)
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
func (p *picker) targets(text string) (readings []Target) {
	if number, err := strconv.Atoi(strings.TrimPrefix(text, "@")); err == nil && number > 0 && text[0] == '@' {
		return []Target{{Change: number}}
	}
	for _, colon := range cuts(text, ':') {
		key := text[colon+1:]
		readings = append(readings, Target{Table: text[:colon], Key: &key})
	}
	return append(readings, Target{Table: text})
}

// edits returns every way to read TABLE[:KEY].COLUMN, with or without =VALUE.
func (p *picker) edits(text string, valued bool) (readings []Edit) {
	for _, dot := range cuts(text, '.') {
		rest := text[dot+1:]
		for _, target := range p.targets(text[:dot]) {
			if !valued {
				readings = append(readings, Edit{Target: target, Column: rest})
				continue
			}
			for _, equals := range cuts(rest, '=') {
				typed := Literal{rest[equals+1:]}
				readings = append(readings, Edit{Target: target, Column: rest[:equals], Value: typed, AsTyped: true})
			}
		}
	}
	return readings
}

func (p *picker) fit(t Target) int {
	switch changes := p.changesOf(t); {
	case len(changes) > 0:
		return fitsWholly
	case t.Change != 0 || p.names.Table(t.Table) != nil:
		return fitsTable
	}
	return fitsNothing
}

func (p *picker) fitEdit(e Edit) (level int, name string) {
	name = e.String() + "." + e.Column
	level = p.fit(e.Target)
	if level < fitsWholly {
		return level, name
	}
	o := p.changesOf(e.Target)[0]
	if t := p.shape.table(o.change); t != nil && p.names.Column(t, e.Column) >= 0 || o.isRequest() && only(e.Column, wordCharacters) {
		return fitsWholly, name
	}
	return fitsRow, name
}
