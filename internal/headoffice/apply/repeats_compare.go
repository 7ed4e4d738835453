package apply

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// An update or a delete is left out because the hub's triggers may make it. They may also do something
// else, or nothing, as when the trigger is only the node's. The conflict log then keeps the node's write.

// leftOut is what the repeats of one change did to a row at the node, taken together.
type leftOut struct {
	// last is the latest of them.
	last *repeat
	// columns are those that they updated. new has the last value of each, and added the sum of
	// what they added, or NaN if it is no number.
	columns []int
	new     map[int]any
	added   map[int]float64
	// key is the row's at the hub, or nil. before and after are that row, or nil.
	key           []any
	before, after *row
}

// findCompared lists the repeats that update or delete under the change whose applying stands for them.
func (a *attempt) findCompared() error {
	a.compared = map[int][]*repeat{}
	saves := false
	for _, number := range slices.Sorted(maps.Keys(a.tx.repeats)) {
		r := a.tx.repeats[number]
		if r.change.Op == txfile.Update || r.change.Op == txfile.Delete && !r.reinserts {
			a.compared[r.source.number] = append(a.compared[r.source.number], r)
			saves = saves || r.source.reinserts
		}
	}
	if !saves {
		return nil
	}
	return a.joinHalves()
}

// joinHalves moves the repeats of a save's delete to its insert, where the hub makes one update of the two.
func (a *attempt) joinHalves() error {
	waiting := map[schema.Row][]*repeat{}
	number := 0
	return txfile.Each(a.tx.changes, func(c txfile.Change) error {
		number++
		t, own := a.catalog.tables[c.Table], a.compared[number]
		switch {
		case c.Op == txfile.Delete && len(own) > 0 && own[0].source.reinserts:
			waiting[own[0].source.row()] = own
			delete(a.compared, number)
		case c.Op == txfile.Insert && t != nil && len(c.Key) == len(t.Key):
			a.compared[number] = append(waiting[t.Row(c.Key)], own...)
			delete(waiting, t.Row(c.Key))
		}
		return nil
	})
}

// changeCompared applies the change in hand, and logs the updates and deletes that are left out for it
// and that the hub's triggers have not made.
func (a *attempt) changeCompared(c txfile.Change) error {
	if len(a.compared[a.number]) == 0 {
		return a.changeObserved(c)
	}
	rows, err := a.leftOutRows(a.compared[a.number])
	if err != nil {
		return err
	}
	if err := a.readLeftOut(rows, func(l *leftOut, r *row) { l.before = r }); err != nil {
		return err
	}
	if err := a.changeObserved(c); err != nil {
		return err
	}
	if err := a.readLeftOut(rows, func(l *leftOut, r *row) { l.after = r }); err != nil {
		return err
	}
	for _, l := range rows {
		if err := a.logLost(l); err != nil {
			return err
		}
	}
	return nil
}

func (a *attempt) leftOutRows(repeats []*repeat) (rows []*leftOut, err error) {
	byRow := map[schema.Row]*leftOut{}
	for _, r := range repeats {
		l := byRow[r.row()]
		if l == nil {
			l = &leftOut{new: map[int]any{}, added: map[int]float64{}}
			byRow[r.row()], rows = l, append(rows, l)
		}
		l.last = r
		if r.change.Op != txfile.Update {
			continue
		}
		if err := a.addUpdate(l, r); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

func (a *attempt) addUpdate(l *leftOut, r *repeat) error {
	c := a.work.renumbering.Apply(a.tx.writer, r.change)
	for i, id := range c.Columns {
		f := r.table.field(id)
		if f == nil || slices.Contains(r.rest, id) {
			continue
		}
		old, err := a.catalog.baseValue(r.table, f, c.Old[i])
		if err != nil {
			return err
		}
		l.new[f.Column], err = a.catalog.baseValue(r.table, f, c.New[i])
		if err != nil {
			return err
		}
		l.columns = withColumns(l.columns, f.Column)
		l.added[f.Column] += difference(old, l.new[f.Column])
	}
	return nil
}

// readLeftOut gives each of some rows that the hub has now. It reads a table once.
func (a *attempt) readLeftOut(rows []*leftOut, found func(*leftOut, *row)) (err error) {
	if err := a.flush(); err != nil {
		return err
	}
	byRow := map[schema.Row]*leftOut{}
	keys, columns := map[*table][][]any{}, map[*table][]int{}
	for _, l := range rows {
		// The key may have changed since the last read, if a trigger has inserted the row.
		l.key, err = a.hubKey(l.last.linkedChange)
		if err != nil {
			return err
		}
		if t := l.last.table; l.key != nil {
			byRow[t.Row(l.key)] = l
			keys[t], columns[t] = append(keys[t], l.key), withColumns(columns[t], l.columns...)
		}
	}
	for t := range keys {
		err := a.readRows(t, withColumns(columns[t], t.Key...), t.Key, keys[t], func(r *row) error {
			if l := byRow[t.Row(r.pick(t.Key))]; l != nil {
				found(l, r)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (a *attempt) logLost(l *leftOut) error {
	lost := engine.Write{Op: l.last.change.Op}
	switch {
	case l.key == nil, l.after == nil && (l.before != nil || lost.Op == txfile.Delete):
		return nil
	case lost.Op == txfile.Delete:
		return a.logUnwritten(l.last.table, l.key, lost)
	}
	for _, column := range l.columns {
		if l.after == nil || !l.agrees(column) {
			lost.Columns, lost.Values = append(lost.Columns, column), append(lost.Values, l.new[column])
		}
	}
	if lost.Columns == nil {
		return nil
	}
	return a.logUnwritten(l.last.table, l.key, lost)
}

// agrees reports whether the hub's run has done to a column what the node's did: set it to the
// same value, added the same amount, or put the time there, on which two runs never agree.
func (l *leftOut) agrees(column int) bool {
	after := l.after.values[column]
	if value.Same(after, l.new[column]) || isToday(after) {
		return true
	}
	if l.before == nil {
		return false
	}
	const noise = 1e-6 // of floating-point sums
	return math.Abs(difference(l.before.values[column], after)-l.added[column]) < noise
}

// difference returns what was added to a number or to NULL, and NaN for other values.
func difference(from, to any) float64 {
	if from == nil {
		return asFloat(to)
	}
	return asFloat(to) - asFloat(from)
}

func asFloat(v any) float64 {
	switch v := v.(type) {
	case int64:
		return float64(v)
	case float64:
		return v
	case string: // as exact numbers travel
		if number, err := strconv.ParseFloat(v, 64); err == nil {
			return number
		}
	}
	return math.NaN()
}

// isToday reports whether a value is a time of this day in some zone: as text, or in seconds or
// milliseconds since 1970. Triggers read the machine's clock, and not the session's.
func isToday(v any) bool {
	const margin = 48 * time.Hour
	near := func(t time.Time) bool { return time.Since(t).Abs() < margin }
	switch v := v.(type) {
	case int64:
		return near(time.Unix(v, 0)) || near(time.UnixMilli(v))
	case string:
		day, err := time.Parse(time.DateOnly, v[:min(len(v), len(time.DateOnly))])
		return err == nil && near(day)
	}
	return false
}
