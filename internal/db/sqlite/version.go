package sqlite

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/satchel/satchel/internal/model/sqltext"
	"github.com/satchel/satchel/internal/model/value"
)

// Version is a release of SQLite 3, by its second number.
type Version int

const (
	// Oldest is the oldest version that can open a node, and write to it.
	Oldest Version = 26
	// Common is the oldest version that nodes are made for, unless the rules name another.
	Common Version = 32
	// WithGenerated is the first version that has generated columns.
	WithGenerated Version = 31
	// WithStrict is the first version that has STRICT tables.
	WithStrict Version = 37
)

func (v Version) String() string { return fmt.Sprint("3.", int(v)) }

// Needs is what SQL asks of the SQLite that reads it, beyond Oldest.
type Needs struct {
	// Syntax is the first version that can parse it. An older one cannot open a
	// database whose schema has it.
	Syntax Version
	// Functions is the first version that has all the built-in functions that it calls.
	Functions Version
}

// Version returns the first version that can run the SQL.
func (n Needs) Version() Version { return max(n.Syntax, n.Functions) }

// functionsSince has the version that brought each function after Oldest.
var functionsSince = map[string]Version{}

func init() {
	for version, names := range map[Version]string{
		32: "iif",
		34: "substring",
		35: "ceil ceiling degrees floor mod pi radians sign sqrt trunc " + strings.Join(libraryFunctions, " "),
		38: "format unixepoch",
		41: "unhex",
		42: "json_error_position",
		43: "octet_length timediff",
		44: "concat concat_ws string_agg",
		45: `jsonb jsonb_array jsonb_extract jsonb_group_array jsonb_group_object jsonb_insert jsonb_object
			jsonb_patch jsonb_remove jsonb_replace jsonb_set`,
		46: "json_pretty",
		48: "if",
		50: "unistr unistr_quote",
		51: "jsonb_each jsonb_tree",
		53: "json_array_insert jsonb_array_insert",
	} {
		for name := range strings.FieldsSeq(names) {
			functionsSince[name] = version
		}
	}
}

// NeedsOf returns what an expression needs, or the statement that makes a table, index or view.
func NeedsOf(sql string) Needs {
	var n Needs
	n.read(parsePhrase(sql))
	return n
}

func (n *Needs) read(p phrase) {
	for i, a := range p {
		n.Syntax = max(n.Syntax, syntaxAt(p, i))
		if a.Kind == sqltext.Word && p.at(i+1).Is("(") {
			n.Functions = max(n.Functions, callNeeds(a.Text, p.at(i+1).inside))
		}
		n.read(a.inside)
	}
}

func callNeeds(name string, arguments phrase) Version {
	name = value.Fold(name)
	count := len(arguments.items())
	switch {
	case (name == "iif" || name == "if") && count > 3:
		return 49
	case name == "iif" && count == 2:
		return 48
	case name == "json_valid" && count == 2:
		return 45
	}
	return functionsSince[name]
}

// syntaxAt returns the version that brought the syntax which starts at an atom.
func syntaxAt(p phrase, i int) Version {
	return cmp.Or(expressionSyntaxAt(p, i), clauseSyntaxAt(p, i), windowSyntaxAt(p, i))
}

func expressionSyntaxAt(p phrase, i int) Version {
	a, next := p[i], p.at(i+1)
	aggregates := a.Is("group_concat", "string_agg", "json_group_array", "json_group_object")
	switch {
	case a.Kind == sqltext.Number && strings.Contains(a.Text, "_"):
		return 46
	case aggregates && next.inside.index("ORDER") >= 0:
		return 44
	case a.Is("DISTINCT") && next.Is("FROM"):
		return 39
	case a.Is("-") && next.Is(">") && !next.spaced:
		return 38
	}
	return 0
}

func clauseSyntaxAt(p phrase, i int) Version {
	previous, a, next := p.at(i-1), p[i], p.at(i+1)
	switch {
	case a.Is("RIGHT", "FULL") && next.Is("JOIN", "OUTER"):
		return 39
	case a.Is("STRICT") && p[0].Is("CREATE") && p.at(1).Is("TABLE") && previous.Is("(", ","):
		return WithStrict
	case a.Is("MATERIALIZED") && next.Is("("):
		return 35
	case a.Is("GENERATED") && next.Is("ALWAYS"):
		return WithGenerated
	case a.Is("NULLS") && next.Is("FIRST", "LAST"):
		return 30
	}
	return 0
}

func windowSyntaxAt(p phrase, i int) Version {
	a, next := p[i], p.at(i+1)
	switch {
	case a.Is("FILTER") && next.Is("(") && !p.at(i+2).Is("OVER"):
		return 30
	case a.Is("GROUPS") && next.Is("BETWEEN", "UNBOUNDED", "CURRENT"),
		a.Is("EXCLUDE") && next.Is("NO", "CURRENT", "GROUP", "TIES"):
		return 28
	}
	return 0
}
