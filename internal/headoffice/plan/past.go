package plan

import (
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// previousTable is a table of the previous plan, and what has become of its names.
type previousTable struct {
	*Table
	// currentName is what the table is called now, or "" if another table has taken its name.
	currentName string
	// currentNames has the same for each column.
	currentNames []string
	// replaced is set where another table or column now stands under one of its
	// names: the id is kept, but the log does not say how the values differ.
	replaced bool
	// currentIndexes has each column's index in the table of this plan, or -1.
	currentIndexes []int
	// sent says of each column whether nodes have it.
	sent []bool
	// displacedTo has the present name of each column that lost its own to another, unstated; or "".
	displacedTo []string
}

func (b *binder) newPreviousTable(t *Table) *previousTable {
	p := &previousTable{Table: t, currentName: t.FullName(), currentNames: collect(t.Columns, columnName), displacedTo: make([]string, len(t.Columns))}
	for i := range t.Columns {
		p.sent = append(p.sent, b.previous.sends(t, i))
	}
	for _, rename := range b.input.Displaced {
		if c := t.Column(rename.Column); c >= 0 && rename.Table == t.FullName() {
			p.displacedTo[c] = rename.To
			p.replaced = true
		}
	}
	return p
}

// replayRenames plays the renames over the previous plan.
func (b *binder) replayRenames() {
	for _, t := range b.previous.Tables {
		b.previousTables = append(b.previousTables, b.newPreviousTable(t))
	}
	for i, rename := range b.input.Renames {
		p := b.previousNowCalled(rename.Table)
		stated := i < b.input.Stated
		if stated {
			applies := b.checkStatedRename(rename, p)
			if !applies {
				continue
			}
		}
		if rename.Column == "" {
			b.renameTable(p, rename.To)
		} else if p != nil {
			p.renameColumn(rename.Column, rename.To)
			if c := slices.Index(p.displacedTo, rename.Column); c >= 0 && !stated {
				p.displacedTo[c] = rename.To
			}
		}
	}
	if b.input.Stated > 0 && b.input.Stated == len(b.input.Renames) { // a script may go on to drop what was renamed
		b.checkNewNames()
	}
}

// previousNowCalled returns the table of the previous plan that has this name after the renames so far, or nil.
func (b *binder) previousNowCalled(name string) *previousTable {
	return lookup(b.previousTables, name, func(p *previousTable) string { return p.currentName })
}

// renameTable follows one rename of a table. p is nil for a table that the previous plan lacks.
func (b *binder) renameTable(p *previousTable, to string) {
	if p != nil && p.Qualified && b.db.Table(p.Namespace+"."+to) != nil {
		to = p.Namespace + "." + to
	}
	switch holder := b.previousNowCalled(to); {
	case holder != nil && p == nil:
		holder.replaced = true
	case holder != nil:
		holder.currentName = ""
	}
	if p != nil {
		p.currentName = to
	}
}

// checkStatedRename reports whether a stated rename starts from a name in p, which may be
// nil. It fails if the database does not bear it out in another way.
func (b *binder) checkStatedRename(rename engine.Rename, p *previousTable) bool {
	old, now := rename.Table, b.db.Table(rename.To)
	if rename.Column != "" {
		old, now = old+"."+rename.Column, b.db.Table(rename.Table)
	}
	isRenamed := func(name string) bool { return sameName(name, rename.Column) }
	switch {
	case p != nil && (rename.Column == "" || slices.ContainsFunc(p.currentNames, isRenamed)):
		return true
	case p != nil && p.Column(rename.To) < 0, p == nil && now == nil:
		b.failure = fmt.Errorf("--renamed %s=%s: the last `hub setup` saw no %[1]s; give the old name as it was then", old, rename.To)
	default:
		b.warn("--renamed %s=%s changes nothing, since the installed rules do not send %[1]s", old, rename.To)
	}
	return false
}

// checkNewNames fails unless the database has all that the renames lead to.
func (b *binder) checkNewNames() {
	const remedy = "; rename it there first, or correct --renamed"
	for _, p := range b.previousTables {
		t := b.db.Table(p.currentName)
		if t == nil && p.currentName != "" && p.currentName != p.FullName() {
			b.failure = fmt.Errorf("the database has no table %s"+remedy, p.currentName)
		}
		for i, name := range p.currentNames {
			if t != nil && name != "" && name != p.Columns[i].Name && t.Column(name) < 0 {
				b.failure = fmt.Errorf("the database has no column %s.%s"+remedy, p.currentName, name)
			}
		}
	}
}

func (p *previousTable) renameColumn(from, to string) {
	itself := func(name string) string { return name }
	c, holder := schema.Find(p.currentNames, from, itself), schema.Find(p.currentNames, to, itself)
	switch {
	case holder >= 0 && c < 0:
		p.replaced = true
	case holder >= 0:
		p.currentNames[holder] = ""
	}
	if c >= 0 {
		p.currentNames[c] = to
	}
}

// newNameOf returns what the column once called name is called now, if that is another name.
func (p *previousTable) newNameOf(name string) string {
	if p == nil {
		return ""
	}
	if c := p.Column(name); c >= 0 && p.currentIndexes[c] >= 0 && !sameName(p.currentNames[c], name) {
		return p.currentNames[c]
	}
	return ""
}

// pairWithPrevious pairs each table, and each of its columns, with what it was.
func (b *binder) pairWithPrevious() {
	paired := map[*previousTable]bool{}
	pair := func(d *draft, p *previousTable) {
		if p != nil && d.previous == nil && !paired[p] {
			d.previous = p
			paired[p] = true
			p.replaced = p.replaced || !sameName(p.currentName, d.FullName())
			p.locateColumns(d.Table.Table)
		}
	}
	for _, d := range b.tables {
		pair(d, b.previousNowCalled(d.FullName()))
	}
	// A script may rebuild a table by renaming it out of the way.
	for _, d := range b.tables {
		pair(d, lookup(b.previousTables, d.FullName(), func(p *previousTable) string { return p.FullName() }))
	}
}

func (p *previousTable) locateColumns(t *schema.Table) {
	p.currentIndexes = collect(p.currentNames, func(name string) int {
		c := t.Column(name)
		if c >= 0 && t.Columns[c].Name != name && slices.Contains(p.currentNames, t.Columns[c].Name) {
			return -1 // PostgreSQL allows names that differ only in case
		}
		return c
	})
	for i, c := range p.Columns {
		if same := t.Column(c.Name); p.currentIndexes[i] < 0 && same >= 0 && !slices.Contains(p.currentIndexes, same) {
			p.currentIndexes[i] = same
			p.currentNames[i] = c.Name
			p.replaced = true
		}
	}
}

// assignIDs gives the table and its columns their ids, once its key is known.
func (b *binder) assignIDs(d *draft) {
	p := d.previous
	if p == nil || !slices.Equal(collect(p.Key, func(c int) int { return p.currentIndexes[c] }), d.Key) {
		b.plan.LastTable++
		d.ID = b.plan.LastTable
		d.LastColumn = txfile.ColumnID(len(d.Columns) - 1)
		for i := range d.Columns {
			d.Columns[i].ID = txfile.ColumnID(i)
		}
		return
	}
	d.ID = p.ID
	d.LastColumn = p.LastColumn
	d.Dropped = slices.Concat(p.Dropped, p.droppedColumns())
	for i := range d.Columns {
		if was := slices.Index(p.currentIndexes, i); was >= 0 {
			d.Columns[i].ID = p.Columns[was].ID
		} else {
			d.Columns[i].ID = d.nextColumnID()
		}
	}
}

// droppedColumns returns the sent columns that the table has lost since the previous plan.
func (p *previousTable) droppedColumns() (dropped []schema.Column) {
	for was, now := range p.currentIndexes {
		if now < 0 && p.sent[was] {
			dropped = append(dropped, p.Columns[was])
		}
	}
	return dropped
}

func (d *draft) nextColumnID() txfile.ColumnID {
	d.LastColumn++
	return d.LastColumn
}

// keepsID reports whether nodes already know the table by its id.
func (d *draft) keepsID() bool { return d.previous != nil && d.previous.ID == d.ID }

// sameType reports whether two columns hold and compare values alike.
func sameType(a, b *schema.Column) bool {
	return a.Kind() == b.Kind() && a.Native == b.Native && a.Form.HasSeveralSpellings() == b.Form.HasSeveralSpellings()
}

// currentColumns returns where columns of the previous plan are now, if all are still there with their types.
func (d *draft) currentColumns(columns []int) (now []int, ok bool) {
	for _, was := range columns {
		c := d.previous.currentIndexes[was]
		if c < 0 || !sameType(&d.previous.Columns[was], &d.Columns[c]) {
			return nil, false
		}
		now = append(now, c)
	}
	return now, true
}

// updateExpression returns an expression of the previous plan in today's names,
// if all its columns are still there with their types.
func (b *binder) updateExpression(d *draft, sql string) (string, bool) {
	was := d.previous.Table.Table
	_, ok := d.currentColumns(columnsReadBy(b.dialect, was, sql))
	return renameIn(b.dialect, sql, was, d.Name, d.previous.currentNames), ok
}

// explainOutdatedName says which name in sql has been renamed or dropped, and the remedy; or "".
func (b *binder) explainOutdatedName(sql string, about *draft) string {
	names := namesIn(b.dialect, sql)
	for _, p := range b.previousTables {
		concerned := names.has(p.Name) || about != nil && about.previous == p
		if p.Query != nil || !concerned {
			continue
		}
		t := b.db.Table(p.currentName)
		switch {
		case t == nil:
			return fmt.Sprintf("table %s was dropped, so take it out", p.Label)
		case names.has(p.Name) && b.db.Table(p.Label) == nil:
			return fmt.Sprintf("table %s was renamed to %s, so write the new name", p.Label, p.currentName)
		}
		for i, c := range p.Columns {
			switch {
			case !names.has(c.Name) || t.Column(c.Name) >= 0:
			case t.Column(p.currentNames[i]) >= 0:
				return fmt.Sprintf("column %s.%s was renamed to %s, so write the new name", p.currentName, c.Name, p.currentNames[i])
			default:
				return fmt.Sprintf("column %s.%s was dropped, so take it out", p.currentName, c.Name)
			}
		}
	}
	return ""
}
