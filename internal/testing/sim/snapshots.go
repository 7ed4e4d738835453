package sim

import "context"

// snapshot is the hub as a cycle may have distributed it. The table clock goes to every node, and so tells on which
// snapshot a site's tables rest.
type snapshot struct {
	*state
	// judged has the transactions that had a verdict.
	judged marks
	era    int
}

func (m *model) snapshot() snapshot { return snapshot{m.state, m.judged(), m.era} }

// advanceClock gives the hub's present state a number of its own.
func (w *world) advanceClock() {
	w.office.exec("UPDATE clock SET n = $1", len(w.model.snapshots))
	w.model.snapshots = append(w.model.snapshots, w.model.snapshot())
}

// updateClock advances the clock, unless it already names the hub's present state.
func (w *world) updateClock() {
	if w.model.snapshots[len(w.model.snapshots)-1] != w.model.snapshot() {
		w.advanceClock()
	}
}

// mayDistribute runs a command that may distribute the hub before it applies anything, or after, or both. The clock
// stands still if nothing has changed, so that a cycle can be idle. The caller goes on with noteDistribution.
func (w *world) mayDistribute(f *plannedFault, run func(context.Context) error) (whole bool) {
	w.updateClock()
	before := w.office.wholeTally("the hub")
	advanced := false
	return w.watchingHub(f, func(now tally) {
		if now != before && !advanced {
			w.advanceClock()
			advanced = true
		}
	}, run)
}

// noteDistribution checks the hub, and records its state under the clock's number.
func (w *world) noteDistribution(certain bool) {
	w.checkHub()
	w.model.state = w.model.state.clone()
	w.model.state.perhapsDistributed = w.model.state.applied
	if certain {
		w.model.state.distributed = w.model.state.applied
	}
	// Otherwise the clock has not advanced, and nodes may hold the snapshot that it names.
	last := &w.model.snapshots[len(w.model.snapshots)-1]
	if certain || !w.model.state.applied.within(last.applied.union(w.model.bare())) {
		*last = w.model.snapshot()
	}
	for _, s := range w.sites {
		w.forgetLeavers(s)
	}
}
