package schema

import (
	"slices"

	"github.com/satchel/satchel/txfile"
)

// HasForms reports whether nodes spell any column otherwise than the hub does, or ever did.
func (t *Table) HasForms() bool {
	for i := range t.Columns {
		if t.Columns[i].Form.Family != "" {
			return true
		}
	}
	return false
}

// Respell returns a change with another spelling for each value of a column that has a form.
// The given change, whose slices may be shared, stays as it is.
func (t *Table) Respell(c txfile.Change, spell func(column *Column, v any) any) txfile.Change {
	respellAll := func(values []any, columnAt func(i int) int) []any {
		respelled := values
		copied := false
		for i, v := range values {
			at := columnAt(i)
			if v == nil || at < 0 || t.Columns[at].Form.Family == "" {
				continue
			}
			if !copied {
				respelled = slices.Clone(values)
				copied = true
			}
			respelled[i] = spell(&t.Columns[at], v)
		}
		return respelled
	}
	ofKey := func(i int) int { return t.Key[i] }
	ofColumns := func(i int) int { return t.ColumnByID(c.Columns[i]) }
	if len(c.Key) == len(t.Key) {
		c.Key = respellAll(c.Key, ofKey)
	}
	if len(c.Old) == len(c.Columns) {
		c.Old = respellAll(c.Old, ofColumns)
	}
	if len(c.New) == len(c.Columns) {
		c.New = respellAll(c.New, ofColumns)
	}
	return c
}

// InForm returns a value, in whichever spelling, as this column of a node's table holds it.
func (c *Column) InForm(v any) any {
	spelled, _ := c.Form.ToNode(v, c.Affinity)
	return spelled
}

// InForms returns a change with its values as nodes hold them.
func (n *NodeSchema) InForms(c txfile.Change) txfile.Change {
	if t := n.Table(c.Table); t != nil {
		return t.Respell(c, (*Column).InForm)
	}
	return c
}
