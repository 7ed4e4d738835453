package sim

import (
	"fmt"
	"maps"
	"slices"

	"github.com/satchel/satchel/client"
)

// ownColumn is a column that a node adds to the hub's tables.
const ownColumn = "own"

// site is one database of a node.
type site struct {
	name, file string
	node       *client.Node
	app        *application
	// marks has the transactions that were committed in it, or in what it was copied from.
	marks marks
	// own has the value of ownColumn in each row that the site has inserted, until the row leaves its subset.
	own map[identity]string

	backup      image
	backupMarks marks
}

func (w *world) openSite(s *site) {
	s.node = get(client.Open(w.path(s.file), w.clientOptions()))
	s.app = connect("sqlite3", w.path(s.file))
}

func (w *world) clientOptions() client.Options { return client.Options{Warn: w.warn, Now: w.nodeNow} }

func (s *site) close() {
	s.app.close()
	if s.node != nil {
		s.node.Close()
	}
	s.app, s.node = nil, nil
}

// addSite opens a node's new database, and gives it objects of its own.
func (w *world) addSite(name, file string) *site {
	s := &site{name: name, file: file, own: map[identity]string{}}
	w.openSite(s)
	s.app.exec(`CREATE TABLE IF NOT EXISTS own (text TEXT); INSERT INTO own VALUES ('kept');
		CREATE INDEX IF NOT EXISTS own_index ON account (note)`)
	for _, t := range w.model.schema.where((*table).open) {
		if _, has := s.app.columnNames(t)[ownColumn]; w.dice.chance(25) && !has {
			w.trace("%s adds a column to %s", file, t)
			s.app.exec(fmt.Sprintf("ALTER TABLE %s ADD COLUMN %s TEXT", t, ownColumn))
		}
	}
	w.shareTriggers(s)
	return s
}

// siteState is what a site's tables consist of: a snapshot of the hub, and the site's pending work on top.
type siteState struct {
	base snapshot
	// pending has the site's transactions that lie on top of the base.
	pending marks
	view    view
}

// readSiteState finds a site's state from its clock and its tally.
func (w *world) readSiteState(s *site) siteState {
	counted := s.app.wholeTally(s.file)
	base := w.model.snapshots[s.app.rows("SELECT n FROM clock")[0].int("n")]
	now := siteState{base: base, view: viewOf(base.state, s.name)}
	for _, tx := range w.model.txs {
		own := s.marks.has(tx.mark)
		applied := base.applied.has(tx.mark)
		n := counted[tx.mark]
		w.checkCount(s, tx, n, applied)
		if n > 0 && !applied || own && tx.bare && !base.judged.has(tx.mark) {
			now.pending = now.pending.with(tx.mark)
			now.redo(tx)
		}
	}
	return now
}

// checkCount fails the run unless a site may show a transaction n times. applied is set if the site's cycle had it.
func (w *world) checkCount(s *site, tx *transaction, n int, applied bool) {
	own := s.marks.has(tx.mark)
	switch {
	// A copy's pending work goes on top of the hub's rows, even if its twin has sent the same.
	case n > 2 || n > 1 && (!own || !w.model.forked.has(s.name)):
		fail("exactly once: %s shows %s %d times", s.file, tx, n)
	case n == 0 && applied && tx.counted():
		fail("convergence: %s lacks %s, which its cycle had", s.file, tx)
	case n > 0 && !applied && !own:
		fail("convergence: %s shows %s, which its cycle did not have", s.file, tx)
	}
}

// redo puts a pending transaction on top of the view.
func (now siteState) redo(tx *transaction) {
	for _, c := range tx.changes {
		// No tally shows whether a bare insert found its key taken.
		if !tx.bare || c.op != insert || now.view[rowKey{c.table, c.key}] == 0 {
			now.view.follow(c)
		}
	}
}

// checkSite compares a node's tables with its subset, except for the rows that its pending work has touched.
func (w *world) checkSite(s *site) {
	now := w.readSiteState(s)
	nonePending := len(get(s.node.Pending(w.ctx))) == 0
	if nonePending && !w.model.lapsed.has(s.name) && !now.pending.within(w.model.bare()) {
		fail("convergence: %s has nothing pending, and shows %s, which its cycle did not have", s.file, now.pending)
	}
	w.checkCallsAt(s)
	w.checkEchoAt(s, nonePending)
	touched := now.pending
	if w.model.forked.has(s.name) && !nonePending {
		touched = s.marks
	}
	got, want := w.siteContents(s, now, touched)
	for _, t := range w.model.schema {
		if slices.ContainsFunc(got[t.index], func(r row) bool {
			_, leaked := r["secret"]
			return leaked
		}) {
			fail("need to know: %s has the omitted column of %s", s.file, t)
		}
	}
	if differs := w.model.schema.difference(got, want); differs != "" && !w.model.lapsed.has(s.name) {
		fail("convergence: %s is not its subset as of its cycle; it:%s", s.file, differs)
	}
}

// bare returns the transactions that no tally shows.
func (m *model) bare() (found marks) {
	for _, tx := range m.txs {
		if tx.bare {
			found = found.with(tx.mark)
		}
	}
	return found
}

// siteContents returns the rows that a site has and those that it should have, less those that some of its
// transactions have touched. On the way it checks the site's own column.
func (w *world) siteContents(s *site, now siteState, touched marks) (got, want contents) {
	skipped := w.model.keysTouched(now.base.state, touched)
	got, want = make(contents, len(w.model.schema)), make(contents, len(w.model.schema))
	for _, t := range w.model.schema.where((*table).listed) {
		for _, r := range s.app.read(t) {
			key := rowKey{t, t.keyOf(r)}
			if !skipped[key] {
				got[t.index] = append(got[t.index], r.without(ownColumn))
			}
			if own, kept := s.own[now.view[key]]; kept && !skipped[key] && r[ownColumn] != own {
				fail("nothing is lost: the node's own column has lost its value, %s in %s %s of %s",
					own, t, key.key, s.file)
			}
		}
		for _, r := range now.base.subset(t, s.name) {
			if !skipped[rowKey{t, r.key}] {
				want[t.index] = append(want[t.index], r.sent())
			}
		}
	}
	return got, want
}

// keysTouched returns the keys of the rows that some transactions changed, as they wrote them and as a state has them.
func (m *model) keysTouched(s *state, txs marks) map[rowKey]bool {
	keys := map[rowKey]bool{}
	for mark := range txs.all() {
		for _, c := range flatten(m.txs[mark].changes) {
			keys[rowKey{c.table, c.key}], keys[rowKey{c.table, c.keyAfter()}] = true, true
			if r := s.byIdentity(c.table, c.row); r != nil {
				keys[rowKey{c.table, r.key}] = true
			}
			if parent := c.parentIn(s); parent != nil {
				keys[rowKey{c.table, c.table.keyOf(c.after.with(row{"parent": parent.value("id")}))}] = true
			}
		}
	}
	return keys
}

// parentIn returns the row that a change points at, if it does and the state has that.
func (c change) parentIn(s *state) *record {
	if c.parent == 0 {
		return nil
	}
	return s.byIdentity(c.table.parent, c.parent)
}

// forgetLeavers stops expecting a site's own column in the rows that have left its subset.
func (w *world) forgetLeavers(s *site) {
	for _, records := range w.model.state.rows {
		for _, r := range records {
			if !w.model.state.holders(r).has(s.name) || !r.putBack.empty() {
				maps.DeleteFunc(s.own, func(id identity, _ string) bool { return slices.Contains(r.ids, id) })
			}
		}
	}
}
