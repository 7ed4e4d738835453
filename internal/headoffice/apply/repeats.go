package apply

import (
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// A node's transaction holds what the node's triggers did, and the hub's triggers run when it is
// applied. An effect that both make is a repeat: the hub leaves out the node's change, and its own counts.
// Triggers are told apart by what they write, since their names and their dialects may differ.
//
// This file finds the repeats from the text of the hub's triggers. repeats_observe.go and repeats_compare.go check
// them against what those triggers really do.

// linkedChange is a change that is the cause of another change, or an effect, or both.
type linkedChange struct {
	number int
	table  *table
	change txfile.Change
	// cause is the change that set off the trigger, or nil.
	cause *linkedChange
	// reinserts is set if the change is half of a delete and an insert of one row, which the hub applies as an update.
	reinserts bool
}

// repeat is an effect that the hub's triggers make too.
type repeat struct {
	*linkedChange
	// source is the change that sets those triggers off when the hub applies it.
	source *linkedChange
	// stillApplied has the columns of an update that are applied all the same, such as those that the triggers do
	// not write. If it is nil, the whole change is left out.
	stillApplied []txfile.ColumnID
	// unsure is set if the change is left out only once the triggers are seen to make it. That is so if the node
	// has guessed that it is an effect, or if it is unforeseen. What the triggers make only at the commit cannot be
	// seen, so there a guess has to do.
	unsure bool
	// unforeseen is set if the text of the triggers does not show the effect.
	unforeseen bool
}

// repeats has the repeats of a transaction, by the numbers of their changes.
type repeats map[int]*repeat

// skips reports whether the change with the given number is not to be applied.
func (tx *Transaction) skips(number int) bool {
	r := tx.repeats[number]
	return r != nil && r.stillApplied == nil || tx.patch.Skips(number)
}

// trim returns a change without the columns that are repeats.
func (all repeats) trim(number int, c txfile.Change) txfile.Change {
	r := all[number]
	if r == nil || r.stillApplied == nil {
		return c
	}
	trimmed := c
	trimmed.Columns, trimmed.Old, trimmed.New = nil, nil, nil
	for i, id := range c.Columns {
		if slices.Contains(r.stillApplied, id) {
			appendUpdated(&trimmed, id, c.Old[i], c.New[i])
		}
	}
	return trimmed
}

// hubTriggers is what a session has read of the hub's triggers.
type hubTriggers struct {
	triggers schema.Triggers
	// events has the Event of every trigger, even of those that write nothing.
	events []schema.Write
	// effects caches the results of effectsOf, by the text of the cause.
	effects map[string]schema.Effects
}

// readTriggers reads the hub's triggers that write, or that may, unless the session has them already.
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
	var events []schema.Write
	for _, t := range all {
		events = append(events, t.Event)
	}
	writesNothing := func(t schema.Trigger) bool { return len(t.Writes) == 0 && !t.Opaque }
	triggers := schema.Triggers{All: slices.DeleteFunc(all, writesNothing)}
	for _, t := range w.session.Plan.Tables {
		triggers.Links = append(triggers.Links, w.catalog.tables[t.ID].links()...)
	}
	w.session.triggers = &hubTriggers{triggers: triggers, events: events, effects: map[string]schema.Effects{}}
	return nil
}

// effectsOf returns what the hub's triggers may write after a write.
func (h *hubTriggers) effectsOf(cause schema.Write) schema.Effects {
	name := fmt.Sprint(cause)
	effects, known := h.effects[name]
	if !known {
		effects = h.triggers.EffectsOf(cause)
		h.effects[name] = effects
	}
	return effects
}

// findRepeats returns the repeats of a transaction. It returns a *failure if a person must say whether a change is one.
func (w *nodeWork) findRepeats(tx *Transaction) (repeats, error) {
	isEffect := func(c txfile.Change) bool { return c.Trigger.Table != 0 }
	if tx.Stream == nil && !slices.ContainsFunc(tx.Memory, isEffect) {
		return nil, nil
	}
	if err := w.readTriggers(); err != nil {
		return nil, err
	}
	if len(w.session.triggers.triggers.All) == 0 {
		return nil, nil
	}
	effects, err := w.catalog.linkEffects(tx)
	if err != nil {
		return nil, err
	}
	if err := w.markReinserts(tx, effects); err != nil {
		return nil, err
	}
	return w.judgeEffects(tx, effects)
}

// linkEffects returns the changes that have a Trigger, each with its cause if the transaction has that cause.
func (cat *catalog) linkEffects(tx *Transaction) (effects []*linkedChange, err error) {
	// A Trigger names its cause only by its kind.
	type kind struct {
		table txfile.TableID
		op    txfile.Op
		depth int
	}
	// latest has the last change of each kind. awaiting has the effects that were logged before their cause.
	latest := map[kind]*linkedChange{}
	awaiting := map[kind][]*linkedChange{}
	number := 0
	err = txfile.Each(tx.changes, func(c txfile.Change) error {
		number++
		t := cat.tableOf(c)
		if t == nil {
			return nil
		}
		this := &linkedChange{number: number, table: t, change: c}
		ownKind := kind{c.Table, c.Op, int(c.Trigger.Depth)}
		for _, e := range awaiting[ownKind] {
			e.cause = this
		}
		delete(awaiting, ownKind)
		if c.Trigger.Table != 0 {
			causeKind := kind{c.Trigger.Table, c.Trigger.Op, ownKind.depth - 1}
			if c.Trigger.Early {
				awaiting[causeKind] = append(awaiting[causeKind], this)
			} else {
				this.cause = latest[causeKind]
			}
			effects = append(effects, this)
		}
		latest[ownKind] = this
		return nil
	})
	return effects, err
}

// markReinserts sets reinserts in some effects and in their causes.
func (w *nodeWork) markReinserts(tx *Transaction, effects []*linkedChange) error {
	if len(effects) == 0 {
		return nil
	}
	whole := *tx
	whole.repeats = nil
	a := w.newAttempt()
	a.tx = &whole
	if err := a.findReinserts(); err != nil {
		return err
	}
	for _, e := range effects {
		for c := e; c != nil; c = c.cause {
			c.reinserts = a.reinserts.numbers[c.number] && (!tx.revision.deletesForReal || !c.table.removable())
		}
	}
	return nil
}

// judgeEffects returns the repeats among a transaction's effects.
func (w *nodeWork) judgeEffects(tx *Transaction, effects []*linkedChange) (repeats, error) {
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
	r := w.session.triggers.asRepeat(e)
	if r == nil {
		return nil, nil
	}
	return r, r.keepCorrected(tx)
}

// asRepeat looks along an effect's chain of causes for the outermost cause after which the hub's triggers make the
// effect too. It returns nil if no cause can have that result.
func (h *hubTriggers) asRepeat(e *linkedChange) *repeat {
	r := &repeat{linkedChange: e}
	// made has the writes that follow from the causes which make the effect.
	var made schema.Effects
	// opaqueCause is the outermost cause that sets off a trigger whose text does not show what it writes.
	var opaqueCause *linkedChange
	guessed := false
	for link := e; link.cause != nil; link = link.cause {
		guessed = guessed || link.change.Trigger.Guessed
		effects := h.effectsOn(e, link.cause)
		if effects.Opaque {
			opaqueCause = link.cause
		}
		if !e.isAmong(effects, e.change) {
			continue
		}
		alreadySure := r.source != nil && !r.unsure
		r.unsure = guessed && !alreadySure && !e.isAmong(effects.AtCommit(), e.change)
		r.source = link.cause
		made.Writes = append(made.Writes, effects.Writes...)
	}
	switch {
	case r.source == nil && opaqueCause == nil:
		return nil
	case r.source == nil:
		return &repeat{linkedChange: e, source: opaqueCause, unsure: true, unforeseen: true}
	case e.change.Op == txfile.Update:
		r.stillApplied = slices.DeleteFunc(slices.Clone(e.change.Columns), func(id txfile.ColumnID) bool {
			return e.isAmong(made, txfile.Change{Op: txfile.Update, Columns: []txfile.ColumnID{id}})
		})
	}
	return r
}

// effectsOn returns what the hub's triggers may write after a cause, as far as that can reach an effect's row.
func (h *hubTriggers) effectsOn(e, cause *linkedChange) schema.Effects {
	effects := h.effectsOf(cause.write())
	if e.table != cause.table || e.row() != cause.row() {
		inPlace := func(w schema.Write) bool { return w.InPlace }
		effects.Writes = slices.DeleteFunc(slices.Clone(effects.Writes), inPlace)
	}
	return effects
}

// isAmong reports whether some effects stand for a change of the linked change's row. Triggers keep
// a row up to date in several ways: by an update, by an upsert, or by deleting and inserting it.
func (l *linkedChange) isAmong(effects schema.Effects, c txfile.Change) bool {
	includes := func(op txfile.Op) bool { return effects.Include(l.table.WriteOf(txfile.Change{Op: op})) }
	replaces := includes(txfile.Insert) && includes(txfile.Delete)
	upserts := includes(txfile.Insert) && includes(txfile.Update)
	return effects.Include(l.table.WriteOf(c)) || c.Op == txfile.Update && replaces || l.reinserts && upserts
}

// keepCorrected adds to stillApplied the columns that an operator has set. Only an update can be applied in part.
func (r *repeat) keepCorrected(tx *Transaction) error {
	for _, column := range r.table.Columns {
		if tx.patch.Sets(r.number, column.ID) {
			r.stillApplied = append(r.stillApplied, column.ID)
		}
	}
	if len(r.stillApplied) == 0 {
		r.stillApplied = nil
		return nil
	}
	if r.change.Op != txfile.Update {
		const cause = "a trigger at the hub makes this change itself, so correct the change that set it off"
		return r.table.fail(rejects.Constraint, r.change.Key, cause)
	}
	return nil
}

// checkPossibleEffect fails a change that the node found in its tables and not in its log, if triggers at both ends
// make such changes.
func (w *nodeWork) checkPossibleEffect(tx *Transaction, e *linkedChange) error {
	trigger := e.change.Trigger
	causeTable := w.catalog.tables[trigger.Table]
	if causeTable == nil {
		return nil
	}
	effects := w.session.triggers.effectsOf(causeTable.WriteOf(txfile.Change{Op: trigger.Op}))
	if !e.isAmong(effects, e.change) {
		return nil
	}
	f := e.table.fail(rejects.Conflict, e.change.Key,
		"a trigger on %s may have made this change, and the hub's trigger would make it again", causeTable.nodeName)
	f.detail = "if a trigger made it, skip it or discard the reject; if not, retry it with --approve"
	return tx.unlessApproved(f)
}

// withoutRepeats returns a transaction that skips the repeats which the text of the hub's triggers shows.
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
