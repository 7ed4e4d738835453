package plan

import (
	"cmp"
	"slices"
)

// Drop names a table that is gone and was not renamed or, if Column is set, such a column of the table.
type Drop struct {
	Table  string
	Column string
}

// String returns the name as `--dropped` takes it.
func (d Drop) String() string {
	if d.Column == "" {
		return d.Table
	}
	return d.Table + "." + d.Column
}

// wholeTable stands for a table itself, in place of the index of one of its columns.
const wholeTable = -1

// checkDrops refuses a drop beside an addition, which may be a rename, unless the operator or a script has
// said that it is a drop. Taken for a drop, a rename would cost nodes their unsent work on the old name, and
// would send what was omitted under it.
func (b *binder) checkDrops() {
	for _, drop := range b.input.Dropped {
		if !slices.ContainsFunc(b.previousTables, func(p *previousTable) bool { return b.isGone(p, drop) }) {
			b.warn("--dropped %s changes nothing, since nothing of that name has gone since the last `hub setup`", drop)
		}
	}
	for _, p := range b.previousTables {
		gone := p.Query == nil && !p.isPaired() && b.db.Table(p.currentName) == nil
		if !gone || b.isDropped(p, wholeTable) {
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

// checkDroppedColumns is checkDrops for the columns of one table.
func (b *binder) checkDroppedColumns(d *draft) {
	p := d.previous
	for was, c := range p.Columns {
		if p.currentIndexes[was] >= 0 || b.isDropped(p, was) {
			continue
		}
		if candidate := b.possibleNewName(d, was); candidate != "" {
			old := d.Label + "." + c.Name
			b.faults.Add(d.entry.Line, "the omitted column %s is gone, and may have taken the place of %s; "+
				"if so, omit that and give `--renamed %[1]s=%[2]s`, and if not, with `--dropped %[1]s`", old, candidate)
			continue
		}
		if now := d.likeliestRenamedColumn(was); now >= 0 {
			old := d.Label + "." + cmp.Or(p.currentNames[was], c.Name)
			name := d.Columns[now].Name
			b.askWhetherRenamed(d, "column "+old, d.Label+"."+name, old+"="+name, old)
		}
	}
}

// likeliestRenamedColumn returns the new column that a column of the previous plan, which is gone, may have
// become; or -1. A rename does not matter to nodes if they neither had the old column nor get the new one.
func (d *draft) likeliestRenamedColumn(gone int) int {
	var candidates []int
	for i := range d.Columns {
		if d.isNew(i) && (d.previous.sent[gone] || d.nodeNames[i] != "") {
			candidates = append(candidates, i)
		}
	}
	switch {
	case len(candidates) == 0:
		return -1
	case slices.Contains(candidates, gone): // a renamed column keeps its place
		return gone
	}
	return candidates[0]
}

// possibleNewName returns the name of a sent column that an omitted column, which is gone, may now bear; or
// "". A candidate is a name whose earlier bearer has been renamed, or may have been dropped while capture had
// lapsed.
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

// mayHaveMoved reports whether the column that now bears the name of column stands where the column gone would
// stand. A renamed column keeps its place.
func (p *previousTable) mayHaveMoved(column, gone int) bool {
	for other, now := range p.currentIndexes {
		if now >= 0 && other != column && (other < gone) != (now < p.currentIndexes[column]) {
			return false
		}
	}
	return true
}

// askWhetherRenamed records the fault that asks for `--renamed` or `--dropped`. Its last two arguments are the
// values of those flags.
func (b *binder) askWhetherRenamed(d *draft, gone, added, renamed, dropped string) {
	b.faults.Add(d.entry.Line, "%s is gone and %s is new; if that was a rename, give `--renamed %s`, "+
		"and if not, with `--dropped %s`", gone, added, renamed, dropped)
}

// likeliestRenamedTable returns the new table that resembles p and differs least from it, or nil.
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

// distance counts the columns that only one of two tables has. A column whose type differs counts as one.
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

// isDropped reports whether the operator or a script has said that a column of p was dropped. The column may
// be wholeTable.
func (b *binder) isDropped(p *previousTable, column int) bool {
	means := func(drop Drop) bool { return p.isMeantBy(drop, column) }
	return slices.ContainsFunc(b.input.Dropped, means) || slices.ContainsFunc(b.input.ScriptDropped, means)
}

// isMeantBy reports whether a drop names a column of p, which may be wholeTable. It accepts the names of the
// previous plan, and the latest ones.
func (p *previousTable) isMeantBy(drop Drop, column int) bool {
	if column == wholeTable {
		return sameName(drop.String(), p.Label) || sameName(drop.String(), p.currentName)
	}
	table := sameName(drop.Table, p.Label) || sameName(drop.Table, p.currentName)
	named := sameName(drop.Column, p.Columns[column].Name) || sameName(drop.Column, p.currentNames[column])
	return table && drop.Column != "" && named
}

// isGone reports whether a drop names p, or a column of it, and the database bears that out.
func (b *binder) isGone(p *previousTable, drop Drop) bool {
	if p.isMeantBy(drop, wholeTable) {
		return b.db.Table(p.currentName) == nil
	}
	for column, now := range p.currentIndexes {
		if now < 0 && p.isMeantBy(drop, column) {
			return true
		}
	}
	return false
}
