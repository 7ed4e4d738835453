package nodedb

import (
	"iter"
	"math"
	"slices"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// effectTracer finds the changes that the node's own triggers made, and sets their Trigger. It knows
// those between brackets (see capture_brackets.go), and guesses the others from their neighbours.
// It deals with one millisecond of the log at a time, since a statement has only one time.
type effectTracer struct {
	writer  *txWriter
	writing writingTriggers
	// guesses is set if some writing trigger is not between brackets.
	guesses bool
	// writes has the writes since the last flush, in the order of the log.
	writes []*rowWrite
	// open has the brackets that have not closed, innermost last. Some never close, such as
	// that of an insert which is ignored.
	open []bracket
	// waiting counts the open brackets whose own write has not been logged yet.
	waiting map[tableOp]int
}

// tableOp is the event of a trigger.
type tableOp struct {
	table txfile.TableID
	op    txfile.Op
}

// rowWrite is a logged write of a row, with what is known of its cause.
type rowWrite struct {
	event *rowEvent
	// op is that of the statement. The event's change may have another, as for a REPLACE.
	op txfile.Op
	// cause is the write whose trigger made this one, or nil.
	cause *rowWrite
	// guessed is set if cause is only a guess.
	guessed bool
	// enclosed is set if the write's own brackets have closed.
	enclosed bool
}

// bracket is the writing of one row, with all that its triggers write.
type bracket struct {
	of tableOp
	// start is the index in effectTracer.writes of the first write within the bracket.
	start int
	// write is the write of the row itself, once it has been logged.
	write *rowWrite
}

func newEffectTracer(writer *txWriter, s *schema.NodeSchema, objects *catalog) *effectTracer {
	t := &effectTracer{writer: writer, writing: findWritingTriggers(s, objects), waiting: map[tableOp]int{}}
	for table, triggers := range t.writing {
		for _, w := range triggers {
			_, enclosed := objects.find("trigger", triggerName(table, closeRole+w.trigger.Event.Op.String()))
			if w.newer || !enclosed {
				t.guesses = true
			}
		}
	}
	return t
}

// openBracket takes the signal of an opening bracket.
func (t *effectTracer) openBracket(of tableOp) {
	t.open = append(t.open, bracket{of: of, start: len(t.writes)})
	t.waiting[of]++
}

// add takes an event of a sent table, and gives it to the innermost bracket that waits for such a write.
func (t *effectTracer) add(k logKind, e *rowEvent) {
	if k > deleted || len(t.open) == 0 && !t.guesses {
		return
	}
	w := &rowWrite{event: e, op: rowOps[k-inserted]}
	t.writes = append(t.writes, w)
	of := tableOp{e.layout.table.ID, w.op}
	for i := len(t.open) - 1; t.waiting[of] > 0 && i >= 0; i-- {
		if b := &t.open[i]; b.of == of && b.write == nil {
			b.write = w
			t.waiting[of]--
			t.dropBracketsFrom(i + 1)
			return
		}
	}
}

// dropBracketsFrom forgets the open brackets from an index on.
func (t *effectTracer) dropBracketsFrom(index int) {
	for _, b := range t.open[index:] {
		if b.write == nil {
			t.waiting[b.of]--
		}
	}
	t.open = t.open[:index]
}

// closeBracket takes the signal of a closing bracket. The writes within it that have no cause yet
// are effects of the bracket's own write.
func (t *effectTracer) closeBracket(of tableOp) error {
	for i, b := range slices.Backward(t.open) {
		if b.of != of || b.write == nil {
			continue
		}
		b.write.enclosed = true
		for _, w := range t.writes[b.start:] {
			if w != b.write && w.cause == nil {
				w.cause = b.write
			}
		}
		t.dropBracketsFrom(i)
		break
	}
	if len(t.open) > 0 || t.guesses {
		return nil
	}
	return t.flush()
}

// flush marks the effects among the writes so far, whose statements have ended.
func (t *effectTracer) flush() error {
	t.dropBracketsFrom(0)
	writes := t.writes
	t.writes = nil
	for i, w := range slices.Backward(writes) {
		w.guessEffects(t.writesOutsideBrackets(w, false), slices.All(writes[i+1:]))
	}
	for i, w := range writes {
		w.guessEffects(t.writesOutsideBrackets(w, true), slices.Backward(writes[:i]))
	}
	for _, w := range writes {
		trigger := w.trigger()
		if trigger.Table == 0 || !w.event.isWritten() {
			continue
		}
		id := w.event.changeID
		if err := t.writer.edit(id, id, func(c *txfile.Change) { c.Trigger = trigger }); err != nil {
			return err
		}
	}
	return nil
}

// writesOutsideBrackets returns what the triggers of w may have written outside its brackets:
// before w in the log if early is set, and otherwise after it.
func (t *effectTracer) writesOutsideBrackets(w *rowWrite, early bool) (possible []schema.Write) {
	for _, own := range t.writing[w.event.layout.table.ID] {
		outside := !w.enclosed || own.newer && !own.after
		loggedEarly := own.newer || !own.after
		if outside && loggedEarly == early && own.trigger.Event.Overlaps(w.describe()) {
			possible = append(possible, own.trigger.Writes...)
		}
	}
	return possible
}

// guessEffects takes the neighbours of w, nearest first, for its effects, for as long as the
// possible writes of its triggers account for them.
func (w *rowWrite) guessEffects(possible []schema.Write, neighbours iter.Seq2[int, *rowWrite]) {
	if len(possible) == 0 {
		return
	}
	used := map[statementUse]bool{}
	for _, other := range neighbours {
		if other.cause != nil {
			continue
		}
		if w.isEffectOf(other) {
			return
		}
		use, found := other.findStatement(possible, used)
		if !found {
			return
		}
		used[use] = true
		other.cause = w
		other.guessed = true
	}
}

// statementUse is the write of a row by a trigger's statement. No statement writes a row twice.
type statementUse struct {
	statement int
	// row is zero for a statement that writes only one row.
	row schema.Row
}

// findStatement returns the first of the possible writes that accounts for w, and is not used up.
func (w *rowWrite) findStatement(possible []schema.Write, used map[statementUse]bool) (statementUse, bool) {
	for i, statement := range possible {
		use := statementUse{statement: i}
		if !statement.OneRow {
			use.row = w.event.layout.table.Row(w.change().Key)
		}
		if !used[use] && statement.Overlaps(w.describe()) {
			return use, true
		}
	}
	return statementUse{}, false
}

// isEffectOf reports whether other caused w, directly or not.
func (w *rowWrite) isEffectOf(other *rowWrite) bool {
	for cause := w.cause; cause != nil; cause = cause.cause {
		if cause == other {
			return true
		}
	}
	return false
}

func (w *rowWrite) change() txfile.Change {
	c, _ := w.event.layout.changeBetween(w.event.before, w.event.after)
	return c
}

// describe returns the write in the terms in which triggers' events and statements are described.
func (w *rowWrite) describe() schema.Write {
	c := w.change()
	c.Op = w.op
	return w.event.layout.table.WriteOf(c)
}

// trigger returns the Trigger of the write's change. A cause that made no change does not
// travel, so the hub runs no trigger for it, and it is passed over.
func (w *rowWrite) trigger() txfile.Trigger {
	guessed := w.guessed
	for cause := w.cause; cause != nil; cause = cause.cause {
		if depth := cause.depth(); cause.event.isWritten() && depth < math.MaxUint8 {
			return txfile.Trigger{
				Table:   cause.event.layout.table.ID,
				Op:      cause.change().Op,
				Depth:   uint8(depth + 1),
				Early:   w.event.changeID < cause.event.changeID,
				Guessed: guessed,
			}
		}
		guessed = guessed || cause.guessed
	}
	return txfile.Trigger{}
}

// depth counts those causes of the write, direct or not, that travel.
func (w *rowWrite) depth() (depth int) {
	for cause := w.cause; cause != nil; cause = cause.cause {
		if cause.event.isWritten() {
			depth++
		}
	}
	return depth
}
