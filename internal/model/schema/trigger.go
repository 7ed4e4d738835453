package schema

import (
	"slices"

	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// Write is a kind of change to a table or a view, as a statement names it.
type Write struct {
	// Namespace is empty where the statement gives none.
	Namespace, Table string
	Op               txfile.Op
	// Columns are those that an Update sets, or nil for any.
	Columns []string
	// OneRow is set if the statement cannot write more than one row.
	OneRow bool
	// Replaces is set on the Delete that a REPLACE may make.
	Replaces bool
	// InPlace is set for a trigger's assignment to the row that is being written.
	InPlace bool
	// Deferred is set for the write of a trigger that may wait for the commit, and for all that it sets off.
	Deferred bool
}

// WriteOf returns the kind of write that a change to the table makes.
func (t *Table) WriteOf(c txfile.Change) Write {
	w := Write{Namespace: t.Namespace, Table: t.Name, Op: c.Op}
	if c.Op != txfile.Update {
		return w
	}
	for _, id := range c.Columns {
		if column := t.ColumnByID(id); column >= 0 {
			w.Columns = append(w.Columns, t.Columns[column].Name)
		}
	}
	return w
}

// Overlaps reports whether one change can be of both kinds.
func (w Write) Overlaps(other Write) bool {
	sameNamespace := w.Namespace == "" || other.Namespace == "" || sameName(w.Namespace, other.Namespace)
	if w.Op != other.Op || !sameNamespace || !sameName(w.Table, other.Table) {
		return false
	}
	return w.Columns == nil || other.Columns == nil || slices.ContainsFunc(w.Columns, other.sets)
}

func (w Write) sets(column string) bool {
	return slices.ContainsFunc(w.Columns, func(name string) bool { return sameName(name, column) })
}

func sameName(a, b string) bool { return a == b || value.Fold(a) == value.Fold(b) }

// Effects are the writes that triggers may make, as far as their text shows.
type Effects struct {
	Writes []Write
	// Opaque is set if they may make others too, as by dynamic SQL.
	Opaque bool
}

// Include reports whether a write of that kind may be among the effects.
func (e Effects) Include(w Write) bool { return slices.ContainsFunc(e.Writes, w.Overlaps) }

// AtCommit returns the effects that are Deferred.
func (e Effects) AtCommit() Effects {
	return Effects{Writes: slices.DeleteFunc(slices.Clone(e.Writes), func(w Write) bool { return !w.Deferred })}
}

// Reach reports whether the effects may change a table.
func (e Effects) Reach(t *Table) bool {
	return slices.ContainsFunc(e.Writes, func(w Write) bool {
		return w.Overlaps(Write{Namespace: t.Namespace, Table: t.Name, Op: w.Op})
	})
}

// Trigger is one of the user's triggers, for one event. A rule of PostgreSQL's counts as one.
type Trigger struct {
	Event Write
	Effects
}

// Triggers are the triggers of a database, with the foreign keys whose actions their writes may set off.
type Triggers struct {
	All   []Trigger
	Links []Link
}

// EffectsOf returns what the triggers that a write sets off may do, directly or not.
func (all Triggers) EffectsOf(cause Write) Effects {
	var direct Effects
	for _, t := range all.All {
		if t.Event.Overlaps(cause) {
			direct.Writes = append(direct.Writes, t.Writes...)
			direct.Opaque = direct.Opaque || t.Opaque
		}
	}
	return all.Follow(direct)
}

// Follow returns some effects, with all that they set off in turn.
func (all Triggers) Follow(direct Effects) Effects {
	effects := Effects{Writes: slices.Clone(direct.Writes), Opaque: direct.Opaque}
	unfired := slices.Concat(all.All, actionsOf(all.Links))
	for i := 0; i < len(effects.Writes); i++ {
		cause := effects.Writes[i]
		if cause.InPlace {
			continue
		}
		var rest []Trigger
		for _, t := range unfired {
			if !t.Event.Overlaps(cause) {
				rest = append(rest, t)
				continue
			}
			for _, w := range t.Writes {
				w.OneRow = w.OneRow && cause.OneRow
				w.InPlace = false
				w.Deferred = w.Deferred || cause.Deferred
				effects.Writes = append(effects.Writes, w)
			}
			effects.Opaque = effects.Opaque || t.Opaque
		}
		unfired = rest
	}
	return effects
}

// actionsOf returns the actions of foreign keys, as the triggers that they amount to.
func actionsOf(links []Link) (actions []Trigger) {
	for _, l := range links {
		add := func(event, write Write) {
			event.Namespace, event.Table = l.Parent.Namespace, l.Parent.Name
			write.Namespace, write.Table = l.Child.Namespace, l.Child.Name
			actions = append(actions, Trigger{Event: event, Effects: Effects{Writes: []Write{write}}})
		}
		deletes := Write{Op: txfile.Delete}
		resets := Write{Op: txfile.Update, Columns: l.Child.Names(l.Columns)}
		if l.Cascades() && l.OnDelete == "CASCADE" {
			add(deletes, deletes)
		} else if l.Cascades() {
			add(deletes, resets)
		}
		if !l.Undeclared && l.OnUpdate != "" && l.OnUpdate != "RESTRICT" {
			add(Write{Op: txfile.Update, Columns: l.To}, resets)
		}
	}
	return actions
}
