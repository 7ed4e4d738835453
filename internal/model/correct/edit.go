package correct

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/model/renumber"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// concernsNoRow reports whether a target is for all rows of a table that exists,
// and in which the reject writes no value.
func (p *picker) concernsNoRow(target rejects.Target) bool {
	spans := target.Change == 0 && (target.Key == nil || *target.Key == everyRow)
	return spans && p.names.Table(target.Table) != nil && !slices.ContainsFunc(p.changesOf(target), outline.writes)
}

func (o outline) writes() bool { return o.change.Op != txfile.Delete }

// addEdit takes in an edit, and returns the edits that the reject's history is to record.
func (p *Patch) addEdit(e rejects.Edit, picker *picker) ([]rejects.Edit, error) {
	rows, err := picker.pickRows(e.Target)
	if err != nil {
		return nil, err
	}
	several := len(rows) > 1
	first := rows[0][0]
	rows = withoutChanges(rows, func(o outline) bool { return p.skip[o.number] })
	if len(rows) == 0 {
		return nil, fmt.Errorf("%q is both skipped and given a value", e.Target)
	}
	if first.isRequest() {
		return p.setEach(e, e.Column, slices.Concat(rows...), p.setArgument)
	}
	t := p.schema.TableOf(first.change)
	if t == nil {
		return nil, fmt.Errorf("the table of change %d is no longer sent; skip it", first.number)
	}
	column, err := writableColumn(picker.names, t, e.Column)
	if err != nil {
		return nil, err
	}
	if several && len(t.Key) == 1 && t.Key[0] == column {
		return nil, picker.severalRowsError(e.Target)
	}
	rows = withoutChanges(rows, func(o outline) bool { return !o.writes() })
	if len(rows) == 0 {
		return nil, fmt.Errorf("it deletes that row of %s, so there is no value to set; skip it to keep it", t.Name)
	}
	chosen := chooseChanges(rows, t, column, e.Key != nil)
	return p.setEach(e, t.Columns[column].Name, chosen, func(e rejects.Edit, o outline) (any, error) {
		return p.setColumn(e, o, t, column)
	})
}

// withoutChanges returns the rows less some of their changes, and less the rows that then have none.
func withoutChanges(rows [][]outline, drop func(outline) bool) (kept [][]outline) {
	for _, row := range rows {
		row = slices.DeleteFunc(slices.Clone(row), drop)
		if len(row) > 0 {
			kept = append(kept, row)
		}
	}
	return kept
}

func writableColumn(names Names, t *schema.Table, name string) (int, error) {
	if column := names.Column(t, name); column >= 0 && !t.Columns[column].Generated {
		return column, nil
	}
	var known []string
	for _, c := range t.Columns {
		if !c.Generated && c.Unusable == "" {
			known = append(known, c.Name)
		}
	}
	return 0, fmt.Errorf("%s has no column %q that can be set; it has %s", t.Name, name, strings.Join(known, ", "))
}

// chooseChanges returns, of each row, the last change that writes the column. A row that leaves the column alone
// keeps the hub's value, which is not at fault. Its last change is chosen only if all is set, or if no row writes
// the column.
func chooseChanges(rows [][]outline, t *schema.Table, column int, all bool) []outline {
	var writers, others []outline
	leavesAlone := func(o outline) bool { return !t.Writes(o.change, []int{column}) }
	for _, row := range rows {
		writing := slices.DeleteFunc(slices.Clone(row), leavesAlone)
		if len(writing) > 0 {
			writers = append(writers, writing[len(writing)-1])
		} else {
			others = append(others, row[len(row)-1])
		}
	}
	if all || len(writers) == 0 {
		return append(writers, others...)
	}
	return writers
}

// setEach makes an edit in some changes, and returns the edit with its converted value. If
// that value differs among the changes, setEach returns an edit for each.
func (p *Patch) setEach(e rejects.Edit, column string, chosen []outline, set func(rejects.Edit, outline) (any, error),
) ([]rejects.Edit, error) {
	each := make([]rejects.Edit, len(chosen))
	alike := true
	for i, o := range chosen {
		v, err := set(e, o)
		if err != nil {
			return nil, err
		}
		target := rejects.Target{Change: o.number}
		each[i] = rejects.Edit{Target: target, Column: e.Column, Value: rejects.Literal{Value: v}}
		alike = alike && value.Same(v, each[0].Value.Value)
	}
	p.resolved = append(p.resolved, resolvedEdit{column, each})
	if alike {
		return []rejects.Edit{{Target: e.Target, Column: e.Column, Value: each[0].Value}}, nil
	}
	return each, nil
}

// resolvedEdit is an edit as it came out in each of its changes.
type resolvedEdit struct {
	column string
	each   []rejects.Edit
}

// CheckRepeats fails if later edits overwrite all of an earlier edit. They may overwrite part of it, as exceptions.
func (p *Patch) CheckRepeats() error {
	type cell struct {
		change int
		column string
	}
	last := map[cell]rejects.Literal{}
	for _, resolved := range p.resolved {
		for _, e := range resolved.each {
			last[cell{e.Change, resolved.column}] = e.Value
		}
	}
	for _, resolved := range p.resolved {
		takesEffect := func(e rejects.Edit) bool {
			return value.Same(e.Value.Value, last[cell{e.Change, resolved.column}].Value)
		}
		if !slices.ContainsFunc(resolved.each, takesEffect) {
			lost := resolved.each[0]
			return fmt.Errorf("%w: change %d: %s is given both %s and %s; keep one",
				rejects.ErrCorrection, lost.Change, lost.Column, lost.Value, last[cell{lost.Change, resolved.column}])
		}
	}
	return nil
}

func (p *Patch) setArgument(e rejects.Edit, o outline) (v any, err error) {
	v = e.Value.Value
	if text, isText := v.(string); isText && e.AsTyped {
		v, err = readArgument(text, o.args[e.Column])
		if err != nil {
			return nil, fmt.Errorf("the argument %s %w", e.Column, err)
		}
	}
	if p.args[o.number] == nil {
		p.args[o.number] = map[string]any{}
	}
	p.args[o.number][e.Column] = v
	return v, nil
}

func (p *Patch) setColumn(e rejects.Edit, o outline, t *schema.Table, column int) (any, error) {
	c := &t.Columns[column]
	v, err := convert(e, c, o.replacedValue(c.ID))
	if err != nil {
		return nil, fmt.Errorf("change %d: %s.%s %w", o.number, t.Name, e.Column, err)
	}
	if o.key != nil && slices.Contains(t.Key, column) {
		if len(t.Key) == 1 {
			p.Rekeyed = append(p.Rekeyed, renumber.NewKey{Table: t.ID, Old: o.key[0], New: v})
			return v, nil
		}
		p.Dropped = append(p.Dropped, o.number)
	}
	if p.set[o.number] == nil {
		p.set[o.number] = map[txfile.ColumnID]any{}
	}
	p.set[o.number][c.ID] = v
	return v, nil
}
