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
// sent tables, two more enclose them: the newest BEFORE trigger, which fires first, and the
// oldest AFTER trigger, which fires last. What is logged between their signals is an effect.

var rowOps = []txfile.Op{txfile.Insert, txfile.Update, txfile.Delete}

// The roles of the brackets, each followed by an op.
const (
	openRole  = "open_"
	closeRole = "close_"
)

// closes reports whether it is a closing bracket.
func (o object) closes() bool { return o.satchels() && strings.Contains(o.name, "_"+closeRole) }

// writingTrigger is one of the node's own, on a sent table, that may write to one.
type writingTrigger struct {
	// Trigger has the indirect effects too.
	schema.Trigger
	after bool
	// newer is set if it was made after Satchel's triggers, and so fires before them.
	newer bool
}

// writingTriggers are by their tables.
type writingTriggers map[txfile.TableID][]writingTrigger

func findWritingTriggers(s *schema.Node, objects *catalog) writingTriggers {
	var all schema.Triggers
	var found []writingTrigger
	captured := map[string]bool{}
	for _, o := range objects.all {
		switch {
		case o.kind != "trigger" || o.closes():
		case o.satchels():
			captured[value.Fold(o.table)] = true
		default:
			t, after := schema.ReadSQLiteTrigger(o.table, o.sql)
			all.All = append(all.All, t)
			found = append(found, writingTrigger{Trigger: t, after: after, newer: captured[value.Fold(o.table)]})
		}
	}
	if len(found) == 0 {
		return nil
	}
	all.Links = schema.Links(s.Tables)
	writing := writingTriggers{}
	for _, t := range found {
		t.Effects = all.Follow(t.Effects)
		if table := s.Named(t.Event.Table); table != nil && slices.ContainsFunc(s.Tables, t.Reach) {
			writing[table.ID] = append(writing[table.ID], t)
		}
	}
	return writing
}

// brackets returns the triggers that enclose the table's writing ones.
func (s *shape) brackets(writing []writingTrigger) (brackets []trigger) {
	for _, op := range rowOps {
		if !slices.ContainsFunc(writing, func(t writingTrigger) bool { return t.Event.Op == op }) {
			continue
		}
		add := func(role, when string, signal int) {
			statement := logRow(s.what(signalled), []string{fmt.Sprint(signal), fmt.Sprint(int(op))}, "")
			event := when + " " + strings.ToUpper(op.String())
			o := newTrigger(triggerName(s.table.ID, role+op.String()), event, s.table.Name, statement)
			brackets = append(brackets, trigger{object: o, signals: true})
		}
		add(openRole, "BEFORE", opened)
		add(closeRole, "AFTER", closed)
	}
	return brackets
}

// renewal returns the objects to make anew, oldest first, for a table to have these triggers.
// With closing brackets, the node's own triggers are among them, since those must be newer.
func renewal(triggers []trigger, attached []object) []object {
	var closing, rest []object
	for _, t := range triggers {
		if t.closes() {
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
