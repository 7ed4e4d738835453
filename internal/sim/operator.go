package sim

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/satchel/satchel/hub"
	"github.com/satchel/satchel/rejects"
)

func (w *world) openRejects() []*reject {
	open := slices.DeleteFunc(slices.Collect(maps.Values(w.rejected)), func(r *reject) bool { return r.state != "open" })
	slices.SortFunc(open, func(a, b *reject) int { return int(a.id - b.id) })
	return open
}

func (w *world) operate() {
	if r := pick(w, w.openRejects()...); r != nil {
		w.settle(r, w.remedy(r), w.someFault())
	}
}

// remedy returns what an operator might order. One who is asked about a possible
// repeat looks first.
func (w *world) remedy(r *reject) (order hub.Order) {
	c := &order.Correction
	switch roll := w.rand.IntN(100); {
	case r.atNode:
	case roll < 25 || r.repair || r.doubt && w.elsewhere(r):
		order.Discard = true
	case roll < 35:
	case r.kind == "conflict":
		c.Prefer = pick(w, rejects.PreferHub, rejects.PreferNode)
	case r.kind == "collision":
		c.Renumber = true
	default:
		c.Approve = true
	}
	return order
}

// settle gives an order, and reports whether that closed the reject.
func (w *world) settle(r *reject, order hub.Order, f *plannedFault) bool {
	w.trace("the operator orders for reject %d: discard %v, prefer %q, renumber %v, approve %v",
		r.id, order.Discard, order.Correction.Prefer, order.Correction.Renumber, order.Correction.Approve)
	for _, mark := range r.marks {
		t := w.txs[mark]
		t.approved, t.forced = t.approved || order.Correction.Approve, t.forced || order.Correction.Prefer != ""
	}
	whole := w.atTheHub(f, func(ctx context.Context) error {
		_, err := w.hub.Settle(ctx, rejects.Filter{IDs: []int64{r.id}}, order)
		return err
	})
	w.cutOff = w.cutOff || !whole
	if w.checkRejects(); order.Discard && f == nil && !r.closed() {
		fail("reject %d cannot be discarded", r.id)
	}
	return r.closed()
}

// insist runs a command that may be repeated, until it has succeeded.
func (w *world) insist(command func(context.Context) error) {
	if !w.atTheHub(w.someFault(), command) {
		w.atTheHub(nil, command)
	}
	w.checkHub()
}

func (w *world) setDesk() {
	node, account := pick(w, nodeNames...), 1+w.rand.IntN(accounts)
	w.trace("%s gets the desk of account %d", node, account)
	w.desks = maps.Clone(w.desks)
	w.desks[node] = account
	w.insist(func(ctx context.Context) error {
		return w.hub.SetParams(ctx, node, hub.Params{"desk": {fmt.Sprint(account)}})
	})
}

func (w *world) changeRules() {
	w.rules = w.rand.IntN(len(accountRules))
	w.trace("accounts are now sent by %s", accountRules[w.rules])
	w.closeHub()
	w.openHub()
	w.insist(func(ctx context.Context) error {
		_, err := w.hub.Setup(ctx, hub.SetupOptions{})
		return err
	})
}

func (w *world) verify() {
	node, repair := pick(w, nodeNames...), w.chance(70)
	w.trace("verify %s, repair %v", node, repair)
	w.insist(func(ctx context.Context) error {
		_, err := w.hub.Verify(ctx, repair, node)
		return err
	})
}

func (w *world) refresh() {
	node := pick(w, nodeNames...)
	w.trace("refresh %s", node)
	w.insist(func(ctx context.Context) error { return w.hub.Refresh(ctx, node) })
}

func (w *world) migrate() {
	var script string
	switch roll := w.rand.IntN(4); {
	case roll == 0:
		name := fmt.Sprint("words", w.step)
		script, w.words = fmt.Sprintf("ALTER TABLE visit RENAME COLUMN %s TO %s;", w.words, name), name
	case roll == 1 && w.Postgres == "":
		script = w.visitTable("rebuilt") + "INSERT INTO rebuilt SELECT * FROM visit; DROP TABLE visit; ALTER TABLE rebuilt RENAME TO visit;"
	case roll == 1:
		script = "ALTER TABLE visit ALTER COLUMN whole TYPE BIGINT USING whole + 0;"
	case roll == 2 && len(w.extras) > 0:
		script, w.extras = fmt.Sprintf("ALTER TABLE visit DROP COLUMN %s;", w.extras[0]), w.extras[1:]
	default:
		name := fmt.Sprint("extra", w.step)
		script, w.extras = fmt.Sprintf("ALTER TABLE visit ADD COLUMN %s TEXT DEFAULT 'none';", name), append(slices.Clip(w.extras), name)
	}
	w.trace("migrate: %s", strings.Join(strings.Fields(script), " "))
	// The script also makes a table, by which to tell whether a run that failed took effect.
	table := fmt.Sprint("migration", w.step)
	w.migrated = true
	w.insist(func(ctx context.Context) (err error) {
		if w.office.try("SELECT * FROM "+table) != nil {
			_, err = w.hub.Setup(ctx, hub.SetupOptions{Migration: script + "CREATE TABLE " + table + " (id INTEGER);"})
		}
		return err
	})
}
