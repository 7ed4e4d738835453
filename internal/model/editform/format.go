// Package editform is the text file in which `satchel rejects edit` lets an operator correct a reject.
// [Format] writes the file, and [Parse] reads the edited file back as a correction.
package editform

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/satchel/satchel/internal/model/spelling"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
)

const instructions = `#
# Change a value to correct it, or add a line to set another column. To leave a
# change out, put "skip" in place of its verb. Save and quit to retry; a file
# that is unchanged or empty does nothing.
#
# Values: NULL, 12, 1.5, 'it''s text', "text with\nescapes", x'00ff'.
# One that is shown cut is kept whole, unless you replace it.
`

// Format writes a reject as text for an operator to edit, which Parse reads.
// Whatever a node wrote stays on the line where it belongs.
func Format(r rejects.Reject, changes []rejects.Change) []byte {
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

func isEditable(c rejects.Column) bool { return c.Wrote != nil && !c.Gone }

func formatColumn(c rejects.Column) string {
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
	name := c.Name
	note := strings.Join(notes, "; ")
	if name == "" || !spelling.IsWord(name) {
		name = strconv.Quote(name)
	}
	switch {
	case !isEditable(c):
		return "# " + name + ": " + note
	case note != "":
		note = "  # " + note
	}
	return name + " = " + formatValue(c.Wrote.Value) + note
}

func heading(c *rejects.Change) string { return c.Op + " " + value.Printable(c.Table+" "+c.Key) }
