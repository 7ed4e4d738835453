package rejects

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/satchel/satchel/internal/model/value"
)

const instructions = `#
# Change a value to correct it, or add a line to set another column. To leave a
# change out, put "skip" in place of its verb. Save and quit to retry; a file
# that is unchanged or empty does nothing.
#
# Values: NULL, 12, 1.5, 'it''s text', "text with\nescapes", x'00ff'.
# One that is shown cut is kept whole, unless you replace it.
`

// Format writes a reject as text for an operator to edit, which ParseEdit reads.
// Whatever a node wrote stays on the line where it belongs.
func Format(r Reject, changes []Change) []byte {
	out := fmt.Appendf(nil, "# %s\n", value.Printable(fmt.Sprintf("From %s, %s: %s", r.Node, r.Kind, r.Message)))
	if r.Detail != "" {
		out = fmt.Appendf(out, "# %s\n", value.Printable(r.Detail))
	}
	out = fmt.Appendf(out, `%s
reject = %d
prefer = none  # hub or node settles the clashes that are left
renumber = no  # yes gives colliding rows new keys
approve = no   # yes sets aside the cause shown
`, instructions, r.ID)
	for _, c := range changes {
		out = fmt.Appendf(out, "\n@%d %s", c.Number, heading(&c))
		if c.Failed {
			out = append(out, "  # it failed here"...)
		}
		out = append(out, '\n')
		for _, column := range c.Columns {
			out = fmt.Appendf(out, "    %s\n", formatColumn(column))
		}
	}
	if more := r.Changes - len(changes); more > 0 {
		out = fmt.Appendf(out, "\n# %d more changes stay as they are; --all lists them too.\n", more)
	}
	return out
}

func (c Column) editable() bool { return c.Wrote != nil && !c.Gone }

func formatColumn(c Column) string {
	var notes []string
	if c.Clash {
		notes = append(notes, "CLASH")
	}
	if c.Gone && c.Wrote != nil {
		notes = append(notes, "the node wrote "+c.Wrote.String())
	}
	if c.Saw != nil {
		notes = append(notes, "the node saw "+c.Saw.String())
	}
	if c.Hub != nil {
		notes = append(notes, "the hub has "+c.Hub.String())
	}
	if c.Merge != "" {
		notes = append(notes, "merged by "+c.Merge)
	}
	name, note := c.Name, strings.Join(notes, "; ")
	if name == "" || !only(name, wordCharacters) {
		name = strconv.Quote(name)
	}
	switch {
	case !c.editable():
		return "# " + name + ": " + note
	case note != "":
		note = "  # " + note
	}
	return name + " = " + spell(c.Wrote.Value) + note
}

// ParseEdit returns the correction that turns the text of Format, for the same
// reject and changes, into the given text. An error names the line.
func ParseEdit(text []byte, r Reject, changes []Change) (Correction, error) {
	f := &form{id: r.ID, changes: map[int]*Change{}, met: map[int]bool{}}
	for i := range changes {
		f.changes[changes[i].Number] = &changes[i]
	}
	number := 0
	for line := range strings.Lines(strings.TrimPrefix(string(text), "\uFEFF")) {
		number++
		if err := f.line(strings.Trim(line, " \t\r\n")); err != nil {
			return Correction{}, fmt.Errorf("line %d: %w", number, err)
		}
	}
	if err := f.endChange(); err != nil {
		return Correction{}, err
	}
	if !f.named && (len(f.met) > 0 || !f.correction.Empty()) {
		return Correction{}, fmt.Errorf("the line `reject = %d` is missing", r.ID)
	}
	for _, c := range changes {
		if f.named && !f.met[c.Number] {
			return Correction{}, fmt.Errorf("change %d is missing; to leave it out, write `@%[1]d skip`", c.Number)
		}
	}
	return f.correction, nil
}

// form is the state of ParseEdit.
type form struct {
	id         int64
	named      bool
	changes    map[int]*Change
	met        map[int]bool
	correction Correction

	// change is the one whose lines are being read, and given has their names.
	change  *Change
	skipped bool
	given   map[string]bool
	wrote   map[string]*Literal
}

func (f *form) line(line string) error {
	switch {
	case line == "" || line[0] == '#':
		return nil
	case !utf8.ValidString(line) || strings.Contains(line, "\x00"):
		return errors.New("it is not UTF-8 text; save the file as UTF-8")
	case line[0] == '@':
		return f.startChange(strings.Fields(line[1:]))
	case f.skipped:
		return nil
	}
	name, rest, err := cutName(line)
	switch {
	case err != nil:
		return err
	case f.change == nil:
		setting, _, _ := strings.Cut(rest, "#")
		return f.option(strings.ToLower(name), strings.ToLower(strings.TrimSpace(setting)))
	case f.given[name]:
		return fmt.Errorf("%q is set twice", name)
	}
	f.given[name] = true
	was := f.wrote[name]
	if was != nil {
		if after, kept := strings.CutPrefix(rest, spell(was.Value)); kept && blank(after) {
			return nil
		}
	}
	v, err := readValue(rest)
	if err == nil && (was == nil || !value.Same(v, was.Value)) {
		f.correction.Set = append(f.correction.Set, Edit{Target: Target{Change: f.change.Number}, Column: name, Value: Literal{v}})
	}
	return err
}

func (f *form) option(name, setting string) error {
	switch yes := setting == "yes"; {
	case name == "reject" && setting != fmt.Sprint(f.id):
		return fmt.Errorf("this is an edit of reject %q, not of %d", setting, f.id)
	case name == "reject":
		f.named = true
	case name == "prefer" && (setting == string(PreferHub) || setting == string(PreferNode)):
		f.correction.Prefer = Side(setting)
	case name == "prefer" && setting == "none":
		f.correction.Prefer = ""
	case name == "renumber" && (yes || setting == "no"):
		f.correction.Renumber = yes
	case name == "approve" && (yes || setting == "no"):
		f.correction.Approve = yes
	default:
		return errors.New("before the first change stand only prefer = none|hub|node, renumber = yes|no and approve = yes|no")
	}
	return nil
}

func (f *form) startChange(words []string) error {
	if err := f.endChange(); err != nil {
		return err
	}
	if len(words) < 2 {
		return errors.New("a change starts with @NUMBER and its verb")
	}
	number, _ := strconv.Atoi(words[0]) // there is no change 0
	f.change, f.skipped = f.changes[number], strings.EqualFold(words[1], "skip")
	switch {
	case f.change == nil:
		return fmt.Errorf("there is no change %q to edit", words[0])
	case f.met[number]:
		return fmt.Errorf("change %d stands twice", number)
	case f.skipped:
		f.correction.Skip = append(f.correction.Skip, Target{Change: number})
	case !sameHeading(words[1:], f.change):
		return fmt.Errorf("change %d is `%s`; only its verb can change here, to skip", number, heading(f.change))
	}
	f.met[number], f.given, f.wrote = true, map[string]bool{}, map[string]*Literal{}
	for _, c := range f.change.Columns {
		if c.editable() {
			f.wrote[c.Name] = c.Wrote
		}
	}
	return nil
}

func heading(c *Change) string { return c.Op + " " + value.Printable(c.Table+" "+c.Key) }

func sameHeading(words []string, c *Change) bool {
	rest, same := strings.CutPrefix(strings.Join(words, " "), strings.Join(strings.Fields(heading(c)), " "))
	return same && blank(rest)
}

// endChange refuses to guess what the removal of a column's line means.
func (f *form) endChange() error {
	if f.change == nil || f.skipped {
		return nil
	}
	for _, c := range f.change.Columns {
		if c.editable() && !f.given[c.Name] {
			return fmt.Errorf("change %d has lost its line for %q; put it back, with the value that it should have", f.change.Number, c.Name)
		}
	}
	return nil
}
