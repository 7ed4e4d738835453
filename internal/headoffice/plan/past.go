package plan

import (
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// past is a table of the previous plan, and what has become of its names.
type past struct {
	*Table
	// name is what the table is called now, or "" if another table has taken its name.
	name string
	// names has the same for each column.
	names []string
	// replaced is set where another table or column now stands under one of its
	// names: the id is kept, but the log does not say how the values differ.
	replaced bool
	// now has each column's index in the table of this plan, or -1.
	now []int
	// sent says of each column whether nodes have it.
	sent []bool
	// aside has the present name of each column that lost its own to another, unstated; or "".
	aside []string
}

func (b *binder) newPast(t *Table) *past {
	p := &past{Table: t, name: t.FullName(), names: collect(t.Columns, columnName), aside: make([]string, len(t.Columns))}
	for i := range t.Columns {
		p.sent = append(p.sent, b.previous.sends(t, i))
	}
	for _, rename := range b.input.Displaced {
		if c := t.Column(rename.Column); c >= 0 && rename.Table == t.FullName() {
			p.aside[c] = rename.To
			p.replaced = true
		}
	}
	return p
}

// recall plays the renames over the previous plan.
func (b *binder) recall() {
	for _, t := range b.previous.Tables {
		b.past = append(b.past, b.newPast(t))
	}
	for i, rename := range b.input.Renames {
		p := b.previousNowCalled(rename.Table)
		stated := i < b.input.Stated
		if stated {
			applies := b.applies(rename, p)
			if !applies {
				continue
			}
		}
		if rename.Column == "" {
			b.renameTable(p, rename.To)
		} else if p != nil {
			p.renameColumn(rename.Column, rename.To)
			if c := slices.Index(p.aside, rename.Column); c >= 0 && !stated {
				p.aside[c] = rename.To
			}
		}
	}
	if b.input.Stated > 0 && b.input.Stated == len(b.input.Renames) { // a script may go on to drop what was renamed
		b.findNewNames()
	}
}

// previousNowCalled returns the table of the previous plan that has this name after the renames so far, or nil.
func (b *binder) previousNowCalled(name string) *past {
	return lookup(b.past, name, func(p *past) string { return p.name })
}

// renameTable follows one rename of a table. p is nil for a table that the previous plan lacks.
func (b *binder) renameTable(p *past, to string) {
	if p != nil && p.Qualified && b.db.Table(p.Namespace+"."+to) != nil {
		to = p.Namespace + "." + to
	}
	switch holder := b.previousNowCalled(to); {
	case holder != nil && p == nil:
		holder.replaced = true
	case holder != nil:
		holder.name = ""
	}
	if p != nil {
		p.name = to
	}
}

// applies reports whether a stated rename starts from a name in p, which may be
// nil. It fails if the database does not bear it out in another way.
func (b *binder) applies(rename engine.Rename, p *past) bool {
	old, now := rename.Table, b.db.Table(rename.To)
	if rename.Column != "" {
		old, now = old+"."+rename.Column, b.db.Table(rename.Table)
	}
	isRenamed := func(name string) bool { return sameName(name, rename.Column) }
	switch {
	case p != nil && (rename.Column == "" || slices.ContainsFunc(p.names, isRenamed)):
		return true
	case p != nil && p.Column(rename.To) < 0, p == nil && now == nil:
		b.failure = fmt.Errorf("--renamed %s=%s: the last `hub setup` saw no %[1]s; give the old name as it was then", old, rename.To)
	default:
		b.warn("--renamed %s=%s changes nothing, since the installed rules do not send %[1]s", old, rename.To)
	}
	return false
}

// findNewNames fails unless the database has all that the renames lead to.
func (b *binder) findNewNames() {
	const remedy = "; rename it there first, or correct --renamed"
	for _, p := range b.past {
		t := b.db.Table(p.name)
		if t == nil && p.name != "" && p.name != p.FullName() {
			b.failure = fmt.Errorf("the database has no table %s"+remedy, p.name)
		}
		for i, name := range p.names {
			if t != nil && name != "" && name != p.Columns[i].Name && t.Column(name) < 0 {
				b.failure = fmt.Errorf("the database has no column %s.%s"+remedy, p.name, name)
			}
		}
	}
}

func (p *past) renameColumn(from, to string) {
	itself := func(name string) string { return name }
	c, holder := schema.Find(p.names, from, itself), schema.Find(p.names, to, itself)
	switch {
	case holder >= 0 && c < 0:
		p.replaced = true
	case holder >= 0:
		p.names[holder] = ""
	}
	if c >= 0 {
		p.names[c] = to
	}
}

// renamed returns what the column once called name is called now, if that is another name.
func (p *past) renamed(name string) string {
	if p == nil {
		return ""
	}
	if c := p.Column(name); c >= 0 && p.now[c] >= 0 && !sameName(p.names[c], name) {
		return p.names[c]
	}
	return ""
}

// recognise pairs each table, and each of its columns, with what it was.
func (b *binder) recognise() {
	paired := map[*past]bool{}
	pair := func(d *draft, p *past) {
		if p != nil && d.past == nil && !paired[p] {
			d.past = p
			paired[p] = true
			p.replaced = p.replaced || !sameName(p.name, d.FullName())
			p.locate(d.Table.Table)
		}
	}
	for _, d := range b.tables {
		pair(d, b.previousNowCalled(d.FullName()))
	}
	// A script may rebuild a table by renaming it out of the way.
	for _, d := range b.tables {
		pair(d, lookup(b.past, d.FullName(), func(p *past) string { return p.FullName() }))
	}
}

func (p *past) locate(t *schema.Table) {
	p.now = collect(p.names, func(name string) int {
		c := t.Column(name)
		if c >= 0 && t.Columns[c].Name != name && slices.Contains(p.names, t.Columns[c].Name) {
			return -1 // PostgreSQL allows names that differ only in case
		}
		return c
	})
	for i, c := range p.Columns {
		if same := t.Column(c.Name); p.now[i] < 0 && same >= 0 && !slices.Contains(p.now, same) {
			p.now[i] = same
			p.names[i] = c.Name
			p.replaced = true
		}
	}
}

// identify gives the table and its columns their ids, once its key is known.
func (b *binder) identify(d *draft) {
	p := d.past
	if p == nil || !slices.Equal(collect(p.Key, func(c int) int { return p.now[c] }), d.Key) {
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
		if was := slices.Index(p.now, i); was >= 0 {
			d.Columns[i].ID = p.Columns[was].ID
		} else {
			d.Columns[i].ID = d.nextColumn()
		}
	}
}

// droppedColumns returns the sent columns that the table has lost since the previous plan.
func (p *past) droppedColumns() (dropped []schema.Column) {
	for was, now := range p.now {
		if now < 0 && p.sent[was] {
			dropped = append(dropped, p.Columns[was])
		}
	}
	return dropped
}

func (d *draft) nextColumn() txfile.ColumnID {
	d.LastColumn++
	return d.LastColumn
}

// continues reports whether nodes already know the table by its id.
func (d *draft) continues() bool { return d.past != nil && d.past.ID == d.ID }

// sameType reports whether two columns hold and compare values alike.
func sameType(a, b *schema.Column) bool {
	return a.Kind() == b.Kind() && a.Native == b.Native && a.Form.HasSeveralSpellings() == b.Form.HasSeveralSpellings()
}

// carry returns where columns of the previous plan are now, if all are still there with their types.
func (d *draft) carry(columns []int) (now []int, ok bool) {
	for _, was := range columns {
		c := d.past.now[was]
		if c < 0 || !sameType(&d.past.Columns[was], &d.Columns[c]) {
			return nil, false
		}
		now = append(now, c)
	}
	return now, true
}

// carryExpression returns an expression of the previous plan in today's names,
// if all its columns are still there with their types.
func (b *binder) carryExpression(d *draft, sql string) (string, bool) {
	was := d.past.Table.Table
	_, ok := d.carry(mentioned(b.dialect, was, sql))
	return rewrite(b.dialect, sql, was, d.Name, d.past.names), ok
}

// outdated says which name in sql has been renamed or dropped, and the remedy; or "".
func (b *binder) outdated(sql string, about *draft) string {
	names := namesIn(b.dialect, sql)
	for _, p := range b.past {
		concerned := names.has(p.Name) || about != nil && about.past == p
		if p.Query != nil || !concerned {
			continue
		}
		t := b.db.Table(p.name)
		switch {
		case t == nil:
			return fmt.Sprintf("table %s was dropped, so take it out", p.Label)
		case names.has(p.Name) && b.db.Table(p.Label) == nil:
			return fmt.Sprintf("table %s was renamed to %s, so write the new name", p.Label, p.name)
		}
		for i, c := range p.Columns {
			switch {
			case !names.has(c.Name) || t.Column(c.Name) >= 0:
			case t.Column(p.names[i]) >= 0:
				return fmt.Sprintf("column %s.%s was renamed to %s, so write the new name", p.name, c.Name, p.names[i])
			default:
				return fmt.Sprintf("column %s.%s was dropped, so take it out", p.name, c.Name)
			}
		}
	}
	return ""
}
