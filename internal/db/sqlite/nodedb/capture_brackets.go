package nodedb

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// A trigger cannot tell whether another set it off. So where the node's own triggers write to
// sent tables, two more enclose them, the brackets: the newest BEFORE trigger, which fires first,
// and the oldest AFTER trigger, which fires last. What is logged between the signals of the two
// is an effect of the node's triggers.

// rowOps are the ops of the kinds inserted, updated and deleted, in that order.
var rowOps = []txfile.Op{txfile.Insert, txfile.Update, txfile.Delete}

// The role in a bracket's name is one of these, followed by an op.
const (
	openRole  = "open_"
	closeRole = "close_"
)

func (o object) isClosingBracket() bool {
	return o.isSatchels() && strings.Contains(o.name, "_"+closeRole)
}

// writingTrigger is one of the node's own triggers that is on a sent table, and may write to a sent table.
type writingTrigger struct {
	// trigger includes the indirect effects.
	trigger schema.Trigger
	// after is set for an AFTER trigger.
	after bool
	// newer is set if it was made after Satchel's triggers, and so fires before them.
	newer bool
}

// writingTriggers has the writing triggers of each table.
type writingTriggers map[txfile.TableID][]writingTrigger

func findWritingTriggers(s *schema.NodeSchema, objects *catalog) writingTriggers {
	var all schema.Triggers
	var own []writingTrigger
	captured := map[string]bool{}
	for _, o := range objects.all {
		switch {
		case o.kind != "trigger" || o.isClosingBracket():
		case o.isSatchels():
			captured[value.Fold(o.table)] = true
		default:
			t, after := schema.ReadSQLiteTrigger(o.table, o.sql)
			all.All = append(all.All, t)
			own = append(own, writingTrigger{trigger: t, after: after, newer: captured[value.Fold(o.table)]})
		}
	}
	if len(own) == 0 {
		return nil
	}
	all.Links = schema.Links(s.Tables)
	writing := writingTriggers{}
	for _, w := range own {
		w.trigger.Effects = all.Follow(w.trigger.Effects)
		table := s.Named(w.trigger.Event.Table)
		if table != nil && slices.ContainsFunc(s.Tables, w.trigger.Reach) {
			writing[table.ID] = append(writing[table.ID], w)
		}
	}
	return writing
}

// brackets returns the triggers that enclose the table's writing triggers.
func (l *logLayout) brackets(writing []writingTrigger) (brackets []captureTrigger) {
	for _, op := range rowOps {
		if slices.ContainsFunc(writing, func(w writingTrigger) bool { return w.trigger.Event.Op == op }) {
			brackets = append(brackets, l.bracket(openRole, "BEFORE", op, opened))
			brackets = append(brackets, l.bracket(closeRole, "AFTER", op, closed))
		}
	}
	return brackets
}

func (l *logLayout) bracket(role, timing string, op txfile.Op, signal int) captureTrigger {
	event := timing + " " + strings.ToUpper(op.String())
	return l.signalTrigger(role+op.String(), event, "", l.logSignal(fmt.Sprint(signal), fmt.Sprint(int(op))))
}

// triggersToRecreate returns the objects to create again, oldest first, for a table to have these
// triggers. With closing brackets, the node's own triggers are among them, since those must be newer.
func triggersToRecreate(triggers []captureTrigger, attached []object) []object {
	var closing, rest []object
	for _, t := range triggers {
		if t.object.isClosingBracket() {
			closing = append(closing, t.object)
		} else {
			rest = append(rest, t.object)
		}
	}
	if closing == nil {
		return rest
	}
	return slices.Concat(closing, ownTriggers(attached), rest)
}
