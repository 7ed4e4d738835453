package sim

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/rejects"
)

// treeReject is a reject at one of the tree's hubs.
type treeReject struct {
	rejects.Reject
	hub *member
	tx  *treeTx
}

func (r treeReject) String() string {
	return fmt.Sprintf("reject %d at %s, %s, %s %s: %s", r.ID, r.hub.name, r.tx, r.State, r.Kind, r.Message)
}

func (r treeReject) stands() bool { return r.State == rejects.Open || r.State == rejects.Held }

// rejectsAt returns all of a hub's rejects, and notes those that are new.
func (t *tree) rejectsAt(hub *member) (found []treeReject) {
	for _, listed := range get(hub.hub.Rejects.List(t.ctx, rejects.Filter{Closed: true})) {
		r := treeReject{Reject: listed, hub: hub}
		if r.Survivor && hub == t.top && hub.forked {
			r.tx = t.txs[0]
			found = append(found, r)
			continue
		}
		for mark := range tokensIn(r.Label).all() {
			r.tx = t.txs[mark]
		}
		if r.tx == nil {
			fail("a needless reject: %d at %s, from %s, is no transaction of the run: %s %s: %s",
				r.ID, hub.name, r.Origin, r.Label, r.Kind, r.Message)
		}
		if !strings.HasSuffix("/"+r.tx.site.path(), "/"+r.Origin) {
			fail("%s has the origin %s", r, r.Origin)
		}
		found = append(found, r)
		known := func(other treeReject) bool { return other.hub == hub && other.ID == r.ID && other.tx == r.tx }
		if !slices.ContainsFunc(t.verdicts, known) {
			t.trace("    %s", r)
			t.count(fmt.Sprintf("reject at %s: %s %s", hub.name, r.State, r.Kind))
			t.verdicts = append(t.verdicts, r)
		}
	}
	return found
}

func (t *tree) allRejects() (found []treeReject) {
	for _, hub := range t.hubs() {
		found = append(found, t.rejectsAt(hub)...)
	}
	return found
}

func (t *tree) openRejects() []treeReject {
	return slices.DeleteFunc(t.allRejects(), func(r treeReject) bool { return r.State != rejects.Open })
}

func (t *tree) operate() {
	if r := pick(t.dice, t.openRejects()...); r.tx != nil {
		t.giveOrder(r, t.chooseOrder(r), t.someFault())
	}
}

// chooseOrder returns what an operator might order. It lifts a veto first.
func (t *tree) chooseOrder(r treeReject) (order office.Order) {
	roll := t.dice.IntN(100)
	side := pick(t.dice, rejects.PreferHub, rejects.PreferNode)
	if r.hub == t.top {
		t.top.app.exec("DELETE FROM veto WHERE mark = $1", r.tx.mark)
	}
	switch {
	case roll < 25 || r.Survivor:
		order.Discard = true
	case r.Kind == rejects.Conflict && roll < 85:
		order.Correction.Prefer = side
		r.tx.overruled = true
	case r.Kind == rejects.Collision:
		order.Correction.Renumber = true
	}
	return order
}

func (t *tree) giveOrder(r treeReject, order office.Order, f *plannedFault) {
	t.trace("the operator of %s orders for reject %d: discard %v %s",
		r.hub.name, r.ID, order.Discard, strings.Join(order.Correction.Flags(), " "))
	t.at(r.hub, f, nil, func(ctx context.Context) error {
		outcomes, err := r.hub.hub.Rejects.Settle(ctx, rejects.Filter{IDs: []int64{r.ID}}, order)
		for _, o := range outcomes {
			t.trace("    reject %d: %s; %s", o.Reject.ID, o.Action, o.Reject.Message)
			t.count("order: " + o.Action)
		}
		return err
	})
}

// checkCauses fails the run if a hub has rejected a transaction for nothing that the run did.
func (t *tree) checkCauses() {
	rejected := map[*treeTx]int{}
	for _, r := range t.verdicts {
		rejected[r.tx]++
	}
	for _, r := range t.verdicts {
		if !t.hasCause(r, rejected) {
			fail("a needless reject: %s", r)
		}
	}
}

// hasCause reports whether anything explains a reject. rejected counts the rejects of each transaction.
func (t *tree) hasCause(r treeReject, rejected map[*treeTx]int) bool {
	tx := r.tx
	switch {
	case r.Kind == rejects.Constraint && r.hub == t.top && tx.vetoed:
		return true
	case t.recovered && r.Kind != rejects.Schema:
		return true // the hub may lack what the transaction builds on, or the history by which to judge it
	case r.Kind == rejects.Collision && tx.site.forked:
		return true
	case r.hub.narrows && t.moved:
		return true // such a branch cannot leave the verdict on a row that has left to the hub above
	}
	return slices.ContainsFunc(t.txs[1:], func(other *treeTx) bool { return r.mayComeOf(other, rejected) })
}

// mayComeOf reports whether another transaction explains the reject.
func (r treeReject) mayComeOf(other *treeTx, rejected map[*treeTx]int) bool {
	switch {
	case other == r.tx || !r.tx.meets(other):
		return false
	case r.tx.saw.has(other.mark):
		// What it saw may have been taken back, or changed by an operator.
		return rejected[other] > 0
	case r.Kind == rejects.Collision || r.Kind == rejects.Fork || r.Kind == rejects.Schema:
		return false
	default:
		// Later work gets ahead only of a transaction that has waited as a reject.
		return !other.saw.has(r.tx.mark) || rejected[r.tx] > 1
	}
}

// meets reports whether the order of two transactions can matter.
func (tx *treeTx) meets(other *treeTx) bool {
	share := func(a, b []string) bool {
		return slices.ContainsFunc(a, func(name string) bool { return slices.Contains(b, name) })
	}
	return share(tx.wrote, other.wrote) || share(tx.needs, other.reshaped) || share(tx.reshaped, other.needs)
}
