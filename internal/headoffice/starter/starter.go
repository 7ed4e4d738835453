// Package starter writes the first satchel.yaml of a database, for `hub init`. It guesses
// from the names of tables and columns what is private, read-only or merged.
//
// Read starter.go first. entry.go writes the lines of one table, from the guesses in
// tables.go, columns.go, logins.go, merge.go, keys.go and forms.go.
package starter

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
)

const preamble = `# What Satchel sends to which nodes, and what it accepts from them.
# "satchel hub setup" checks this file and installs it; run it after each edit.
# Paths are relative to this file, and ${NAME} reads the environment.

database: %s

# mailbox: mailbox                # where files wait: a folder, or an s3:// URL
# url: https://hub.example.com    # where nodes reach "satchel hub serve"
# retain: 30d                     # how long history is kept for absent nodes
`

const tablesHeading = `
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
	// Logins sends each account, with its password, to the nodes that name it or refer to it.
	Logins bool
}

// File is a first satchel.yaml.
type File struct {
	Text []byte
	// Framework is the one that the database seems to belong to, or "".
	Framework string
	// Gaps says what the application will miss at nodes, and the remedy, in a sentence or two each.
	Gaps []string
	// Branch is set for the rules of a branch.
	Branch bool
}

// Write returns commented rules that send the chosen tables to all nodes. The other tables stand commented out
// or, if they cannot be sent, are listed with the remedy. It reads from rows the values that decide a column's
// form at nodes. database becomes the value of that key, and so may hold ${NAME}.
//
// Nodes may write to a table that a list reads only if the user states so in `accept`. So Write
// states that only for what no list would read: the times of logging in, and a log of actions.
func Write(db *schema.Database, rows engine.Tx, database string, choice Choice) (File, error) {
	entries, err := newEntries(db, choice)
	if err != nil {
		return File{}, err
	}
	framework := detectFramework(db)
	if err := chooseForms(rows, entries, framework); err != nil {
		return File{}, err
	}
	if err := routeLogins(entries, choice); err != nil {
		return File{}, err
	}
	lockPasswords(entries, framework)
	findCounters(entries, framework)
	ids := chooseIDs(db, entries, framework)

	var out bytes.Buffer
	fmt.Fprintf(&out, preamble, rules.Quote(database))
	_, hasForms := rows.(engine.TypeDescriber)
	writeFramework(&out, framework, hasForms)
	writeDefaults(&out, ids)
	out.WriteString(tablesHeading)
	writeEntries(&out, entries)
	writeLeftOut(&out, db)
	out.WriteString(example)
	gaps := append(findGaps(db, entries, choice), keyGaps(entries, ids)...)
	return File{Text: out.Bytes(), Framework: string(framework), Gaps: gaps}, nil
}

// newEntries returns an entry for each table that can be sent.
func newEntries(db *schema.Database, choice Choice) (entries []*entry, err error) {
	named, err := findTables(db, choice.Tables)
	if err != nil {
		return nil, err
	}
	taken := takenNames{}
	for _, t := range searchPathFirst(db.Tables) {
		if whyLeftOut(t) != "" {
			continue
		}
		e := &entry{Table: t, nodeName: taken.claim(t.Name, t.Namespace), localReason: whyLocal(t)}
		e.chosen = named[t] || choice.All && (e.localReason != "" || whyPrivate(t) == "")
		entries = append(entries, e)
	}
	return entries, nil
}

// writeEntries writes the chosen entries, and then the others as comments.
func writeEntries(out *bytes.Buffer, entries []*entry) {
	var unchosen bytes.Buffer
	for _, e := range entries {
		if e.chosen {
			out.WriteString(e.String())
			continue
		}
		for line := range strings.Lines(e.String()) {
			unchosen.WriteString("# " + line)
		}
	}
	out.Write(unchosen.Bytes())
}

// writeLeftOut lists the tables that cannot be sent, each with the reason.
func writeLeftOut(out *bytes.Buffer, db *schema.Database) {
	var left []string
	for _, t := range db.Tables {
		if reason := whyLeftOut(t); reason != "" {
			left = append(left, value.Printable(t.FullName()+": "+reason))
		}
	}
	if len(left) > 0 {
		fmt.Fprintf(out, "\n# Left out:\n#   %s\n", strings.Join(left, "\n#   "))
	}
}

// findTables returns the named tables. It fails unless each of them can be sent.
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
		case whyLeftOut(t) != "":
			return nil, fmt.Errorf("table %s needs rules by hand, so run the command without it: %s",
				name, whyLeftOut(t))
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

// columnList returns the names of some columns as a YAML list.
func columnList(t *schema.Table, columns []int) string {
	names := t.Names(columns)
	for i, name := range names {
		names[i] = asValue(name)
	}
	return "[" + strings.Join(names, ", ") + "]"
}

// asValue returns a name as a YAML value in which ${NAME} is not read from the environment.
func asValue(name string) string { return rules.Quote(rules.Escape(name)) }

// takenNames is the set of names that are in use at a node, which ignores their case.
type takenNames map[string]bool

// claim takes and returns name, or else the nearest free name, which starts with prefix if one is given.
func (taken takenNames) claim(name, prefix string) string {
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
