package plan

import (
	"cmp"
	"slices"
)

// Drop names a table or, if Column is set, its column, that is gone and was not renamed.
type Drop struct {
	Table  string
	Column string
}

// String writes it as `--dropped` takes it.
func (d Drop) String() string {
	if d.Column == "" {
		return d.Table
	}
	return d.Table + "." + d.Column
}

// checkDrops refuses a drop beside an addition, which may be a rename, unless it is
// known to be none. Taken for a drop, a rename would cost nodes their unsent work on
// the old name, and send what was omitted under it.
func (b *binder) checkDrops() {
	for _, drop := range b.input.Dropped {
		if !slices.ContainsFunc(b.previousTables, func(p *previousTable) bool { return b.isGone(p, drop) }) {
			b.warn("--dropped %s changes nothing, since nothing of that name has gone since the last `hub setup`", drop)
		}
	}
	for _, p := range b.previousTables {
		if p.Query != nil || p.currentIndexes != nil || b.db.Table(p.currentName) != nil || b.isDropped(p, -1) {
			continue
		}
		if d := b.likeliestRenamedTable(p); d != nil {
			b.askWhetherRenamed(d, "table "+p.Label, d.Label, p.Label+"="+d.Label, p.Label)
		}
	}
	for _, d := range b.tables {
		if d.previous != nil && d.Query == nil {
			b.checkDroppedColumns(d)
		}
	}
}

func (b *binder) checkDroppedColumns(d *draft) {
	var added []int
	for i := range d.Columns {
		if d.isNew(i) {
			added = append(added, i)
		}
	}
	for was, c := range d.previous.Columns {
		if d.previous.currentIndexes[was] >= 0 || b.isDropped(d.previous, was) {
			continue
		}
		if candidate := b.possibleNewName(d, was); candidate != "" {
			old := d.Label + "." + c.Name
			b.faults.Add(d.entry.Line, "the omitted column %s is gone, and may have taken the place of %s; if so, omit that "+
				"and give `--renamed %[1]s=%[2]s`, and if not, with `--dropped %[1]s`", old, candidate)
			continue
		}
		// A rename does not matter to nodes if they neither had the old column nor get the new one.
		likely := slices.DeleteFunc(slices.Clone(added), func(i int) bool { return !d.previous.sent[was] && d.nodeNames[i] == "" })
		if len(likely) == 0 {
			continue
		}
		// A renamed column keeps its place.
		now := likely[max(slices.Index(likely, was), 0)]
		old := d.Label + "." + cmp.Or(d.previous.currentNames[was], c.Name)
		name := d.Columns[now].Name
		b.askWhetherRenamed(d, "column "+old, d.Label+"."+name, old+"="+name, old)
	}
}

// possibleNewName returns the name of a sent column that an omitted one, which is gone, may now
// bear; or "". That is one whose own column has another name, or may have been dropped unseen.
func (b *binder) possibleNewName(d *draft, gone int) string {
	p := d.previous
	if p.sent[gone] {
		return ""
	}
	lapsed := slices.Contains(b.input.Lapsed, p.FullName())
	candidate := ""
	for was, now := range p.currentIndexes {
		if now < 0 || d.nodeNames[now] == "" || slices.Contains(d.Key, now) {
			continue
		}
		if p.displacedTo[was] != "" {
			return d.Columns[now].Name
		}
		if lapsed && d.Columns[now].Type == p.Columns[gone].Type && p.mayHaveMoved(was, gone) {
			candidate = d.Columns[now].Name
		}
	}
	return candidate
}

// mayHaveMoved reports whether the column that bears the name of one now stands where
// another, which is gone, would: a renamed column keeps its place.
func (p *previousTable) mayHaveMoved(column, gone int) bool {
	for other, now := range p.currentIndexes {
		if now >= 0 && other != column && (other < gone) != (now < p.currentIndexes[column]) {
			return false
		}
	}
	return true
}

func (b *binder) askWhetherRenamed(d *draft, gone, added, renamed, dropped string) {
	b.faults.Add(d.entry.Line, "%s is gone and %s is new; if that was a rename, give `--renamed %s`, "+
		"and if not, with `--dropped %s`", gone, added, renamed, dropped)
}

// likeliestRenamedTable returns, of the new tables that resemble p, the one that differs least; or nil.
func (b *binder) likeliestRenamedTable(p *previousTable) (candidate *draft) {
	for _, d := range b.tables {
		if d.previous != nil || d.Query != nil || !p.resembles(d) {
			continue
		}
		if candidate == nil || p.distance(d) < p.distance(candidate) {
			candidate = d
		}
	}
	return candidate
}

// resembles reports whether a table has as many columns as p, or most of their names.
func (p *previousTable) resembles(d *draft) bool {
	shared := 0
	for _, c := range p.Columns {
		if d.Column(c.Name) >= 0 {
			shared++
		}
	}
	return len(d.Columns) == len(p.Columns) || 2*shared > len(p.Columns)
}

// distance counts the columns that only one of two tables has. One with another type counts as well.
func (p *previousTable) distance(d *draft) int {
	count := len(p.Columns) + len(d.Columns)
	for _, c := range p.Columns {
		switch now := d.Column(c.Name); {
		case now < 0:
		case d.Columns[now].Type == c.Type && d.Columns[now].Native == c.Native:
			count -= 2
		default:
			count--
		}
	}
	return count
}

// isDropped reports whether the operator or a script has said so of a column of p, or with -1, of p.
func (b *binder) isDropped(p *previousTable, column int) bool {
	means := func(drop Drop) bool { return p.isMeantBy(drop, column) }
	return slices.ContainsFunc(b.input.Dropped, means) || slices.ContainsFunc(b.input.ScriptDropped, means)
}

// isMeantBy takes the names as they were in the previous plan, or as they were last.
func (p *previousTable) isMeantBy(drop Drop, column int) bool {
	if column < 0 {
		return sameName(drop.String(), p.Label) || sameName(drop.String(), p.currentName)
	}
	table := sameName(drop.Table, p.Label) || sameName(drop.Table, p.currentName)
	named := sameName(drop.Column, p.Columns[column].Name) || sameName(drop.Column, p.currentNames[column])
	return table && drop.Column != "" && named
}

// isGone reports whether a drop names p, or a column of it, and the database bears that out.
func (b *binder) isGone(p *previousTable, drop Drop) bool {
	if p.isMeantBy(drop, -1) {
		return b.db.Table(p.currentName) == nil
	}
	for column, now := range p.currentIndexes {
		if now < 0 && p.isMeantBy(drop, column) {
			return true
		}
	}
	return false
}
