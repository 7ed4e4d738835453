package sim

import (
	"errors"
	"fmt"
	"slices"

	"github.com/satchel/satchel/client"
	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/rejects"
)

// A run with restores ends with one more, after which the operator does all that the manual says: admits a
// node that was added since the backup, and brings back every survivor. The model does not follow that,
// since the result is known: each node must have again what it had when the hub was lost.

// recoveryRounds is enough for a node to give its account, be refreshed, and send its survivors.
const recoveryRounds = 4

func (w *world) loseAndRecover() {
	// The survivors of earlier restores are dealt with first.
	w.cycle(office.CycleOptions{}, nil)
	w.heal()
	w.backUpHub()
	former := slices.Clone(w.sites)
	w.writeAndSync()
	if w.dice.chance(60) {
		w.replaceNode()
		w.writeAndSync()
	}
	w.heal()
	var had []contents
	for _, s := range w.sites {
		had = append(had, w.sentTo(s))
	}
	counted := w.office.wholeTally("the hub")

	w.trace("the hub is lost, and restored for good")
	w.count("hub recovered")
	w.closeHub()
	w.restoreByCommand()
	w.openHub()
	for at, s := range former {
		if w.sites[at] != s {
			w.admit(at, s)
		}
	}
	w.exchange(recoveryRounds)
	// Work that had a verdict from an operator, or that built on a lost row, is decided anew, and may end otherwise.
	decidedAnew := w.anyOpen(func(r rejects.Reject) bool { return !r.Survivor })
	unsent := w.anyOpen(w.wentToNoNode)
	w.retryAllRejects()
	w.checkRecovered(counted, decidedAnew)
	if decidedAnew || unsent || w.anyOpen(w.lacksUnsentParent) {
		return
	}
	w.count("hub recovered exactly")
	for at, s := range w.sites {
		if differs := w.model.schema.difference(w.sentTo(s), had[at]); differs != "" {
			fail("nothing is lost: after the recovery, %s:%s", s.file, differs)
		}
	}
}

func (w *world) anyOpen(test func(rejects.Reject) bool) bool {
	return slices.ContainsFunc(get(w.hub.Rejects.List(w.ctx, rejects.Filter{})), test)
}

// lostRow returns the row of a survivor's reject as the lost hub had it, or nil.
func (w *world) lostRow(r rejects.Reject) *record {
	name, op := w.survivorRow(r)
	if op == "" {
		return nil
	}
	return w.model.state.byKey(name.table, name.key)
}

// wentToNoNode reports whether a reject is for a row that the lost hub had taken from all nodes.
func (w *world) wentToNoNode(r rejects.Reject) bool {
	if !r.Survivor {
		return false
	}
	lost := w.lostRow(r)
	return lost != nil && w.model.state.holders(lost) == 0
}

// lacksUnsentParent reports whether a reject is for a row whose parent no node could give back.
func (w *world) lacksUnsentParent(r rejects.Reject) bool {
	lost := w.lostRow(r)
	if lost == nil || lost.value("parent") == nil {
		return false
	}
	return !lost.table.parent.listed() || w.model.state.holders(w.model.state.parentOf(lost)) == 0
}

// discardFalseDeletes is the operator's decision on the rows that only left a node.
func (w *world) discardFalseDeletes() {
	for _, r := range get(w.hub.Rejects.List(w.ctx, rejects.Filter{Survivors: true})) {
		if r.Cause == rejects.CauseMayHaveSurvived && w.lostRow(r) != nil {
			w.trace("    reject %d is discarded: %s", r.ID, r.Message)
			get(w.hub.Rejects.Settle(w.ctx, rejects.Filter{IDs: []int64{r.ID}}, office.Order{Discard: true}))
		}
	}
}

// checkRecovered compares the transactions of the recovered hub with those of the lost one, and of the nodes.
func (w *world) checkRecovered(lost tally, decidedAnew bool) {
	counted := w.office.wholeTally("the recovered hub")
	for _, tx := range w.model.txs {
		if counted[tx.mark] > 1 || !decidedAnew && counted[tx.mark] != lost[tx.mark] {
			fail("exactly once: the recovered hub has %s %d times", tx, counted[tx.mark])
		}
	}
	for _, s := range w.sites {
		if s.app.wholeTally(s.file) != counted {
			fail("convergence: %s has other transactions than the recovered hub", s.file)
		}
	}
}

// writeAndSync has all sites write, and sync now and then. The office does only what survivors can repeat: it changes
// no list, and no key.
func (w *world) writeAndSync() {
	tasks := slices.DeleteFunc(slices.Concat(officeRowTasks, commonTasks), func(t task) bool { return t.movesKey })
	for range 4 {
		if w.model.marksLeft() {
			w.officeWriter().commit(false, w.someTask(tasks).do)
			w.checkHub()
		}
		if w.dice.chance(50) {
			w.nodeWrites()
		}
		if w.dice.chance(50) {
			w.cycle(office.CycleOptions{}, nil)
			w.sync(pick(w.dice, w.sites...), "mailbox", "", nil)
		}
	}
}

// sentTo returns the rows that a site has of the hub's.
func (w *world) sentTo(s *site) contents {
	all := make(contents, len(w.model.schema))
	for _, t := range w.model.schema.where((*table).listed) {
		for _, r := range s.app.read(t) {
			all[t.index] = append(all[t.index], r.without(ownColumn))
		}
	}
	return all
}

// exchange runs rounds of a sync at each site and a cycle, and a last sync, without the model.
func (w *world) exchange(rounds int) {
	for round := 0; ; round++ {
		for _, s := range w.sites {
			get(s.node.Sync(w.ctx, client.SyncOptions{Via: w.path("mailbox")}))
		}
		if round == rounds {
			return
		}
		get(w.hub.Cycle(w.ctx, office.CycleOptions{}))
	}
}

// admit lets in the site that has replaced a revoked one since the backup. Until then it must wait, and the
// revoked one must stay out.
func (w *world) admit(at int, revoked *site) {
	s := w.sites[at]
	w.count("node admitted")
	if revoked.file != s.file {
		w.openSite(revoked)
		defer revoked.close()
		get(w.hub.Cycle(w.ctx, office.CycleOptions{}))
		_, err := revoked.node.Sync(w.ctx, client.SyncOptions{Via: w.url()})
		if !errors.Is(err, client.ErrRevoked) {
			fail("need to know: after the restore, the revoked %s is answered with: %v", revoked.file, err)
		}
	}
	w.exchange(1)
	if state := get(s.node.Status(w.ctx)).State; state != "waiting" {
		fail("%s is %s, though the hub does not know its key", s.file, state)
	}
	options := office.AdmitOptions{Params: office.Params{}}
	if desk := w.model.state.routes.desks[at]; desk != 0 {
		options.Params["desk"] = []string{fmt.Sprint(desk)}
	}
	w.trace("%s is admitted", s.file)
	must(w.hub.Nodes.Admit(w.ctx, s.name, options))
}

// retryAllRejects retries the open rejects, with ever stronger orders.
func (w *world) retryAllRejects() {
	orders := []rejects.Correction{{}, {Approve: true}, {Approve: true}, {Approve: true, Prefer: rejects.PreferNode}}
	for _, c := range orders {
		w.discardFalseDeletes()
		for _, o := range get(w.hub.Rejects.Settle(w.ctx, rejects.Filter{}, office.Order{Correction: c})) {
			r := o.Reject
			w.trace("    retry %v: reject %d of %s is %s: %s", c.Flags(), r.ID, r.Node, o.Action, r.Message)
			if r.Survivor && !o.Failed() {
				w.count("survivor brought back")
			}
		}
		if len(get(w.hub.Rejects.List(w.ctx, rejects.Filter{}))) == 0 {
			break
		}
		w.exchange(1)
	}
	w.exchange(1)
}
