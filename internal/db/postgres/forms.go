package postgres

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/postgres/pgvalue"
	"github.com/satchel/satchel/internal/model/form"
	"github.com/satchel/satchel/internal/model/schema"
)

var _ engine.TypeDescriber = (*transaction)(nil)

func (tx *transaction) TypeOf(c *schema.Column) (form.Type, error) {
	t, err := tx.typeOf(c)
	if err != nil {
		return form.Type{}, err
	}
	return t.FormType(), nil
}

func (tx *transaction) DescribeIn(choose engine.ChooseForm) (*schema.Database, error) {
	tx.chooseForm = choose
	defer func() { tx.chooseForm = nil }()
	return tx.Describe()
}

// assignForm gives a column that is being described its form, and returns its type with that form.
func (tx *transaction) assignForm(table *schema.Table, c *schema.Column, t *pgvalue.Type) *pgvalue.Type {
	if tx.chooseForm == nil {
		return t
	}
	c.Form = tx.chooseForm(table, c, t.FormType())
	formed := *t
	formed.Form = c.Form
	return &formed
}

// withCanonicalSpellings wraps each, for rows that have some of a table's columns from the given
// place on. Where a column's form allows several spellings of a value, it passes on the canonical one.
func withCanonicalSpellings(t *schema.Table, columns []int, from int, each engine.Each) engine.Each {
	if !slices.ContainsFunc(columns, func(c int) bool { return t.Columns[c].Form.HasSeveralSpellings() }) {
		return each
	}
	return func(row []any) error {
		for i, c := range columns {
			row[from+i] = t.Columns[c].Form.Canonical(row[from+i])
		}
		return each(row)
	}
}
