package nodedb

import (
	"slices"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// TriggerEffects marks what may be the effects of the node's own triggers, among changes that were
// found in the tables. No log says how those came about.
type TriggerEffects struct {
	schema  *schema.Node
	writing writingTriggers
	// fired has the triggers that the changes may have set off.
	fired []*writingTrigger
}

// GuessTriggerEffects returns one that has noted no change yet.
func (d *DB) GuessTriggerEffects(s *schema.Node) (store.TriggerEffects, error) {
	objects, err := d.catalog()
	if err != nil {
		return nil, err
	}
	return &TriggerEffects{schema: s, writing: findWritingTriggers(s, objects)}, nil
}

// Note takes one of the changes.
func (s *TriggerEffects) Note(c txfile.Change) {
	for i := range s.writing[c.Table] {
		trigger := &s.writing[c.Table][i]
		if !slices.Contains(s.fired, trigger) && trigger.Event.Meets(s.schema.Table(c.Table).WriteOf(c)) {
			s.fired = append(s.fired, trigger)
		}
	}
}

// Mark returns a change with a Trigger of no Depth, if a noted change to another table may have caused it.
func (s *TriggerEffects) Mark(c txfile.Change) txfile.Change {
	if len(s.fired) == 0 || c.Trigger.Table != 0 {
		return c
	}
	t := s.schema.Table(c.Table)
	for _, trigger := range s.fired {
		cause := s.schema.Named(trigger.Event.Table)
		if t != nil && t != cause && trigger.Include(t.WriteOf(c)) {
			c.Trigger = txfile.Trigger{Table: cause.ID, Op: trigger.Event.Op, Guessed: true}
			break
		}
	}
	return c
}
