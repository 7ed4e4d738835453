package plan

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/form"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
)

// A misfit is a value of the hub's that its column's form at nodes cannot express.

// RecordMisfit records that the row with that key has a misfit in a field. It reports whether that is the
// field's first.
func (t *Table) RecordMisfit(field string, key []any) bool {
	if _, known := t.Misfits[field]; known {
		return false
	}
	if t.Misfits == nil {
		t.Misfits = map[string]string{}
	}
	t.Misfits[field] = value.ShowKey(key)
	return true
}

// MisfitWarnings returns a warning for each column that has had a misfit since the last `hub setup`.
func (t *Table) MisfitWarnings() (warnings []error) {
	for _, field := range slices.Sorted(maps.Keys(t.Misfits)) {
		warnings = append(warnings, fmt.Errorf("%s.%s has values that its form at nodes cannot express, as in row %s, "+
			"so nodes get them rounded or in another form; correct them, or choose another form under `types`, "+
			"and run `satchel hub setup`", t.Label, field, t.Misfits[field]))
	}
	return warnings
}

// findMisfits reads the columns that had misfits, and the wide numerics that the rules newly make numbers. It
// refuses that choice if it would round a value. Cycles find all other misfits.
func (b *binder) findMisfits() {
	for _, d := range b.tables {
		if d.Query == nil {
			for i := range d.node.Columns {
				b.findMisfitsOf(d, &d.node.Columns[i])
			}
		}
		for _, warning := range d.MisfitWarnings() {
			b.warn("%s", warning)
		}
	}
}

// findMisfitsOf is findMisfits for one column of the node's table.
func (b *binder) findMisfitsOf(d *draft, c *schema.Column) {
	f := d.Field(c.ID)
	if f == nil || c.Form.Family == "" {
		return
	}
	before := b.previousNodeColumn(d, c.ID)
	hadMisfit := before != nil && d.previous.Misfits[before.Name] != ""
	wasNumber := before != nil && before.Form.Name == form.Number
	becomesNumber := false
	if f.Column >= 0 && c.Form.Name == form.Number {
		hubType := b.typeOf(&d.Columns[f.Column])
		becomesNumber = hubType.Wide() && !wasNumber
	}
	if !hadMisfit && !becomesNumber {
		return
	}
	s := engine.Selection{Table: d.atHub(), Columns: d.Key, Expressions: []string{f.Compute}}
	if f.Column >= 0 {
		s.Columns = append(slices.Clone(d.Key), f.Column)
		s.Expressions = nil
	}
	row, err := FirstMisfit(b.tx, s, c)
	b.fail(err)
	switch {
	case row == nil:
	case becomesNumber:
		name := d.Columns[f.Column].Name
		b.faults.Add(d.entry.Line, "%s.%s of row %s has more than the 15 digits of a number at nodes; give the table "+
			"`types: {%s: text}` to keep every digit, or `types: {%[4]s: rounded}` if nodes can do without them",
			d.Label, name, value.ShowKey(row[:len(d.Key)]), rules.Quote(name))
	default:
		d.RecordMisfit(c.Name, row[:len(d.Key)])
	}
}

// errFound ends a Select early.
var errFound = errors.New("found")

// FirstMisfit returns a selected row whose last value does not fit a node's column, or nil.
func FirstMisfit(tx engine.Tx, s engine.Selection, atNode *schema.Column) (found []any, err error) {
	err = tx.Select(s, func(row []any) error {
		if _, fits := atNode.Form.ToNode(row[len(row)-1], atNode.Affinity); fits {
			return nil
		}
		found = row
		return errFound
	})
	if found != nil {
		return found, nil
	}
	return nil, err
}
