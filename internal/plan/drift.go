package plan

import (
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/schema"
	"github.com/satchel/satchel/internal/sqltext"
)

// Drift returns nil if the hub's schema still fits the plan, as it does with
// more tables, columns or indexes. Otherwise it names what is gone or changed,
// and the command to run.
func Drift(p *Plan, db *schema.Database) error {
	for _, t := range p.Tables {
		if t.Query != nil {
			continue
		}
		now, err := present(t.Table, db, func(string) bool { return true })
		if err != nil {
			return err
		}
		if change := t.changeTo(now); change != "" {
			return fmt.Errorf("%s since the rules were installed; run `satchel hub setup`", change)
		}
	}
	for _, t := range p.Watched {
		// Of a table that is only read, just the columns that its readers name matter.
		read := func(column string) bool {
			return slices.ContainsFunc(p.queries(), func(q *Query) bool {
				return slices.Contains(q.Reads, t.FullName()) && namesIn(sqltext.SQLite, q.SQL).has(column)
			})
		}
		if _, err := present(t, db, read); err != nil {
			return err
		}
	}
	return nil
}

// present returns t as it is now, if it is there with the columns that are needed.
func present(t *schema.Table, db *schema.Database, needed func(column string) bool) (*schema.Table, error) {
	const gone = "%s %s is gone from the database; bring the rules up to date and run `satchel hub setup`, with `--renamed %[2]s=NEW` if it was renamed"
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

// changeTo says how a table that has all the columns of t no longer fits it, or "".
func (t *Table) changeTo(now *schema.Table) string {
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
