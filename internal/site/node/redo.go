package node

import (
	"errors"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/merge"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// errUnfit says that a pending transaction no longer fits the node's tables.
var errUnfit = errors.New("the transaction no longer fits")

// redoing puts pending work back on top of the hub's rows.
type redoing struct {
	*postComms
	// index has the transactions that are not in the tables, for those that build on them.
	index       *rejects.Index
	renumbering *rejects.Renumbering
	links       []schema.Link
	// checks are the references that the transaction in hand must leave whole.
	checks []check
	// tx is the number of the transaction in hand, and number that of its change in hand.
	tx     uint64
	number int
}

// check is a reference by these values: one that was written, or whose target was deleted.
type check struct {
	link    *schema.Link
	values  []any
	deleted bool
}

func (p *postComms) redo() error {
	kept, err := p.db.Txs(0)
	if err != nil {
		return err
	}
	s, shape := p.state, rejects.NewShape(p.schema.Tables)
	r := &redoing{postComms: p, index: rejects.NewIndex(shape), renumbering: rejects.NewRenumbering(shape), links: schema.Links(p.schema.Tables)}
	base := s.Cycle.Number
	if first := slices.IndexFunc(kept, func(tx store.Tx) bool { return tx.Number > s.Verdicts }); first >= 0 {
		base = kept[first].Base
	}
	rejected, err := r.recall(base)
	s.Stranded = slices.DeleteFunc(s.Stranded, func(tx uint64) bool { return tx <= s.Verdicts })
	forget, outs := s.Verdicts, []uint64{}
	for i := 0; err == nil && i < len(kept); i++ {
		switch tx := kept[i]; {
		case tx.State == store.TxReport:
		case tx.Number > s.Verdicts:
			var fits bool
			fits, err = r.transaction(tx)
			if !fits {
				outs = append(outs, tx.Number)
			}
		case len(rejected[tx.Number]) > 0:
			// It is kept for as long as pending work may have been written on top of it.
			forget, err = min(forget, tx.Number-1), r.leaveOut(tx, rejected[tx.Number]...)
		}
	}
	if err == nil {
		err = p.db.ForgetTxs(forget)
	}
	if err != nil {
		return err
	}
	return p.reportOuts(outs)
}

// recall loads the new keys that work written after a cycle may need, and
// returns the rejects that such work may build on, by transaction.
func (r *redoing) recall(base uint64) (rejected map[uint64][]store.RejectedSpan, err error) {
	if base == r.state.Cycle.Number {
		return nil, nil
	}
	keys, err := r.db.NewKeysAfter(base)
	if err != nil {
		return nil, err
	}
	for _, key := range keys {
		mark := rejects.Mark{Tx: key.Tx, Until: key.Until}
		r.renumbering.Add(rejects.NewKey{Mark: mark, Table: key.Table, Old: key.Old, New: key.New})
	}
	rejected, err = r.db.RejectedSpans(base + 1)
	for tx, spans := range rejected {
		rejected[tx] = slices.DeleteFunc(spans, func(s store.RejectedSpan) bool { return s.State == rejects.Applied })
	}
	return rejected, err
}

// writer places a transaction in the node's history.
func (r *redoing) writer(tx store.Tx) rejects.Writer {
	w := rejects.Writer{Tx: tx.Number, Base: tx.Base}
	for _, o := range r.state.Outs {
		if o.After < tx.Number {
			w.Out = o.Txs
		}
	}
	return w
}

// each gives the changes to rows of a transaction, with new keys for old.
func (r *redoing) each(tx store.Tx, visit func(txfile.Change) error) error {
	w := r.writer(tx)
	r.number = 0
	return r.db.IntactChanges(tx, func(c txfile.Change) error {
		r.number++
		if c.Op == txfile.Request || isMigrated(c) {
			return nil
		}
		return visit(r.schema.InForms(r.renumbering.Apply(w, c))) // it may have been written in earlier forms
	})
}

// leaveOut keeps what builds on a transaction from being redone. Of one that has its
// verdict, only the rejected changes count.
func (r *redoing) leaveOut(tx store.Tx, rejected ...store.RejectedSpan) error {
	blocker := &rejects.Blocker{Mark: rejects.Mark{Tx: tx.Number}}
	if rejected != nil {
		blocker.Until = rejected[0].Until
	}
	err := r.each(tx, func(c txfile.Change) error {
		if rejected == nil || stateOfChange(rejected, r.number) != "" {
			r.index.Add(blocker, c)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return r.db.SetTxState(tx.Number, store.TxOut)
}

// strands reports whether a transaction uses a row that the hub has removed since it
// was written. A row that has that key now, or later, is another.
func (r *redoing) strands(tx store.Tx) (bool, error) {
	at, stranded := slices.BinarySearch(r.state.Stranded, tx.Number)
	if stranded || len(r.removed) == 0 {
		return stranded, nil
	}
	err := r.each(tx, func(c txfile.Change) error {
		t := r.schema.Table(c.Table)
		if t == nil || len(c.Key) != len(t.Key) {
			return nil
		}
		stranded = stranded || c.Op != txfile.Insert && r.removed[t.Row(c.Key)] || r.refersToRemoved(t, c)
		if t.Writes(c, t.Key) {
			key, _ := t.After(c, t.Key)
			delete(r.removed, t.Row(key)) // what follows means this row
		}
		return nil
	})
	if stranded {
		r.state.Stranded = slices.Insert(r.state.Stranded, at, tx.Number)
	}
	return stranded, err
}

func (r *redoing) refersToRemoved(t *schema.Table, c txfile.Change) bool {
	return slices.ContainsFunc(r.links, func(l schema.Link) bool {
		if l.Child != t || !l.ToKey || l.Loose || !t.Writes(c, l.Columns) {
			return false
		}
		values, known := t.After(c, l.Columns)
		return known && r.removed[l.Parent.Row(values)]
	})
}

// transaction redoes one, whole or not at all.
func (r *redoing) transaction(tx store.Tx) (fits bool, err error) {
	stranded, err := r.strands(tx)
	if err != nil {
		return false, err
	}
	if stranded || r.lessons.unfit[tx.Number] {
		return false, r.leaveOut(tx)
	}
	r.tx = tx.Number
	r.tables.owe(r.own.byTx[tx.Number])
	if err := r.db.Savepoint(); err != nil {
		return false, err
	}
	w, lifted := r.writer(tx), len(r.tables.tables)
	r.checks = r.checks[:0]
	redone := 0
	err = r.each(tx, func(c txfile.Change) error {
		if !r.index.Empty() && r.index.Find(w, c, nil) != nil {
			return errUnfit
		}
		r.note(c)
		if err := r.change(c); err != nil {
			return err
		}
		redone++
		return nil
	})
	for i := 0; err == nil && i < len(r.checks); i++ {
		err = r.check(r.checks[i], tx.State == store.TxOut)
	}
	if err == nil && tx.State != store.TxRedone {
		err = r.db.SetTxState(tx.Number, store.TxRedone)
	}
	var refused *engine.Refusal
	if err == nil {
		return true, errors.Join(r.own.redone(tx.Number), r.db.ReleaseSavepoint())
	}
	if !errors.Is(err, errUnfit) && !errors.Is(err, engine.ErrMissed) && !errors.As(err, &refused) {
		return false, err
	}
	if redone == 0 && errors.Is(err, errUnfit) {
		// Nothing was written. With triggers lifted, an undo would make SQLite read the schema again.
		return false, errors.Join(r.db.ReleaseSavepoint(), r.leaveOut(tx))
	}
	if err := r.db.RollbackSavepoint(); errors.Is(err, engine.ErrEnded) {
		r.lessons.unfit[tx.Number] = true
		return false, errAgain
	} else if err != nil {
		return false, err
	}
	if len(r.tables.tables) > lifted {
		clear(r.tables.tables) // the rollback has put back capture triggers
	}
	return false, r.leaveOut(tx)
}

// change redoes one, and remembers how to take it back. With errUnfit it has written nothing.
func (r *redoing) change(c txfile.Change) error {
	t, err := r.tables.table(c.Table)
	if err != nil {
		return err
	}
	if t == nil || len(c.Key) != len(t.Key) {
		return errUnfit
	}
	c, err = t.carried(c)
	if err != nil {
		return err
	}
	switch c.Op {
	case txfile.Insert:
		return r.insert(t, c)
	case txfile.Update:
		return r.update(t, c)
	}
	return r.delete(t, c.Key)
}

// longValue is the size from which the undo record has only the checksum of an inserted value.
const longValue = 64

func (r *redoing) insert(t *table, c txfile.Change) error {
	c, err := r.withFills(t, c)
	if err != nil {
		return err
	}
	if err := r.tables.insert(t, c); err != nil {
		return err
	}
	c, err = r.tables.withDefaults(t, c)
	if err != nil {
		return err
	}
	c.New = slices.Clone(c.New)
	for i, id := range c.Columns {
		if value.Size(c.New[i:i+1]) >= longValue {
			c.New[i] = protocol.Unknown(protocol.Checksum(&t.sent.Columns[t.sent.ColumnByID(id)], c.New[i]))
		}
	}
	return r.db.PushUndo(r.tx, r.number, c)
}

// withFills returns an insert with the values that the hub will give to the columns that it lacks.
func (r *redoing) withFills(t *table, c txfile.Change) (txfile.Change, error) {
	for _, fill := range r.schema.Fills {
		if fill.Table != t.ID || slices.Contains(c.Columns, fill.Column) || !slices.Contains(t.fields, fill.Column) {
			continue
		}
		filled, err := r.db.Evaluate(fill.SQL)
		if err != nil {
			return c, err
		}
		v := t.sent.Columns[t.sent.ColumnByID(fill.Column)].InForm(filled)
		c.Columns, c.New = append(slices.Clip(c.Columns), fill.Column), append(slices.Clip(c.New), v)
	}
	return c, nil
}

func (r *redoing) update(t *table, c txfile.Change) error {
	if len(c.Columns) == 0 {
		return nil
	}
	c, err := r.merged(t, c)
	if err != nil {
		return err
	}
	if err := r.tables.set(t, c); err != nil {
		return err
	}
	return r.db.PushUndo(r.tx, r.number, c)
}

func (r *redoing) delete(t *table, key []any) error {
	row, there, err := r.tables.whole(t, key)
	if !there {
		return err
	}
	own, err := r.tables.ownValues(t, key)
	if err != nil {
		return err
	}
	for i, name := range own.Names {
		if err := r.db.SaveDeletedValue(r.tx, t.Row(key), name, own.Values[i]); err != nil {
			return err
		}
	}
	if err := r.tables.remove(t, row.Key); err != nil {
		return err
	}
	row.Op, row.Old, row.New = txfile.Delete, row.New, nil
	return r.db.PushUndo(r.tx, r.number, row)
}

// carried returns a change without the columns that have gone since it was
// written. It no longer fits if it had something to put in one.
func (t *table) carried(c txfile.Change) (txfile.Change, error) {
	gone := func(id txfile.ColumnID) bool { return t.ColumnByID(id) < 0 || t.Columns[t.ColumnByID(id)].Generated }
	if c.Op == txfile.Delete || !slices.ContainsFunc(c.Columns, gone) {
		return c, nil
	}
	kept := txfile.Change{Op: c.Op, Table: c.Table, Key: c.Key}
	for i, id := range c.Columns {
		if !gone(id) {
			kept.Columns, kept.New = append(kept.Columns, id), append(kept.New, c.New[i])
		} else if c.Op == txfile.Update || c.New[i] != nil {
			return c, errUnfit
		}
	}
	return kept, nil
}

// merged returns an update as it applies to the row now: a difference is added
// to the hub's value, and any other value goes on top.
func (r *redoing) merged(t *table, c txfile.Change) (txfile.Change, error) {
	row, err := r.tables.read(t, c.Key, places(t.Table, c.Columns))
	if err != nil {
		return c, err
	}
	if row == nil {
		return c, errUnfit
	}
	sent := r.schema.Table(t.ID)
	now := txfile.Change{Op: c.Op, Table: c.Table, Key: row[:len(t.Key)], Columns: c.Columns, Old: row[len(t.Key):], New: slices.Clone(c.New)}
	for i, id := range c.Columns {
		column, v := &sent.Columns[sent.ColumnByID(id)], merge.Values{Base: c.Old[i], Hub: now.Old[i], Incoming: c.New[i]}
		if !merge.Commutes(column.Merge) || !v.Clashes(column.Merge) || unknown(v.Base) {
			continue
		}
		kind := column.Kind()
		compare := kind.Compare
		if column.Decimal {
			compare = func(a, b any) int { return kind.Compare(value.Numeric.Convert(a), value.Numeric.Convert(b)) }
		}
		now.New[i], err = v.Decide(column.Merge, compare)
		if err != nil {
			return c, errUnfit
		}
	}
	return now, nil
}

// note records the references that a change may break.
func (r *redoing) note(c txfile.Change) {
	for i := range r.links {
		l := &r.links[i]
		if l.Loose {
			continue
		}
		if l.Child.ID == c.Table && l.Child.Writes(c, l.Columns) {
			if values, ok := l.Child.After(c, l.Columns); ok && !slices.Contains(values, nil) {
				r.checks = append(r.checks, check{l, values, false})
			}
		} else if l.Parent.ID == c.Table && c.Op == txfile.Delete {
			if values, ok := l.Parent.Before(c, l.Targets); ok && !slices.Contains(values, nil) {
				r.checks = append(r.checks, check{l, values, true})
			}
		}
	}
}

// check fails if a reference dangles because of what has come down. One that
// the application itself left dangling, with foreign keys off, is the hub's to judge.
func (r *redoing) check(c check, wasOut bool) error {
	l := c.link
	if !c.deleted && !wasOut && l.ToKey && !r.tables.moved[l.Parent.Row(c.values)] {
		return nil
	}
	parents := engine.Selection{Table: l.Parent, Columns: l.Targets, By: l.Targets, Values: [][]any{c.values}}
	there := false
	if err := r.db.Select(parents, func([]any) error {
		there = true
		return nil
	}); err != nil || there {
		return err
	}
	children := engine.Selection{Table: l.Child, Columns: l.Child.Key, By: l.Columns, Values: parents.Values, Collations: l.Parent.Collations(l.Targets)}
	return r.db.Select(children, func(key []any) error {
		if !c.deleted || wasOut || r.tables.moved[l.Child.Row(key)] {
			return errUnfit
		}
		return nil
	})
}

// reportOuts tells the hub when the set of transactions that are out has changed.
func (p *postComms) reportOuts(outs []uint64) error {
	s := p.state
	for len(s.Outs) > 1 && s.Outs[1].After < s.Verdicts {
		s.Outs = s.Outs[1:]
	}
	var reported []uint64
	if len(s.Outs) > 0 {
		// One that has its verdict is no concern of what is written from now on.
		reported = slices.DeleteFunc(slices.Clone(s.Outs[len(s.Outs)-1].Txs), func(tx uint64) bool { return tx <= s.Verdicts })
	}
	if slices.Equal(outs, reported) {
		return nil
	}
	last, err := p.db.LastTx()
	if err != nil {
		return err
	}
	s.Outs = append(s.Outs, out{After: last, Txs: outs})
	return p.report(protocol.Report{Out: &outs})
}
