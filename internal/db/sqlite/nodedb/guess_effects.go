package nodedb

import (
	"slices"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// effectGuesser implements store.TriggerEffects. It is for changes that were found in the tables.
// For those that were logged, see effectTracer.
type effectGuesser struct {
	schema  *schema.NodeSchema
	writing writingTriggers
	// fired has the triggers that the noted changes may have set off.
	fired []*schema.Trigger
}

// GuessTriggerEffects implements store.OwnTriggers.
func (d *DB) GuessTriggerEffects(s *schema.NodeSchema) (store.TriggerEffects, error) {
	objects, err := d.readCatalog()
	if err != nil {
		return nil, err
	}
	return &effectGuesser{schema: s, writing: findWritingTriggers(s, objects)}, nil
}

// Note records which triggers a change may have set off.
func (g *effectGuesser) Note(c txfile.Change) {
	for i := range g.writing[c.Table] {
		trigger := &g.writing[c.Table][i].trigger
		if !slices.Contains(g.fired, trigger) && trigger.Event.Overlaps(g.schema.Table(c.Table).WriteOf(c)) {
			g.fired = append(g.fired, trigger)
		}
	}
}

// Mark returns c with a guessed Trigger of no Depth, if a noted change to another table may have caused it.
func (g *effectGuesser) Mark(c txfile.Change) txfile.Change {
	if len(g.fired) == 0 || c.Trigger.Table != 0 {
		return c
	}
	t := g.schema.Table(c.Table)
	for _, trigger := range g.fired {
		cause := g.schema.Named(trigger.Event.Table)
		if t != nil && t != cause && trigger.Include(t.WriteOf(c)) {
			c.Trigger = txfile.Trigger{Table: cause.ID, Op: trigger.Event.Op, Guessed: true}
			break
		}
	}
	return c
}
