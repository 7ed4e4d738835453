// Package correct applies an operator's correction to the changes of a reject, without any database.
//
// Start with [Resolve], which finds the changes that a correction means and converts its values.
// The resulting [Patch] then rewrites each change as the reject is tried again.
package correct

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/model/depend"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/renumber"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// Names finds tables and columns by any name that an operator knows them by.
type Names interface {
	// Table returns the table as nodes have it, or nil.
	Table(name string) *schema.Table
	// Column returns the index in that table, or -1.
	Column(t *schema.Table, name string) int
}

// Patch is a correction, worked out for the changes of one reject. Changes are numbered from 1.
// A nil Patch corrects nothing.
type Patch struct {
	// Correction is the correction that the patch came from, with nothing left as typed.
	Correction rejects.Correction
	// Rekeyed has the rows, with keys of one column, that were given another key than the node gave them.
	Rekeyed []renumber.NewKey
	// Dropped numbers the changes whose keys nothing may build on any more, in order.
	Dropped []int
	// Unused has an error, by the edit's index, for each edit of all rows of a table which the reject
	// does not write. Such an edit may be meant for another reject of the same order.
	Unused map[int]error

	schema *depend.Schema
	// skip has the changes that are left out.
	skip map[int]bool
	// set has each change's new values.
	set map[int]map[txfile.ColumnID]any
	// args has each request's new arguments.
	args map[int]map[string]any
	// resolved has the edits in their order, for CheckRepeats.
	resolved []resolvedEdit
}

// Resolve works out the correction, or says all that is wrong with it.
func Resolve(c rejects.Correction, s *depend.Schema, names Names, changes iter.Seq2[[]txfile.Change, error],
) (*Patch, error) {
	p := &Patch{
		Correction: c, schema: s, Unused: map[int]error{},
		skip: map[int]bool{}, set: map[int]map[txfile.ColumnID]any{}, args: map[int]map[string]any{},
	}
	if !c.Particular() {
		return p, nil
	}
	picker, err := newPicker(s, names, changes)
	if err != nil {
		return nil, err
	}
	p.Correction, err = picker.parseTyped(c)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", rejects.ErrCorrection, err)
	}
	if err := p.addSkipsAndEdits(picker); err != nil {
		return nil, fmt.Errorf("%w: %w", rejects.ErrCorrection, err)
	}
	slices.Sort(p.Dropped)
	return p, nil
}

// addSkipsAndEdits takes in the skips and the edits, and leaves the edits in Correction with their values converted.
func (p *Patch) addSkipsAndEdits(picker *picker) error {
	var faults []string
	for _, target := range p.Correction.Skip {
		picked, err := picker.pickRow(target)
		if err != nil {
			faults = append(faults, err.Error())
		}
		for _, o := range picked {
			p.skip[o.number] = true
			p.Dropped = append(p.Dropped, o.number)
		}
	}
	var used []rejects.Edit
	for i, edit := range p.Correction.Set {
		converted, err := p.addEdit(edit, picker)
		switch {
		case err == nil:
			used = append(used, converted...)
		case picker.concernsNoRow(edit.Target):
			p.Unused[i] = fmt.Errorf("%w: %w", rejects.ErrCorrection, err)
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
	t := p.schema.TableOf(c)
	c.Key, c.Columns = slices.Clone(c.Key), slices.Clone(c.Columns)
	c.Old, c.New = slices.Clone(c.Old), slices.Clone(c.New)
	for _, id := range slices.Sorted(maps.Keys(edits)) {
		setValue(&c, t, id, edits[id])
	}
	return c
}

// setValue has a change write v to a column.
func setValue(c *txfile.Change, t *schema.Table, id txfile.ColumnID, v any) {
	if at := slices.Index(c.Columns, id); at >= 0 {
		c.New[at] = v
		return
	}
	if at := slices.Index(t.Key, t.ColumnByID(id)); at >= 0 && c.Op == txfile.Insert {
		c.Key[at] = v
		return
	}
	c.Columns = append(c.Columns, id)
	c.New = append(c.New, v)
	if c.Op == txfile.Update {
		c.Old = append(c.Old, Unseen{})
	}
}
