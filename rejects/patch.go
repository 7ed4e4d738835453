package rejects

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/protocol"
	"github.com/satchel/satchel/internal/schema"
	"github.com/satchel/satchel/internal/value"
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
	// Rekeyed has the rows that were given another key than the node gave them, if it has one column.
	Rekeyed []NewKey
	// Dropped numbers the changes whose keys nothing may build on any more, in order.
	Dropped []int
}

// Resolve works out the correction, or says why it is unknown or ambiguous.
func (c Correction) Resolve(shape *Shape, names Names, changes iter.Seq2[[]txfile.Change, error]) (*Patch, error) {
	p := &Patch{Correction: c, shape: shape, skip: map[int]bool{}, set: map[int]map[txfile.ColumnID]any{}, args: map[int]map[string]any{}}
	if !c.Particular() {
		return p, nil
	}
	picker, err := newPicker(shape, names, changes)
	if err != nil {
		return nil, err
	}
	if p.Correction, err = picker.spell(c); err == nil {
		err = p.fill(picker)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrCorrection, err)
	}
	slices.Sort(p.Dropped)
	return p, nil
}

func (p *Patch) fill(picker *picker) error {
	for _, target := range p.Correction.Skip {
		picked, err := picker.pick(target)
		if err != nil {
			return err
		}
		for _, o := range picked {
			p.skip[o.number], p.Dropped = true, append(p.Dropped, o.number)
		}
	}
	for _, edit := range p.Correction.Set {
		picked, err := picker.pick(edit.Target)
		if err != nil {
			return err
		}
		picked = slices.DeleteFunc(slices.Clone(picked), func(o outline) bool { return p.skip[o.number] })
		if len(picked) == 0 {
			return fmt.Errorf("%q is both skipped and given a value", edit.Target)
		}
		if err := p.edit(edit, picker.names, picked); err != nil {
			return err
		}
	}
	return nil
}

// edit sets the column in the last of a row's changes that writes it, or if
// none does, in the last that writes anything.
func (p *Patch) edit(e Edit, names Names, picked []outline) error {
	if last := picked[len(picked)-1]; last.isRequest() {
		if p.args[last.number] == nil {
			p.args[last.number] = map[string]any{}
		}
		p.args[last.number][e.Column] = e.Value.Value
		return nil
	}
	t := p.shape.table(picked[0].change)
	if t == nil {
		return fmt.Errorf("the table of change %d is no longer sent; skip it", picked[0].number)
	}
	column := names.Column(t, e.Column)
	if column < 0 || t.Columns[column].Generated {
		writable := slices.DeleteFunc(slices.Clone(t.Columns), func(c schema.Column) bool { return c.Generated })
		known := make([]string, len(writable))
		for i, c := range writable {
			known[i] = c.Name
		}
		return fmt.Errorf("%s has no column %q that nodes write; it has %s", t.Name, e.Column, strings.Join(known, ", "))
	}
	picked = slices.DeleteFunc(picked, func(o outline) bool { return o.change.Op == txfile.Delete })
	if len(picked) == 0 {
		return fmt.Errorf("it deletes that row of %s, so there is no value to set; skip the row to keep it", t.Name)
	}
	chosen := picked[len(picked)-1]
	for _, o := range picked {
		if t.Writes(o.change, []int{column}) {
			chosen = o
		}
	}
	v := t.Columns[column].Affinity.Convert(e.Value.Value)
	if _, text := v.(string); text && (t.Columns[column].Affinity == value.Integer || t.Columns[column].Affinity == value.Real) {
		return fmt.Errorf("%s.%s holds numbers, and %s is not one", t.Name, e.Column, value.Show(v))
	}
	if chosen.key != nil && slices.Contains(t.Key, column) {
		if len(t.Key) == 1 {
			p.Rekeyed = append(p.Rekeyed, NewKey{Table: t.ID, Old: chosen.key[0], New: v})
			return nil
		}
		p.Dropped = append(p.Dropped, chosen.number)
	}
	if p.set[chosen.number] == nil {
		p.set[chosen.number] = map[txfile.ColumnID]any{}
	}
	p.set[chosen.number][t.Columns[column].ID] = v
	return nil
}

// Skips reports whether the change with that number is left out.
func (p *Patch) Skips(number int) bool { return p != nil && p.skip[number] }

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
