package engine

import (
	"github.com/satchel/satchel/internal/model/form"
	"github.com/satchel/satchel/internal/model/schema"
)

// TypeDescriber is a Tx of an engine whose types are not SQLite's, so that their values need a form at nodes.
type TypeDescriber interface {
	// TypeOf returns the type of a column that Describe or Inspect gave.
	TypeOf(c *schema.Column) (form.Type, error)
}

// ChooseForm returns the form of a column. Of the table, only the name is known yet.
type ChooseForm func(t *schema.Table, c *schema.Column, of form.Type) form.Form
