package rules

import (
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/system/lazyregexp"
)

// reader turns YAML nodes into settings. After a fault it goes on with a zero value.
type reader struct {
	faults Faults
	// anchors has the nodes that aliases can name.
	anchors map[string]*yamlNode
	// tooLarge is set once the file has passed maxExpandedBytes.
	tooLarge bool
}

// keyReaders gives the function that reads each key that a map may have.
type keyReaders map[string]func(e entry)

const commaRemedy = "inside { } a comma ends a value, so put SQL that holds one in quotes"

// seemsCutByComma reports whether entry i of a map has no value, and shares a line with the entry before it.
// It is then likely to be the rest of that entry's value, after a comma.
func (n *yamlNode) seemsCutByComma(i int) bool {
	return n.entries[i].Value.kind == null && i > 0 && n.entries[i-1].Line == n.entries[i].Line
}

// readKeys reads a map whose keys are Satchel's own, and refuses unknown keys.
func (r *reader) readKeys(parent entry, known keyReaders) {
	for i, e := range r.readEntries(parent) {
		switch read := known[e.Name]; {
		case read != nil:
			read(e)
		case r.faults.isFull():
		case parent.Value.seemsCutByComma(i):
			r.faults.Add(e.Line, "unknown key %q in %s; %s, and several names in [ ]", e.Name, parent.Name, commaRemedy)
		default:
			remedy := Suggest(e.Name, slices.Sorted(maps.Keys(known)))
			r.faults.Add(e.Line, "unknown key %q in %s; %s", e.Name, parent.Name, remedy)
		}
	}
}

// readEntries returns the entries of a map. A key with nothing after it is an empty map.
func (r *reader) readEntries(parent entry) []entry {
	if k := parent.Value.kind; k != mapping && k != null {
		r.faults.Add(parent.Line, "%s must be a map; "+
			"write NAME: VALUE, with a space after the colon and no dash before it", parent.Name)
	}
	return parent.Value.entries
}

// readNamed reads a map whose keys are the user's names.
func readNamed[T any](r *reader, parent entry, read func(entry) T) []Entry[T] {
	var all []Entry[T]
	for i, e := range r.readEntries(parent) {
		switch {
		case e.Name == "":
			r.faults.Add(e.Line, "a name in %s is empty; give it one", parent.Name)
		case parent.Value.seemsCutByComma(i):
			r.faults.Add(e.Line, "%q in %s has no value; %s", e.Name, parent.Name, commaRemedy)
		default:
			all = append(all, Entry[T]{e.Name, read(e), e.Line})
		}
	}
	return all
}

// readVerbatim reads one piece of text as it is written. The text may not be empty.
func (r *reader) readVerbatim(e entry) string {
	switch v := e.Value; {
	case v.isCollection():
		r.faults.Add(e.Line, "%s takes one piece of text; put it in quotes if it starts with [ or { or holds a colon",
			e.Name)
	case v.kind == null || v.text == "":
		r.faults.Add(e.Line, "%s has no value; give it one, or remove it", e.Name)
	default:
		return v.text
	}
	return ""
}

// variable matches ${NAME}, and its escaped form $${NAME}.
var variable = lazyregexp.New(`\$?\$\{[A-Za-z_]\w*\}`)

// Escape returns the value that stands for text itself, whatever ${NAME} it holds.
func Escape(text string) string { return variable().ReplaceAllString(text, "$$$0") }

// readText is readVerbatim with each ${NAME} read from the environment. $${NAME} stands for ${NAME} itself.
func (r *reader) readText(e entry) string {
	written := r.readVerbatim(e)
	complete := true
	text := variable().ReplaceAllStringFunc(written, func(match string) string {
		if match[1] == '$' {
			return match[1:]
		}
		name := match[2 : len(match)-1]
		value, set := os.LookupEnv(name)
		if !set {
			complete = false
			r.faults.Add(e.Line, "%s uses ${%s}, which is not set; "+
				"set it in the environment, or write $${%[2]s} for that very text", e.Name, name)
		}
		return value
	})
	if !complete {
		return ""
	}
	if text == "" && written != "" {
		r.faults.Add(e.Line, "%s is empty, since %s is; give the variable a value", e.Name, written)
	}
	return text
}

// readTextAt is readText with the entry's line.
func (r *reader) readTextAt(e entry) At[string] { return At[string]{r.readText(e), e.Line} }

// readScript reads statements: one text, or a list of them.
func (r *reader) readScript(e entry) string {
	if e.Value.kind != sequence || len(e.Value.items) == 0 {
		return r.readText(e)
	}
	var statements []string
	for _, item := range e.Value.items {
		statements = append(statements, r.readText(itemOf(e, item)))
	}
	return strings.Join(statements, "\n;\n") // a statement may end in a comment
}

// readNames reads one name, or a list of different ones.
func (r *reader) readNames(e entry) []At[string] {
	var names []At[string]
	seen := map[string]bool{}
	for _, item := range e.Value.list() {
		if item.kind == null { // in a list, null is a name
			item = &yamlNode{kind: scalar, line: item.line, text: item.text}
		}
		name := r.readTextAt(itemOf(e, item))
		if seen[name.Value] {
			r.faults.Add(name.Line, "%s names %q twice; keep one", e.Name, name.Value)
		} else if name.Value != "" {
			seen[name.Value] = true
			names = append(names, name)
		}
	}
	return names
}

func valuesOf(names []At[string]) (all []string) {
	for _, name := range names {
		all = append(all, name.Value)
	}
	return all
}

// readWord reads one of the given words, in any case.
func (r *reader) readWord(e entry, words ...string) string {
	text := r.readText(e)
	if word := strings.ToLower(text); slices.Contains(words, word) || text == "" {
		return word
	}
	r.faults.Add(e.Line, "%s cannot be %q; %s", e.Name, text, Suggest(text, words))
	return ""
}
