package editform

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
)

// Parse returns the correction that turns the text of Format, for the same
// reject and changes, into the given text. An error names the line.
func Parse(text []byte, r rejects.Reject, changes []rejects.Change) (rejects.Correction, error) {
	p := &parser{id: r.ID, changes: map[int]*rejects.Change{}, seen: map[int]bool{}}
	for i := range changes {
		p.changes[changes[i].Number] = &changes[i]
	}
	number := 0
	for line := range strings.Lines(strings.TrimPrefix(string(text), "\uFEFF")) {
		number++
		if err := p.parseLine(strings.Trim(line, " \t\r\n")); err != nil {
			return rejects.Correction{}, fmt.Errorf("line %d: %w", number, err)
		}
	}
	if err := p.endChange(); err != nil {
		return rejects.Correction{}, err
	}
	if !p.hasID && (len(p.seen) > 0 || !p.correction.Empty()) {
		return rejects.Correction{}, fmt.Errorf("the line `reject = %d` is missing", r.ID)
	}
	for _, c := range changes {
		if p.hasID && !p.seen[c.Number] {
			const format = "change %d is missing; to leave it out, write `@%[1]d skip`"
			return rejects.Correction{}, fmt.Errorf(format, c.Number)
		}
	}
	return p.correction, nil
}

// parser is the state of Parse.
type parser struct {
	// id is the reject's id, and hasID is set once the text has given it.
	id    int64
	hasID bool
	// changes has the reject's changes by number.
	changes map[int]*rejects.Change
	// seen has the numbers of the changes that the text has had so far.
	seen       map[int]bool
	correction rejects.Correction

	// change is the change whose lines are being read.
	change  *rejects.Change
	skipped bool
	// given has the columns that the text has had for that change.
	given map[string]bool
	// wrote has the node's values in that change, by column.
	wrote map[string]*rejects.Literal
}

func (p *parser) parseLine(line string) error {
	switch {
	case line == "" || line[0] == '#':
		return nil
	case !utf8.ValidString(line) || strings.Contains(line, "\x00"):
		return errors.New("it is not UTF-8 text; save the file as UTF-8")
	case line[0] == '@':
		return p.startChange(strings.Fields(line[1:]))
	case p.skipped:
		return nil
	}
	name, rest, err := cutName(line)
	switch {
	case err != nil:
		return err
	case p.change == nil:
		setting, _, _ := strings.Cut(rest, "#")
		return p.parseOption(strings.ToLower(name), strings.ToLower(strings.TrimSpace(setting)))
	case p.given[name]:
		return fmt.Errorf("%q is set twice", name)
	}
	return p.parseColumn(name, rest)
}

// parseColumn reads a column's value, and adds an edit if the operator has changed it.
func (p *parser) parseColumn(name, rest string) error {
	p.given[name] = true
	was := p.wrote[name]
	if was != nil {
		if after, kept := strings.CutPrefix(rest, formatValue(was.Value)); kept && isBlank(after) {
			return nil
		}
	}
	v, err := readValue(rest)
	if err != nil {
		return err
	}
	if was == nil || !value.Same(v, was.Value) {
		target := rejects.Target{Change: p.change.Number}
		edit := rejects.Edit{Target: target, Column: name, Value: rejects.Literal{Value: v}}
		p.correction.Set = append(p.correction.Set, edit)
	}
	return nil
}

func (p *parser) parseOption(name, setting string) error {
	switch yes := setting == "yes"; {
	case name == "reject" && setting != fmt.Sprint(p.id):
		return fmt.Errorf("this is an edit of reject %q, not of %d", setting, p.id)
	case name == "reject":
		p.hasID = true
	case name == "prefer" && (setting == string(rejects.PreferHub) || setting == string(rejects.PreferNode)):
		p.correction.Prefer = rejects.Side(setting)
	case name == "prefer" && setting == "none":
		p.correction.Prefer = ""
	case name == "renumber" && (yes || setting == "no"):
		p.correction.Renumber = yes
	case name == "approve" && (yes || setting == "no"):
		p.correction.Approve = yes
	default:
		return errors.New("before the first change stand only prefer = none|hub|node, " +
			"renumber = yes|no and approve = yes|no")
	}
	return nil
}

func (p *parser) startChange(words []string) error {
	if err := p.endChange(); err != nil {
		return err
	}
	if len(words) < 2 {
		return errors.New("a change starts with @NUMBER and its verb")
	}
	number, _ := strconv.Atoi(words[0]) // there is no change 0
	p.change = p.changes[number]
	p.skipped = strings.EqualFold(words[1], "skip")
	switch {
	case p.change == nil:
		return fmt.Errorf("there is no change %q to edit", words[0])
	case p.seen[number]:
		return fmt.Errorf("change %d stands twice", number)
	case p.skipped:
		p.correction.Skip = append(p.correction.Skip, rejects.Target{Change: number})
	case !sameHeading(words[1:], p.change):
		return fmt.Errorf("change %d is `%s`; only its verb can change here, to skip", number, heading(p.change))
	}
	p.seen[number] = true
	p.given = map[string]bool{}
	p.wrote = map[string]*rejects.Literal{}
	for _, c := range p.change.Columns {
		if isEditable(c) {
			p.wrote[c.Name] = c.Wrote
		}
	}
	return nil
}

func sameHeading(words []string, c *rejects.Change) bool {
	rest, same := strings.CutPrefix(strings.Join(words, " "), strings.Join(strings.Fields(heading(c)), " "))
	return same && isBlank(rest)
}

// endChange refuses to guess what the removal of a column's line means.
func (p *parser) endChange() error {
	if p.change == nil || p.skipped {
		return nil
	}
	for _, c := range p.change.Columns {
		if isEditable(c) && !p.given[c.Name] {
			return fmt.Errorf("change %d has lost its line for %q; put it back, with the value that it should have",
				p.change.Number, c.Name)
		}
	}
	return nil
}
