package apply

import (
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// A node's transaction holds what the node's triggers did, and the hub's triggers run when it is
// applied. An effect that both make is a repeat: the hub leaves the node's out, and its own counts.
// Triggers are told apart by what they write, since their names and their dialects may differ.

// linkedChange is a change that is the cause of another, or an effect, or both.
type linkedChange struct {
	number int
	table  *table
	change txfile.Change
	cause  *linkedChange
	// reinserts is set if it is half of a save, which the hub makes an update of.
	reinserts bool
}

// repeat is an effect that the hub's triggers make too.
type repeat struct {
	*linkedChange
	// source is the change whose applying sets those triggers off.
	source *linkedChange
	// rest has the columns of an update that they do not write, and that are applied.
	rest []txfile.ColumnID
	// unsure is set if it is left out only once they are seen to make it. That is so if the node
	// has guessed that it is an effect, or if unforeseen is set: their text does not show it.
	// What they make only at the commit cannot be seen, so there a guess has to do.
	unsure, unforeseen bool
}

// repeats are those of a transaction, by their numbers.
type repeats map[int]*repeat

// skips reports whether the change with that number is not to be applied.
func (tx *Transaction) skips(number int) bool {
	r := tx.repeats[number]
	return r != nil && r.rest == nil || tx.patch.Skips(number)
}

// trim returns a change without the columns that are repeats.
func (all repeats) trim(number int, c txfile.Change) txfile.Change {
	r := all[number]
	if r == nil || r.rest == nil {
		return c
	}
	whole := c
	c.Columns, c.Old, c.New = nil, nil, nil
	for i, id := range whole.Columns {
		if slices.Contains(r.rest, id) {
			c.Columns, c.Old, c.New = append(c.Columns, id), append(c.Old, whole.Old[i]), append(c.New, whole.New[i])
		}
	}
	return c
}

// hubTriggers is what a session has read of the hub's triggers.
type hubTriggers struct {
	schema.Triggers
	// effects is by the text of a schema.Write.
	effects map[string]schema.Effects
}

func (w *nodeWork) readTriggers() error {
	if w.session.triggers != nil {
		return nil
	}
	if err := w.ensureTransaction(); err != nil {
		return err
	}
	all, err := w.ledger.Tx.UserTriggers()
	if err != nil {
		return err
	}
	w.session.triggers = &hubTriggers{effects: map[string]schema.Effects{}}
	w.session.triggers.All = slices.DeleteFunc(all, func(t schema.Trigger) bool { return len(t.Writes) == 0 && !t.Opaque })
	for _, t := range w.session.Plan.Tables {
		w.session.triggers.Links = append(w.session.triggers.Links, w.catalog.tables[t.ID].links()...)
	}
	return nil
}

func (h *hubTriggers) effectsOf(cause schema.Write) schema.Effects {
	name := fmt.Sprint(cause)
	effects, known := h.effects[name]
	if !known {
		effects = h.EffectsOf(cause)
		h.effects[name] = effects
	}
	return effects
}

// findRepeats returns those of a transaction. It fails with a *failure if a person must say what is one.
func (w *nodeWork) findRepeats(tx *Transaction) (repeats, error) {
	marked := func(c txfile.Change) bool { return c.Trigger.Table != 0 }
	if tx.Stream == nil && !slices.ContainsFunc(tx.Memory, marked) {
		return nil, nil
	}
	if err := w.readTriggers(); err != nil || len(w.session.triggers.All) == 0 {
		return nil, err
	}
	effects, err := w.linkEffects(tx)
	if err != nil {
		return nil, err
	}
	found := repeats{}
	for _, e := range effects {
		if tx.patch.Skips(e.number) || tx.revision.unrepeated[e.number] {
			continue
		}
		r, err := w.judgeEffect(tx, e)
		if f := asFailure(err); f != nil {
			f.change = e.number
		}
		if err != nil {
			return nil, err
		}
		if r != nil {
			found[e.number] = r
		}
	}
	return found, nil
}

// linkEffects returns the changes that have a Trigger, each with its cause if the transaction has that.
func (w *nodeWork) linkEffects(tx *Transaction) (effects []*linkedChange, err error) {
	// A Trigger names its cause by these.
	type kind struct {
		table txfile.TableID
		op    txfile.Op
		depth int
	}
	latest, early := map[kind]*linkedChange{}, map[kind][]*linkedChange{}
	number := 0
	err = txfile.Each(tx.changes, func(c txfile.Change) error {
		number++
		t := w.catalog.tables[c.Table]
		if t == nil || len(c.Key) != len(t.Key) || !wellFormed(c) {
			return nil
		}
		this := &linkedChange{number: number, table: t, change: c}
		own := kind{c.Table, c.Op, int(c.Trigger.Depth)}
		for _, e := range early[own] {
			e.cause = this
		}
		delete(early, own)
		if c.Trigger.Table != 0 {
			cause := kind{c.Trigger.Table, c.Trigger.Op, own.depth - 1}
			if c.Trigger.Early {
				early[cause] = append(early[cause], this)
			} else {
				this.cause = latest[cause]
			}
			effects = append(effects, this)
		}
		latest[own] = this
		return nil
	})
	if err != nil || len(effects) == 0 {
		return nil, err
	}
	return effects, w.noteReinserts(tx, effects)
}

// noteReinserts sets saves in some effects and their causes.
func (w *nodeWork) noteReinserts(tx *Transaction, effects []*linkedChange) error {
	whole := *tx
	whole.repeats = nil
	a := w.newAttempt()
	a.tx = &whole
	if err := a.findReinserts(); err != nil {
		return err
	}
	for _, e := range effects {
		for c := e; c != nil; c = c.cause {
			c.reinserts = a.reinserts.numbers[c.number] && (!tx.revision.removes || !c.table.removable())
		}
	}
	return nil
}

// write returns what applying the change does at the hub.
func (l *linkedChange) write() schema.Write {
	if l.reinserts {
		return l.table.WriteOf(txfile.Change{Op: txfile.Update})
	}
	return l.table.WriteOf(l.change)
}

func (l *linkedChange) row() schema.Row { return l.table.Row(l.change.Key) }

// judgeEffect returns an effect as a repeat, or nil if it is none.
func (w *nodeWork) judgeEffect(tx *Transaction, e *linkedChange) (*repeat, error) {
	if e.change.Trigger.Depth == 0 {
		return nil, w.checkPossibleEffect(tx, e)
	}
	r := &repeat{linkedChange: e}
	var made schema.Effects
	var opaque *linkedChange
	guessed := false
	for below, cause := e, e.cause; cause != nil; below, cause = cause, cause.cause {
		guessed = guessed || below.change.Trigger.Guessed
		effects := w.session.triggers.effectsOf(cause.write())
		if effects.Opaque {
			opaque = cause
		}
		if e.table != cause.table || e.row() != cause.row() {
			inPlace := func(w schema.Write) bool { return w.InPlace }
			effects.Writes = slices.DeleteFunc(slices.Clone(effects.Writes), inPlace)
		}
		if e.isAmong(effects, e.change) {
			r.unsure = guessed && (r.unsure || r.source == nil) && !e.isAmong(effects.AtCommit(), e.change)
			r.source, made.Writes = cause, append(made.Writes, effects.Writes...)
		}
	}
	switch {
	case r.source == nil && opaque == nil:
		return nil, nil
	case r.source == nil:
		r.source, r.unsure, r.unforeseen = opaque, true, true
	case e.change.Op == txfile.Update:
		r.rest = slices.DeleteFunc(slices.Clone(e.change.Columns), func(id txfile.ColumnID) bool {
			return e.isAmong(made, txfile.Change{Op: txfile.Update, Columns: []txfile.ColumnID{id}})
		})
	}
	return r, r.keepCorrected(tx)
}

// isAmong reports whether some effects stand for a change of the effect's row. Triggers keep
// a row up to date in several ways: by an update, by an upsert, or by deleting and inserting it.
func (l *linkedChange) isAmong(effects schema.Effects, c txfile.Change) bool {
	includes := func(op txfile.Op) bool { return effects.Include(l.table.WriteOf(txfile.Change{Op: op})) }
	replaces := includes(txfile.Insert) && includes(txfile.Delete)
	upserts := includes(txfile.Insert) && includes(txfile.Update)
	return effects.Include(l.table.WriteOf(c)) || c.Op == txfile.Update && replaces || l.reinserts && upserts
}

// keepCorrected has the values that an operator has set in a repeat applied.
func (r *repeat) keepCorrected(tx *Transaction) error {
	for _, column := range r.table.Columns {
		if tx.patch.Sets(r.number, column.ID) {
			r.rest = append(r.rest, column.ID)
		}
	}
	if len(r.rest) == 0 {
		r.rest = nil
	} else if r.change.Op != txfile.Update {
		const cause = "a trigger at the hub makes this change itself, so correct the change that set it off"
		return r.table.fail(rejects.Constraint, r.change.Key, cause)
	}
	return nil
}

// checkPossibleEffect fails a change that the node found in its tables, if triggers at both ends make such changes.
func (w *nodeWork) checkPossibleEffect(tx *Transaction, e *linkedChange) error {
	trigger := e.change.Trigger
	cause := w.catalog.tables[trigger.Table]
	if cause == nil || !e.isAmong(w.session.triggers.effectsOf(cause.WriteOf(txfile.Change{Op: trigger.Op})), e.change) {
		return nil
	}
	f := e.table.fail(rejects.Conflict, e.change.Key,
		"a trigger on %s may have made this change, and the hub's trigger would make it again", cause.nodeName)
	f.detail = "if a trigger made it, skip it or discard the reject; if not, retry it with --approve"
	return tx.unlessApproved(f)
}

// withoutRepeats returns a transaction without those that the text of the hub's triggers shows.
func (w *nodeWork) withoutRepeats(tx *Transaction) (*Transaction, error) {
	found, err := w.findRepeats(tx)
	if err != nil && asFailure(err) == nil {
		return nil, err
	}
	rest := *tx
	rest.repeats = repeats{}
	for number, r := range found {
		if !r.unforeseen {
			rest.repeats[number] = r
		}
	}
	return &rest, nil
}
