package apply

import (
	"maps"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// The hub looks at what its triggers make of a change for two reasons: to confirm the repeats that
// are unsure, and to find its own row for each that the node's trigger inserted, since the node's
// later work knows that row by the node's key.

// beginRepeats finds those of the transaction in hand.
func (a *attempt) beginRepeats() (err error) {
	a.observed, a.compared = nil, nil
	a.tx.repeats, err = a.work.findRepeats(a.tx)
	if err != nil || len(a.tx.repeats) == 0 {
		return err
	}
	a.observed = map[int][]*repeat{}
	for _, number := range slices.Sorted(maps.Keys(a.tx.repeats)) {
		if r := a.tx.repeats[number]; r.unsure || r.change.Op == txfile.Insert {
			a.observed[r.source.number] = append(a.observed[r.source.number], r)
		}
	}
	return a.findCompared()
}

// dropRepeatRow drops what has been read of the row that the change in hand names, if that is a
// repeat. The hub's trigger writes the row unseen.
func (a *attempt) dropRepeatRow() error {
	r := a.tx.repeats[a.number]
	if r == nil {
		return nil
	}
	key, err := a.hubKey(r.linkedChange)
	if key != nil {
		delete(a.rows, r.table.Row(key))
	}
	return err
}

// hubKey returns the key of a change as the hub has it, or nil if no row there can have it.
func (a *attempt) hubKey(l *linkedChange) ([]any, error) {
	key, err := a.catalog.canonicalKey(l.table, a.work.corrected(a.tx, l.number, l.change).Key)
	return key, engine.Trouble(err)
}

// observation is what a change set off in one table.
type observation struct {
	table *table
	// inserts are the repeats that insert rows, and inserted the keys of the rows that the hub's triggers did.
	inserts  []*repeat
	inserted [][]any
	// others are the other repeats, and entries what the log gained of their rows.
	others  []*repeat
	entries map[schema.Row][]engine.Entry
}

// changeObserved applies the change in hand, and compares what it sets off with the repeats that came of it.
func (a *attempt) changeObserved(c txfile.Change) error {
	expected := a.observed[a.number]
	if len(expected) == 0 {
		return a.dispatchChange(c)
	}
	observations, err := a.observe(expected, func() error {
		if err := a.dispatchChange(c); err != nil {
			return err
		}
		return a.flush()
	})
	if err != nil {
		return err
	}
	for _, o := range observations {
		if err := a.confirmOthers(o); err != nil {
			return err
		}
		if err := a.pairInserts(o); err != nil {
			return err
		}
	}
	return nil
}

// observe runs a write, and returns two observations at most for each table: of its inserts, and of the rest.
func (a *attempt) observe(expected []*repeat, write func() error) (all []*observation, err error) {
	var captured []engine.Captured
	for _, r := range expected {
		inserts := r.change.Op == txfile.Insert
		fits := func(o *observation) bool { return o.table == r.table && inserts == (o.inserts != nil) }
		at := slices.IndexFunc(all, fits)
		if at < 0 {
			at = len(all)
			all = append(all, &observation{table: r.table, entries: map[schema.Row][]engine.Entry{}})
			captured = append(captured, engine.Captured{Table: r.table.Table.Table, Columns: r.table.Key})
		}
		if inserts {
			all[at].inserts = append(all[at].inserts, r)
			continue
		}
		all[at].others = append(all[at].others, r)
		key, err := a.hubKey(r.linkedChange)
		if err != nil {
			return nil, err
		}
		if key != nil {
			captured[at].Keys = append(captured[at].Keys, key)
		}
	}
	if err := a.flush(); err != nil {
		return nil, err
	}
	return all, a.ledger.Tx.Observe(captured, write, func(at int, e engine.Entry) {
		o := all[at]
		if o.inserts == nil {
			o.entries[o.table.Row(e.Row)] = append(o.entries[o.table.Row(e.Row)], e)
		} else if e.Op == txfile.Insert && e.Triggered {
			o.inserted = append(o.inserted, e.Row)
		}
	})
}

// confirmOthers has the unsure updates and deletes applied that the hub's triggers did not make.
func (a *attempt) confirmOthers(o *observation) error {
	for _, r := range o.others {
		key, err := a.hubKey(r.linkedChange)
		if err != nil {
			return err
		}
		if key == nil || !r.isShownBy(o.entries[o.table.Row(key)]) {
			a.tx.revise().unrepeated[r.number] = true
		}
	}
	return nil
}

// isShownBy reports whether entries of the repeat's row show that a trigger made such a change.
func (r *repeat) isShownBy(entries []engine.Entry) bool {
	count := countAlike(r.change, entries)
	if source := r.source; source.table == r.table && source.row() == r.row() && source.change.Op == txfile.Update {
		own := engine.Entry{Op: txfile.Update, Changed: engine.ColumnsOf(source.change.Columns...)}
		count -= countAlike(r.change, []engine.Entry{own})
	}
	return count > 0
}

// countAlike counts the entries that deleted a change's row, or updated one of its columns.
func countAlike(c txfile.Change, entries []engine.Entry) (count int) {
	for _, e := range entries {
		if e.Op == txfile.Delete || e.Op == txfile.Update && slices.ContainsFunc(c.Columns, e.Changed.Has) {
			count++
		}
	}
	return count
}

// pairInserts gives the rows that the node's triggers inserted the keys of the hub's. If the hub's
// triggers inserted fewer, the conflict log keeps those that are left over.
func (a *attempt) pairInserts(o *observation) error {
	if len(o.inserted) == 0 {
		for _, r := range o.inserts {
			if r.unsure {
				a.tx.revise().unrepeated[r.number] = true
			}
		}
	}
	mine, theirs, err := a.unpaired(o)
	if err != nil {
		return err
	}
	for i, counterpart := range pairRows(o.table, mine, theirs) {
		if counterpart != nil {
			err = a.followKey(mine[i], counterpart)
		} else if len(theirs) < len(mine) {
			err = a.logUnwritten(o.table, mine[i].pick(o.table.Key), mine[i].asInsert())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// nodeRow is the row that a repeat inserts, with the hub's spelling of its values.
type nodeRow struct {
	*row
	repeat *repeat
}

func (r nodeRow) asInsert() engine.Write {
	return engine.Write{Op: txfile.Insert, Columns: r.has, Values: r.pick(r.has)}
}

// unpaired returns the rows that were inserted at either end, but for those whose key both triggers named.
func (a *attempt) unpaired(o *observation) (mine []nodeRow, theirs []*row, err error) {
	t := o.table
	lone := map[schema.Row]bool{}
	for _, key := range o.inserted {
		lone[t.Row(key)] = true
	}
	for _, r := range o.inserts {
		inserted, err := a.rowOfRepeat(r)
		if err != nil {
			return nil, nil, err
		}
		if name := t.Row(inserted.pick(t.Key)); lone[name] && !r.change.KeyChosen {
			delete(lone, name)
			continue
		}
		stays, err := a.rowStays(r, inserted)
		if err != nil {
			return nil, nil, err
		}
		if !stays {
			mine = append(mine, nodeRow{inserted, r})
		}
	}
	if len(mine) == 0 {
		return nil, nil, nil
	}
	keys := slices.DeleteFunc(o.inserted, func(key []any) bool { return !lone[t.Row(key)] })
	err = a.readRows(t, withColumns(slices.Clone(t.alwaysRead), mine[0].has...), t.Key, keys, func(r *row) error {
		theirs = append(theirs, r)
		return nil
	})
	return mine, theirs, err
}

// rowStays reports whether a repeat only puts back a row that the hub's trigger has updated in place.
func (a *attempt) rowStays(r *repeat, inserted *row) (bool, error) {
	if !r.reinserts {
		return false, nil
	}
	found, err := a.reread(r.table, inserted.pick(r.table.Key))
	return found != nil, err
}

func (a *attempt) rowOfRepeat(r *repeat) (*row, error) {
	t, c := r.table, a.work.corrected(a.tx, r.number, r.change)
	inserted := &row{values: make([]any, len(t.Columns))}
	for column := range t.Columns {
		f := t.field(t.Columns[column].ID)
		values, given := t.After(c, []int{column})
		if f == nil || !given {
			continue
		}
		var err error
		inserted.values[column], err = a.catalog.baseValue(t, f, values[0])
		if err != nil {
			return nil, err
		}
		inserted.has = append(inserted.has, column)
	}
	return inserted, nil
}

// pairRows returns the hub's row for each of the node's, or nil. Rows are paired by the columns
// in which both ends have the same values, in any order. The others hold keys, times and the like.
func pairRows(t *table, mine []nodeRow, theirs []*row) []*row {
	pairs := make([]*row, len(mine))
	if len(mine) == 0 || len(mine) != len(theirs) {
		return pairs
	}
	alike := slices.DeleteFunc(slices.Clone(mine[0].has), func(column int) bool {
		if slices.Contains(t.Key, column) && mine[0].repeat.change.KeyChosen {
			return true // the two databases may have chosen the same keys for other rows
		}
		kind, balance := t.Columns[column].Kind(), map[value.Key]int{}
		for i := range mine {
			balance[kind.Key(mine[i].values[column])]++
			balance[kind.Key(theirs[i].values[column])]--
		}
		return slices.Max(slices.Collect(maps.Values(balance))) > 0
	})
	if len(alike) == 0 && len(mine) > 1 {
		return pairs
	}
	byValues := map[value.Key][]*row{}
	for _, r := range theirs {
		values := t.Identify(alike, r.pick(alike))
		byValues[values] = append(byValues[values], r)
	}
	for i, r := range mine {
		values := t.Identify(alike, r.pick(alike))
		if candidates := byValues[values]; len(candidates) > 0 {
			pairs[i], byValues[values] = candidates[0], candidates[1:]
		}
	}
	return pairs
}

// followKey gives a repeat's row the key of the hub's, unless the node is not to know of that row.
func (a *attempt) followKey(mine nodeRow, counterpart *row) error {
	t := mine.repeat.table
	key := counterpart.pick(t.Key)
	if len(key) != 1 || t.Row(key) == t.Row(mine.pick(t.Key)) {
		return nil
	}
	holds, err := a.authority.Holds(t.Table, key, t.routed(counterpart), 0)
	if !holds {
		return err
	}
	return a.giveKeyWith(ledger.Notice{ByTrigger: true}, t.ID, mine.repeat.change.Key[0], key[0])
}
