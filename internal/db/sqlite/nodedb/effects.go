package nodedb

import (
	"math"
	"slices"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// tracer finds which changes the node's own triggers made, and gives those their Trigger.
// It deals with one millisecond of the log at a time, since a statement has only one time.
type tracer struct {
	w       *writer
	writing writingTriggers
	// guesses is set if some writing trigger is not between brackets.
	guesses bool
	steps   []*step
	// open has the brackets that have not closed, innermost last. Some never do, as that
	// of an insert which is ignored. waiting counts those that have no step yet.
	open    []bracket
	waiting map[tableOp]int
}

type tableOp struct {
	table txfile.TableID
	op    txfile.Op
}

// step is an event, and what is known of how it came about.
type step struct {
	*event
	// op is that of the statement. The event's change may have another, as for a REPLACE.
	op    txfile.Op
	cause *step
	// guessed is set if cause is. enclosed is set if the step's own brackets have closed.
	guessed, enclosed bool
}

// bracket is the writing of one row.
type bracket struct {
	tableOp
	// start is the index of the first step within it, and step that of the row itself.
	start int
	step  *step
}

func newTracer(w *writer, s *schema.Node, objects *catalog) *tracer {
	t := &tracer{w: w, writing: findWritingTriggers(s, objects), waiting: map[tableOp]int{}}
	for table, triggers := range t.writing {
		for _, trigger := range triggers {
			_, enclosed := objects.find("trigger", triggerName(table, closeRole+trigger.Event.Op.String()))
			t.guesses = t.guesses || trigger.newer || !enclosed
		}
	}
	return t
}

// begin takes the signal of an opening bracket.
func (t *tracer) begin(of tableOp) {
	t.open = append(t.open, bracket{tableOp: of, start: len(t.steps)})
	t.waiting[of]++
}

// take takes an event of a sent table.
func (t *tracer) take(k kind, e *event) {
	if k > deleted || len(t.open) == 0 && !t.guesses {
		return
	}
	s := &step{event: e, op: rowOps[k-inserted]}
	t.steps = append(t.steps, s)
	of := tableOp{e.shape.table.ID, s.op}
	for i := len(t.open) - 1; t.waiting[of] > 0 && i >= 0; i-- {
		if b := &t.open[i]; b.tableOp == of && b.step == nil {
			b.step = s
			t.waiting[of]--
			t.abandon(i + 1)
			return
		}
	}
}

// abandon forgets the open brackets from an index on.
func (t *tracer) abandon(from int) {
	for _, b := range t.open[from:] {
		if b.step == nil {
			t.waiting[b.tableOp]--
		}
	}
	t.open = t.open[:from]
}

// end takes the signal of a closing bracket.
func (t *tracer) end(of tableOp) error {
	for i, b := range slices.Backward(t.open) {
		if b.tableOp != of || b.step == nil {
			continue
		}
		b.step.enclosed = true
		for _, s := range t.steps[b.start:] {
			if s != b.step && s.cause == nil {
				s.cause = b.step
			}
		}
		t.abandon(i)
		break
	}
	if len(t.open) > 0 || t.guesses {
		return nil
	}
	return t.flush()
}

// flush marks the effects among the steps so far, whose statements have ended.
func (t *tracer) flush() error {
	t.abandon(0)
	steps := t.steps
	t.steps = nil
	for i, s := range slices.Backward(steps) {
		s.claim(t.unenclosed(s, false), slices.All(steps[i+1:]))
	}
	for i, s := range steps {
		s.claim(t.unenclosed(s, true), slices.Backward(steps[:i]))
	}
	for _, s := range steps {
		trigger := s.trigger()
		if trigger.Table == 0 || s.id == 0 {
			continue
		}
		if err := t.w.amend(s.id, s.id, func(c *txfile.Change) { c.Trigger = trigger }); err != nil {
			return err
		}
	}
	return nil
}

// unenclosed returns what triggers may have written outside the brackets of a step: before it, or after.
func (t *tracer) unenclosed(s *step, early bool) (writes []schema.Write) {
	for _, trigger := range t.writing[s.shape.table.ID] {
		outside := !s.enclosed || trigger.newer && !trigger.after
		if outside && early == (trigger.newer || !trigger.after) && trigger.Event.Meets(s.write()) {
			writes = append(writes, trigger.Writes...)
		}
	}
	return writes
}

// claim takes a step's neighbours for its effects, for as long as the writes account for them.
func (s *step) claim(writes []schema.Write, neighbours func(func(int, *step) bool)) {
	if len(writes) == 0 {
		return
	}
	// A statement writes no row twice.
	type use struct {
		write int
		row   schema.Row
	}
	used := map[use]bool{}
	accounts := func(other *step) bool {
		for i, w := range writes {
			u := use{write: i}
			if !w.OneRow {
				u.row = other.row()
			}
			if !used[u] && w.Meets(other.write()) {
				used[u] = true
				return true
			}
		}
		return false
	}
	for _, other := range neighbours {
		switch {
		case other.cause != nil:
		case s.comesOf(other) || !accounts(other):
			return
		default:
			other.cause, other.guessed = s, true
		}
	}
}

func (s *step) comesOf(other *step) bool {
	for cause := s.cause; cause != nil; cause = cause.cause {
		if cause == other {
			return true
		}
	}
	return false
}

func (s *step) change() txfile.Change {
	c, _ := s.shape.change(s.before, s.after)
	return c
}

func (s *step) row() schema.Row { return s.shape.table.Row(s.change().Key) }

func (s *step) write() schema.Write {
	c := s.change()
	c.Op = s.op
	return s.shape.table.WriteOf(c)
}

// trigger returns the Trigger of the step's change. A cause that made no change does not
// travel, so the hub runs no trigger for it, and it is passed over.
func (s *step) trigger() txfile.Trigger {
	guessed := s.guessed
	for cause := s.cause; cause != nil; cause = cause.cause {
		if depth := cause.depth(); cause.id != 0 && depth < math.MaxUint8 {
			return txfile.Trigger{
				Table: cause.shape.table.ID, Op: cause.change().Op, Depth: uint8(depth + 1),
				Early: s.id < cause.id, Guessed: guessed,
			}
		}
		guessed = guessed || cause.guessed
	}
	return txfile.Trigger{}
}

// depth counts the causes of a step that travel.
func (s *step) depth() (depth int) {
	for cause := s.cause; cause != nil; cause = cause.cause {
		if cause.id != 0 {
			depth++
		}
	}
	return depth
}
