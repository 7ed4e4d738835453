package apply

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/atnode"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// isDefault reports whether a node's insert left a column to its default. If the default varies,
// as the current time does, any value is taken for the default.
func (t *table) isDefault(column int, v any) (bool, error) {
	c := &t.Columns[column]
	switch {
	case v == nil || c.Generated:
		return true, nil
	case c.Default == "":
		return false, nil
	case !atnode.HasConstantDefault(c):
		return true, nil
	}
	return t.equalsDefault(c, v)
}

// checkDroppedColumn fails an insert's value for a column that is no longer sent, unless the value is blank.
func (a *attempt) checkDroppedColumn(t *table, key []any, id txfile.ColumnID, v any) error {
	blank, err := t.isBlank(id, v)
	if err != nil || blank {
		return err
	}
	return a.tx.unlessApproved(t.fail(rejects.Schema, key, causeInsertsGone))
}

// isBlank reports whether a value is NULL, or what a dropped column held when nobody filled it in.
func (t *table) isBlank(id txfile.ColumnID, v any) (bool, error) {
	if v == nil {
		return true, nil
	}
	at := slices.IndexFunc(t.Dropped, func(c schema.Column) bool { return c.ID == id })
	if at < 0 {
		return false, nil
	}
	c := &t.Dropped[at]
	switch {
	case c.Default == "": // Django leaves no default in the database, and itself writes empty text or false
		return v == "" || v == int64(0) && strings.HasPrefix(strings.ToUpper(c.Type), "BOOL"), nil
	case atnode.HasConstantDefault(c):
		return t.equalsDefault(c, v)
	}
	return false, nil
}

// equalsDefault reports whether a node's value is a column's constant default.
func (t *table) equalsDefault(c *schema.Column, v any) (bool, error) {
	constant, known := t.defaults[c.ID]
	if !known {
		var err error
		constant, err = atnode.DefaultValue(c)
		if err != nil {
			return false, fmt.Errorf("work out the default of %s.%s: %w", t.Label, c.Name, err)
		}
		if t.defaults == nil {
			t.defaults = map[txfile.ColumnID]any{}
		}
		t.defaults[c.ID] = constant
	}
	atNode := *c
	atNode.Affinity = value.AffinityOf(c.Type)
	return value.Same(atNode.InForm(v), atNode.InForm(constant)), nil
}
