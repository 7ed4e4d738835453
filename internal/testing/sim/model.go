package sim

import (
	"maps"
	"slices"
)

// model is the simulator's own record. Nothing in it is worked out by Satchel.
type model struct {
	schema schema
	// txs has every transaction that was committed anywhere, by mark.
	txs          []*transaction
	lastIdentity identity
	// state is the hub as it is now.
	state *state
	// snapshots is indexed by the table clock.
	snapshots []snapshot
	// era counts the accidents that cut the hub's history: a restore, a lapse of its capture, the end of `retain`.
	era int
	// restoredIn is the era that the last restore of the hub began, or 0.
	restoredIn int
	// lapsedIn has, by table, the era that the last lapse of the hub's capture began.
	lapsedIn map[string]int

	// rejects has the hub's rejects, by id.
	rejects map[int64]*reject
	// lostRulings has the rulings with which rejects were applied before a restore. The hub repeats them.
	lostRulings map[marks]ruling
	// surfaced has the marks whose tokens have been seen at the hub: in a row, a reject or the conflict log.
	surfaced marks
	// leased has the keys that nodes have taken from their blocks.
	leased map[rowKey]bool

	// forked has the nodes that have been restored or copied, and lapsed those
	// that have had a reason of their own to differ from the hub.
	forked, lapsed nodes
	// everPaused has the nodes that may be paused, or may not have heard that they are no longer.
	everPaused nodes
	// interrupted is set when a fault stops an operator's order, or the hub is restored. A whole cycle clears it.
	interrupted bool
	// migrated is set once the hub has been migrated.
	migrated bool
}

func newModel(tables schema) model {
	return model{
		schema: tables, state: &state{rows: make([][]*record, len(tables))},
		rejects: map[int64]*reject{}, leased: map[rowKey]bool{}, lapsedIn: map[string]int{},
		lostRulings: map[marks]ruling{},
	}
}

// begin gives out the next mark.
func (m *model) begin(node string) *transaction {
	tx := &transaction{mark: len(m.txs), node: node, era: m.era}
	m.txs = append(m.txs, tx)
	return tx
}

// marksLeft reports whether there are marks for the transactions of another step.
func (m *model) marksLeft() bool { return len(m.txs)+8 <= maxMark }

func (m *model) newIdentity() identity {
	m.lastIdentity++
	return m.lastIdentity
}

// judged returns the transactions that are applied or in a reject.
func (m *model) judged() marks {
	judged := m.state.applied
	for _, r := range m.rejects {
		judged = judged.union(r.marks)
	}
	return judged
}

// reject is one of the hub's rejects, as last seen.
type reject struct {
	id          int64
	node, state string
	cause
	marks marks
	// ruling is what operators have decided so far.
	ruling ruling
	// doubt is set if it began as a fork, and so may repeat what came another way.
	doubt bool
	// repair is set if it holds what a comparison of the node's rows found.
	repair bool
	// forgotten is set if it needs a migration that a restore has undone, and that nobody repeats.
	forgotten bool
	// atNode is set if it stands for changes that a node has refused.
	atNode bool
	// parts counts the parts that a split would make. splitting is set if a split may be under way.
	parts     int
	splitting bool
}

func (r *reject) closed() bool {
	return slices.Contains([]string{"applied", "discarded", "split"}, r.state)
}

func (m *model) sortedRejects() []*reject {
	return slices.SortedFunc(maps.Values(m.rejects), func(a, b *reject) int { return int(a.id - b.id) })
}

// arrivedElsewhere reports whether any of a reject's transactions has come another way too.
func (m *model) arrivedElsewhere(r *reject) bool {
	for _, other := range m.rejects {
		if other != r && other.marks.meets(r.marks) {
			return true
		}
	}
	return r.marks.meets(m.state.applied)
}
