package rejects

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// ErrCorrection marks a correction that does not fit its reject.
var ErrCorrection = errors.New("the correction does not fit")

// Names finds tables and columns by any name that an operator knows them by.
type Names interface {
	// Table returns the table as nodes have it, or nil.
	Table(name string) *schema.Table
	// Column returns the index in that table, or -1.
	Column(t *schema.Table, name string) int
}

// Patch is a Correction, worked out for the changes of one reject.
type Patch struct {
	// Correction is the one that it came from, with nothing left as typed.
	Correction Correction

	shape *Shape
	// skip and set are by the number of the change, from 1.
	skip map[int]bool
	set  map[int]map[txfile.ColumnID]any
	args map[int]map[string]any
	made []madeEdit
	// Rekeyed has the rows that were given another key than the node gave them, if it has one column.
	Rekeyed []NewKey
	// Dropped numbers the changes whose keys nothing may build on any more, in order.
	Dropped []int
	// Unused has, by its place among the edits, why each does not fit that is for all rows of a table
	// which the reject does not write. It may be meant for another reject of the same order.
	Unused map[int]error
}

// Resolve works out the correction, or says all that is wrong with it.
func (c Correction) Resolve(shape *Shape, names Names, changes iter.Seq2[[]txfile.Change, error]) (*Patch, error) {
	p := &Patch{
		Correction: c, shape: shape, Unused: map[int]error{},
		skip: map[int]bool{}, set: map[int]map[txfile.ColumnID]any{}, args: map[int]map[string]any{},
	}
	if !c.Particular() {
		return p, nil
	}
	picker, err := newPicker(shape, names, changes)
	if err != nil {
		return nil, err
	}
	p.Correction, err = picker.spell(c)
	if err == nil {
		err = p.fill(picker)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrCorrection, err)
	}
	slices.Sort(p.Dropped)
	return p, nil
}

// fill takes in the skips and the edits, and leaves the edits in Correction with their values converted.
func (p *Patch) fill(picker *picker) error {
	var faults []string
	for _, target := range p.Correction.Skip {
		picked, err := picker.pickRow(target)
		if err != nil {
			faults = append(faults, err.Error())
		}
		for _, o := range picked {
			p.skip[o.number], p.Dropped = true, append(p.Dropped, o.number)
		}
	}
	var used []Edit
	for i, edit := range p.Correction.Set {
		converted, err := p.edit(edit, picker)
		switch {
		case err == nil:
			used = append(used, converted...)
		case picker.concernsNoRow(edit.Target):
			p.Unused[i] = fmt.Errorf("%w: %w", ErrCorrection, err)
		default:
			faults = append(faults, err.Error())
		}
	}
	p.Correction.Set = used
	if len(faults) > 0 {
		return errors.New(strings.Join(faults, "; "))
	}
	return nil
}

// Skips reports whether the change with that number is left out.
func (p *Patch) Skips(number int) bool { return p != nil && p.skip[number] }

// Alters reports whether the change with that number is left out, or given any value.
func (p *Patch) Alters(number int) bool {
	return p != nil && (p.skip[number] || p.set[number] != nil || p.args[number] != nil)
}

// SkipsAny reports whether any change is left out.
func (p *Patch) SkipsAny() bool { return p != nil && len(p.skip) > 0 }

// Sets reports whether the operator chose the column's value in that change.
func (p *Patch) Sets(number int, column txfile.ColumnID) bool {
	if p == nil {
		return false
	}
	_, set := p.set[number][column]
	return set
}

// SetsArgument reports whether the operator chose that argument of a request.
func (p *Patch) SetsArgument(number int, name string) bool {
	if p == nil {
		return false
	}
	_, set := p.args[number][name]
	return set
}

// Unseen is the Old of a column that only the operator's correction sets.
type Unseen struct{}

// Apply returns the change with that number, corrected. c itself stays as it is.
func (p *Patch) Apply(number int, c txfile.Change) txfile.Change {
	if p == nil {
		return c
	}
	if edits := p.args[number]; edits != nil {
		args, err := protocol.DecodeArgs(c.New[1])
		if err != nil {
			args = map[string]any{} // the operator starts again
		}
		maps.Copy(args, edits)
		text, _ := protocol.EncodeArgs(args) // values always encode
		c.New = []any{c.New[0], text}
	}
	edits := p.set[number]
	if edits == nil {
		return c
	}
	t := p.shape.table(c)
	c.Key, c.Columns, c.Old, c.New = slices.Clone(c.Key), slices.Clone(c.Columns), slices.Clone(c.Old), slices.Clone(c.New)
	for _, id := range slices.Sorted(maps.Keys(edits)) {
		if at := slices.Index(c.Columns, id); at >= 0 {
			c.New[at] = edits[id]
		} else if at := slices.Index(t.Key, t.ColumnByID(id)); at >= 0 && c.Op == txfile.Insert {
			c.Key[at] = edits[id]
		} else if c.Columns, c.New = append(c.Columns, id), append(c.New, edits[id]); c.Op == txfile.Update {
			c.Old = append(c.Old, Unseen{})
		}
	}
	return c
}

// KeyText writes a key as a Target has it.
func KeyText(key []any) string {
	parts := make([]string, len(key))
	for i, v := range key {
		switch v := v.(type) {
		case string:
			parts[i] = v
		case []byte:
			parts[i] = fmt.Sprintf("x'%x'", v)
		default:
			parts[i] = value.Show(v)
		}
	}
	return strings.Join(parts, ",")
}
