package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
)

// Drift returns nil if the hub's schema still fits the plan, as it does when it has only gained tables,
// columns or indexes. Otherwise the error names what is gone or changed, and the command to run.
func Drift(p *Plan, db *schema.Database) error {
	for _, t := range p.Tables {
		if t.Query != nil {
			continue
		}
		now, err := findWithColumns(t.Table, db, func(string) bool { return true })
		if err != nil {
			return err
		}
		if change := t.describeChange(now); change != "" {
			return fmt.Errorf("%s since the rules were installed; run `satchel hub setup`", change)
		}
	}
	for _, t := range p.Watched {
		// Of a table that is only read, just the columns that its readers name matter.
		read := func(column string) bool {
			return slices.ContainsFunc(p.queries(), func(q *Query) bool {
				return slices.Contains(q.Reads, t.FullName()) && namesIn(db.Dialect, q.SQL).has(column)
			})
		}
		if _, err := findWithColumns(t, db, read); err != nil {
			return err
		}
	}
	return nil
}

// findWithColumns returns t as the database has it now. It fails if the table, or a needed column, is gone.
func findWithColumns(t *schema.Table, db *schema.Database, needed func(column string) bool) (*schema.Table, error) {
	const gone = "%s %s is gone from the database; " +
		"bring the rules up to date and run `satchel hub setup`, with `--renamed %[2]s=NEW` if it was renamed"
	now := db.Table(t.FullName())
	if now == nil {
		return nil, fmt.Errorf(gone, "table", t.FullName())
	}
	for _, c := range t.Columns {
		if now.Column(c.Name) < 0 && needed(c.Name) {
			return nil, fmt.Errorf(gone, "column", t.FullName()+"."+c.Name)
		}
	}
	return now, nil
}

// describeChange says how now, which has all the columns of t, no longer fits the plan. It returns "" if it
// fits.
func (t *Table) describeChange(now *schema.Table) string {
	if now.Unusable != "" {
		return fmt.Sprintf("table %s has become one that cannot be sent (%s)", t.Label, now.Unusable)
	}
	if !t.KeyUndeclared && !slices.EqualFunc(t.Names(t.Key), now.Names(now.Key), sameName) {
		return fmt.Sprintf("the primary key of %s has changed", t.Label)
	}
	for i := range t.Columns {
		was := &t.Columns[i]
		c := &now.Columns[now.Column(was.Name)]
		sent := t.Field(was.ID) != nil
		switch {
		case (sent || slices.Contains(t.Routing, i)) && !sameType(was, c):
			return fmt.Sprintf("the type or collation of column %s.%s has changed", t.Label, was.Name)
		case was.Generated != c.Generated || was.Expression != c.Expression:
			return fmt.Sprintf("how column %s.%s is generated has changed", t.Label, was.Name)
		case sent && was.NotNull && !c.NotNull:
			return fmt.Sprintf("column %s.%s, which is NOT NULL at nodes, has come to allow NULL", t.Label, was.Name)
		}
	}
	return ""
}

// DriftOfColumns checks the columns that have lost their names to other columns. It fails if one of them is
// omitted: under its new name it would pass for another column, or for a new one.
func DriftOfColumns(p *Plan, displaced []engine.Rename) error {
	for _, rename := range displaced {
		t := p.Named(rename.Table)
		if t == nil {
			continue
		}
		if c := t.Column(rename.Column); c >= 0 && !p.sends(t, c) {
			return fmt.Errorf("the omitted column %s.%s is now called %s, and another has its name; "+
				"bring the rules up to date and run `satchel hub setup`", t.Label, rename.Column, rename.To)
		}
	}
	return nil
}

// sends reports whether nodes have a column of one of the plan's tables.
func (p *Plan) sends(t *Table, column int) bool {
	return p.Node.Table(t.ID).ColumnByID(t.Columns[column].ID) >= 0
}

// DriftOfDefinitions checks the views and functions that the rules use, since any may have been redefined. It
// says how one no longer fits the plan, and the command to run. If all fit, it returns "" and has the next
// cycle run the lists and queries, and send anew each table whose `where` or `compute` calls a function that
// has changed.
func DriftOfDefinitions(p *Plan, h Hub) (change string, err error) {
	for _, t := range p.Tables {
		redefined, err := h.recordFunctions(t, t.Functions)
		if err != nil {
			return "", err
		}
		if redefined {
			p.MarkReload(t)
		}
	}
	for _, l := range p.Lists {
		change, err := p.driftOfList(h.Tx, l)
		if err != nil {
			return "", err
		}
		if change != "" {
			return change, nil
		}
	}
	for _, t := range p.Tables {
		change, err := p.driftOfQuery(h, t)
		if err != nil {
			return "", err
		}
		if change != "" {
			return change, nil
		}
	}
	return "", nil
}

// driftOfList says how a list no longer fits the plan, or returns "".
func (p *Plan) driftOfList(tx engine.Tx, l *List) (change string, err error) {
	if !strings.HasPrefix(l.ID, listPrefix) {
		return "", nil // a parameter has no SQL of the user's
	}
	width := 2
	if l.Column == nil {
		width = 1
	}
	fits := func(columns []schema.Column) bool { return len(columns) == width }
	return p.reinspect(tx, "list "+l.Name, &l.Query, fits)
}

// driftOfQuery says how a table's `query` no longer fits the plan, or returns "".
func (p *Plan) driftOfQuery(h Hub, t *Table) (change string, err error) {
	if t.Query == nil {
		return "", nil
	}
	fits := func(columns []schema.Column) bool {
		return slices.EqualFunc(collect(columns, columnName), collect(t.Columns, columnName), sameName)
	}
	change, err = p.reinspect(h.Tx, "the query of "+t.Label, t.Query, fits)
	if err != nil {
		return "", err
	}
	if change != "" {
		return change, nil
	}
	return p.newlyRevealed(h, t)
}

// reinspect compiles a query again, and says how it no longer fits the plan. If the query
// still fits, reinspect returns "", and has the next cycle run it.
func (p *Plan) reinspect(tx engine.Tx, what string, q *Query, fits func([]schema.Column) bool) (string, error) {
	if err := tx.Savepoint(); err != nil {
		return "", err
	}
	statement, err := tx.Inspect(q.SQL)
	if undoErr := tx.Undo(); undoErr != nil {
		return "", undoErr
	}
	if isTransient(err) {
		return "", err
	}
	if err != nil {
		return fmt.Sprintf("%s no longer compiles: %v; correct it, and run `satchel hub setup`", what, err), nil
	}
	for _, name := range statement.Reads {
		if !slices.Contains(q.Reads, name) { // nothing watches it, or keeps nodes from writing to it
			return fmt.Sprintf("%s has come to read table %s; run `satchel hub setup`", what, name), nil
		}
	}
	if !fits(statement.Columns) {
		return what + " has come to give other columns; run `satchel hub setup`", nil
	}
	q.Volatile = q.Volatile || statement.Volatile
	p.Fresh = true
	return "", nil
}

// Hub is the database that a plan is checked against.
type Hub struct {
	Tx     engine.Tx
	Schema *schema.Database
}
