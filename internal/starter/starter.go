// Package starter writes the first satchel.yaml of a database, for `hub init`.
package starter

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/rules"
	"github.com/satchel/satchel/internal/schema"
	"github.com/satchel/satchel/internal/value"
)

const preamble = `# What Satchel sends to which nodes, and what it accepts from them.
# "satchel hub setup" checks this file and installs it; run it after each edit.
# Paths are relative to this file, and ${NAME} reads the environment.

database: %s

# mailbox: mailbox                # where files wait: a folder, or an s3:// URL
# url: https://hub.example.com    # where nodes reach "satchel hub serve"
# retain: 30d                     # how long history is kept for absent nodes

# A table goes to nodes once its lines have no # before them. Every node then gets
# all its rows, and may change them unless "accept" says otherwise. Read each
# "columns": the omissions are guesses from names, and will have missed some.
#   columns:  the only ones that leave the hub
#   omit:     columns that never do
#   accept:   all, none, or some of [insert, update, delete]
#   merge:    what happens when both sides change a column (by default, a reject)
#   together: groups of columns within which any two changes clash
tables:
`

const example = `
# To give each node a part, change "send". With tables like these:
#
#   customer: {send: {param: region, by: region_id}}   # satchel node add ann --param region=3
#   invoice: {send: {follow: customer}}                # goes wherever its customer goes
#   price: {send: all, accept: none}                   # read-only at nodes
#   reading: {send: upload-only}                       # leaves the node once accepted
#
# Or let a query pair nodes with values, and send by {list: regions, by: region_id}:
#
# lists:
#   regions: SELECT login, region_id FROM assignment
`

// Choice says which tables are to be sent.
type Choice struct {
	Tables []string
	// All chooses every table that can be sent and does not look private.
	All bool
}

// Write returns commented rules that send the chosen tables to all nodes. The other
// tables stand commented out, or if they cannot be sent, are listed with the way in.
// database becomes the value of that key, and so may hold ${NAME}.
//
// The rules never allow writes in so many words, since a table that a list reads
// must have that from its user.
func Write(db *schema.Database, database string, choice Choice) ([]byte, error) {
	named, err := findTables(db, choice.Tables)
	if err != nil {
		return nil, err
	}
	var out, unchosen bytes.Buffer
	fmt.Fprintf(&out, preamble, rules.Quote(database))
	var left []string
	taken := names{}
	for _, t := range searchPathFirst(db.Tables) {
		if reason := obstacle(t); reason != "" {
			left = append(left, value.Printable(t.FullName()+": "+reason))
			continue
		}
		var entry bytes.Buffer
		writeTable(&entry, t, taken.claim(t.Name, t.Namespace))
		if named[t] || choice.All && whyPrivate(t) == "" {
			out.Write(entry.Bytes())
			continue
		}
		for line := range strings.Lines(entry.String()) {
			unchosen.WriteString("# " + line)
		}
	}
	out.Write(unchosen.Bytes())
	if len(left) > 0 {
		fmt.Fprintf(&out, "\n# Left out:\n#   %s\n", strings.Join(left, "\n#   "))
	}
	out.WriteString(example)
	return out.Bytes(), nil
}

// findTables fails unless every name is that of a table which can be sent.
func findTables(db *schema.Database, names []string) (map[*schema.Table]bool, error) {
	var known []string
	for _, t := range db.Tables {
		known = append(known, t.FullName())
	}
	found := map[*schema.Table]bool{}
	for _, name := range names {
		t := db.Table(name)
		switch {
		case t == nil && schema.Find(db.Views, name, func(v schema.View) string { return v.Name }) >= 0:
			return nil, fmt.Errorf("%s is a view; name the tables that it reads, and nodes get it with them", name)
		case t == nil:
			return nil, fmt.Errorf("the database has no table %q; %s", name, rules.Suggest(name, known))
		case obstacle(t) != "":
			return nil, fmt.Errorf("table %s needs rules by hand, so run the command without it: %s", name, obstacle(t))
		}
		found[t] = true
	}
	return found, nil
}

// searchPathFirst orders tables so that, where two namespaces share a name, the
// table on the search path keeps it.
func searchPathFirst(tables []*schema.Table) []*schema.Table {
	var plain, qualified []*schema.Table
	for _, t := range tables {
		if t.Qualified {
			qualified = append(qualified, t)
		} else {
			plain = append(plain, t)
		}
	}
	return append(plain, qualified...)
}

func writeTable(out *bytes.Buffer, t *schema.Table, nodeName string) {
	setting := func(key, text, comment string) {
		if comment != "" {
			text += "  # " + value.Printable(comment)
		}
		fmt.Fprintf(out, "    %s: %s\n", key, text)
	}
	var omit, reasons, needed, merges, renames []string
	var sent, written []int
	key, columns := keyOf(t), names{}
	for i, c := range t.Columns {
		if reason := withhold(t, i); reason != "" {
			omit, reasons = append(omit, asValue(c.Name)), append(reasons, c.Name+": "+reason)
			if c.NotNull && c.Default == "" && !c.Generated {
				needed = append(needed, c.Name)
			}
			continue
		}
		sent = append(sent, i)
		if name := columns.claim(c.Name, ""); name != c.Name {
			renames = append(renames, rules.Quote(c.Name)+": "+asValue(name))
		}
		switch {
		case c.Generated || slices.Contains(key, i):
			continue
		case isStamp(c):
			merges = append(merges, rules.Quote(c.Name)+": max  # the later stamp wins")
			continue
		case isCount(t, i):
			const when = "if sites add to it and take from it, and all of that is to count"
			merges = append(merges, "# "+rules.Quote(c.Name)+": add  # "+when)
		}
		written = append(written, i)
	}

	fmt.Fprintf(out, "  %s:\n", rules.Quote(t.FullName()))
	setting("send", "all", "")
	if reason := whyReadOnly(t); reason != "" {
		setting("accept", "none", reason)
	} else if len(needed) > 0 {
		setting("# accept", "[update, delete]", "an insert needs "+strings.Join(needed, ", ")+", which nodes do not have")
	}
	setting("columns", list(t, sent), "")
	if len(t.Key) == 0 {
		setting("key", list(t, key), "there is no primary key, and this is unique")
	}
	if nodeName != t.Name {
		setting("as", asValue(nodeName), "its own name is taken at nodes")
	}
	if len(omit) > 0 {
		setting("omit", "["+strings.Join(omit, ", ")+"]", strings.Join(reasons, "; "))
	}
	if len(renames) > 0 {
		setting("rename", "{"+strings.Join(renames, ", ")+"}", "nodes do not tell names apart by case")
	}
	if len(merges) > 0 {
		fmt.Fprintf(out, "    merge:\n      %s\n", strings.Join(merges, "\n      "))
	}
	var together []string
	for _, group := range groups(t, written) {
		together = append(together, list(t, group))
	}
	if len(together) > 0 {
		setting("together", "["+strings.Join(together, ", ")+"]", "one site's half and another's would make no sense")
	}
}

// list writes the names of some columns.
func list(t *schema.Table, columns []int) string {
	names := t.Names(columns)
	for i, name := range names {
		names[i] = asValue(name)
	}
	return "[" + strings.Join(names, ", ") + "]"
}

func asValue(name string) string { return rules.Quote(rules.Escape(name)) }

// names holds those taken at a node, which ignores their case.
type names map[string]bool

// claim takes name, or else the nearest free one, which starts with prefix if there is one.
func (taken names) claim(name, prefix string) string {
	if prefix != "" && (taken[value.Fold(name)] || strings.HasPrefix(value.Fold(name), "sqlite_")) {
		name = prefix + "_" + name
	}
	free := name
	for n := 2; taken[value.Fold(free)]; n++ {
		free = fmt.Sprintf("%s_%d", name, n)
	}
	taken[value.Fold(free)] = true
	return free
}
