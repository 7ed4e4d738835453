package sim

import (
	"fmt"
	"slices"
	"strings"
)

// model is the simulator's own record. Nothing in it is worked out by Satchel.
type model struct {
	layout
	// txs has every transaction that was committed anywhere, by mark.
	txs []*transaction
	// ever has the accounts that each node has been entitled to at any time, and
	// subsets every state that its subset has had.
	ever    map[string]set
	subsets map[string]map[string]bool
	// atHub is what the hub last held, and entitled who held which accounts then.
	atHub    tables
	entitled map[string]set
	// rejected has the hub's rejects, by id, and conflictLog the values in that log.
	rejected    map[int64]*reject
	conflictLog string
	// forked names the nodes that have been restored or copied, and lapsed those
	// that have had a reason of their own to differ from the hub.
	forked, lapsed map[string]bool
	// cutOff is set from an operator's order that a fault has struck until a whole cycle.
	cutOff bool
	// hubRestored and migrated say whether that has ever happened.
	hubRestored, migrated bool
}

func newModel() model {
	m := model{
		layout: layout{words: "words", desks: map[string]int{}}, txs: []*transaction{nil},
		ever: map[string]set{}, subsets: map[string]map[string]bool{}, entitled: map[string]set{},
		rejected: map[int64]*reject{}, forked: map[string]bool{}, lapsed: map[string]bool{},
	}
	for _, name := range nodeNames {
		m.ever[name], m.subsets[name] = set{}, map[string]bool{}
	}
	return m
}

// transaction is what one did. A visit or a line has the mark of the one that inserted it.
type transaction struct {
	mark int
	node string
	// These name an account, and key is that of the new visit.
	retitles, visits, handsOver, key int
	// These name a visit by its mark. saw has the tokens of all that was seen of a deleted one.
	lineOn, notes, deletes int
	saw                    string
	// collides, trespass and unlogged qualify a new visit.
	collides, trespass, unlogged bool

	// approved and forced are set once an operator has overruled a denial or a conflict.
	approved, forced bool
	// forfeit is set if an accident has destroyed every copy of it that Satchel promises to use.
	forfeit bool
}

// begin gives out the next mark, if there is one left.
func (m *model) begin(node string) *transaction {
	if len(m.txs) > maxMark {
		return nil
	}
	m.txs = append(m.txs, &transaction{mark: len(m.txs), node: node})
	return m.txs[len(m.txs)-1]
}

// onlyCounts reports whether it does nothing that could be refused.
func (t *transaction) onlyCounts() bool {
	return t.retitles+t.visits+t.handsOver+t.lineOn+t.notes+t.deletes == 0
}

func (t *transaction) String() string {
	text := token(t.mark)
	say := func(format string, n int) {
		if n != 0 {
			text += fmt.Sprintf(format, n)
		}
	}
	say(" title of account %d", t.retitles)
	say(" visit to account %d", t.visits)
	say(" with key %d", t.key)
	say(" hands over account %d", t.handsOver)
	say(" line on visit %d", t.lineOn)
	say(" note on visit %d", t.notes)
	say(" deletes visit %d, having seen "+t.saw, t.deletes)
	if t.trespass {
		text += ", trespassing"
	}
	return text
}

// reject is one of the hub's, as last seen.
type reject struct {
	id                int64
	node, state, kind string
	marks             []int
	// doubt is set if it began as a fork, and so may repeat what came another way.
	doubt bool
	// repair is set if it holds what a comparison found.
	repair bool
	// atNode is set if it stands for changes that a node has refused.
	atNode bool
}

// elsewhere reports whether any of a reject's transactions has come another way too.
func (m *model) elsewhere(r *reject) bool {
	for _, mark := range r.marks {
		if m.atHub.tally[mark] > 0 {
			return true
		}
		for _, other := range m.rejected {
			if other != r && other.holds(mark) {
				return true
			}
		}
	}
	return false
}

func (r *reject) holds(mark int) bool { return slices.Contains(r.marks, mark) }

// inReject reports whether any reject holds a transaction.
func (m *model) inReject(mark int) bool {
	for _, r := range m.rejected {
		if r.holds(mark) {
			return true
		}
	}
	return false
}

// handedOver reports whether a request has moved an account. It may then have been
// anyone's for a part of a cycle.
func (m *model) handedOver(account int) bool {
	return slices.ContainsFunc(m.txs[1:], func(t *transaction) bool { return t.handsOver == account && m.atHub.tally[t.mark] > 0 })
}

// excused reports whether what a transaction did to a visit may be gone from the
// hub: it was deleted by one who had seen it, or an operator has decided.
func (m *model) excused(t *transaction, visit int) bool {
	for _, other := range m.txs[1:] {
		if other.deletes != 0 && m.atHub.tally[other.mark] > 0 &&
			(strings.Contains(other.saw, token(t.mark)) || other.forced && (m.txs[other.deletes].key == m.txs[visit].key || m.adrift(t))) {
			return true
		}
	}
	return t.forced
}

// adrift reports whether a transaction's line may rightly be under another visit
// with the same key. An operator who approves vouches for the row that has it. Two
// copies of a node share their keys, so one may use that of a deleted row. A
// restored hub has forgotten who had a key, unless it was leased to one database.
func (m *model) adrift(t *transaction) bool {
	if t.lineOn == 0 || t.lineOn == t.mark {
		return false
	}
	parent := m.txs[t.lineOn]
	reused := m.forked[parent.node] && m.atHub.tally[parent.mark] > 0 && m.excused(parent, parent.mark)
	return t.approved || reused || m.hubRestored && (parent.collides || parent.node == "" || m.forked[parent.node])
}

// keyReused reports whether a visit has been deleted, and a copy of its node has
// given its key to another.
func (m *model) keyReused(visit int, visits map[int]row) bool {
	gone := m.txs[visit]
	return m.forked[gone.node] && visits[visit] == nil && slices.ContainsFunc(m.txs[1:], func(other *transaction) bool {
		return other.node == gone.node && other.key == gone.key && visits[other.mark] != nil
	})
}
