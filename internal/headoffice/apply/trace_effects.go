package apply

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/merge"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// A trial reads rows before and after each attempt, so its effects show what merge rules,
// defaults and triggers made of the node's values.

// What a correction or a rule decides is described beyond these bounds.
const (
	// maxDescribed bounds the changes that one trial describes.
	maxDescribed = 5000
	// maxDescribedEach bounds the changes that it describes of one reject.
	maxDescribedEach = 200
)

// snapshot is some of the hub's rows before an attempt.
type snapshot struct {
	// described has the numbers of the changes that the rows were read for.
	described map[int]bool
	rows      map[schema.Row]*row
}

// takeSnapshot chooses the changes of the current transaction to describe, and reads their rows.
func (a *attempt) takeSnapshot(tr *trace) error {
	limit := min(maxDescribedEach, maxDescribed-a.tracer.described)
	before := snapshot{described: map[int]bool{}, rows: map[schema.Row]*row{}}
	keys := map[*table][][]any{}
	err := a.eachTraced(func(c tracedChange) error {
		if c.number > limit && !a.tx.patch.Alters(c.number) {
			return nil
		}
		before.described[c.number] = true
		if c.table != nil {
			keys[c.table] = append(keys[c.table], c.Key)
		}
		for _, named := range a.rowsNamedBy(c.Change) {
			keys[named.table] = append(keys[named.table], named.key)
		}
		return nil
	})
	if err != nil {
		return err
	}
	tr.before = before
	return a.readWholeRows(keys, func(name schema.Row, r *row) { before.rows[name] = r })
}

// readWholeRows locks and visits the hub's rows that have those keys, each under its canonicalRow.
func (a *attempt) readWholeRows(keys map[*table][][]any, each func(schema.Row, *row)) error {
	for _, planned := range a.session.Plan.Tables {
		t := a.catalog.tables[planned.ID]
		var canonical [][]any
		for _, key := range keys[t] {
			if key, err := a.catalog.canonicalKey(t, key); err == nil { // else no row has the key
				canonical = append(canonical, key)
			}
		}
		if len(canonical) == 0 {
			continue
		}
		var columns []int
		for _, id := range t.columnIDs() {
			columns = append(columns, t.ColumnByID(id))
		}
		err := a.readRows(t, columns, t.Key, canonical, func(r *row) error {
			each(t.nameOf(r), r)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// rowEffect is an Effect while it is worked out: what the changes of a transaction come to in one row.
type rowEffect struct {
	effect rejects.Effect
	// table is nil for an effect that is complete without reading a row.
	table *table
	// key is the row's key at the end, or nil if that key has gone to another row.
	key    []any
	before *row
	// written has a result, as yet without the hub's values, for each column that a change writes.
	written map[int]rejects.Result
	// onlyNamed is set while no change writes the row, and only a request names it.
	onlyNamed bool
}

// describer makes the effects of one attempt.
type describer struct {
	attempt *attempt
	catalog *catalog
	before  snapshot
	effects []*rowEffect
	// byRow has the effects by the keys that their rows have so far.
	byRow map[schema.Row]*rowEffect
	// byChange has the effects by the numbers of their changes.
	byChange map[int]*rowEffect
}

// describeEffects returns what an attempt that has passed has done to the hub's rows, in the order of its changes.
func (a *attempt) describeEffects(tr *trace) ([]rejects.Effect, error) {
	d := &describer{
		attempt: a, catalog: a.catalog, before: tr.before,
		byRow: map[schema.Row]*rowEffect{}, byChange: map[int]*rowEffect{},
	}
	a.tracer.described += len(tr.before.described)
	if err := a.eachTraced(d.addChange); err != nil {
		return nil, err
	}
	for i, c := range a.conflicts {
		d.addDecision(tr.decisions[i].number, c)
	}
	if err := d.compareRows(); err != nil {
		return nil, err
	}
	var effects []rejects.Effect
	for _, e := range d.effects {
		if !e.onlyNamed || len(e.effect.Results) > 0 || e.effect.Op == "delete" {
			effects = append(effects, e.effect)
		}
	}
	slices.SortStableFunc(effects, func(x, y rejects.Effect) int { return cmp.Compare(x.Change, y.Change) })
	return effects, nil
}

// addChange adds a change to the effect of its row, or starts an effect with it.
func (d *describer) addChange(c tracedChange) error {
	t := c.table
	leftOut := d.attempt.leavesOut(c.number)
	if t != nil && !leftOut {
		if e := d.byRow[d.catalog.canonicalRow(t, c.Key)]; e != nil {
			d.extend(e, c)
			return nil
		}
	}
	if !d.before.described[c.number] && !leftOut {
		return nil
	}
	e := &rowEffect{effect: rejects.Effect{Change: c.number, Op: c.Op.String(), LeftOut: leftOut}}
	d.effects = append(d.effects, e)
	if t == nil {
		describeOther(c.Change, &e.effect)
		if !leftOut {
			d.addNamedRows(c)
		}
		return nil
	}
	e.effect.Table = t.Label
	e.effect.Key = rejects.KeyText(c.asWritten.Key)
	if leftOut {
		return nil
	}
	e.effect.Renumbered = d.attempt.tracer.hasLeasedKey(c)
	if !e.effect.Renumbered && !sameKey(c.Key, c.asWritten.Key) {
		e.effect.NewKey = rejects.KeyText(c.Key)
	}
	d.attachRow(e, t, c.Key)
	d.extend(e, c)
	return nil
}

// attachRow makes an effect that of the row with a key, and hands it that row from the snapshot.
func (d *describer) attachRow(e *rowEffect, t *table, key []any) {
	name := d.catalog.canonicalRow(t, key)
	e.table, e.key = t, key
	e.before = d.before.rows[name]
	e.written = map[int]rejects.Result{}
	delete(d.before.rows, name) // a later row with this key is another row
	d.byRow[name] = e
}

// describeOther describes a request, or a change to a table that is gone.
func describeOther(c txfile.Change, effect *rejects.Effect) {
	shown := rejects.Change{Table: fmt.Sprint("#", c.Table)}
	showWithoutRow(c, &shown)
	effect.Table = shown.Table
	if effect.LeftOut {
		return
	}
	for _, argument := range shown.Columns {
		effect.Results = append(effect.Results, rejects.Result{Column: argument.Name, After: argument.Wrote})
	}
}

// extend adds a further change of a row to the row's effect.
func (d *describer) extend(e *rowEffect, c tracedChange) {
	t, patch := e.table, d.attempt.tx.patch
	d.byChange[c.number] = e
	e.onlyNamed = false
	if c.Op == txfile.Delete {
		return
	}
	for i, id := range c.Columns {
		column, byOperator := t.ColumnByID(id), patch.Sets(c.number, id)
		if column < 0 || t.field(id) == nil && !byOperator {
			continue
		}
		var result rejects.Result
		if i < len(c.asWritten.New) && d.attempt.tracer.isLeased(c.asWritten.New[i], c.New[i]) {
			result.Renumbered = true
			result.After = literalAt(c.asWritten.New, i)
		}
		if byOperator {
			result.Rule = ruleSet
		} else if c.Op == txfile.Update && t.isSum(id) {
			result.Rule = merge.Add
		}
		e.written[column] = result
	}
	if key, _ := t.After(c.Change, t.Key); !sameKey(key, c.Key) {
		d.rekey(e, c.Key, key)
	}
}

// rekey follows an effect's row from one key to another.
func (d *describer) rekey(e *rowEffect, from, to []any) {
	delete(d.byRow, d.catalog.canonicalRow(e.table, from))
	name := d.catalog.canonicalRow(e.table, to)
	if deleted := d.byRow[name]; deleted != nil {
		deleted.key = nil
	}
	e.key = to
	d.byRow[name] = e
}

// addDecision gives a result the rule that decided it, or adds an effect for a decision that no other effect shows.
func (d *describer) addDecision(number int, c ledger.Conflict) {
	if e := d.byChange[number]; e != nil && c.Column != allColumns && e.effect.Table == c.Table {
		column := e.table.Column(c.Column)
		if result, written := e.written[column]; written && c.Rule != ruleOwn {
			result.Rule = c.Rule
			e.written[column] = result
		}
		return
	}
	effect := rejects.Effect{Change: number, Table: c.Table, Key: rejects.KeyText(valuesOf(c.Key))}
	switch {
	case c.Column != allColumns:
		effect.Op = "update"
		effect.Results = []rejects.Result{{Column: c.Column, Before: &c.Hub, After: &c.Result, Rule: c.Rule}}
	case c.NodeLost(): // a trigger has cancelled the write
		effect.Op = "write"
		effect.LeftOut = true
	default:
		effect.Op = "lose"
		effect.Results = []rejects.Result{{Column: c.Column, Before: &c.Hub, Rule: c.Rule}}
	}
	d.effects = append(d.effects, &rowEffect{effect: effect})
}

// compareRows reads the effects' rows as the attempt leaves them, and completes the effects.
func (d *describer) compareRows() error {
	keys := map[*table][][]any{}
	for _, e := range d.effects {
		if e.key != nil {
			keys[e.table] = append(keys[e.table], e.key)
		}
	}
	after := map[schema.Row]*row{}
	if err := d.attempt.readWholeRows(keys, func(name schema.Row, r *row) { after[name] = r }); err != nil {
		return err
	}
	for _, e := range d.effects {
		if e.key != nil {
			e.compare(after[d.catalog.canonicalRow(e.table, e.key)])
		} else if e.table != nil {
			e.compare(nil)
		}
	}
	return nil
}

// compare completes an effect from its row after the attempt, which is nil if there is none.
func (e *rowEffect) compare(after *row) {
	switch {
	case e.before == nil && after == nil:
		e.effect.LeftOut = e.effect.Op != "insert" && len(e.table.Instead) == 0
		return
	case e.before == nil:
		e.effect.Op = "insert"
	case after == nil:
		e.effect.Op = "delete"
	default:
		e.effect.Op = "update"
	}
	e.addResults(after)
}

// addResults gives an effect a result for each column that was written, or that nodes have and that has changed.
func (e *rowEffect) addResults(after *row) {
	t := e.table
	for column, c := range t.Columns {
		result, written := e.written[column]
		sent := t.field(c.ID) != nil && c.Unusable == "" && !slices.Contains(t.Key, column)
		changed := sent && !value.Same(e.before.valueOf(column), after.valueOf(column))
		if !written && !changed {
			continue
		}
		result.Column = c.Name
		if e.before != nil {
			result.Before = literalAt(e.before.values, column)
		}
		if after != nil && !result.Renumbered {
			result.After = literalAt(after.values, column)
		}
		e.effect.Results = append(e.effect.Results, result)
	}
}
