package rules

import (
	"encoding/json"
	"slices"
)

// Narrowing is the part of a branch's file that `hub setup` installs. The branch stores it as JSON.
type Narrowing struct {
	Lists []List `json:"Lists,omitempty"`
	// ListsTables is set if the file has tables. Otherwise every table from above is passed on under Defaults.
	ListsTables bool       `json:"ListsTables,omitempty"`
	Tables      []Table    `json:"Tables,omitempty"`
	Defaults    Table      `json:"Defaults"`
	Requests    []Request  `json:"Requests,omitempty"`
	NodeSQL     At[string] `json:"NodeSQL"`
	// Unclear has the names in SQL that could not be carried through a rename.
	Unclear []At[string] `json:"Unclear,omitempty"`
}

// Narrowing returns a copy of the file's rules.
func (f *File) Narrowing() *Narrowing {
	n := &Narrowing{
		Lists: f.Lists, ListsTables: len(f.Tables) > 0, Tables: f.Tables, Defaults: f.Defaults,
		Requests: f.Requests, NodeSQL: f.NodeSQL,
	}
	return n.Clone()
}

// Clone returns a copy that shares nothing with n.
func (n *Narrowing) Clone() *Narrowing { return deepCopy(n) }

// ByDefault returns the entry of a table that has only the defaults.
func (n *Narrowing) ByDefault(name string) Table {
	t := deepCopy(&n.Defaults)
	t.Name = name
	return *t
}

func deepCopy[T any](original *T) *T {
	copied := new(T)
	text, err := json.Marshal(original)
	if err != nil {
		panic(err) // these types always marshal
	}
	if err := json.Unmarshal(text, copied); err != nil {
		panic(err)
	}
	return copied
}

// HasLine reports whether any of the table's settings that a branch may state stands on a line.
func (t *Table) HasLine(line int) bool {
	names := slices.Concat(t.Omit, t.Columns, t.Readonly, t.Cascade, slices.Concat(t.Together...))
	return t.Line == line || t.Check.Line == line && line != 0 ||
		slices.ContainsFunc(names, func(name Column) bool { return name.Line == line }) ||
		slices.ContainsFunc(t.Send, func(rule Rule) bool { return rule.Line == line }) ||
		hasEntryOn(t.Merge, line) || hasEntryOn(t.References, line)
}

// HasLine reports whether any of the request's settings stands on a line.
func (r *Request) HasLine(line int) bool {
	return line != 0 && slices.Contains([]int{r.Line, r.SQL.Line, r.Allow.Line}, line) || hasEntryOn(r.Holds, line)
}

func hasEntryOn[T any](entries []Entry[T], line int) bool {
	return slices.ContainsFunc(entries, func(e Entry[T]) bool { return e.Line == line })
}
