package starter

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/form"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
)

// entry is what the rules say of one table.
type entry struct {
	*schema.Table
	// nodeName is the table's name at nodes.
	nodeName string
	// chosen is set unless the entry stands commented out.
	chosen bool
	// localReason says why every site keeps its own rows, or is "".
	localReason string
	// send is the value of `send` where that is not all.
	send string
	// passwords are the credentials that are sent, so that people can log in at nodes.
	passwords []int
	// referrers are the tables whose rows take the accounts that they refer to with them.
	referrers []string
	// passwordLocked is set where nodes get a password that nothing matches, in place of the real one.
	passwordLocked bool
	// counters are the columns that only ever change by adding to them.
	counters []int
	// forms has the form of each column that `types` must name.
	forms map[int]form.Name
	// whyNarrow says why the table's keys must have fewer bits than the default, or is "".
	whyNarrow string
}

// whyOmitted says why nodes do not get a column, or returns "".
func (e *entry) whyOmitted(column int) string {
	if e.localReason != "" || slices.Contains(e.passwords, column) {
		return e.Columns[column].Unusable
	}
	return whyWithheld(e.Table, column)
}

// splitColumns returns the columns that nodes get, and the others.
func (e *entry) splitColumns() (sent, omitted []int) {
	for i := range e.Columns {
		if e.whyOmitted(i) == "" {
			sent = append(sent, i)
		} else {
			omitted = append(omitted, i)
		}
	}
	return sent, omitted
}

// takesInserts reports whether nodes send the hub new rows of the table.
func (e *entry) takesInserts() bool { return e.localReason == "" && whyReadOnly(e.Table) == "" }

// entryWriter collects the lines of an entry.
type entryWriter struct{ text strings.Builder }

// set writes one key, with a comment unless that is empty.
func (s *entryWriter) set(key, text, comment string) {
	if comment != "" {
		text += "  # " + value.Printable(comment)
	}
	fmt.Fprintf(&s.text, "    %s: %s\n", key, text)
}

// setMap writes a map with an item on each line, unless it has none.
func (s *entryWriter) setMap(key string, items []string) {
	if len(items) > 0 {
		fmt.Fprintf(&s.text, "    %s:\n      %s\n", key, strings.Join(items, "\n      "))
	}
}

// String returns the entry's lines.
func (e *entry) String() string {
	out := &entryWriter{}
	fmt.Fprintf(&out.text, "  %s:\n", rules.Quote(e.FullName()))
	sent, omitted := e.splitColumns()
	if e.localReason != "" {
		out.set("send", "local", e.localReason)
	} else {
		e.writeSend(out)
		e.writeAccept(out, omitted)
		out.set("columns", columnList(e.Table, sent), "")
	}
	if len(e.Key) == 0 {
		out.set("key", columnList(e.Table, keyOf(e.Table)), "there is no primary key, and this identifies a row")
	}
	e.writeIDs(out)
	e.writeOmit(out, omitted)
	if e.passwordLocked {
		out.set("compute", lockedPassword, "Django reads this column, and no password matches that value")
	}
	e.writeNames(out, sent)
	e.writeTypes(out)
	if e.localReason == "" {
		e.writeMerges(out, sent)
	}
	return out.text.String()
}

func (e *entry) writeSend(out *entryWriter) {
	switch {
	case len(e.passwords) > 0:
		out.set("send", e.send, "satchel node add NAME --param "+loginParameter+"=…, once for each who logs in there")
	case e.send != "":
		out.set("send", e.send, "")
	default:
		out.set("send", "all", "")
	}
}

// writeAccept restricts what nodes may write, or suggests doing so where their inserts would fail.
func (e *entry) writeAccept(out *entryWriter, omitted []int) {
	needed := slices.DeleteFunc(slices.Clone(omitted), func(i int) bool {
		c := e.Columns[i]
		return !c.NotNull || c.Default != "" || c.Generated
	})
	stamps := loginStamps(e.Table)
	reason := whyReadOnly(e.Table)
	switch {
	case len(stamps) > 0:
		out.set("accept", "[update]", reason)
		out.set("writable", columnList(e.Table, stamps), "what logging in changes")
	case reason != "":
		out.set("accept", "none", reason)
	case isActionLog(e.Table):
		out.set("accept", "[insert]", "it is a log")
	case len(needed) > 0:
		lacking := strings.Join(e.Names(needed), ", ")
		out.set("# accept", "[update, delete]", "an insert needs "+lacking+", which nodes do not have")
	}
}

func (e *entry) writeOmit(out *entryWriter, omitted []int) {
	var reasons []string
	for _, i := range omitted {
		reasons = append(reasons, e.Columns[i].Name+": "+e.whyOmitted(i))
	}
	if len(omitted) > 0 {
		out.set("omit", columnList(e.Table, omitted), strings.Join(reasons, "; "))
	}
}

// writeNames gives other names to a table and to columns whose own are taken at nodes.
func (e *entry) writeNames(out *entryWriter, sent []int) {
	if e.nodeName != e.Name {
		out.set("as", asValue(e.nodeName), "its own name is taken at nodes")
	}
	var renames []string
	taken := takenNames{}
	for _, name := range e.Names(sent) {
		free := taken.claim(name, "")
		if free != name {
			renames = append(renames, rules.Quote(name)+": "+asValue(free))
		}
	}
	if len(renames) > 0 {
		out.set("rename", "{"+strings.Join(renames, ", ")+"}", "nodes do not tell names apart by case")
	}
}

// writeMerges writes `merge` and `together`.
func (e *entry) writeMerges(out *entryWriter, sent []int) {
	var merges []string
	var others []int
	key := keyOf(e.Table)
	stamps := loginStamps(e.Table)
	for _, i := range sent {
		c := e.Columns[i]
		name := rules.Quote(c.Name)
		switch {
		case c.Generated || slices.Contains(key, i):
		case isStamp(c):
			merges = append(merges, name+": max  # the later stamp wins")
		case slices.Contains(stamps, i):
			merges = append(merges, name+": "+loginMerge(c))
		case slices.Contains(e.counters, i):
			merges = append(merges, name+": add  # a counter cache, to which every site adds")
		case isCount(e.Table, i):
			const suggestion = ": add  # if sites add to it and take from it, and all of that is to count"
			merges = append(merges, "# "+name+suggestion)
			others = append(others, i)
		default:
			others = append(others, i)
		}
	}
	out.setMap("merge", merges)
	e.writeTogether(out, others)
}

// writeTogether writes the groups among the columns that have no merge rule.
func (e *entry) writeTogether(out *entryWriter, columns []int) {
	var together []string
	for _, group := range findGroups(e.Table, columns) {
		together = append(together, columnList(e.Table, group))
	}
	if len(together) > 0 {
		out.set("together", "["+strings.Join(together, ", ")+"]", "one site's half and another's would make no sense")
	}
}

// parentEntry returns the entry of the table that a foreign key refers to, or nil.
func parentEntry(entries []*entry, r schema.Reference) *entry {
	at := slices.IndexFunc(entries, func(e *entry) bool { return e.FullName() == r.Table })
	if at < 0 {
		return nil
	}
	return entries[at]
}
