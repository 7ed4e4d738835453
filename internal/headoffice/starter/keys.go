package starter

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/model/form"
	"github.com/satchel/satchel/internal/model/schema"
)

// The values of `ids` under which a plain INSERT takes a key that no other site takes.
const (
	wideIDs   = "{bits: 64, rising: true}"
	narrowIDs = "{bits: 32, rising: true}"
)

// chooseIDs returns the default `ids`, and marks the entries that need narrower ones.
func chooseIDs(db *schema.Database, entries []*entry, framework form.Framework) string {
	narrow := map[*entry]string{}
	wide := false
	generic := narrowGenerics(entries)
	for _, e := range entries {
		if !e.takesInserts() || !plan.HasIntegerKey(e.Table) {
			continue
		}
		holder, _ := plan.NarrowestHolder(db, e.Table)
		switch {
		case holder != "":
			narrow[e] = holder + " is no BIGINT"
		case len(generic) > 0:
			narrow[e] = generic[0] + " is no BIGINT"
		case framework == form.Prisma && e.RowID: // even a BigInt, since only an INTEGER can be SQLite's rowid
			narrow[e] = "Prisma's Rust engine reads this key in SQLite as 32 bits"
		default:
			wide = true
		}
	}
	if len(narrow) > 0 && !wide {
		return narrowIDs
	}
	for e, why := range narrow {
		e.whyNarrow = why
	}
	return wideIDs
}

// narrowGenerics names the columns that may hold the key of any table, and have fewer than 64 bits.
func narrowGenerics(entries []*entry) (names []string) {
	for _, e := range entries {
		if name := plan.NarrowGeneric(e.Table); name != "" {
			names = append(names, name)
		}
	}
	return names
}

func writeDefaults(out io.Writer, ids string) {
	fmt.Fprintf(out, "\ndefaults:\n  ids: %s  # a plain INSERT at any site takes a key that no other site takes\n", ids)
}

func (e *entry) writeIDs(out *entryWriter) {
	if e.whyNarrow != "" {
		out.set("ids", narrowIDs, e.whyNarrow)
	}
}

// keyGaps names the chosen tables whose keys will not last for decades. ids is the default.
func keyGaps(entries []*entry, ids string) []string {
	var names []string
	for _, e := range entries {
		narrow := ids == narrowIDs || e.whyNarrow != ""
		if narrow && e.chosen && e.takesInserts() && plan.ChoosesKeys(e.Table) {
			names = append(names, e.FullName())
		}
	}
	if len(names) == 0 {
		return nil
	}
	slices.Sort(names)
	const gap = "The keys of %s have 32 bits, which a large or busy fleet soon uses up; " +
		"`satchel hub status` warns of that. " +
		"If the application can hold keys of 64 bits, those last for decades: see docs/keys.md."
	found := []string{fmt.Sprintf(gap, strings.Join(names, ", "))}
	if generic := narrowGenerics(entries); len(generic) > 0 {
		found = append(found, "No table has keys of 64 bits, since these columns seem to hold the keys of any table, "+
			"and are no BIGINT: "+listSome(generic)+".")
	}
	return found
}
