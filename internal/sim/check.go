package sim

import (
	"slices"
	"strings"
	"time"

	"github.com/satchel/satchel/rejects"
)

// checkHub holds the hub's tables against the model, and notes who may have what.
func (w *world) checkHub() {
	before := w.atHub.tally
	w.atHub = w.office.tables("the hub")
	w.noteSubsets()
	visits, lines := w.checkRows("the hub", w.atHub)
	for _, t := range w.txs[1:] {
		switch n := w.atHub.tally[t.mark]; {
		case n > 1:
			fail("exactly once: the hub has applied %s %d times", t, n)
		case n < before[t.mark]:
			fail("nothing is lost: the hub no longer has %s", t)
		case t.handsOver != 0 && strings.Count(w.atHub.accounts[t.handsOver-1].text("history"), token(t.mark)) != n:
			fail("exactly once: %s is applied %d times, and its request is not", t, n)
		case n == 1:
			w.checkEffects(t, visits, lines)
		}
	}
}

func (w *world) noteSubsets() {
	assignments := w.office.rows("SELECT login, region FROM assignment")
	for _, node := range nodeNames {
		held := set{}
		for _, account := range w.atHub.accounts {
			assigned := slices.ContainsFunc(assignments, func(r row) bool { return r["login"] == node && r["region"] == account["region"] })
			if id := account.int("id"); w.gives(node, id, assigned) {
				held[id], w.ever[node][id] = true, true
			}
		}
		w.entitled[node], w.subsets[node][w.atHub.subset(held).brief()] = held, true
	}
}

// checkEffects looks at the hub for all that an applied transaction did.
func (w *world) checkEffects(t *transaction, visits, lines map[int]row) {
	logged := strings.Contains(w.conflictLog, token(t.mark))
	switch {
	case t.trespass && !t.approved && !w.ever[t.node][t.visits] && !w.handedOver(t.visits):
		fail("need to know: %s has landed, though %s never held that account", t, t.node)
	case t.retitles != 0 && !logged && !strings.Contains(w.atHub.accounts[t.retitles-1].text("title"), token(t.mark)),
		t.visits != 0 && visits[t.mark] == nil && !w.excused(t, t.mark),
		t.lineOn != 0 && lines[t.mark] == nil && !w.excused(t, t.lineOn),
		t.notes != 0 && !logged && !strings.Contains(visits[t.notes].text("notes"), token(t.mark)) && !w.excused(t, t.notes) && !w.keyReused(t.notes, visits) &&
			(!w.hubRestored || !w.txs[t.notes].collides):
		fail("no silent overwrite: %s was applied, and has left no trace", t)
	case t.lineOn != 0 && lines[t.mark] != nil && lines[t.mark]["visit_id"] != visits[t.lineOn]["id"] && !w.adrift(t):
		fail("%s is attached to a stranger's row, %v", t, lines[t.mark]["visit_id"])
	}
}

// checkRows checks what must hold at any site, and returns its visits and lines by mark.
func (w *world) checkRows(site string, held tables) (visits, lines map[int]row) {
	byMark := func(rows []row) map[int]row {
		found := map[int]row{}
		for _, r := range rows {
			t := w.txs[r.int("mark")]
			if found[t.mark] != nil {
				fail("exactly once: %s has two rows of %s", site, t)
			} else if held.tally[t.mark] == 0 && !t.unlogged {
				fail("no pieces: %s has a row of %s, and not the rest of it", site, t)
			}
			found[t.mark] = r
		}
		return found
	}
	for _, r := range held.visits {
		got, want := []any{r.words(), r["fraction"], r["whole"], r["bytes"]}, payload(r.int("mark"))
		for i := range got {
			if exact(got[i]) != exact(want[i]) {
				fail("exact values: visit %v at %s has %.60s for %.60s", r["mark"], site, exact(got[i]), exact(want[i]))
			}
		}
	}
	return byMark(held.visits), byMark(held.lines)
}

// checkSite holds a node's tables against the model, and returns them.
func (w *world) checkSite(s *site) tables {
	held := s.app.tables(s.file)
	w.checkRows(s.file, held)
	ever := w.ever[s.name]
	for _, r := range held.accounts {
		if _, leaked := r["secret"]; leaked || !ever[r.int("id")] {
			fail("need to know: %s holds %v", s.file, r)
		}
	}
	for _, r := range slices.Concat(held.visits, held.lines) {
		t := w.txs[r.int("mark")]
		if _, isLine := r["visit_id"]; isLine && w.adrift(t) {
			continue
		} else if isLine {
			t = w.txs[t.lineOn]
		}
		if !ever[t.visits] && t.node != s.name {
			fail("need to know: %s holds a row under %s", s.file, t)
		}
	}
	// A copy's pending work goes on top of the hub's rows, even if its twin has sent the same.
	for mark, n := range held.tally {
		if n > 2 || n > 1 && (!w.forked[s.name] || !s.marks[mark]) {
			fail("exactly once: %s shows %s %d times", s.file, w.txs[mark], n)
		}
	}
	return held
}

// checkRejects reads the hub's rejects and conflict log, and then checks its tables.
func (w *world) checkRejects() {
	for _, conflict := range get(w.hub.Conflicts(w.ctx, time.Time{})) {
		for _, lost := range conflict.Lost {
			if text, _ := lost.Value.(string); !strings.Contains(w.conflictLog, text) {
				w.conflictLog += text
			}
		}
	}
	w.checkHub()
	listed := get(w.hub.Rejects(w.ctx, rejects.Filter{Closed: true}))
	for _, now := range listed {
		r := w.rejected[now.ID]
		if r == nil {
			r = w.readReject(now)
			w.rejected[r.id] = r
		}
		if r.state != string(now.State) || r.kind != string(now.Kind) {
			r.state, r.kind = string(now.State), string(now.Kind)
			w.trace("    reject %d of %s %v is %s, %s: %s", r.id, r.node, r.marks, r.state, r.kind, now.Message)
		}
		if now.State == rejects.Held && !w.cutOff && w.rejected[*now.HeldBy].closed() {
			fail("no blocking: reject %d is held behind a closed one", r.id)
		}
	}
	certain := map[int]int64{}
	for _, r := range w.rejected {
		for _, mark := range r.marks {
			if applied := w.atHub.tally[mark] > 0; r.repair {
				continue
			} else if r.state == "applied" && !applied || r.state != "applied" && applied && !r.doubt {
				fail("exactly once: reject %d is %s, and the hub has applied %s %d times", r.id, r.state, w.txs[mark], w.atHub.tally[mark])
			}
			if other := certain[mark]; other != 0 && !r.doubt {
				fail("exactly once: %s is in rejects %d and %d", w.txs[mark], other, r.id)
			} else if !r.doubt {
				certain[mark] = r.id
			}
		}
	}
}

func (r *reject) closed() bool { return r.state == "applied" || r.state == "discarded" }

// readReject finds the transactions in a new reject, and checks that it has a cause.
func (w *world) readReject(listed rejects.Reject) *reject {
	w.count("reject: " + string(listed.Kind))
	r := &reject{id: listed.ID, node: listed.Node, doubt: listed.Kind == rejects.Fork, repair: strings.Contains(listed.Cause, "rows differed")}
	if r.atNode = listed.Site == rejects.AtNode; r.atNode {
		if w.count("reject: at a node"); !w.lapsed[r.node] {
			fail("%s has refused the hub's changes, for no reason of its own: %s", r.node, listed.Message)
		}
		return r
	}
	ends, inserted := map[string]*tally{"opening": {}, "closing": {}}, set{}
	for _, change := range get(w.hub.Reject(w.ctx, r.id, 0, listed.Changes)).Shown {
		for _, c := range change.Columns {
			if end := ends[change.Table]; end != nil && c.Name == "n" && c.Saw != nil && c.Wrote != nil {
				end.add(int(change.Key[0]-'0'), c.Wrote.Value.(int64)-c.Saw.Value.(int64))
			} else if c.Name == "mark" && change.Op == "insert" {
				inserted[int(c.Wrote.Value.(int64))] = true
			}
		}
	}
	if r.repair {
		r.marks = slices.DeleteFunc(inserted.sorted(), func(mark int) bool { return !w.txs[mark].unlogged })
		if !w.lapsed[r.node] {
			fail("convergence: a comparison found that %s differed from the hub: %s", r.node, listed.Message)
		}
		return r
	}
	cause, chosenKey := r.doubt, w.forked[r.node] || w.hubRestored
	for _, t := range w.txs[1:] {
		if ends["opening"][t.mark] == 0 {
			continue
		}
		r.marks, cause, chosenKey = append(r.marks, t.mark), cause || !t.onlyCounts(), chosenKey || t.collides
		if t.visits+t.lineOn != 0 && !inserted[t.mark] {
			fail("no pieces: reject %d lacks the rows of %s", r.id, t)
		}
	}
	switch {
	case *ends["opening"] != *ends["closing"] || len(r.marks) == 0:
		fail("no pieces: reject %d is not whole: %s", r.id, listed.Message)
	case !cause:
		fail("no blocking: %v only add, and are in reject %d: %s", r.marks, r.id, listed.Message)
	case r.doubt && !w.forked[r.node]:
		fail("reject %d is a fork, though %s was neither restored nor copied", r.id, r.node)
	case listed.Kind == rejects.Collision && listed.State == rejects.Open && !chosenKey && !strings.Contains(listed.Message, "discarded"):
		fail("a key was given twice: reject %d %v: %s", r.id, r.marks, listed.Message)
	}
	return r
}
