// Package storedtest checks that the types that are stored or sent as JSON keep the names
// and types that format 1 gave their fields. Go's own names may change freely.
// Read Check, in storedtest.go, first.
package storedtest

import (
	_ "embed"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// format1 has a line for each field that the first release wrote. It never changes.
//
//go:embed format1.txt
var format1 string

// retired has the fields of format1 that are read no more, each with the reason.
//
//go:embed retired.txt
var retired string

// Check fails if value's type, or any type in it, has a field whose tag gives no name,
// or has lost or changed a field of root, which is a struct in format1.txt.
func Check(t testing.TB, root string, value any) {
	t.Helper()
	old := parse(format1)
	if old[root] == nil {
		t.Fatalf("format 1 has no %s", root)
	}
	now, name := checkTags(t, value)
	c := comparison{old: old, now: now, retired: parse(retired), seen: map[[2]string]bool{}}
	c.gone = " of format 1 is gone; keep it, or migrate it and add it to retired.txt"
	for _, fault := range c.compare(root, root, name) {
		t.Error(fault)
	}
}

// CheckAdditions is for a type that nodes of format 1 are sent, since they ignore
// names that they do not know. It fails at each field that format 1 lacks, unless
// a tag `format1:"…"` says why that does no harm.
func CheckAdditions(t testing.TB, root string, value any) {
	t.Helper()
	d := describer{structs: structs{}, skip: "format1"}
	name := d.describe(reflect.TypeOf(value))
	// What is gone on the way from today to format 1 has been added since.
	c := comparison{old: d.structs, now: parse(format1), seen: map[[2]string]bool{}}
	c.gone = " is ignored by nodes of format 1; give a file that has it version 2, and say so in a tag `format1:\"…\"`"
	for _, fault := range c.compare(root, name, root) {
		t.Error(fault)
	}
}

// CheckNew is Check for a type that format 1 did not have.
func CheckNew(t testing.TB, value any) {
	t.Helper()
	checkTags(t, value)
}

func checkTags(t testing.TB, value any) (described structs, name string) {
	t.Helper()
	d := describer{structs: structs{}}
	name = d.describe(reflect.TypeOf(value))
	for _, field := range d.untagged {
		t.Errorf("%s is stored as JSON, so give it a name in its tag", field)
	}
	return d.structs, name
}

// comparison walks the structs of format 1 and today's side by side.
type comparison struct {
	old, now, retired structs
	seen              map[[2]string]bool
	// gone follows the name of a field that only old has.
	gone string
}

// compare returns the incompatibilities between a field's old type, was, and its present type, is.
func (c comparison) compare(field, was, is string) (faults []string) {
	wasWrapping, wasBase := split(was)
	isWrapping, isBase := split(is)
	bothStructs := c.old[wasBase] != nil && c.now[isBase] != nil
	if wasWrapping != isWrapping || !bothStructs && wasBase != isBase {
		return []string{field + " was " + was + " in format 1, and is now " + is}
	}
	pair := [2]string{wasBase, isBase}
	if !bothStructs || c.seen[pair] {
		return nil
	}
	c.seen[pair] = true
	fields := map[string]string{}
	for _, f := range c.now.fields(isBase) {
		fields[f.name] = f.kind
	}
	for _, f := range c.old.fields(wasBase) {
		kind, kept := fields[f.name]
		if kept {
			faults = append(faults, c.compare(f.String(), f.kind, kind)...)
		} else if c.retired[f.owner][f.name] == "" {
			faults = append(faults, f.String()+c.gone)
		}
	}
	return faults
}

// Usage records which fields of format 1 some documents have a value for.
type Usage struct {
	structs structs
	used    map[string]bool
}

// NewUsage returns a Usage that has seen no document.
func NewUsage() *Usage { return &Usage{structs: parse(format1), used: map[string]bool{}} }

// Add takes in a document of type kind, as json.Unmarshal decodes it into an any.
func (u *Usage) Add(kind string, document any) {
	switch v := document.(type) {
	case []any:
		for _, item := range v {
			u.Add(strings.TrimPrefix(kind, "[]"), item)
		}
	case map[string]any:
		if _, item, isMap := strings.Cut(kind, "]"); isMap {
			for _, member := range v {
				u.Add(item, member)
			}
			return
		}
		for _, f := range u.structs.fields(kind) {
			if member := v[f.name]; member != nil && !reflect.ValueOf(member).IsZero() {
				u.used[f.String()] = true
				u.Add(f.kind, member)
			}
		}
	}
}

// Unused returns the fields that no document had a value for, in order.
func (u *Usage) Unused() []string {
	unused := map[string]bool{}
	for name := range u.structs {
		for _, f := range u.structs.fields(name) {
			if !u.used[f.String()] {
				unused[f.String()] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(unused))
}
