package rules

import (
	"slices"

	"github.com/satchel/satchel/internal/system/lazyregexp"
)

var argumentName = lazyregexp.New(`^[\pL_][\pL\pN_]*$`)

// readRequest reads one entry of `requests`.
func (r *reader) readRequest(parent entry) Request {
	request := Request{Name: parent.Name, Line: parent.Line}
	parent.Name = "request " + parent.Name
	faultsBefore := r.faults.count()
	r.readKeys(parent, keyReaders{
		"args":  func(e entry) { request.Args = r.readArguments(e) },
		"holds": func(e entry) { request.Holds = readNamed(r, e, r.readText) },
		"allow": func(e entry) { request.Allow = r.readTextAt(e) },
		"sql":   func(e entry) { request.SQL = At[string]{r.readScript(e), e.Line} },
		"at":    func(e entry) { request.AtNode = r.readWord(e, "hub", "node") == "node" },
	})
	if r.faults.count() > faultsBefore {
		return request
	}
	if request.SQL.Line == 0 {
		r.faults.Add(request.Line, "%s has no `sql`; add the statements that it runs", parent.Name)
	}
	if !request.AtNode && len(request.Holds) == 0 && request.Allow.Line == 0 {
		r.faults.Add(request.Line, "%s does not say who may call it; "+
			"add `holds: {ARGUMENT: TABLE}`, `allow: QUERY`, or `allow: all`", parent.Name)
	}
	for _, held := range request.Holds {
		if request.AtNode {
			r.faults.Add(held.Line, "%s runs at a node, and its caller, the hub, holds every row; remove `holds`",
				parent.Name)
		} else if !slices.Contains(request.Args, held.Name) {
			r.faults.Add(held.Line, "%s has no argument %q in `args`; %s",
				parent.Name, held.Name, Suggest(held.Name, request.Args))
		}
	}
	return request
}

// readArguments reads a request's `args`, each of which must be able to name a parameter in SQL.
func (r *reader) readArguments(e entry) []string {
	names := r.readNames(e)
	for _, name := range names {
		if name.Value == "node" {
			r.faults.Add(name.Line, "an argument cannot be called node, since :node is the node's name; "+
				"call it something else")
		} else if !argumentName().MatchString(name.Value) {
			r.faults.Add(name.Line, "the argument %q cannot follow a colon in SQL; "+
				"use letters, digits and _, and put several in [ ]", name.Value)
		}
	}
	return valuesOf(names)
}
