package nodedb

import (
	"errors"
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/sqltext"
)

// rename gives tables and columns their new names, each by way of a spare one,
// so that they can swap. What is to be dropped moves only if its name is wanted.
func (r *reshaping) rename() (err error) {
	// Otherwise any view that does not compile here stops every rename.
	if err := r.conn.Script("PRAGMA writable_schema = ON"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.conn.Script("PRAGMA writable_schema = OFF")) }()
	var moved []*schema.Table
	for _, old := range r.from.Tables {
		t := r.to.Table(old.ID)
		if t != nil {
			if err := r.renameColumns(old, t); err != nil {
				return err
			}
		}
		if r.currentName(old) != old.Name {
			if err := r.renameTable(old.Name, spareName(old.ID)); err != nil {
				return err
			}
			if t != nil {
				moved = append(moved, t)
			}
		}
	}
	for _, t := range moved {
		if err := r.claim("table", t.Name); err != nil {
			return err
		}
		if err := r.renameTable(spareName(t.ID), t.Name); err != nil {
			return err
		}
	}
	return nil
}

func spareName(id any) string { return fmt.Sprint("satchel_spare_", id) }

// currentName returns what a table of the old schema is called after rename.
func (r *reshaping) currentName(old *schema.Table) string {
	if t := r.to.Table(old.ID); t != nil {
		return t.Name
	}
	if heir := r.to.Named(old.Name); heir != nil && r.from.Table(heir.ID) != nil {
		return spareName(old.ID)
	}
	return old.Name
}

// currentColumnName returns what a column of old is called after rename.
func currentColumnName(old, t *schema.Table, c schema.Column) string {
	if i := t.ColumnByID(c.ID); i >= 0 {
		return t.Columns[i].Name
	}
	if heir := t.Column(c.Name); heir >= 0 && old.ColumnByID(t.Columns[heir].ID) >= 0 {
		return spareName(c.ID)
	}
	return c.Name
}

func (r *reshaping) renameTable(from, to string) error {
	return r.conn.Script("ALTER TABLE " + sqlite.InMain(from) + " RENAME TO " + sqlite.Quote(to))
}

func (r *reshaping) renameColumns(old, t *schema.Table) error {
	var away, back string
	alter := "ALTER TABLE " + sqlite.InMain(old.Name) + " RENAME COLUMN "
	for _, c := range old.Columns {
		name, spare := currentColumnName(old, t, c), spareName(c.ID)
		if name != c.Name {
			away += alter + sqlite.Quote(c.Name) + " TO " + spare + ";"
			back += alter + spare + " TO " + sqlite.Quote(name) + ";"
		}
	}
	if away == "" {
		return nil
	}
	return r.conn.Script(away + back)
}

// byIDs returns a copy of t with ids for names, which no rename changes.
func byIDs(s *schema.Node, t *schema.Table) *schema.Table {
	column := func(t *schema.Table, name string) string {
		if i := t.Column(name); i >= 0 {
			return spareName(t.Columns[i].ID)
		}
		return name
	}
	expression := func(sql string) (canonical string) {
		for _, token := range sqltext.WithoutSpace(sqltext.SQLite.Tokens(sql)) {
			if token.Kind == sqltext.Word || token.Kind == sqltext.Quoted {
				token.Text = column(t, token.Name())
			}
			canonical += token.Text + " "
		}
		return canonical
	}
	c := *t
	c.Name = spareName(t.ID)
	c.Columns, c.Checks, c.Indexes, c.References = slices.Clone(t.Columns), slices.Clone(t.Checks), slices.Clone(t.Indexes), nil
	for i, old := range t.Columns {
		c.Columns[i].Name, c.Columns[i].Expression = spareName(old.ID), expression(old.Expression)
	}
	for i, check := range t.Checks {
		c.Checks[i].Expression = expression(check.Expression)
	}
	for i, index := range t.Indexes {
		c.Indexes[i].Where, c.Indexes[i].Terms = expression(index.Where), nil
		for _, term := range index.Terms {
			term.Column, term.Expression = column(t, term.Column), expression(term.Expression)
			c.Indexes[i].Terms = append(c.Indexes[i].Terms, term)
		}
	}
	for _, reference := range t.References {
		if parent := s.Named(reference.Table); parent != nil {
			reference.Table, reference.To = spareName(parent.ID), slices.Clone(reference.To)
			for i, name := range reference.To {
				reference.To[i] = column(parent, name)
			}
		}
		c.References = append(c.References, reference)
	}
	return &c
}
