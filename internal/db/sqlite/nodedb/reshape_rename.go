package nodedb

import (
	"errors"
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/sqltext"
)

// applyRenames gives tables and columns their new names, each by way of a spare one, so that
// names can swap. What is to be dropped is renamed only if another takes its name.
func (r *schemaChange) applyRenames() (err error) {
	// Otherwise any view that does not compile here stops every rename.
	if err := r.d.conn.Script("PRAGMA writable_schema = ON"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.d.conn.Script("PRAGMA writable_schema = OFF")) }()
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
		if err := r.freeName("table", t.Name); err != nil {
			return err
		}
		if err := r.renameTable(spareName(t.ID), t.Name); err != nil {
			return err
		}
	}
	return nil
}

// spareName returns a name for the table or column with that id, which nothing else has.
func spareName(id any) string { return fmt.Sprint("satchel_spare_", id) }

// currentName returns what a table of the old schema is called after applyRenames.
func (r *schemaChange) currentName(old *schema.Table) string {
	if t := r.to.Table(old.ID); t != nil {
		return t.Name
	}
	if other := r.to.Named(old.Name); other != nil && r.from.Table(other.ID) != nil {
		return spareName(old.ID)
	}
	return old.Name
}

// currentColumnName returns what a column of old is called after applyRenames.
func currentColumnName(old, t *schema.Table, c schema.Column) string {
	if i := t.ColumnByID(c.ID); i >= 0 {
		return t.Columns[i].Name
	}
	if other := t.Column(c.Name); other >= 0 && old.ColumnByID(t.Columns[other].ID) >= 0 {
		return spareName(c.ID)
	}
	return c.Name
}

func (r *schemaChange) renameTable(from, to string) error {
	return r.d.conn.Script("ALTER TABLE " + sqlite.InMain(from) + " RENAME TO " + sqlite.Quote(to))
}

func (r *schemaChange) renameColumns(old, t *schema.Table) error {
	var toSpare, fromSpare string
	alter := "ALTER TABLE " + sqlite.InMain(old.Name) + " RENAME COLUMN "
	for _, c := range old.Columns {
		name := currentColumnName(old, t, c)
		spare := spareName(c.ID)
		if name != c.Name {
			toSpare += alter + sqlite.Quote(c.Name) + " TO " + spare + ";"
			fromSpare += alter + spare + " TO " + sqlite.Quote(name) + ";"
		}
	}
	if toSpare == "" {
		return nil
	}
	return r.d.conn.Script(toSpare + fromSpare)
}

// namedByIDs returns a copy of t whose names are made of ids, so that no rename changes its definition.
func namedByIDs(s *schema.NodeSchema, t *schema.Table) *schema.Table {
	named := *t
	named.Name = spareName(t.ID)
	named.Columns = slices.Clone(t.Columns)
	for i, c := range t.Columns {
		named.Columns[i].Name = spareName(c.ID)
		named.Columns[i].Expression = expressionByIDs(t, c.Expression)
	}
	named.Checks = slices.Clone(t.Checks)
	for i, check := range t.Checks {
		named.Checks[i].Expression = expressionByIDs(t, check.Expression)
	}
	named.Indexes = slices.Clone(t.Indexes)
	for i, index := range t.Indexes {
		named.Indexes[i].Where = expressionByIDs(t, index.Where)
		named.Indexes[i].Terms = nil
		for _, term := range index.Terms {
			term.Column = columnByID(t, term.Column)
			term.Expression = expressionByIDs(t, term.Expression)
			named.Indexes[i].Terms = append(named.Indexes[i].Terms, term)
		}
	}
	named.References = nil
	for _, reference := range t.References {
		if parent := s.Named(reference.Table); parent != nil {
			reference.Table = spareName(parent.ID)
			reference.To = slices.Clone(reference.To)
			for i, name := range reference.To {
				reference.To[i] = columnByID(parent, name)
			}
		}
		named.References = append(named.References, reference)
	}
	return &named
}

// columnByID returns the name that namedByIDs gives a column of t. Any other name stays as it is.
func columnByID(t *schema.Table, name string) string {
	if i := t.Column(name); i >= 0 {
		return spareName(t.Columns[i].ID)
	}
	return name
}

// expressionByIDs returns an expression over t with the names of columnByID, and a space after each token.
func expressionByIDs(t *schema.Table, sql string) (canonical string) {
	for _, token := range sqltext.WithoutSpace(sqltext.SQLite.Tokens(sql)) {
		if token.Kind == sqltext.Word || token.Kind == sqltext.Quoted {
			token.Text = columnByID(t, token.Name())
		}
		canonical += token.Text + " "
	}
	return canonical
}
