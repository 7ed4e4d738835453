package sim

import (
	"slices"
	"strings"
	"time"

	"github.com/satchel/satchel/rejects"
)

// checkHub reads the hub's verdicts and tables, and moves the model on by an order of those verdicts that the
// promises allow.
func (w *world) checkHub() {
	events := w.readRejects()
	events = append(events, w.readTally(events)...)
	slices.SortStableFunc(events, func(a, b event) int { return a.first.mark - b.first.mark })
	tables := make(contents, len(w.model.schema))
	for _, t := range w.model.schema {
		tables[t.index] = w.office.read(t)
		for _, r := range tables[t.index] {
			w.model.surfaced = w.model.surfaced.union(tokensIn(r["note"])).union(tokensIn(r["bytes"]))
		}
	}
	var lost []any
	w.model.state, lost = w.model.explain(events, tables)
	if len(lost) > 0 {
		w.checkConflictLog(lost)
	}
	w.checkOnce()
	w.office.checkEcho("the hub")
}

// readTally returns an event for each transaction that the hub has applied since the last call, beside some events
// that its rejects have shown.
func (w *world) readTally(known []event) (events []event) {
	counted := w.office.wholeTally("the hub")
	var explained, arrived marks
	for _, e := range known {
		explained = explained.union(e.txs)
		if !e.retried {
			arrived = arrived.union(e.txs)
		}
	}
	fresh := counted.marks().minus(w.model.state.applied).minus(explained)
	arrived = arrived.union(fresh)
	for _, tx := range w.model.txs {
		n := counted[tx.mark]
		applied := w.model.state.applied.has(tx.mark)
		switch {
		case n > 1:
			fail("exactly once: the hub has applied %s %d times", tx, n)
		case n == 0 && applied && tx.counted():
			fail("nothing is lost: the hub no longer has %s", tx)
		case fresh.has(tx.mark), tx.bare && arrived.has(tx.mark+1) && !applied && !w.model.rejectedAlone(tx):
			events = append(events, event{txs: marks{}.with(tx.mark), first: tx})
		}
	}
	for _, e := range known {
		if missing := e.txs.minus(w.model.bare()).minus(counted.marks()); e.retried && !missing.empty() {
			fail("exactly once: a reject is applied, and the hub lacks %s", missing)
		}
	}
	return events
}

// rejectedAlone reports whether a bare transaction is in a reject, other than as a fork's copy of it and the next.
func (m *model) rejectedAlone(bare *transaction) bool {
	var certain, doubtful marks
	for _, r := range m.rejects {
		if r.doubt {
			doubtful = doubtful.union(r.marks)
		} else {
			certain = certain.union(r.marks)
		}
	}
	return certain.has(bare.mark) || doubtful.has(bare.mark) && !doubtful.has(bare.mark+1)
}

// checkOnce fails the run if a transaction is in two places.
func (w *world) checkOnce() {
	var rejected marks
	counted := w.office.wholeTally("the hub")
	for _, r := range w.model.sortedRejects() {
		switch {
		case r.doubt, r.splitting && !r.closed():
			continue
		case r.state != "applied" && r.marks.meets(w.model.state.applied.union(counted.marks())):
			fail("exactly once: reject %d is %s, and the hub has applied some of %s", r.id, r.state, r.marks)
		case r.marks.meets(rejected):
			fail("exactly once: some of %s are in reject %d and in another", r.marks, r.id)
		}
		rejected = rejected.union(r.marks)
	}
}

// checkConflictLog fails the run unless the log keeps each of some values.
func (w *world) checkConflictLog(lost []any) {
	var logged []any
	for _, conflict := range get(w.hub.Rejects.Conflicts(w.ctx, time.Time{})) {
		for _, loser := range conflict.Lost {
			logged = append(logged, loser.Value)
			w.model.surfaced = w.model.surfaced.union(tokensIn(loser.Value))
		}
	}
	for _, value := range lost {
		if !slices.ContainsFunc(logged, func(kept any) bool { return equal(kept, value) }) {
			fail("no silent overwrite: a decision is not in the conflict log, against %s", literal(value))
		}
	}
}

// readRejects brings the model's rejects up to date, and returns an event for each that is new or newly applied.
func (w *world) readRejects() (events []event) {
	if len(w.model.snapshots) == 0 {
		return nil
	}
	for _, listed := range get(w.hub.Rejects.List(w.ctx, rejects.Filter{Closed: true})) {
		r := w.model.rejects[listed.ID]
		isNew := r == nil
		if isNew {
			r = w.readReject(listed)
			w.model.rejects[r.id] = r
		}
		state := string(listed.State)
		shown := cause{string(listed.Kind), listed.Table}
		if r.state == state && r.cause == shown {
			continue
		}
		r.state = state
		r.cause = shown
		r.forgotten = listed.Cause == rejects.CauseForgottenSchema
		w.trace("    reject %d of %s %s is %s, %s: %s", r.id, r.node, r.marks, r.state, r.kind, listed.Message)
		if r.state == "split" { // its transactions are applied, or in other rejects
			w.count("reject: split")
			r.marks = marks{}
		}
		e := event{txs: r.marks}
		for mark := range r.marks.all() {
			e.first = w.model.txs[mark]
			break
		}
		switch {
		case e.first == nil:
		case r.state == "applied":
			e.retried = true
			e.ruling = r.ruling
			events = append(events, e)
		case isNew && !r.doubt && listed.Cause != rejects.CauseRejectedBefore:
			e.rejectedAs = r.kind + ": " + listed.Message
			events = append(events, e)
		}
	}
	w.checkHeld()
	return events
}

// checkHeld fails the run if a reject is held behind one that is closed.
func (w *world) checkHeld() {
	if w.model.interrupted {
		return
	}
	for _, listed := range get(w.hub.Rejects.List(w.ctx, rejects.Filter{})) {
		if listed.State == rejects.Held && w.model.rejects[*listed.HeldBy].closed() {
			fail("no blocking: reject %d is held behind a closed one", listed.ID)
		}
	}
}

// readReject finds the transactions in a new reject, and checks that it holds them whole.
func (w *world) readReject(listed rejects.Reject) *reject {
	w.count("reject: " + string(listed.Kind))
	r := &reject{id: listed.ID, node: listed.Node, parts: listed.Parts}
	r.splitting = r.parts > 1 && w.splitsUnasked()
	r.doubt = listed.Kind == rejects.Fork
	r.atNode = listed.Site == rejects.AtNode
	if listed.Survivor {
		w.noteSurvivor(listed)
		r.repair = true
		return r
	}
	if r.atNode {
		w.count("reject: at a node")
		if !w.model.lapsed.has(r.node) {
			fail("%s has refused the hub's changes, for no reason of its own: %s", r.node, listed.Message)
		}
		return r
	}
	changes := get(w.hub.Rejects.Detail(w.ctx, r.id, 0, listed.Changes)).Shown
	var opened, closed tally
	// A comparison finds counters that are out of date, too.
	if !strings.Contains(listed.Cause, "rows differed") {
		opened = countedIn(changes, "opening")
		closed = countedIn(changes, "closing")
	}
	r.marks = opened.marks()
	if label := tokensIn(listed.Label); label.within(w.model.bare()) {
		r.marks = r.marks.union(label)
	}
	r.repair = r.marks.empty()
	w.model.surfaced = w.model.surfaced.union(tokensInChanges(changes))
	switch {
	case r.repair && !w.model.lapsed.has(r.node):
		fail("convergence: a comparison found that %s differed from the hub: %s", r.node, listed.Message)
	case opened != closed || !w.model.holdsChanges(changes, r.marks):
		fail("no pieces: reject %d is not whole: %s", r.id, listed.Message)
	case r.doubt && !w.model.forked.has(r.node):
		fail("reject %d is a fork, though %s was neither restored nor copied", r.id, r.node)
	}
	return r
}

// tokensInChanges returns the marks whose tokens are in the values that a reject's changes saw or wrote.
func tokensInChanges(changes []rejects.Change) (found marks) {
	for _, c := range changes {
		for _, column := range c.Columns {
			for _, value := range []*rejects.Literal{column.Saw, column.Wrote} {
				if value != nil {
					found = found.union(tokensIn(value.Value))
				}
			}
		}
	}
	return found
}

// countedIn returns what the changes of a reject add to the counters of a table.
func countedIn(changes []rejects.Change, table string) (counted tally) {
	for _, c := range changes {
		for _, column := range c.Columns {
			if c.Table == table && column.Name == "n" && column.Saw != nil && column.Wrote != nil {
				counted.add(int(c.Key[0]-'0'), column.Wrote.Value.(int64)-column.Saw.Value.(int64))
			}
		}
	}
	return counted
}

// holdsChanges reports whether a reject has at least as many changes to each table as some transactions made.
func (m *model) holdsChanges(changes []rejects.Change, txs marks) bool {
	left := map[string]int{}
	for _, c := range changes {
		if c.Op == "request" {
			c.Table = ""
		}
		left[c.Table]++
	}
	for mark := range txs.all() {
		for _, c := range flatten(m.txs[mark].changes) {
			name := c.table.name
			if c.op == request {
				name = ""
			}
			left[name]--
			if left[name] < 0 {
				return false
			}
		}
	}
	return true
}
