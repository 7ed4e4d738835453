package sim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/rejects"
)

// heal stops the accidents, and has the tree converge: first with its rejects standing, and then with all closed.
func (t *tree) heal() {
	t.converge()
	for round := 1; len(t.openRejects()) > 0; round++ {
		if round > maxRounds {
			fail("no blocking: rejects are still open after %d rounds of closing them", maxRounds)
		}
		t.closeRejects()
		t.converge()
	}
	if held := slices.DeleteFunc(t.allRejects(), func(r treeReject) bool { return !r.stands() }); len(held) > 0 {
		fail("no blocking: nothing is open, and yet there is %s", held[0])
	}
	t.checkCauses()
}

// closeRejects gives each open reject, and each that it lets go, a remedy. It discards those that stay open.
func (t *tree) closeRejects() {
	tried := map[string]bool{}
	for open := t.openRejects(); len(open) > 0; open = t.openRejects() {
		r, order := open[0], office.Order{Discard: true}
		if name := fmt.Sprint(r.hub.name, r.ID); !tried[name] {
			tried[name] = true
			order = t.chooseOrder(r)
		}
		t.giveOrder(r, order, nil)
	}
}

// converge runs rounds that carry all work to the top, and its answers down, until nothing is left to carry.
func (t *tree) converge() {
	for round := 1; ; round++ {
		t.trace("healing, round %d", round)
		t.result.Rounds = max(t.result.Rounds, round)
		for _, m := range slices.Backward(t.nodes()) {
			if m.isHub {
				t.plainCycle(m)
			}
			t.plainSync(m)
		}
		t.plainCycle(t.top)
		for _, m := range t.nodes() {
			t.plainSync(m)
			if m.isHub {
				t.plainCycle(m)
			}
		}
		reason := t.divergence()
		if reason == "" {
			return
		}
		if round == maxRounds {
			fail("%s, after %d rounds of healing", reason, maxRounds)
		}
	}
}

// divergence returns a way in which the tree has yet to converge, or "" if it has converged.
func (t *tree) divergence() string {
	applied := t.top.app.entries()
	fates := map[*treeTx][]treeReject{}
	for _, r := range t.allRejects() {
		if r.State != rejects.Applied {
			fates[r.tx] = append(fates[r.tx], r)
		}
	}
	for _, tx := range t.txs[1:] {
		switch found := fates[tx]; {
		case applied.has(tx.mark) && found != nil:
			return fmt.Sprintf("exactly once: the top has applied the transaction of %s", found[0])
		case len(found) > 1:
			return fmt.Sprintf("exactly once: a transaction is in several rejects, %s", found)
		case !applied.has(tx.mark) && found == nil && !tx.mayBeLost:
			return fmt.Sprintf("nothing is lost: work is neither applied nor in a reject, %s", tx)
		}
	}
	for _, m := range t.nodes() {
		if reason := cmp.Or(t.unsettledAt(m), t.differenceAt(m), t.misinformedAt(m, fates)); reason != "" {
			return "convergence: " + m.file + reason
		}
	}
	return t.unansweredCall()
}

func (t *tree) unsettledAt(m *member) string {
	if pending := get(m.node.Pending(t.ctx)); len(pending) > 0 {
		return fmt.Sprintf(" has pending work, %+v", pending)
	}
	if left := m.app.texts("SELECT label AS text FROM satchel_provisional"); left != nil {
		return fmt.Sprintf(" has provisional verdicts, of %s", left)
	}
	return ""
}

// differenceAt compares a node's tables with its share of the top's.
func (t *tree) differenceAt(m *member) string {
	spell := func(rows []row) string {
		var lines []string
		for _, r := range rows {
			lines = append(lines, fmt.Sprint(map[string]any(r.without("secret"))))
		}
		return strings.Join(lines, "\n")
	}
	share := shareOf(m.regions)
	for _, name := range slices.Sorted(maps.Keys(share)) {
		got, want := spell(m.app.rows("SELECT * FROM "+name)), spell(t.top.app.rows(share[name]))
		if differs := lineDifference(got, want); differs != "" {
			return " differs from its share of " + name + "; it:" + differs
		}
		of := &table{name: name}
		if got, want := m.app.columnNames(of)["words"], t.top.app.columnNames(of)["words"]; got != want {
			return fmt.Sprintf(" has the column %s for %s", got, want)
		}
	}
	return ""
}

// misinformedAt compares what a node shows of its own transactions with their fates.
func (t *tree) misinformedAt(m *member, fates map[*treeTx][]treeReject) string {
	for mark := range m.marks.all() {
		tx := t.txs[mark]
		var want []string
		for _, r := range fates[tx] {
			want = append(want, string(r.State))
		}
		const shown = "SELECT state AS text FROM satchel_rejects WHERE label = $1 AND state <> 'applied'"
		got := m.app.texts(shown, token(mark))
		// A database that was restored or copied need not hear of rejects that are closed.
		mayLack := m.forked && got == nil && len(fates[tx]) > 0 && !fates[tx][0].stands()
		if !slices.Equal(got, want) && !mayLack {
			return fmt.Sprintf(" shows %s as %s, and it is %s", tx, got, want)
		}
		states := m.app.texts("SELECT state AS text FROM satchel_requests WHERE args ->> 'token' = $1", token(mark))
		if want == nil && states != nil && states[0] != "done" && !m.forked {
			return fmt.Sprintf(" shows the request of %s as %s", tx, states)
		}
	}
	return ""
}

func (t *tree) unansweredCall() string {
	for _, r := range t.top.app.rows("SELECT id, state, CAST(result AS TEXT) AS result FROM satchel_requests") {
		if t.recovered && r["state"] == "rejected" {
			continue
		}
		if r["state"] != "done" || !strings.Contains(r.text("result"), `"`+t.tokens[r["id"].(int64)]+`"`) {
			return fmt.Sprintf("no blocking: a call lacks its answer, %s", r)
		}
	}
	return ""
}
