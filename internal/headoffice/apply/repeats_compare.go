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

// leftOutRow is what the repeats of one source did to a row at the node, taken together.
type leftOutRow struct {
	// last is the latest of those repeats.
	last *repeat
	// columns has the columns that they updated.
	columns []int
	// written has the last value of each column.
	written map[int]any
	// added has the sum of what they added to each column, or NaN if the column holds no number.
	added map[int]float64
	// key is the row's key at the hub, or nil if no row there can have it.
	key []any
	// before and after are the hub's row before and after the source is applied, or nil if there is none.
	before, after *row
}

// findCompared lists the repeats that update or delete, each under the change that sets off the hub's triggers for it.
func (a *attempt) findCompared() error {
	a.compared = map[int][]*repeat{}
	anyReinserts := false
	for _, number := range slices.Sorted(maps.Keys(a.tx.repeats)) {
		r := a.tx.repeats[number]
		if r.change.Op == txfile.Update || r.change.Op == txfile.Delete && !r.reinserts {
			a.compared[r.source.number] = append(a.compared[r.source.number], r)
			anyReinserts = anyReinserts || r.source.reinserts
		}
	}
	if !anyReinserts {
		return nil
	}
	return a.moveComparedToReinserts()
}

// moveComparedToReinserts moves the repeats of a delete to the insert that puts its row back, since the hub makes
// one update of the two changes there.
func (a *attempt) moveComparedToReinserts() error {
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

// applyAndCompare applies the current change, and logs the updates and deletes that are left out for it
// and that the hub's triggers have not made.
func (a *attempt) applyAndCompare(c txfile.Change) error {
	if len(a.compared[a.number]) == 0 {
		return a.applyAndObserve(c)
	}
	rows, err := a.leftOutRows(a.compared[a.number])
	if err != nil {
		return err
	}
	if err := a.readLeftOut(rows, func(l *leftOutRow, r *row) { l.before = r }); err != nil {
		return err
	}
	if err := a.applyAndObserve(c); err != nil {
		return err
	}
	if err := a.readLeftOut(rows, func(l *leftOutRow, r *row) { l.after = r }); err != nil {
		return err
	}
	for _, l := range rows {
		if err := a.logUnrepeated(l); err != nil {
			return err
		}
	}
	return nil
}

// leftOutRows groups repeats by their rows.
func (a *attempt) leftOutRows(repeats []*repeat) (rows []*leftOutRow, err error) {
	byRow := map[schema.Row]*leftOutRow{}
	for _, r := range repeats {
		l := byRow[r.row()]
		if l == nil {
			l = &leftOutRow{written: map[int]any{}, added: map[int]float64{}}
			byRow[r.row()] = l
			rows = append(rows, l)
		}
		l.last = r
		if r.change.Op != txfile.Update {
			continue
		}
		if err := a.addLeftOutUpdate(l, r); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

func (a *attempt) addLeftOutUpdate(l *leftOutRow, r *repeat) error {
	c := a.work.renumbering.Apply(a.tx.writer, r.change)
	for i, id := range c.Columns {
		f := r.table.field(id)
		if f == nil || slices.Contains(r.stillApplied, id) {
			continue
		}
		from, err := a.catalog.baseValue(r.table, f, c.Old[i])
		if err != nil {
			return err
		}
		to, err := a.catalog.baseValue(r.table, f, c.New[i])
		if err != nil {
			return err
		}
		l.columns = withColumns(l.columns, f.Column)
		l.written[f.Column] = to
		l.added[f.Column] += amountAdded(from, to)
	}
	return nil
}

// readLeftOut calls found for each of the rows that the hub has now. It reads each table once.
func (a *attempt) readLeftOut(rows []*leftOutRow, found func(*leftOutRow, *row)) error {
	if err := a.flush(); err != nil {
		return err
	}
	byRow := map[schema.Row]*leftOutRow{}
	keys := map[*table][][]any{}
	columns := map[*table][]int{}
	for _, l := range rows {
		// The key may have changed since the last read, if a trigger has inserted the row.
		key, err := a.hubKey(l.last.linkedChange)
		if err != nil {
			return err
		}
		l.key = key
		if key == nil {
			continue
		}
		t := l.last.table
		byRow[t.Row(key)] = l
		keys[t] = append(keys[t], key)
		columns[t] = withColumns(columns[t], l.columns...)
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

// logUnrepeated keeps, in the conflict log, what the node's triggers did to a row and the hub's triggers did not.
func (a *attempt) logUnrepeated(l *leftOutRow) error {
	lost := engine.Write{Op: l.last.change.Op}
	isDeleted := l.after == nil && (l.before != nil || lost.Op == txfile.Delete)
	if l.key == nil || isDeleted {
		return nil
	}
	if lost.Op == txfile.Delete {
		return a.logUnwritten(l.last.table, l.key, lost)
	}
	for _, column := range l.columns {
		if l.after == nil || !l.agrees(column) {
			lost.Columns = append(lost.Columns, column)
			lost.Values = append(lost.Values, l.written[column])
		}
	}
	if lost.Columns == nil {
		return nil
	}
	return a.logUnwritten(l.last.table, l.key, lost)
}

// agrees reports whether the hub's triggers have done to a column what the node's did: set it to the
// same value, added the same amount, or put the time there, on which two runs never agree.
func (l *leftOutRow) agrees(column int) bool {
	after := l.after.values[column]
	if value.Same(after, l.written[column]) || isToday(after) {
		return true
	}
	if l.before == nil {
		return false
	}
	const tolerance = 1e-6 // Sums of floats are not exact.
	return math.Abs(amountAdded(l.before.values[column], after)-l.added[column]) < tolerance
}

// amountAdded returns what was added to a number or to NULL, and NaN for other values.
func amountAdded(from, to any) float64 {
	if from == nil {
		return asFloat(to)
	}
	return asFloat(to) - asFloat(from)
}

// asFloat returns a number as a float, and NaN for any other value.
func asFloat(v any) float64 {
	switch v := v.(type) {
	case int64:
		return float64(v)
	case float64:
		return v
	case string: // Exact numbers travel as text.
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
	isNear := func(t time.Time) bool { return time.Since(t).Abs() < margin }
	switch v := v.(type) {
	case int64:
		return isNear(time.Unix(v, 0)) || isNear(time.UnixMilli(v))
	case string:
		day, err := time.Parse(time.DateOnly, v[:min(len(v), len(time.DateOnly))])
		return err == nil && isNear(day)
	}
	return false
}
