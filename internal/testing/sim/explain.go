package sim

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// event is a verdict that the hub has given, on transactions that stand or fall together.
type event struct {
	txs marks
	// first is the earliest of them.
	first *transaction
	// rejectedAs is the reject's message, if they were rejected.
	rejectedAs string
	// retried is set if they came out of a reject.
	retried bool
	ruling  ruling
}

// follows reports whether the hub must have judged another event before this one.
func (e event) follows(other event) bool {
	return e.retried == other.retried && e.first.earlier.has(other.first.mark)
}

// search looks for an order of events in which the promises allow each verdict, and which leaves the hub's tables
// as they are. The hub does not tell its order, and on PostgreSQL it applies nodes side by side.
type search struct {
	model  *model
	events []event
	tables contents

	prints fingerprints
	// failed has the positions that lead nowhere, with the most switches that were allowed from each.
	failed map[position]int
	budget int
	// complaints has what stopped each order, with the most events that were done by then.
	complaints map[string]int
}

// position is a point of the search. done has places in events.
type position struct {
	done  marks
	state uint64
	last  int
}

// searchBudget bounds the events that one search judges.
const searchBudget = 50_000

// explain returns the state that some events have led to, and the values that were decided against on the way.
// It fails the run if there is none.
func (m *model) explain(events []event, tables contents) (*state, []any) {
	s := &search{
		model: m, events: events, tables: tables,
		prints: fingerprints{}, failed: map[position]int{}, budget: searchBudget, complaints: map[string]int{},
	}
	// The likely orders come first: those that seldom switch away from a node that has more to be judged.
	for switches := 0; switches <= len(events) && s.budget > 0; switches++ {
		if found := s.from(m.state, marks{}, -1, 0, switches); found != nil {
			return found.state, found.lost
		}
	}
	// The order that came furthest is the likeliest to be the hub's.
	complaints := slices.Sorted(maps.Keys(s.complaints))
	slices.SortStableFunc(complaints, func(a, b string) int { return s.complaints[b] - s.complaints[a] })
	likeliest := strings.Join(complaints[:min(len(complaints), 3)], "\nin another order, ")
	fail("%s\nagainst its last state, the hub:%s", likeliest, m.schema.difference(tables, m.state.contents()))
	return nil, nil
}

func (s *search) complain(depth int, complaint string) {
	s.complaints[complaint] = max(s.complaints[complaint], depth)
}

// from goes on from a state, in which depth events are done. last is the latest of them.
func (s *search) from(at *state, done marks, last, depth, switches int) *verdict {
	if depth == len(s.events) {
		at = learnKeys(at, s.model.schema, s.tables)
		if differs := s.model.schema.difference(s.tables, at.contents()); differs != "" {
			s.complain(depth, "the hub's tables are not what its verdicts make them; it:"+differs)
			return nil
		}
		return &verdict{state: at}
	}
	if len(s.failed) > 0 {
		if allowed, known := s.failed[position{done, s.prints.of(at), last}]; known && allowed >= switches {
			return nil
		}
	}
	ready := s.ready(done)
	continues := func(i int) bool { return last >= 0 && s.events[i].follows(s.events[last]) }
	mayContinue := slices.ContainsFunc(ready, continues)
	for _, i := range ready {
		left := switches
		if mayContinue && !continues(i) {
			left--
		}
		if left < 0 || s.budget <= 0 {
			continue
		}
		for _, v := range s.allowed(at, s.events[i], depth) {
			if found := s.from(v.state, done.with(i), i, depth+1, left); found != nil {
				found.lost = append(found.lost, v.lost...)
				return found
			}
		}
	}
	s.failed[position{done, s.prints.of(at), last}] = switches
	return nil
}

// ready returns the events that may come next.
func (s *search) ready(done marks) (ready []int) {
	for i, e := range s.events {
		waits := done.has(i)
		for j := 0; j < len(s.events) && !waits; j++ {
			waits = !done.has(j) && e.follows(s.events[j])
		}
		if !waits {
			ready = append(ready, i)
		}
	}
	return ready
}

// allowed returns the outcomes of an event that keep the promises.
func (s *search) allowed(at *state, e event, depth int) []verdict {
	s.budget--
	verdicts := s.model.judge(at, e.txs, e.ruling)
	if e.rejectedAs != "" {
		if slices.ContainsFunc(verdicts, func(v verdict) bool { return v.objection != "" || v.doubtful }) {
			return []verdict{{state: at}}
		}
		s.complain(depth, fmt.Sprintf("no blocking: a needless reject, %s; of %s", e.rejectedAs, e.txs))
		return nil
	}
	objection := verdicts[0].objection
	verdicts = slices.DeleteFunc(verdicts, func(v verdict) bool { return v.objection != "" })
	if len(verdicts) == 0 {
		s.complain(depth, objection)
	}
	return verdicts
}

// learnKeys gives each renumbered row the key of a row in the hub's tables that is otherwise equal.
func learnKeys(s *state, tables schema, actual contents) *state {
	for _, t := range tables {
		for _, r := range s.live(t) {
			if !r.awaitsKey() {
				continue
			}
			s = s.clone()
			at := slices.IndexFunc(actual[t.index], func(candidate row) bool {
				unclaimed := s.byKey(t, t.keyOf(candidate)) == nil
				return unclaimed && equalRows(candidate.without("id"), r.values().without("id"))
			})
			if at < 0 {
				continue
			}
			key := actual[t.index][at]["id"]
			for _, child := range t.children {
				for _, referring := range s.childrenOf(child, r.value("id")) {
					s.replace(referring, "parent", key)
				}
			}
			s.replace(r, "id", key)
		}
	}
	return s
}

// replace sets a value, and leaves its history as it is.
func (s *state) replace(r *record, column string, value any) {
	r = s.edit(r)
	c := r.cells[column]
	c.value = value
	r.cells[column] = c
	r.key = r.table.keyOf(r.values())
}
