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

// The hub observes what its triggers make of a change for two reasons. It must confirm the repeats that
// are unsure. And it must find its own row for each row that the node's trigger inserted, since the node's
// later work knows that row by the node's key.

// beginRepeats finds the repeats of the current transaction, and lists those to observe and to compare.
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

// dropRepeatRow drops the cached row of the current change, if that change is a repeat. The hub's trigger
// writes the row behind the cache.
func (a *attempt) dropRepeatRow() error {
	r := a.tx.repeats[a.number]
	if r == nil {
		return nil
	}
	key, err := a.hubKey(r.linkedChange)
	if err != nil || key == nil {
		return err
	}
	delete(a.rows, r.table.Row(key))
	return nil
}

// hubKey returns the key of a change as the hub has it, or nil if no row there can have that key.
func (a *attempt) hubKey(l *linkedChange) ([]any, error) {
	key, err := a.catalog.canonicalKey(l.table, a.work.corrected(a.tx, l.number, l.change).Key)
	return key, engine.IgnoreRefusal(err)
}

// observation is what a change set off in one table. It has either inserts or others.
type observation struct {
	table *table
	// inserts has the repeats that insert rows.
	inserts []*repeat
	// inserted has the keys of the rows that the hub's triggers inserted.
	inserted [][]any
	// others has the repeats that update or delete rows.
	others []*repeat
	// entries has what the hub's log gained for the rows of others.
	entries map[schema.Row][]engine.Entry
}

// add records an entry that the hub's log has gained.
func (o *observation) add(e engine.Entry) {
	if o.inserts == nil {
		name := o.table.Row(e.Row)
		o.entries[name] = append(o.entries[name], e)
	} else if e.Op == txfile.Insert && e.Triggered {
		o.inserted = append(o.inserted, e.Row)
	}
}

// applyAndObserve applies the current change, and compares what it sets off with the repeats that came of it.
func (a *attempt) applyAndObserve(c txfile.Change) error {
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
		isInsert := r.change.Op == txfile.Insert
		fits := func(o *observation) bool { return o.table == r.table && isInsert == (o.inserts != nil) }
		at := slices.IndexFunc(all, fits)
		if at < 0 {
			at = len(all)
			all = append(all, &observation{table: r.table, entries: map[schema.Row][]engine.Entry{}})
			captured = append(captured, engine.Captured{Table: r.table.Table.Table, Columns: r.table.Key})
		}
		if isInsert {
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
	if err := a.ledger.Tx.Observe(captured, write, func(at int, e engine.Entry) { all[at].add(e) }); err != nil {
		return nil, err
	}
	return all, nil
}

// confirmOthers revises the transaction, so that the next try applies the unsure updates and deletes that the hub's
// triggers did not make.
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

// isShownBy reports whether the log's entries for the repeat's row show that a trigger made such a change.
func (r *repeat) isShownBy(entries []engine.Entry) bool {
	count := countAlike(r.change, entries)
	// If the source updates the same row, one of the entries is the source's own.
	if source := r.source; source.table == r.table && source.row() == r.row() && source.change.Op == txfile.Update {
		own := engine.Entry{Op: txfile.Update, Changed: engine.ColumnsOf(source.change.Columns...)}
		count -= countAlike(r.change, []engine.Entry{own})
	}
	return count > 0
}

// countAlike counts the entries that deleted a change's row, or updated one of the change's columns.
func countAlike(c txfile.Change, entries []engine.Entry) (count int) {
	for _, e := range entries {
		if e.Op == txfile.Delete || e.Op == txfile.Update && slices.ContainsFunc(c.Columns, e.Changed.Has) {
			count++
		}
	}
	return count
}

// pairInserts gives the rows that the node's triggers inserted the keys of the hub's rows. If the hub's
// triggers inserted fewer rows, the conflict log keeps the node's rows that are left over.
func (a *attempt) pairInserts(o *observation) error {
	for _, r := range o.inserts {
		if r.unsure && len(o.inserted) == 0 {
			a.tx.revise().unrepeated[r.number] = true
		}
	}
	atNode, atHub, err := a.unpairedRows(o)
	if err != nil {
		return err
	}
	for i, counterpart := range pairRows(o.table, atNode, atHub) {
		inserted := atNode[i]
		switch {
		case counterpart != nil:
			err = a.adoptHubKey(inserted, counterpart)
		case len(atHub) < len(atNode):
			err = a.logUnwritten(o.table, inserted.row.pick(o.table.Key), inserted.asInsert())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// repeatedInsert is a repeat that inserts a row, and that row in the hub's spelling of its values.
type repeatedInsert struct {
	repeat *repeat
	row    *row
}

func (r repeatedInsert) asInsert() engine.Write {
	return engine.Write{Op: txfile.Insert, Columns: r.row.known, Values: r.row.pick(r.row.known)}
}

// unpairedRows returns the rows that were inserted at either end, except those whose key both triggers named.
func (a *attempt) unpairedRows(o *observation) (atNode []repeatedInsert, atHub []*row, err error) {
	t := o.table
	onlyAtHub := map[schema.Row]bool{}
	for _, key := range o.inserted {
		onlyAtHub[t.Row(key)] = true
	}
	for _, r := range o.inserts {
		inserted, err := a.rowOfRepeat(r)
		if err != nil {
			return nil, nil, err
		}
		if name := t.Row(inserted.pick(t.Key)); onlyAtHub[name] && !r.change.KeyChosen {
			delete(onlyAtHub, name)
			continue
		}
		stays, err := a.rowStays(r, inserted)
		if err != nil {
			return nil, nil, err
		}
		if !stays {
			atNode = append(atNode, repeatedInsert{repeat: r, row: inserted})
		}
	}
	if len(atNode) == 0 {
		return nil, nil, nil
	}
	keys := slices.DeleteFunc(o.inserted, func(key []any) bool { return !onlyAtHub[t.Row(key)] })
	columns := withColumns(slices.Clone(t.alwaysRead), atNode[0].row.known...)
	err = a.readRows(t, columns, t.Key, keys, func(r *row) error {
		atHub = append(atHub, r)
		return nil
	})
	return atNode, atHub, err
}

// rowStays reports whether a repeat only puts back a row that the hub's trigger has updated in place.
func (a *attempt) rowStays(r *repeat, inserted *row) (bool, error) {
	if !r.reinserts {
		return false, nil
	}
	found, err := a.reread(r.table, inserted.pick(r.table.Key))
	return found != nil, err
}

// rowOfRepeat returns the row that a repeat inserts, in the hub's spelling of its values.
func (a *attempt) rowOfRepeat(r *repeat) (*row, error) {
	t, c := r.table, a.work.corrected(a.tx, r.number, r.change)
	inserted := &row{values: make([]any, len(t.Columns))}
	for column := range t.Columns {
		f := t.field(t.Columns[column].ID)
		values, given := t.After(c, []int{column})
		if f == nil || !given {
			continue
		}
		canonical, err := a.catalog.baseValue(t, f, values[0])
		if err != nil {
			return nil, err
		}
		inserted.values[column] = canonical
		inserted.known = append(inserted.known, column)
	}
	return inserted, nil
}

// pairRows returns the hub's row for each of the node's rows, or nil. Rows are paired by the columns in which both
// ends have the same values, in any order. The other columns hold keys, times and the like.
func pairRows(t *table, atNode []repeatedInsert, atHub []*row) []*row {
	pairs := make([]*row, len(atNode))
	if len(atNode) == 0 || len(atNode) != len(atHub) {
		return pairs
	}
	alike := slices.DeleteFunc(slices.Clone(atNode[0].row.known), func(column int) bool {
		// The two databases may have chosen the same keys for different rows.
		isChosenKey := slices.Contains(t.Key, column) && atNode[0].repeat.change.KeyChosen
		return isChosenKey || !haveSameValues(t, column, atNode, atHub)
	})
	if len(alike) == 0 && len(atNode) > 1 {
		return pairs
	}
	byValues := map[value.Key][]*row{}
	for _, r := range atHub {
		values := t.Identify(alike, r.pick(alike))
		byValues[values] = append(byValues[values], r)
	}
	for i, r := range atNode {
		values := t.Identify(alike, r.row.pick(alike))
		if candidates := byValues[values]; len(candidates) > 0 {
			pairs[i] = candidates[0]
			byValues[values] = candidates[1:]
		}
	}
	return pairs
}

// haveSameValues reports whether two equally long lists of rows have the same values in a column, in any order.
func haveSameValues(t *table, column int, atNode []repeatedInsert, atHub []*row) bool {
	kind := t.Columns[column].Kind()
	surplus := map[value.Key]int{}
	for i := range atNode {
		surplus[kind.Key(atNode[i].row.values[column])]++
		surplus[kind.Key(atHub[i].values[column])]--
	}
	for _, count := range surplus {
		if count != 0 {
			return false
		}
	}
	return true
}

// adoptHubKey gives a repeat's row the key of the hub's row, unless the node is not to know of the hub's row.
func (a *attempt) adoptHubKey(inserted repeatedInsert, counterpart *row) error {
	t := inserted.repeat.table
	key := counterpart.pick(t.Key)
	if len(key) != 1 || t.Row(key) == t.Row(inserted.row.pick(t.Key)) {
		return nil
	}
	holds, err := a.authority.Holds(t.Table, key, t.routed(counterpart), 0)
	if err != nil || !holds {
		return err
	}
	return a.recordNewKeyWith(ledger.Notice{ByTrigger: true}, t.ID, inserted.repeat.change.Key[0], key[0])
}
