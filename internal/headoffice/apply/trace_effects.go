package apply

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/merge"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// A trial reads rows before and after each attempt, so its effects have what merge rules,
// defaults and triggers made of the node's values.

const (
	// maxDescribed bounds the changes that one trial describes, and maxDescribedEach those of one reject.
	// What a correction or a rule decides is described beyond both.
	maxDescribed     = 5000
	maxDescribedEach = 200
)

// snapshot is some of the hub's rows before an attempt.
type snapshot struct {
	// described has the numbers of the changes that they were read for.
	described map[int]bool
	rows      map[schema.Row]*row
}

func (a *attempt) takeSnapshot(tr *trace) error {
	room := min(maxDescribedEach, maxDescribed-a.tracer.described)
	described, keys := map[int]bool{}, map[*table][][]any{}
	err := a.eachTraced(func(c tracedChange) error {
		if c.number > room && !a.tx.patch.Alters(c.number) {
			return nil
		}
		described[c.number] = true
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
	tr.before = snapshot{described, map[schema.Row]*row{}}
	return a.readWhole(keys, func(name schema.Row, r *row) { tr.before.rows[name] = r })
}

// readWhole locks and gives the rows that the hub has of those keys.
func (a *attempt) readWhole(keys map[*table][][]any, each func(schema.Row, *row)) error {
	for _, planned := range a.session.Plan.Tables {
		t := a.catalog.tables[planned.ID]
		var canonical [][]any
		for _, key := range keys[t] {
			if key, err := a.catalog.canonicalKey(t, key); err == nil {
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
			each(t.Row(r.pick(t.Key)), r)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// canonicalRow returns the name under which readWhole has a row.
func (cat *catalog) canonicalRow(t *table, key []any) schema.Row {
	if canonical, err := cat.canonicalKey(t, key); err == nil {
		key = canonical
	}
	return t.Row(key)
}

// rowEffect is what the changes of a transaction come to in one row.
type rowEffect struct {
	rejects.Effect
	table *table
	// key is the one that it has at the end, or nil if that has gone to another row.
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
	// byRow has them by the keys that their rows have so far, and byChange by the numbers of their changes.
	byRow    map[schema.Row]*rowEffect
	byChange map[int]*rowEffect
}

func (a *attempt) describeEffects(tr *trace) ([]rejects.Effect, error) {
	d := &describer{attempt: a, catalog: a.catalog, before: tr.before, byRow: map[schema.Row]*rowEffect{}, byChange: map[int]*rowEffect{}}
	a.tracer.described += len(tr.before.described)
	if err := a.eachTraced(d.addChange); err != nil {
		return nil, err
	}
	for i, c := range a.conflicts {
		d.addDecision(tr.decisions[i].number, c)
	}
	keys := map[*table][][]any{}
	for _, e := range d.effects {
		if e.key != nil {
			keys[e.table] = append(keys[e.table], e.key)
		}
	}
	after := map[schema.Row]*row{}
	if err := a.readWhole(keys, func(name schema.Row, r *row) { after[name] = r }); err != nil {
		return nil, err
	}
	var effects []rejects.Effect
	for _, e := range d.effects {
		if e.key != nil {
			e.compare(after[a.catalog.canonicalRow(e.table, e.key)])
		} else if e.table != nil {
			e.compare(nil)
		}
		if !e.onlyNamed || len(e.Results) > 0 || e.Op == "delete" {
			effects = append(effects, e.Effect)
		}
	}
	slices.SortStableFunc(effects, func(x, y rejects.Effect) int { return cmp.Compare(x.Change, y.Change) })
	return effects, nil
}

func (d *describer) addChange(c tracedChange) error {
	t, leftOut := c.table, d.attempt.leavesOut(c.number)
	if t != nil && !leftOut && d.byRow[d.catalog.canonicalRow(t, c.Key)] != nil {
		d.extend(d.byRow[d.catalog.canonicalRow(t, c.Key)], c)
		return nil
	}
	if !d.before.described[c.number] && !leftOut {
		return nil
	}
	e := &rowEffect{Effect: rejects.Effect{Change: c.number, Op: c.Op.String(), LeftOut: leftOut}}
	d.effects = append(d.effects, e)
	if t == nil {
		e.describeOther(c.Change)
		if !leftOut {
			d.addNamedRows(c)
		}
		return nil
	}
	e.Table, e.Key = t.Label, rejects.KeyText(c.asWritten.Key)
	if leftOut {
		return nil
	}
	e.Renumbered = d.attempt.hasLeasedKey(c)
	if !e.Renumbered && !sameKey(c.Key, c.asWritten.Key) {
		e.NewKey = rejects.KeyText(c.Key)
	}
	name := d.catalog.canonicalRow(t, c.Key)
	e.table, e.key, e.before, e.written = t, c.Key, d.before.rows[name], map[int]rejects.Result{}
	delete(d.before.rows, name) // a later row with this key is another
	d.byRow[name] = e
	d.extend(e, c)
	return nil
}

// describeOther describes a request, or a change to a table that is gone.
func (e *rowEffect) describeOther(c txfile.Change) {
	shown := rejects.Change{Table: fmt.Sprint("#", c.Table)}
	inspectOther(c, &shown)
	e.Table = shown.Table
	if e.LeftOut {
		return
	}
	for _, argument := range shown.Columns {
		e.Results = append(e.Results, rejects.Result{Column: argument.Name, After: argument.Wrote})
	}
}

// extend takes a further change to a row into its effect.
func (d *describer) extend(e *rowEffect, c tracedChange) {
	t := e.table
	d.byChange[c.number], e.onlyNamed = e, false
	if c.Op == txfile.Delete {
		return
	}
	for i, id := range c.Columns {
		column, f := t.ColumnByID(id), t.field(id)
		if column < 0 || f == nil && !d.attempt.tx.patch.Sets(c.number, id) {
			continue
		}
		var result rejects.Result
		if i < len(c.asWritten.New) && d.attempt.isLeased(c.asWritten.New[i], c.New[i]) {
			result.Renumbered, result.After = true, literal(c.asWritten.New, i)
		}
		if d.attempt.tx.patch.Sets(c.number, id) {
			result.Rule = "set"
		} else if c.Op == txfile.Update && f.Merge.Rule == merge.Add {
			result.Rule = merge.Add
		}
		e.written[column] = result
	}
	if key, _ := t.After(c.Change, t.Key); !sameKey(key, c.Key) {
		delete(d.byRow, d.catalog.canonicalRow(t, c.Key))
		if deleted := d.byRow[d.catalog.canonicalRow(t, key)]; deleted != nil {
			deleted.key = nil
		}
		e.key, d.byRow[d.catalog.canonicalRow(t, key)] = key, e
	}
}

// addDecision names the rule of a result, or adds an effect for what no other shows.
func (d *describer) addDecision(number int, c ledger.Conflict) {
	if e := d.byChange[number]; e != nil && c.Column != "*" && e.Table == c.Table {
		column := e.table.Column(c.Column)
		if result, written := e.written[column]; written && c.Rule != "own" {
			result.Rule = c.Rule
			e.written[column] = result
		}
		return
	}
	e := rejects.Effect{Change: number, Op: "update", Table: c.Table, Key: rejects.KeyText(valuesOf(c.Key))}
	e.Results = []rejects.Result{{Column: c.Column, Before: &c.Hub, After: &c.Result, Rule: c.Rule}}
	if c.Column == "*" && c.NodeLost() {
		e.Op, e.LeftOut, e.Results = "write", true, nil // a trigger has swallowed it
	} else if c.Column == "*" {
		e.Op, e.Results[0].After = "lose", nil
	}
	d.effects = append(d.effects, &rowEffect{Effect: e})
}

// compare gives the effect a result for each column that was written, or is sent and has changed.
func (e *rowEffect) compare(after *row) {
	t := e.table
	switch {
	case e.before == nil && after == nil:
		e.LeftOut = e.Op != "insert" && len(t.Instead) == 0
		return
	case e.before == nil:
		e.Op = "insert"
	case after == nil:
		e.Op = "delete"
	default:
		e.Op = "update"
	}
	results := maps.Clone(e.written)
	for column, c := range t.Columns {
		_, written := results[column]
		sent := t.field(c.ID) != nil && c.Unusable == "" && !slices.Contains(t.Key, column)
		if !written && sent && !value.Same(e.before.valueOf(column), after.valueOf(column)) {
			results[column] = rejects.Result{}
		}
	}
	for _, column := range slices.Sorted(maps.Keys(results)) {
		result := results[column]
		result.Column = t.Columns[column].Name
		if e.before != nil {
			result.Before = literal(e.before.values, column)
		}
		if after != nil && !result.Renumbered {
			result.After = literal(after.values, column)
		}
		e.Results = append(e.Results, result)
	}
}

// valueOf returns that of a column, and NULL for no row.
func (r *row) valueOf(column int) any {
	if r == nil {
		return nil
	}
	return r.values[column]
}
