package sim

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/rejects"
)

func (w *world) openRejects() []*reject {
	return slices.DeleteFunc(w.model.sortedRejects(), func(r *reject) bool { return r.state != "open" })
}

func (w *world) operate() {
	if r := pick(w.dice, w.openRejects()...); r != nil {
		w.giveOrder(r, w.chooseOrder(r), w.someFault())
	}
}

// chooseOrder returns what an operator might order. One who is asked about a possible repeat looks first, and one who
// retries again keeps to what was decided before.
func (w *world) chooseOrder(r *reject) (order office.Order) {
	c := &order.Correction
	lost := w.model.lostRulings[r.marks]
	c.Prefer = rejects.Side(cmp.Or(r.ruling.prefer, lost.prefer))
	c.Renumber = r.ruling.renumber || lost.renumber
	c.Approve = len(lost.approved) > 0
	roll := w.dice.IntN(100)
	side := pick(w.dice, rejects.PreferHub, rejects.PreferNode)
	switch {
	case r.atNode:
	case roll < 20 || r.repair || r.forgotten || r.doubt && w.model.arrivedElsewhere(r):
		return office.Order{Discard: true}
	case roll < 70 && r.parts > 1 && !r.doubt:
		return office.Order{Split: true}
	case roll < 30:
	case r.kind == "conflict":
		c.Prefer = side
	case r.kind == "collision":
		c.Renumber = true
	default:
		c.Approve = true
	}
	return order
}

// giveOrder gives an order for a reject.
func (w *world) giveOrder(r *reject, order office.Order, f *plannedFault) {
	c := order.Correction
	w.trace("the operator orders for reject %d: discard %v, split %v %s",
		r.id, order.Discard, order.Split, strings.Join(c.Flags(), " "))
	r.splitting = r.splitting || order.Split
	r.ruling.prefer = string(c.Prefer)
	r.ruling.renumber = c.Renumber
	if c.Approve {
		r.ruling.approved = append(slices.Clip(r.ruling.approved), r.cause)
	}
	whole := w.mayDistribute(f, func(ctx context.Context) error {
		chosen := rejects.Filter{IDs: []int64{r.id}}
		if f == nil {
			return w.tryAndConfirm(ctx, chosen, order)
		}
		_, err := w.hub.Rejects.Settle(ctx, chosen, order)
		return err
	})
	w.model.interrupted = w.model.interrupted || !whole
	w.noteDistribution(false)
	if order.Discard && whole && !r.closed() {
		fail("reject %d cannot be discarded", r.id)
	}
}

// tryAndConfirm gives an order as the console does. Nothing happens in between, so it must do what its trial showed.
func (w *world) tryAndConfirm(ctx context.Context, chosen rejects.Filter, order office.Order) error {
	order.DryRun = true
	tried, err := w.hub.Rejects.Settle(ctx, chosen, order)
	if err != nil {
		return err
	}
	order.DryRun = false
	order.Tried = map[string]bool{}
	for _, o := range tried {
		order.Tried[o.Digest] = true
	}
	done, err := w.hub.Rejects.Settle(ctx, chosen, order)
	if err != nil {
		return err
	}
	if !slices.Equal(actionsOf(tried), actionsOf(done)) {
		fail("the trial of reject %d showed %q, and its confirmation did %q: %s",
			chosen.IDs[0], actionsOf(tried), actionsOf(done), done[0].Reject.Message)
	}
	return nil
}

func actionsOf(outcomes []office.Outcome) (actions []string) {
	for _, o := range outcomes {
		actions = append(actions, o.Action)
	}
	return actions
}

// runUntilDone runs a command that may be repeated, until it has succeeded.
func (w *world) runUntilDone(command func(context.Context) error) {
	if !w.atTheHub(w.someFault(), command) {
		w.atTheHub(nil, command)
	}
	w.checkHub()
}

// reroute changes what decides who holds an account, in the model.
func (w *world) reroute(change func(*routes)) {
	w.model.state = w.model.state.clone()
	change(&w.model.state.routes)
	w.model.state.noteHolders()
}

func (w *world) setDesk() {
	node := w.dice.IntN(len(nodeNames))
	account := 1 + w.dice.IntN(accounts)
	w.trace("%s gets the desk of account %d", nodeNames[node], account)
	w.reroute(func(r *routes) { r.desks[node] = account })
	w.runUntilDone(func(ctx context.Context) error {
		return w.hub.Nodes.SetParams(ctx, nodeNames[node], office.Params{"desk": {fmt.Sprint(account)}})
	})
}

func (w *world) changeRules() {
	rule := w.dice.IntN(len(accountRules))
	w.trace("accounts are now sent by %s", accountRules[rule])
	w.reroute(func(r *routes) { r.rule = rule })
	w.closeHub()
	w.openHub()
	w.runUntilDone(func(ctx context.Context) error {
		_, err := w.hub.Setup(ctx, office.SetupOptions{})
		return err
	})
}

func (w *world) verify() {
	node := pick(w.dice, nodeNames...)
	repair := w.dice.chance(70)
	w.trace("verify %s, repair %v", node, repair)
	w.runUntilDone(func(ctx context.Context) error {
		_, err := w.hub.Nodes.Verify(ctx, repair, node)
		return err
	})
}

func (w *world) refresh() {
	node := pick(w.dice, nodeNames...)
	w.trace("refresh %s", node)
	w.runUntilDone(func(ctx context.Context) error { return w.hub.Nodes.Refresh(ctx, node) })
}

func (w *world) migrate() {
	w.model.state = w.model.state.clone()
	migration := pick(w.dice, w.renameColumn, w.rebuildTable, w.dropColumn, w.dropColumn, w.addColumn)
	script := migration(w.model.schema.migrating())
	w.trace("migrate: %.200s", strings.Join(strings.Fields(script), " "))
	// The script also makes a table, by which to tell whether a run that failed took effect.
	table := fmt.Sprint("migration", w.step)
	w.model.migrated = true
	w.runUntilDone(func(ctx context.Context) error {
		if w.office.try("SELECT * FROM "+table) != nil {
			options := office.SetupOptions{Migration: script + "CREATE TABLE " + table + " (id INTEGER);"}
			_, err := w.hub.Setup(ctx, options)
			return err
		}
		return nil
	})
}

// The migrations each change the model, and return their script.

func (w *world) renameColumn(t *table) string {
	old := w.model.state.columnName("words")
	w.model.state.renamed = w.step
	return fmt.Sprintf("ALTER TABLE %s RENAME COLUMN %s TO %s;", t, old, w.model.state.columnName("words"))
}

// rebuildTable ends an era, since capture cannot see what the script does to the rows.
func (w *world) rebuildTable(t *table) string {
	w.model.era++
	if w.config.Postgres != "" {
		return fmt.Sprintf("ALTER TABLE %s ALTER COLUMN whole TYPE BIGINT USING whole + 0;", t)
	}
	var drops, creates strings.Builder
	for _, trigger := range w.triggers() {
		fmt.Fprintf(&drops, "DROP TRIGGER %s;", trigger.name)
		creates.WriteString(w.triggerSQL(trigger))
	}
	return drops.String() + w.tableSQL(t, "rebuilt") + fmt.Sprintf(`INSERT INTO rebuilt SELECT * FROM %[1]s;
		DROP TABLE %[1]s; ALTER TABLE rebuilt RENAME TO %[1]s;`, t) + creates.String()
}

func (w *world) dropColumn(t *table) string {
	if len(w.model.state.extras) == 0 {
		return w.addColumn(t)
	}
	name := w.model.state.extras[0]
	w.model.state.extras = w.model.state.extras[1:]
	for _, r := range w.model.state.rows[t.index] {
		delete(w.model.state.edit(r).cells, name)
	}
	return fmt.Sprintf("ALTER TABLE %s DROP COLUMN %s;", t, name)
}

func (w *world) addColumn(t *table) string {
	name := fmt.Sprint("extra", w.step)
	w.model.state.extras = append(slices.Clip(w.model.state.extras), name)
	for _, r := range w.model.state.rows[t.index] {
		r = w.model.state.edit(r)
		r.cells[name] = cell{value: extraKind.initial}
		// The log cannot say whether a row that was reloaded was put back with this column changed.
		if len(r.ids) > 1 {
			r.putBack = r.putBack.union(w.model.state.applied.minus(w.model.state.distributed))
		}
	}
	return fmt.Sprintf("ALTER TABLE %s ADD COLUMN %s %s;", t, name, extraKind.sql)
}
