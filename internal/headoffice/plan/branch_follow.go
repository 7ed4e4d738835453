package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/schema"
)

// Follow binds a branch's installed rules, which in.Previous has, to the schema and the terms that the branch has now.
// It returns a Fresh plan. Where a rule no longer works, the plan withholds what that rule decided, and says so in
// Branch.Broken. Of in.Rules, only the Path counts.
func Follow(tx engine.Tx, in Input, above *engine.Upstream) (*Plan, error) {
	if above.Terms == nil {
		return nil, ErrNoTerms
	}
	db, err := tx.Describe()
	if err != nil {
		return nil, err
	}
	previous := withIDsFromAbove(in.Previous, above)
	was := previous.Branch
	f := &follower{previous: previous, above: above, path: in.Rules.Path}
	installed := was.Rules.Clone()
	f.dropTakenNames(installed)
	r := renamer{from: was.Above, to: above.Schema, db: db}
	r.unclear = func(line int, name string) {
		installed.Unclear = append(installed.Unclear, rules.At[string]{Value: name, Line: line})
	}
	r.renameAll(installed)
	f.limitRekeyed(installed)
	addUnlisted(installed, above.Schema)

	f.own = installed.Clone()
	f.dropNeedlessNames()
	p, err := f.bind(tx, in)
	if err != nil {
		return nil, err
	}
	p.Branch = &Branch{Rules: installed, Above: above.Schema, Written: was.Written, Broken: f.broken}
	return p, nil
}

// withIDsFromAbove returns a plan whose schemas, from above and for the nodes, have the ids that their tables and
// columns have now.
func withIDsFromAbove(p *Plan, above *engine.Upstream) *Plan {
	if above.Relabelled == nil {
		return p
	}
	relabelled, branch := *p, *p.Branch
	branch.Above = above.Relabelled.Shared.Relabel(branch.Above, above.Schema)
	relabelled.Node = above.Relabelled.Shared.Relabel(p.Node, above.Schema)
	relabelled.Branch = &branch
	return &relabelled
}

// follower is the state of one call of Follow.
type follower struct {
	previous *Plan
	above    *engine.Upstream
	path     string
	// own is the installed rules, less those that have been found not to work.
	own    *rules.Narrowing
	broken []string
}

// bind binds the rules, and takes out those at fault until the rest work.
func (f *follower) bind(tx engine.Tx, in Input) (*Plan, error) {
	for _, fault := range f.findFaults() {
		f.withhold(fault)
	}
	for {
		p, _, err := bindBranch(tx, in, f.above, f.own)
		withheld := len(f.broken)
		for _, fault := range faultsIn(err) {
			f.withhold(fault)
		}
		if len(f.broken) == withheld {
			return p, err
		}
	}
}

// dropTakenNames takes from the rules each table, and each of a table's `columns`, that is gone and whose name another
// has taken by a rename. The rules were not written for that other.
func (f *follower) dropTakenNames(installed *rules.Narrowing) {
	from, to := f.previous.Branch.Above, f.above.Schema
	installed.Tables = slices.DeleteFunc(installed.Tables, func(entry rules.Table) bool {
		was, holder := from.Named(entry.Name), to.Named(entry.Name)
		return holder != nil && from.Table(holder.ID) != nil && (was == nil || to.Table(was.ID) == nil)
	})
	for i := range installed.Tables {
		entry := &installed.Tables[i]
		was := from.Named(entry.Name)
		if was == nil || to.Table(was.ID) == nil {
			continue
		}
		now := to.Table(was.ID)
		hasSame := func(t, other *schema.Table, name string) bool {
			return t.Column(name) >= 0 && other.ColumnByID(t.Columns[t.Column(name)].ID) >= 0
		}
		entry.Columns = slices.DeleteFunc(entry.Columns, func(name rules.Column) bool {
			return hasSame(now, was, name.Value) && !hasSame(was, now, name.Value)
		})
	}
}

// limitRekeyed has a table with a new key pass on only the columns that it did before, if one that it omits is gone.
// Such a table has new ids, so the column may have been renamed.
func (f *follower) limitRekeyed(installed *rules.Narrowing) {
	for i := range installed.Tables {
		entry := &installed.Tables[i]
		was, now := f.previous.Branch.Above.Named(entry.Name), f.above.Schema.Named(entry.Name)
		if was == nil || now == nil || f.previous.Branch.Above.Table(now.ID) != nil || len(entry.Columns) > 0 {
			continue
		}
		isGone := func(name rules.Column) bool { return was.Column(name.Value) >= 0 && now.Column(name.Value) < 0 }
		if slices.ContainsFunc(entry.Omit, isGone) {
			entry.Columns = columnsAt(entry.Line, collect(was.Columns, columnName))
		}
	}
}

func columnsAt(line int, names []string) []rules.Column {
	return collect(names, func(name string) rules.Column { return rules.Column{Value: name, Line: line} })
}

// dropNeedlessNames takes from the rules the columns that are gone, where nothing is decided by them.
func (f *follower) dropNeedlessNames() {
	for i := range f.own.Tables {
		entry := &f.own.Tables[i]
		t := f.above.Schema.Named(entry.Name)
		if t == nil {
			continue
		}
		isGone := func(name rules.Column) bool { return t.Column(name.Value) < 0 }
		entry.Omit = slices.DeleteFunc(entry.Omit, isGone)
		entry.Readonly = slices.DeleteFunc(entry.Readonly, isGone)
		if len(entry.Columns) > 0 {
			key := columnsAt(entry.Line, t.Names(t.Key))
			entry.Columns = slices.Concat(slices.DeleteFunc(entry.Columns, isGone), key)
		}
		entry.Merge = slices.DeleteFunc(entry.Merge, func(e rules.Entry[rules.Merge]) bool {
			return e.Name != "*" && t.Column(e.Name) < 0
		})
		entry.References = slices.DeleteFunc(entry.References, func(e rules.Entry[string]) bool {
			return t.Column(e.Name) < 0
		})
		for j, group := range entry.Together {
			if kept := slices.DeleteFunc(slices.Clone(group), isGone); len(kept) > 0 {
				entry.Together[j] = kept
			}
		}
	}
}

// findFaults returns the faults that binding would not find.
func (f *follower) findFaults() []*rules.Error {
	faults := rules.Faults{Path: f.path}
	for _, name := range f.own.Unclear {
		faults.Add(name.Line, "the hub above has renamed a column %s, and it is unclear whether that one is meant; "+
			"write the table before it", name.Value)
	}
	for _, request := range f.own.Requests {
		if definesRequest(f.above, request.Name) {
			faults.Add(request.Line, sameRequestAbove, request.Name)
		}
	}
	return faultsIn(faults.Err())
}

// faultsIn returns the faults that an error of Bind joins.
func faultsIn(err error) (faults []*rules.Error) {
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		return nil
	}
	for _, part := range joined.Unwrap() {
		if fault := new(rules.Error); errors.As(part, &fault) {
			faults = append(faults, fault)
		}
	}
	return faults
}

// withhold takes out of the rules each part that a fault is about, in such a way that nodes get no more than before.
func (f *follower) withhold(fault *rules.Error) {
	report := func(format string, args ...any) {
		f.broken = append(f.broken, fmt.Sprintf(format, args...)+": "+fault.Error())
	}
	f.own.Lists = slices.DeleteFunc(f.own.Lists, func(list rules.List) bool {
		if list.Line == fault.Line {
			report("list %s is not run", list.Name)
		}
		return list.Line == fault.Line
	})
	f.own.Requests = slices.DeleteFunc(f.own.Requests, func(request rules.Request) bool {
		if request.HasLine(fault.Line) {
			report("request %s is refused", request.Name)
		}
		return request.HasLine(fault.Line)
	})
	if f.own.NodeSQL.Line == fault.Line && fault.Line != 0 {
		f.own.NodeSQL = rules.At[string]{}
		report("nodes do not get the branch's node_sql")
	}
	for _, entry := range f.entriesAt(fault) {
		if entry.Check.Line != 0 && entry.Check.Line == fault.Line {
			entry.Check = rules.At[string]{}
			entry.Accept = rules.At[rules.Accept]{Line: fault.Line}
			report("nodes cannot change table %s", entry.Name)
			continue
		}
		if closed := f.closedEntry(entry); !sameJSON(closed, entry) {
			*entry = closed
			report("nodes hold no rows of table %s, and cannot change it", entry.Name)
		}
	}
}

// entriesAt returns the tables that a fault is about. Tables may share a line, as they do those of `defaults`.
func (f *follower) entriesAt(fault *rules.Error) (entries []*rules.Table) {
	var named []*rules.Table
	for i := range f.own.Tables {
		entry := &f.own.Tables[i]
		if !entry.HasLine(fault.Line) || f.above.Schema.Named(entry.Name) == nil {
			continue
		}
		entries = append(entries, entry)
		if strings.Contains(fault.Message, entry.Name) && !sameJSON(f.closedEntry(entry), entry) {
			named = append(named, entry)
		}
	}
	if len(named) > 0 {
		return named
	}
	return entries
}

// closedEntry returns rules under which nodes keep a table with the columns that they have, and hold no row of it.
func (f *follower) closedEntry(entry *rules.Table) rules.Table {
	t := f.above.Schema.Named(entry.Name)
	names := t.Names(t.Key)
	if below := f.previous.Node.Table(t.ID); below != nil {
		for _, c := range t.Columns {
			if below.ColumnByID(c.ID) >= 0 {
				names = append(names, c.Name)
			}
		}
	}
	closed := rules.Table{Name: entry.Name, Line: entry.Line, Columns: columnsAt(entry.Line, names)}
	if len(entry.Send) > 0 {
		closed.Send = []rules.Rule{{Line: entry.Line, Where: "1 = 0"}}
	}
	return closed
}
