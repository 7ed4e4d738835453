package apply

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/satchel/satchel/internal/engine"
	"github.com/satchel/satchel/internal/ledger"
	"github.com/satchel/satchel/internal/merge"
	"github.com/satchel/satchel/internal/plan"
	"github.com/satchel/satchel/internal/routing"
	"github.com/satchel/satchel/internal/value"
	"github.com/satchel/satchel/txfile"
)

// history holds what has been read of who changed which rows in past cycles.
type history struct {
	tables     map[txfile.TableID]*tableHistory
	priorities map[int64]string
}

type tableHistory struct {
	// after is the cycle after which it is complete.
	after uint64
	rows  map[value.Key][]pastEdit
}

type pastEdit struct {
	routing.Edit
	cycle uint64
}

// editsSinceBase returns, for each key, who has changed the row since the base
// of the transaction in hand, oldest first. Where that is no longer known, the
// hub is taken to have changed everything. An edit of the node's own that the
// transaction may not have seen has the node's id negated.
func (a *attempt) editsSinceBase(t *table, keys [][]any) ([][]routing.Edit, error) {
	recent, err := a.undistributed(t, keys)
	if err != nil {
		return nil, err
	}
	return a.withPast(t, keys, recent)
}

// undistributed searches the log. Asked about a row that was read ahead, it searches
// for all such at once: they are locked, and a write replaces a row's record.
func (a *attempt) undistributed(t *table, keys [][]any) (map[value.Key][]routing.Edit, error) {
	name := t.Row(keys[0])
	first := a.rows[name]
	if len(keys) == 1 && first != nil && first.searched {
		return map[value.Key][]routing.Edit{name.Key: first.edits}, nil
	}
	ahead := map[value.Key]*row{}
	if keys = slices.Clone(keys); len(keys) == 1 && first != nil {
		for name, r := range a.rows {
			if name.Table == t.ID && r != nil && !r.searched {
				ahead[name.Key], keys = r, append(keys, r.pick(t.Key))
			}
		}
	}
	if err := a.flush(); err != nil {
		return nil, err
	}
	recent, err := a.router.Undistributed(t.Table, keys)
	for key, r := range ahead {
		r.edits, r.searched = recent[key], err == nil
	}
	return recent, err
}

// editsOfDoomed is editsSinceBase for locked rows that a delete is about to take,
// and may leave out the node's own. A search of the log is slow, so an attempt in sets
// takes it that no one else is in it, and checkDoomed reads it once at the end.
func (a *attempt) editsOfDoomed(t *table, keys [][]any) ([][]routing.Edit, error) {
	if a.stepwise || a.tx.correction.Prefer != "" || a.ownUnseen() > a.State.Cycle {
		return a.editsSinceBase(t, keys)
	}
	if a.doomed == nil {
		a.doomed = map[*table][][]any{}
	}
	a.doomed[t] = append(a.doomed[t], keys...)
	return a.withPast(t, keys, nil)
}

// checkDoomed fails the attempt if editsOfDoomed was wrong.
func (a *attempt) checkDoomed() error {
	for t, keys := range a.doomed {
		recent, err := a.router.Undistributed(t.Table, keys)
		if err != nil {
			return err
		}
		for _, key := range keys {
			if slices.ContainsFunc(recent[t.Row(key).Key], func(e routing.Edit) bool { return e.Writer != a.node.ID }) {
				return &failure{}
			}
		}
	}
	return nil
}

// withPast puts the edits of past cycles before the recent ones.
func (a *attempt) withPast(t *table, keys [][]any, recent map[value.Key][]routing.Edit) ([][]routing.Edit, error) {
	base := max(a.tx.writer.Base, a.tx.seen)
	past, err := a.pastEdits(t.ID, base)
	if err != nil {
		return nil, err
	}
	edits, unseen := make([][]routing.Edit, len(keys)), a.ownUnseen()
	add := func(i int, e routing.Edit, cycle uint64) {
		if e.Writer == a.node.ID && cycle <= unseen {
			e.Writer = -e.Writer
		}
		edits[i] = append(edits[i], e)
	}
	for i, key := range keys {
		if base < max(a.State.Horizon, a.State.Reloaded[t.ID]) {
			edits[i] = []routing.Edit{{Changed: engine.Every}}
		}
		id := t.Row(key).Key
		for _, e := range past.rows[id] {
			if e.cycle > base {
				add(i, e.Edit, e.cycle)
			}
		}
		for _, e := range recent[id] {
			add(i, e, a.State.Cycle+1)
		}
	}
	return edits, nil
}

// ownUnseen returns the last cycle with work of the node's own that the
// transaction in hand may not have been written on top of: that of another
// incarnation, work that was out of its tables, work that overtook it while it was
// a reject, work that the hub may have rejected before it was restored, or a
// reject that was retried.
func (a *attempt) ownUnseen() (cycle uint64) {
	w := a.tx.writer
	for _, i := range a.incarnations {
		if uint64(i.ID) != w.Incarnation || len(w.Out) > 0 || w.Tx < i.Txs || i.LostBefore != 0 && w.Base <= i.LostTo {
			cycle = max(cycle, i.Wrote)
		} else if w.Base >= i.Undone {
			cycle = max(cycle, i.Retried)
		}
	}
	return cycle
}

// noteRetried records for ownUnseen that a reject has been applied.
func (w *Work) noteRetried(r *ledger.Reject) {
	for _, i := range w.incarnations {
		if uint64(i.ID) != r.Writer.Incarnation {
			continue
		}
		if i.Wrote = w.State.Cycle + 1; r.Until == 0 {
			continue // the node hears of it only as applied
		}
		if i.Retried <= i.Base || r.Until < i.Undone {
			i.Undone = r.Until
		}
		i.Retried = i.Wrote
	}
}

func (s *Session) pastEdits(id txfile.TableID, after uint64) (*tableHistory, error) {
	if s.history.tables == nil {
		s.history.tables = map[txfile.TableID]*tableHistory{}
	}
	h := s.history.tables[id]
	if h == nil {
		h = &tableHistory{after: s.State.Cycle, rows: map[value.Key][]pastEdit{}}
		s.history.tables[id] = h
	}
	if after >= h.after {
		return h, nil
	}
	older := map[value.Key][]pastEdit{}
	err := s.ledger.Edits(id, after, h.after, func(cycle uint64, key value.Key, e routing.Edit) {
		older[key] = append(older[key], pastEdit{e, cycle})
	})
	if err != nil {
		return nil, err
	}
	for key, edits := range older {
		h.rows[key] = append(edits, h.rows[key]...)
	}
	h.after = after
	return h, nil
}

// outranks returns the rule that `priority` comes to for a column: merge.Node or
// merge.Hub, or for two nodes of one rank, merge.Reject.
func (a *attempt) outranks(t *table, key []any, f *plan.Field) (string, error) {
	edits, err := a.editsSinceBase(t, [][]any{key})
	if err == nil && a.history.priorities == nil {
		a.history.priorities, err = a.ledger.Priorities()
	}
	if err != nil {
		return "", err
	}
	rank := func(node int64) float64 {
		n, _ := strconv.ParseFloat(a.history.priorities[max(node, -node)], 64) // a node without one ranks as 0
		return n
	}
	for _, e := range slices.Backward(edits[0]) {
		switch {
		case e.Changed&engine.Bit(f.ID) == 0:
		case e.Writer == 0:
			return merge.Hub, nil
		case e.Writer == a.node.ID:
			return merge.Node, nil
		default:
			return [...]string{merge.Hub, merge.Reject, merge.Node}[1+cmp.Compare(rank(a.node.ID), rank(e.Writer))], nil
		}
	}
	return merge.Hub, nil
}
