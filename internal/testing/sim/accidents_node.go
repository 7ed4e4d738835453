package sim

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/satchel/satchel/client"
	"github.com/satchel/satchel/internal/headoffice/office"
)

// unloggedWriter begins a write at a node that its log will not keep.
func (w *world) unloggedWriter(s *site) *writer {
	wr := w.siteWriter(s, false)
	wr.tx.unlogged = true
	w.model.lapsed |= nodeSet(s.name)
	return wr
}

// unloggedKey returns a key that no other row has.
func unloggedKey(t *table, mark int) any {
	if t.key == textKey {
		return fmt.Sprint("unlogged", mark)
	}
	return -int64(mark)
}

// nodeLapse has a node insert or edit a row while its capture is broken.
func (w *world) nodeLapse() { w.lapseAt(pick(w.dice, w.sites...)) }

func (w *world) lapseAt(s *site) {
	if !w.model.marksLeft() {
		return
	}
	t := pick(w.dice, w.model.schema.where((*table).open).where(having("note"))...)
	w.sync(s, "", client.PreComms, nil)
	how := pick(w.dice, "drops its triggers on", "rebuilds", "wipes its log after writing to")
	losesTriggers := how == "rebuilds" || how == "drops its triggers on"
	if losesTriggers && t == w.model.schema.migrating() && w.model.migrated {
		return // either counts as its own run of the hub's migration, as in nodeMigratesFirst
	}
	w.trace("%s %s %s", s.file, how, t)
	wr := w.unloggedWriter(s)
	switch how {
	case "drops its triggers on":
		for _, name := range s.app.texts(sqliteCapture, t.name) {
			s.app.exec(fmt.Sprintf("DROP TRIGGER %q", name))
		}
	case "rebuilds":
		create := s.app.texts("SELECT sql AS text FROM sqlite_master WHERE name = $1", t.name)[0]
		s.app.exec(fmt.Sprintf(`BEGIN; CREATE TABLE old AS SELECT * FROM %[1]s; DROP TABLE %[1]s; %[2]s;
			INSERT INTO %[1]s SELECT * FROM old; DROP TABLE old; COMMIT`, t, create))
	}
	wr.commit(false, func(wr *writer) {
		h, found := wr.someRow(schema{t}, nil)
		if values := wr.newRow(t); values != nil && w.dice.chance(40) {
			wr.insert(t, values.without(ownColumn).with(row{"id": unloggedKey(t, wr.tx.mark)}))
		} else if found {
			wr.update(h, row{"note": h.text("note") + token(wr.tx.mark)}, nil)
		}
	})
	wr.tx.mayBeLost = len(wr.tx.changes) == 0
	if how == "wipes its log after writing to" {
		s.app.exec("DELETE FROM satchel_log")
	}
	w.sync(s, "", client.PreComms, nil)
}

// blobWrite has a node make room for a blob, and then fill that in place. The write must travel, or be refused.
func (w *world) blobWrite() {
	if !w.model.marksLeft() {
		return
	}
	s := pick(w.dice, w.sites...)
	t := w.model.schema.migrating()
	var h heldRow
	var made bool
	w.siteWriter(s, true).commit(true, func(wr *writer) {
		if values := wr.newRow(t); values != nil {
			h, made = wr.add(t, values.with(row{"bytes": make([]byte, 8)}), false)
		}
	})
	if !made {
		return
	}
	rowid := s.app.rows("SELECT rowid AS n FROM "+t.name+" WHERE id = $1", h.row["id"])[0].int("n")
	if writeBlob(w.path(s.file), t.name, rowid, token(len(w.model.txs))) {
		w.trace("%s writes %s into that blob", s.file, w.unloggedWriter(s).tx)
	} else {
		w.count("blob write refused")
	}
}

const dropGuard = "DROP TRIGGER IF EXISTS own_guard"

// guards are triggers of a node's own. The first refuses some of the hub's changes. The second also keeps an audit,
// and refuses what a sync does when it takes pending work back.
var guards = []string{
	"BEFORE UPDATE OF region ON account BEGIN SELECT RAISE(ABORT, 'not here'); END",
	`AFTER UPDATE ON opening BEGIN
		SELECT RAISE(ABORT, 'counters only grow') WHERE new.n < old.n; INSERT INTO own VALUES ('kept'); END`,
}

// toggleGuard gives a node a guard, or takes it away.
func (w *world) toggleGuard() {
	s := pick(w.dice, w.sites[0], pick(w.dice, w.sites...))
	s.app.exec(dropGuard)
	if w.dice.chance(30) {
		w.trace("%s refuses nothing", s.file)
		return
	}
	guard := pick(w.dice, guards...)
	w.trace("%s gets a trigger %s", s.file, guard)
	w.model.lapsed |= nodeSet(s.name)
	s.app.exec("CREATE TRIGGER own_guard " + guard)
}

// replaceNode revokes a node that has just delivered its work, and gives its name to a new or an adopted database.
func (w *world) replaceNode() {
	at := w.dice.IntN(len(nodeNames))
	old := w.sites[at]
	if !w.undisturbed(old) || !w.model.marksLeft() {
		return
	}
	if drained := w.drain(old); !drained {
		return
	}
	if w.dice.chance(60) {
		wr := w.siteWriter(old, true)
		wr.tx.revoked = true
		wr.commit(true, (*writer).addRow)
		w.sync(old, "mailbox", "", nil)
	}
	w.trace("%s is revoked", old.name)
	must(w.hub.Nodes.Revoke(w.ctx, old.name))
	w.hubBackup = nil
	w.cycle(office.CycleOptions{}, nil)
	if lost := old.marks.minus(w.model.judged()); !lost.empty() {
		fail("nothing is lost: work delivered before a revocation has no verdict, %s of %s", lost, old.name)
	}
	params := office.Params{}
	if desk := w.model.state.routes.desks[at]; desk != 0 {
		params["desk"] = []string{fmt.Sprint(desk)}
	}
	file := old.file
	if w.dice.chance(50) {
		w.adopt(old, params)
	} else {
		old.close()
		folder := fmt.Sprint("step", w.step)
		w.mayDistribute(nil, func(ctx context.Context) error {
			_, err := w.hub.Nodes.Add(ctx, w.path(folder), params, old.name)
			return err
		})
		w.noteDistribution(true)
		file = folder + "/" + old.name + ".db"
	}
	w.sites[at] = w.addSite(old.name, file)
}

// undisturbed reports whether a site has never forked, lapsed or been paused, and the hub has never been restored.
func (w *world) undisturbed(s *site) bool {
	return !(w.model.forked | w.model.lapsed | w.model.everPaused).has(s.name) && w.model.restoredIn == 0
}

// drain syncs a site until it has nothing pending, and reports whether a few rounds were enough.
func (w *world) drain(s *site) bool {
	for range 4 {
		w.sync(s, "mailbox", "", nil)
		w.cycle(office.CycleOptions{}, nil)
		w.sync(s, "mailbox", "", nil)
		if len(get(s.node.Pending(w.ctx))) == 0 {
			return true
		}
	}
	return false
}

// adopt takes Satchel out of a site, empties its tables but for a colliding row, and joins it again.
func (w *world) adopt(s *site, params office.Params) {
	w.trace("%s is uninstalled, emptied and adopted", s.file)
	w.count("node adopted")
	wr := w.unloggedWriter(s)
	s.node.Close()
	must(client.Uninstall(w.ctx, w.path(s.file), true, w.clientOptions()))
	wr.commit(false, (*writer).keepCollidingRow)
	s.close()

	ticket := get(w.hub.Nodes.IssueTickets(w.ctx, time.Hour, params, s.name))[0]
	options := client.JoinOptions{Options: w.clientOptions(), Adopt: true}
	options.Via = w.url()
	options.Before = func(_ context.Context, phase client.Phase) error {
		if phase == client.Comms {
			w.cycle(office.CycleOptions{}, nil)
		}
		return nil
	}
	must(get(client.Join(w.ctx, ticket.Text, w.path(s.file), options)).Close())
}

// keepCollidingRow empties a database. It leaves a row that has the key of another row at the hub, and a child of that.
func (wr *writer) keepCollidingRow() {
	child := pick(wr.world.dice, wr.tables(insert, func(t *table) bool {
		p := t.parent
		return t.has("note") && p != nil && p.parent == nil && p.numbered() && p.open()
	})...)
	var parentValues, childValues row
	if child != nil {
		parentValues = wr.newRow(child.parent)
		childValues = wr.newRow(child)
	}
	for _, t := range slices.Backward(wr.model.schema.where((*table).listed)) {
		wr.app.exec("DELETE FROM " + t.name)
	}
	wr.app.exec("DELETE FROM opening; DELETE FROM closing; DELETE FROM clock; DELETE FROM echo")
	wr.tx.mayBeLost = childValues == nil || wr.model.state.byKey(child.parent, fmt.Sprint(childValues["parent"])) == nil
	if !wr.tx.mayBeLost {
		wr.insert(child.parent, parentValues.with(row{"id": childValues["parent"]}))
		wr.insert(child, childValues.with(row{"id": unloggedKey(child, wr.tx.mark)}))
	}
}
