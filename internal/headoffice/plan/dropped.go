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

// explainDrops refuses a drop beside an addition, which may be a rename, unless it is
// known to be none. Taken for a drop, a rename would cost nodes their unsent work on
// the old name, and send what was omitted under it.
func (b *binder) explainDrops() {
	for _, drop := range b.input.Dropped {
		if !slices.ContainsFunc(b.past, func(p *past) bool { return b.isGone(p, drop) }) {
			b.warn("--dropped %s changes nothing, since nothing of that name has gone since the last `hub setup`", drop)
		}
	}
	for _, p := range b.past {
		if p.Query != nil || p.now != nil || b.db.Table(p.name) != nil || b.isDropped(p, -1) {
			continue
		}
		if d := b.likeliestHeir(p); d != nil {
			b.askWhetherRenamed(d, "table "+p.Label, d.Label, p.Label+"="+d.Label, p.Label)
		}
	}
	for _, d := range b.tables {
		if d.past != nil && d.Query == nil {
			b.explainColumns(d)
		}
	}
}

func (b *binder) explainColumns(d *draft) {
	var added []int
	for i := range d.Columns {
		if d.isNew(i) {
			added = append(added, i)
		}
	}
	for was, c := range d.past.Columns {
		if d.past.now[was] >= 0 || b.isDropped(d.past, was) {
			continue
		}
		if candidate := b.possibleHeir(d, was); candidate != "" {
			old := d.Label + "." + c.Name
			b.faults.Add(d.rule.Line, "the omitted column %s is gone, and may have taken the place of %s; if so, omit that "+
				"and give `--renamed %[1]s=%[2]s`, and if not, with `--dropped %[1]s`", old, candidate)
			continue
		}
		// A rename does not matter to nodes if they neither had the old column nor get the new one.
		likely := slices.DeleteFunc(slices.Clone(added), func(i int) bool { return !d.past.sent[was] && d.atNode[i] == "" })
		if len(likely) == 0 {
			continue
		}
		// A renamed column keeps its place.
		now := likely[max(slices.Index(likely, was), 0)]
		old := d.Label + "." + cmp.Or(d.past.names[was], c.Name)
		name := d.Columns[now].Name
		b.askWhetherRenamed(d, "column "+old, d.Label+"."+name, old+"="+name, old)
	}
}

// possibleHeir returns the name of a sent column that an omitted one, which is gone, may now
// bear; or "". That is one whose own column has another name, or may have been dropped unseen.
func (b *binder) possibleHeir(d *draft, gone int) string {
	p := d.past
	if p.sent[gone] {
		return ""
	}
	lapsed := slices.Contains(b.input.Lapsed, p.FullName())
	candidate := ""
	for was, now := range p.now {
		if now < 0 || d.atNode[now] == "" || slices.Contains(d.Key, now) {
			continue
		}
		if p.aside[was] != "" {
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
func (p *past) mayHaveMoved(column, gone int) bool {
	for other, now := range p.now {
		if now >= 0 && other != column && (other < gone) != (now < p.now[column]) {
			return false
		}
	}
	return true
}

func (b *binder) askWhetherRenamed(d *draft, gone, added, renamed, dropped string) {
	b.faults.Add(d.rule.Line, "%s is gone and %s is new; if that was a rename, give `--renamed %s`, "+
		"and if not, with `--dropped %s`", gone, added, renamed, dropped)
}

// likeliestHeir returns, of the new tables that resemble p, the one that differs least; or nil.
func (b *binder) likeliestHeir(p *past) (candidate *draft) {
	for _, d := range b.tables {
		if d.past != nil || d.Query != nil || !p.resembles(d) {
			continue
		}
		if candidate == nil || p.distance(d) < p.distance(candidate) {
			candidate = d
		}
	}
	return candidate
}

// resembles reports whether a table has as many columns as p, or most of their names.
func (p *past) resembles(d *draft) bool {
	shared := 0
	for _, c := range p.Columns {
		if d.Column(c.Name) >= 0 {
			shared++
		}
	}
	return len(d.Columns) == len(p.Columns) || 2*shared > len(p.Columns)
}

// distance counts the columns that only one of two tables has. One with another type counts as well.
func (p *past) distance(d *draft) int {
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
func (b *binder) isDropped(p *past, column int) bool {
	means := func(drop Drop) bool { return p.isMeantBy(drop, column) }
	return slices.ContainsFunc(b.input.Dropped, means) || slices.ContainsFunc(b.input.ScriptDropped, means)
}

// isMeantBy takes the names as they were in the previous plan, or as they were last.
func (p *past) isMeantBy(drop Drop, column int) bool {
	if column < 0 {
		return sameName(drop.String(), p.Label) || sameName(drop.String(), p.name)
	}
	table := sameName(drop.Table, p.Label) || sameName(drop.Table, p.name)
	named := sameName(drop.Column, p.Columns[column].Name) || sameName(drop.Column, p.names[column])
	return table && drop.Column != "" && named
}

// isGone reports whether a drop names p, or a column of it, and the database bears that out.
func (b *binder) isGone(p *past, drop Drop) bool {
	if p.isMeantBy(drop, -1) {
		return b.db.Table(p.name) == nil
	}
	for column, now := range p.now {
		if now < 0 && p.isMeantBy(drop, column) {
			return true
		}
	}
	return false
}
