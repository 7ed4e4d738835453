package rules

import "slices"

var argumentName = lazyPattern(`^[\pL_][\pL\pN_]*$`)

func (r *reader) readRequest(of entry) Request {
	q := Request{Name: of.Name, Line: of.Line}
	of.Name = "request " + of.Name
	before := r.faults.count()
	r.readKeys(of, keyReaders{
		"args":  func(e entry) { q.Args = r.readArguments(e) },
		"holds": func(e entry) { q.Holds = readNamed(r, e, r.readText) },
		"allow": func(e entry) { q.Allow = r.readTextAt(e) },
		"sql":   func(e entry) { q.SQL = At[string]{r.readScript(e), e.Line} },
		"at":    func(e entry) { q.AtNode = r.readWord(e, "hub", "node") == "node" },
	})
	if r.faults.count() > before {
		return q
	}
	if q.SQL.Line == 0 {
		r.faults.Add(q.Line, "%s has no `sql`; add the statements that it runs", of.Name)
	}
	if !q.AtNode && len(q.Holds) == 0 && q.Allow.Line == 0 {
		r.faults.Add(q.Line, "%s does not say who may call it; add `holds: {ARGUMENT: TABLE}`, `allow: QUERY`, or `allow: all`", of.Name)
	}
	for _, held := range q.Holds {
		if q.AtNode {
			r.faults.Add(held.Line, "%s runs at a node, and its caller, the hub, holds every row; remove `holds`", of.Name)
		} else if !slices.Contains(q.Args, held.Name) {
			r.faults.Add(held.Line, "%s has no argument %q in `args`; %s", of.Name, held.Name, Suggest(held.Name, q.Args))
		}
	}
	return q
}

func (r *reader) readArguments(e entry) []string {
	names := r.readNames(e)
	for _, name := range names {
		if name.Value == "node" {
			r.faults.Add(name.Line, "an argument cannot be called node, since :node is the node's name; call it something else")
		} else if !argumentName().MatchString(name.Value) {
			r.faults.Add(name.Line, "the argument %q cannot follow a colon in SQL; use letters, digits and _, and put several in [ ]", name.Value)
		}
	}
	return valuesOf(names)
}
