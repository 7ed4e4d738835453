package rules

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/satchel/satchel/internal/model/merge"
	"github.com/satchel/satchel/internal/model/schema"
)

// readTables reads each entry of `tables` on top of the defaults. It also returns the File's Defaults.
func (r *reader) readTables(all, defaults entry) (tables []Table, base Table) {
	base, defaultSend := r.readDefaults(defaults)
	if int64(defaults.Value.size)*int64(len(all.Value.entries)) > maxExpandedBytes {
		r.faults.Add(defaults.Line, "written out for each table, `defaults` is over %d MiB; "+
			"keep there only what most tables need", maxExpandedBytes>>20)
		return nil, base
	}
	for _, e := range readNamed(r, all, func(e entry) *yamlNode { return e.Value }) {
		tables = append(tables, r.readTable(e, base, defaultSend))
	}
	base.Line = defaults.Line
	if !defaultSend {
		base.Send = []Rule{{Accept: All}}
	}
	return tables, base
}

// readDefaults returns the table that every entry starts from, and whether `defaults` states `send`.
func (r *reader) readDefaults(defaults entry) (base Table, hasSend bool) {
	base = Table{Accept: At[Accept]{Value: All}, Bits: 32}
	hasSend = r.readTableKeys(&base, defaults)
	for _, own := range []At[string]{base.As, base.Query} {
		if own.Line != 0 {
			r.faults.Add(own.Line, "`as` and `query` belong to one table; move this from `defaults` to it")
		}
	}
	if len(base.Columns) > 0 {
		r.faults.Add(base.Columns[0].Line, "`columns` belongs to one table; "+
			"move it from `defaults` to that, or use `omit` here")
	}
	if defaults.Value.kind == mapping {
		base.Inherited = map[int]bool{}
		markLines(base.Inherited, defaults.Value)
	}
	return base, hasSend
}

// readTable reads one entry of `tables`. base and defaultSend are as readDefaults returns them.
func (r *reader) readTable(e entry, base Table, defaultSend bool) Table {
	t := base
	t.Name = e.Name
	t.Line = e.Line
	e.Name = "table " + e.Name
	if e.Value.kind == scalar {
		r.faults.Add(e.Line, "%s must be a map; write `%s: {send: all}`", e.Name, t.Name)
		return t
	}
	faultsBefore := r.faults.count()
	hasSend := r.readTableKeys(&t, e)
	if r.faults.count() == faultsBefore {
		r.checkTable(&t, hasSend || defaultSend)
	}
	return t
}

// markLines adds to lines each line of a node and of all within it.
func markLines(lines map[int]bool, n *yamlNode) {
	lines[n.line] = true
	for _, item := range n.items {
		markLines(lines, item)
	}
	for _, e := range n.entries {
		lines[e.Line] = true
		markLines(lines, e.Value)
	}
}

// readTableKeys reads the keys of a table, or of `defaults`, into t. It reports whether `send` was among them.
// Lists of columns and maps add to what t has; all else replaces it.
func (r *reader) readTableKeys(t *Table, parent entry) (hasSend bool) {
	var writable *entry
	r.readKeys(parent, keyReaders{
		"send": func(e entry) {
			r.readSend(t, e)
			hasSend = true
		},
		"accept":     func(e entry) { t.Accept = At[Accept]{r.readAccept(e), e.Line} },
		"omit":       func(e entry) { t.Omit = slices.Concat(t.Omit, r.readNames(e)) },
		"columns":    func(e entry) { t.Columns = r.readColumns(e) },
		"readonly":   func(e entry) { t.Readonly = slices.Concat(t.Readonly, r.readNames(e)) },
		"writable":   func(e entry) { writable = &e },
		"key":        func(e entry) { t.Key = r.readNames(e) },
		"references": func(e entry) { t.References = overlay(t.References, readNamed(r, e, r.readText)) },
		"merge":      func(e entry) { t.Merge = overlay(t.Merge, readNamed(r, e, r.readMerge)) },
		"together":   func(e entry) { t.Together = slices.Concat(t.Together, r.readTogether(e)) },
		"cascade":    func(e entry) { t.Cascade = slices.Concat(t.Cascade, r.readNames(e)) },
		"check":      func(e entry) { t.Check = r.readTextAt(e) },
		"on_reject":  func(e entry) { r.readOnReject(t, e) },
		"types":      func(e entry) { t.Types = overlay(t.Types, readNamed(r, e, r.readText)) },
		"fill":       func(e entry) { t.Fill = overlay(t.Fill, readNamed(r, e, r.readText)) },
		"ids":        func(e entry) { r.readIDs(t, e) },
		"instead":    func(e entry) { t.Instead = overlay(t.Instead, r.readInstead(e)) },
		"as":         func(e entry) { t.As = r.readTextAt(e) },
		"rename":     func(e entry) { t.Rename = overlay(t.Rename, readNamed(r, e, r.readText)) },
		"compute":    func(e entry) { t.Compute = overlay(t.Compute, readNamed(r, e, r.readText)) },
		"query":      func(e entry) { t.Query = r.readTextAt(e) },
	})
	if writable != nil {
		r.readWritable(t, *writable)
	}
	return hasSend
}

// readWritable makes all of a table's `columns` read-only, except those that e names.
func (r *reader) readWritable(t *Table, e entry) {
	if len(t.Columns) == 0 {
		r.faults.Add(e.Line, "`writable` chooses among a table's `columns`; give the table those, or use `readonly`")
		return
	}
	others := slices.Clone(t.Columns)
	t.Writable = r.readNames(e)
	for _, name := range t.Writable {
		at := schema.Find(t.Columns, name.Value, func(c Column) string { return c.Value })
		if at < 0 {
			r.faults.Add(name.Line, "`writable` names %s, which is not among the table's `columns`; %s",
				name.Value, Suggest(name.Value, valuesOf(t.Columns)))
			continue
		}
		others = slices.DeleteFunc(others, func(c Column) bool { return c == t.Columns[at] })
	}
	t.Readonly = slices.Concat(t.Readonly, others)
}

// overlay returns the defaults that own does not replace, and then own.
func overlay[T any](defaults, own []Entry[T]) []Entry[T] {
	kept := slices.DeleteFunc(slices.Clone(defaults), func(d Entry[T]) bool {
		return slices.ContainsFunc(own, func(e Entry[T]) bool { return strings.EqualFold(e.Name, d.Name) })
	})
	return append(kept, own...)
}

// checkTable checks the keys of a table against each other. hasSend says whether it or `defaults` states
// `send`.
func (r *reader) checkTable(t *Table, hasSend bool) {
	query := t.Query.Line != 0
	uploadOnly := len(t.Send) == 0
	switch {
	case !hasSend:
		r.faults.Add(t.Line, "table %s has no `send`; add `send: all`, `send: upload-only` or a rule", t.Name)
	case query && uploadOnly:
		r.faults.Add(t.Line, "table %s is a query, which nodes cannot write; give it a `send` other than upload-only",
			t.Name)
	case query && len(t.Key) == 0:
		r.faults.Add(t.Query.Line, "table %s is a query, and has no `key`; "+
			"add the columns that identify one of its rows", t.Name)
	case query && t.Accept.Line != 0 && t.Accept.Value != 0 && !t.Inherited[t.Accept.Line]:
		r.faults.Add(t.Accept.Line, "table %s is a query, which nodes cannot write; remove `accept`", t.Name)
	case uploadOnly && !t.Local && t.Accept.Value&Insert == 0:
		r.faults.Add(t.Line, "table %s is upload-only, yet accepts no inserts; give it `accept: all`", t.Name)
	}
}

func (r *reader) readOnReject(t *Table, e entry) {
	word := r.readWord(e, "continue", "pause", "split")
	t.Pause = word == "pause"
	t.Split = word == "split"
}

// readSend reads `send`: local, upload-only, or rules.
func (r *reader) readSend(t *Table, e entry) {
	word := ""
	if e.Value.kind == scalar {
		word = strings.ToLower(r.readText(e))
	}
	t.Local = word == "local"
	t.Send = nil
	if word != "local" && word != "upload-only" {
		t.Send = r.readRules(e)
	}
}

// readRules reads one rule, or a list of them.
func (r *reader) readRules(e entry) []Rule {
	var all []Rule
	for _, item := range e.Value.list() {
		if item.kind == mapping {
			all = append(all, r.readRule(item))
			continue
		}
		text := r.readText(itemOf(e, item))
		if text != "" && !strings.EqualFold(text, "all") {
			r.faults.Add(item.line, "send cannot be %q; "+
				"write all, upload-only or local (each by itself), or a rule such as {follow: TABLE}; "+
				"leave out a table that is not to travel", text)
		}
		all = append(all, Rule{Line: item.line, Accept: All})
	}
	if len(all) == 0 {
		r.faults.Add(e.Line, "send is empty; write all, upload-only or a rule")
	}
	return all
}

// readRule reads a rule that is a map.
func (r *reader) readRule(n *yamlNode) Rule {
	rule := Rule{Line: n.line, Accept: All}
	var sources []string
	source := func(into *string) func(entry) {
		return func(e entry) {
			*into = r.readText(e)
			sources = append(sources, e.Name)
		}
	}
	faultsBefore := r.faults.count()
	r.readKeys(entry{"a rule", n, n.line}, keyReaders{
		"list":          source(&rule.List),
		"param":         source(&rule.Param),
		"follow":        source(&rule.Follow),
		"referenced_by": source(&rule.ReferencedBy),
		"where":         func(e entry) { rule.Where = r.readText(e) },
		"accept":        func(e entry) { rule.Accept = r.readAccept(e) },
		"by": func(e entry) {
			rule.By = valuesOf(r.readNames(e))
			if len(e.Value.list()) == 0 {
				r.faults.Add(e.Line, "by has no value; name a column, or remove it")
			}
		},
	})
	switch {
	case r.faults.count() > faultsBefore:
	case len(n.entries) == 0:
		r.faults.Add(n.line, "the rule is empty; write all, or give it list, param, follow, referenced_by or where")
	case len(sources) > 1:
		r.faults.Add(n.line, "one rule has both %s and %s; write a list of rules, each after a dash",
			sources[0], sources[1])
	case len(sources) == 0 && len(rule.By) > 0:
		r.faults.Add(n.line, "the rule has `by` and nothing to compare it with; "+
			"add list, param, follow or referenced_by")
	case len(rule.By) > 1 && rule.List+rule.Param != "":
		r.faults.Add(n.line, "a %s is compared with one column; name one in `by`", sources[0])
	}
	return rule
}

var acceptWords = map[string]Accept{"all": All, "insert": Insert, "update": Update, "delete": Delete}

func (r *reader) readAccept(e entry) (set Accept) {
	if e.Value.kind == null {
		r.faults.Add(e.Line, "accept has no value; write all, none, or some of [insert, update, delete]")
	}
	for _, item := range e.Value.list() {
		word := r.readWord(itemOf(e, item), "all", "none", "insert", "update", "delete")
		if word == "none" && len(e.Value.items) > 1 {
			r.faults.Add(item.line, "accept has none beside other words; keep it or them")
		}
		set |= acceptWords[word]
	}
	return set
}

// readMerge reads one column's merge rule: a word, or {sql: EXPRESSION}.
func (r *reader) readMerge(e entry) Merge {
	e.Name = "the merge of " + e.Name
	if e.Value.kind != mapping {
		return Merge{Rule: r.readWord(e, merge.Words...)}
	}
	rule := Merge{Rule: merge.SQL}
	r.readKeys(e, keyReaders{"sql": func(e entry) { rule.SQL = r.readText(e) }})
	if len(e.Value.entries) == 0 {
		r.faults.Add(e.Line, `%s is empty; write {sql: "EXPRESSION"}`, e.Name)
	}
	return rule
}

// readColumns reads `columns`. It refuses an empty list, which would otherwise send every column.
func (r *reader) readColumns(e entry) []Column {
	if len(e.Value.list()) == 0 {
		r.faults.Add(e.Line, "columns is empty; name those that nodes get, with the key's among them")
	}
	return r.readNames(e)
}

// readTogether reads `all`, one group of columns, or a list of groups.
func (r *reader) readTogether(e entry) (groups [][]Column) {
	const remedy = "write all, or groups of columns, as in [[amount, currency], [latitude, longitude]]"
	if e.Value.kind == scalar && strings.EqualFold(e.Value.text, "all") {
		return [][]Column{{}}
	}
	lists := []*yamlNode{e.Value}
	if slices.ContainsFunc(e.Value.items, func(item *yamlNode) bool { return item.kind == sequence }) {
		lists = e.Value.items
	}
	for _, list := range lists {
		if len(list.items) < 2 {
			r.faults.Add(cmp.Or(list.line, e.Line), "a group in `together` needs two columns or more; %s", remedy)
			continue
		}
		groups = append(groups, r.readNames(itemOf(e, list)))
	}
	return groups
}

func (r *reader) readIDs(t *Table, parent entry) {
	t.IDsLine = parent.Line
	r.readKeys(parent, keyReaders{
		"bits":     func(e entry) { t.Bits = r.readBits(e) },
		"renumber": func(e entry) { t.Renumber = r.readFlag(e) },
		"rising":   func(e entry) { t.Rising = r.readFlag(e) },
	})
}

func (r *reader) readBits(e entry) int {
	bits, _ := strconv.Atoi(r.readWord(e, "32", "64")) // it is 0 after a fault
	return bits
}

func (r *reader) readFlag(e entry) At[bool] {
	word := r.readWord(e, "true", "false", "yes", "no", "on", "off")
	return At[bool]{word == "true" || word == "yes" || word == "on", e.Line}
}

func (r *reader) readInstead(parent entry) (all []Entry[string]) {
	read := func(e entry) { all = append(all, Entry[string]{e.Name, r.readScript(e), e.Line}) }
	r.readKeys(parent, keyReaders{"insert": read, "update": read, "delete": read})
	return all
}
