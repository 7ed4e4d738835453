package plan

import (
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
)

// previousTable is a table of the previous plan, and what has become of its names. Each slice has an
// item for each of the columns that the table had then.
type previousTable struct {
	*Table
	// currentName is what the table is called now, or "" if another table has taken its name.
	currentName string
	// currentNames has what each column is called now, or "" if another column has taken its name.
	currentNames []string
	// currentIndexes has each column's index in the table of this plan, or -1. It is nil if this plan lacks the table.
	currentIndexes []int
	// sent says of each column whether nodes have it.
	sent []bool
	// displacedTo has the present name of each column that lost its own to another column, without
	// the operator stating so; or "".
	displacedTo []string
	// replaced is set where another table or column now stands under one of the table's names. The id
	// is kept, but the log does not say how the values differ.
	replaced bool
}

// isPaired reports whether pairWithPrevious has found the table in this plan.
func (p *previousTable) isPaired() bool { return p.currentIndexes != nil }

func (b *binder) newPreviousTable(t *Table) *previousTable {
	p := &previousTable{
		Table:        t,
		currentName:  t.FullName(),
		currentNames: collect(t.Columns, columnName),
		displacedTo:  make([]string, len(t.Columns)),
	}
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

// replayRenames sets previousTables, and applies to them each rename since the previous plan.
func (b *binder) replayRenames() {
	for _, t := range b.previous.Tables {
		b.previousTables = append(b.previousTables, b.newPreviousTable(t))
	}
	for i, rename := range b.input.Renames {
		b.replayRename(rename, i < b.input.Stated)
	}
	// With renames by a script, the names prove nothing: it may go on to drop what was renamed.
	if b.input.Stated > 0 && b.input.Stated == len(b.input.Renames) {
		b.checkNewNames()
	}
}

// replayRename applies one rename. stated says whether the operator typed it.
func (b *binder) replayRename(rename engine.Rename, stated bool) {
	p := b.previousNowCalled(rename.Table)
	if stated {
		applies := b.checkStatedRename(rename, p)
		if !applies {
			return
		}
	}
	if rename.Column == "" {
		b.renameTable(p, rename.To)
		return
	}
	if p == nil {
		return
	}
	p.renameColumn(rename.Column, rename.To)
	if c := slices.Index(p.displacedTo, rename.Column); c >= 0 && !stated {
		p.displacedTo[c] = rename.To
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

// checkStatedRename reports whether a rename that the operator typed starts from a name in p, which may be
// nil. If not, it warns that the rename changes nothing, or records a failure if the name seems mistyped.
func (b *binder) checkStatedRename(rename engine.Rename, p *previousTable) bool {
	old := rename.Table
	now := b.db.Table(rename.To)
	if rename.Column != "" {
		old += "." + rename.Column
		now = b.db.Table(rename.Table)
	}
	isRenamed := func(name string) bool { return sameName(name, rename.Column) }
	switch {
	case p != nil && (rename.Column == "" || slices.ContainsFunc(p.currentNames, isRenamed)):
		return true
	case p != nil && p.Column(rename.To) < 0, p == nil && now == nil:
		b.failure = fmt.Errorf("--renamed %s=%s: the last `hub setup` saw no %[1]s; give the old name as it was then",
			old, rename.To)
	default:
		b.warn("--renamed %s=%s changes nothing, since the installed rules do not send %[1]s", old, rename.To)
	}
	return false
}

// checkNewNames records a failure unless the database has every name that the renames lead to.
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

// renameColumn follows one rename of a column.
func (p *previousTable) renameColumn(from, to string) {
	itself := func(name string) string { return name }
	c := schema.Find(p.currentNames, from, itself)
	holder := schema.Find(p.currentNames, to, itself)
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

// newNameOf returns what the column once called name is called now, or "" if it was not renamed. p may be nil.
func (p *previousTable) newNameOf(name string) string {
	if p == nil {
		return ""
	}
	if c := p.Column(name); c >= 0 && p.currentIndexes[c] >= 0 && !sameName(p.currentNames[c], name) {
		return p.currentNames[c]
	}
	return ""
}

// pairWithPrevious pairs each table, and each of its columns, with the same one in the previous plan.
func (b *binder) pairWithPrevious() {
	paired := map[*previousTable]bool{}
	pair := func(d *draft, p *previousTable) {
		if p != nil && d.previous == nil && !paired[p] {
			d.previous = p
			paired[p] = true
			p.replaced = p.replaced || !sameName(p.currentName, d.FullName())
			p.locateColumns(d.atHub())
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

// locateColumns sets currentIndexes from t. A column that is gone counts as replaced by a new one that has its
// old name.
func (p *previousTable) locateColumns(t *schema.Table) {
	p.currentIndexes = collect(p.currentNames, func(name string) int {
		c := t.Column(name)
		if c >= 0 && t.Columns[c].Name != name && slices.Contains(p.currentNames, t.Columns[c].Name) {
			return -1 // PostgreSQL allows names that differ only in case
		}
		return c
	})
	for i, c := range p.Columns {
		same := t.Column(c.Name)
		if p.currentIndexes[i] < 0 && same >= 0 && !slices.Contains(p.currentIndexes, same) {
			p.currentIndexes[i] = same
			p.currentNames[i] = c.Name
			p.replaced = true
		}
	}
}

// explainOutdatedName says which name in sql has been renamed or dropped, and the remedy; or returns "". about
// is the table whose rows the SQL is about, or nil.
func (b *binder) explainOutdatedName(sql string, about *draft) string {
	names := namesIn(b.dialect, sql)
	for _, p := range b.previousTables {
		concerned := names.has(p.Name) || about != nil && about.previous == p
		if p.Query != nil || !concerned {
			continue
		}
		if explanation := p.explainOutdatedName(names, b.db); explanation != "" {
			return explanation
		}
	}
	return ""
}

// explainOutdatedName does the same for the names of one table and its columns.
func (p *previousTable) explainOutdatedName(names nameSet, db *schema.Database) string {
	t := db.Table(p.currentName)
	if t == nil {
		return fmt.Sprintf("table %s was dropped, so take it out", p.Label)
	}
	if names.has(p.Name) && db.Table(p.Label) == nil {
		return fmt.Sprintf("table %s was renamed to %s, so write the new name", p.Label, p.currentName)
	}
	for i, c := range p.Columns {
		if !names.has(c.Name) || t.Column(c.Name) >= 0 {
			continue
		}
		if now := p.currentNames[i]; t.Column(now) >= 0 {
			return fmt.Sprintf("column %s.%s was renamed to %s, so write the new name", p.currentName, c.Name, now)
		}
		return fmt.Sprintf("column %s.%s was dropped, so take it out", p.currentName, c.Name)
	}
	return ""
}
